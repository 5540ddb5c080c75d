package record

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/report/outcome"
)

// Problems names each thing that is wrong with the guest, whose status is doc. A failure that is raised again has a
// new key. A crash loop keeps one key while its cause stays the same, so that it can be acknowledged.
func (r *Record) Problems(doc report.Document) (keys []string) {
	loop := r.Loop(doc)
	if loop != nil {
		keys = append(keys, digest(r.Incident.ID, loop.Class, loop.Subject))
	}
	if doc.Status == report.StatusOffline {
		keys = append(keys, digest(doc.Incarnation, report.StatusOffline))
	}
	for _, f := range doc.Conditions {
		isOfLoop := loop != nil && f.Class == loop.Class && f.Subject == loop.Subject
		if !isOfLoop && (f.Class != report.GuestLost || doc.Status != report.StatusOffline) {
			keys = append(keys, FailureKey(f))
		}
	}
	return keys
}

// StateKey names all that an operator would want to know of before the guest is forgotten: its run, its problems and its last failure.
func (r *Record) StateKey(doc report.Document) string {
	var last string
	if doc.LastFailure != nil && r.Loop(doc) == nil {
		last = FailureKey(*doc.LastFailure)
	}
	return digest(r.OwnersRun(), r.Problems(doc), last)
}

// CombinedKey names a whole list of [Record.Problems].
func CombinedKey(keys []string) string { return digest(keys) }

// FailureKey names one raising of a failure.
func FailureKey(f report.Failure) string { return outcome.FailureKey(f) }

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
