package record

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
)

// ProblemKeys names each thing that is wrong with a guest. A failure that is raised again has a new key.
func ProblemKeys(doc report.Document) (keys []string) {
	if doc.Status == report.StatusOffline {
		keys = append(keys, digest(doc.Incarnation, report.StatusOffline))
	}
	for _, f := range doc.Conditions {
		if f.Class != report.GuestLost || doc.Status != report.StatusOffline {
			keys = append(keys, FailureKey(f))
		}
	}
	return keys
}

// CombinedKey names a whole list of [ProblemKeys].
func CombinedKey(keys []string) string { return digest(keys) }

// FailureKey names one raising of a failure.
func FailureKey(f report.Failure) string {
	return digest(f.Class, f.Reason, f.Subject, f.At.UnixNano())
}

func digest(parts ...any) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%#v", parts))
	return hex.EncodeToString(sum[:6])
}

// Severity ranks failures by what they prevent.
type Severity int

// The severities, from the lowest.
const (
	Minor Severity = iota
	PreventsStart
	EndsWork // of the agent, or of a turn
)

// SeverityOf returns a failure's severity.
func SeverityOf(failure *report.Failure) Severity {
	info, _ := failure.Class.Info()
	switch {
	case info.Status == report.StatusStopped, catalog.IsFailedTurn(failure.Class):
		return EndsWork
	case info.Status == report.StatusWorkspaceIncomplete, info.Status == report.StatusBootstrapFailed:
		return PreventsStart
	default:
		return Minor
	}
}

// IsAboutMemory reports whether failures of that class come from a lack of memory.
func IsAboutMemory(class report.Class) bool {
	return class == report.OOMKilled || class == report.ToolOOMKilled || class == report.HeapExhausted || class == report.MemoryPressure
}
