// Package retry retries a failed turn by a prompt from the hub. claw-bridge drops the
// reply to a turn that it did not start, so a retry by the guest would do its work unseen.
// clawguest-hub and the ElasticClaw adapter share its rule, its sentence and its record.
//
// It is exported for clawguest-hub, and is not Go API.
package retry

import (
	"fmt"
	"slices"
	"strings"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/report/wire"
)

// Prompt goes out with a user's authority, so no guest has a say in it.
var Prompt = string(catalog.TurnRetryPrompt)

// IsFirstRun reports whether a guest has its sandbox's own id, as a claw's agent usually does.
func IsFirstRun(id string) bool { return wire.SandboxID(id) == id }

// FailedTurn returns the latest active failure that a retry may fix, or nil. A sub-agent's is its parent's to deal with.
func FailedTurn(doc report.Document) (latest *report.Failure) {
	for i, failure := range doc.Conditions {
		if catalog.IsFailedTurn(failure.Class) && !strings.HasPrefix(failure.Subject, report.SubAgentPrefix) && (latest == nil || failure.At.After(latest.At)) {
			latest = &doc.Conditions[i]
		}
	}
	return latest
}

// Key names one raising of a failure in doc's sandbox, and is empty for nil.
func Key(doc report.Document, failure *report.Failure) string {
	if failure == nil {
		return ""
	}
	return fmt.Sprintf("%s %s %q %d", doc.Incarnation, failure.Class, failure.Subject, failure.At.UnixNano())
}

// Resuming reports whether the gateway is resuming an interrupted turn by itself, or may be about to.
func Resuming(doc report.Document) bool {
	return slices.ContainsFunc(doc.Warnings, func(n report.Note) bool { return n.Code == catalog.TurnResuming.Code })
}

// PromptObstacle says why no prompt may be sent now, and is empty if one may.
func PromptObstacle(doc report.Document) string {
	switch {
	case isStream(doc):
		return string(catalog.StreamNoRetry)
	case doc.Status == report.StatusOffline:
		return "the guest is offline"
	case doc.Terminal:
		return "the agent has ended for good"
	case !doc.Ready():
		return "the agent is not ready"
	case doc.Turn != nil:
		return "a turn is running"
	case Resuming(doc):
		return "the gateway may be resuming the turn by itself"
	default:
		return ""
	}
}

// Obstacle says why a retry is of no use now, and is empty if it is of use.
func Obstacle(doc report.Document) string {
	if !doc.Terminal && !isStream(doc) && FailedTurn(doc) == nil {
		return "no turn has failed"
	}
	return PromptObstacle(doc)
}

func isStream(doc report.Document) bool {
	return doc.Run != nil && doc.Run.AgentKind == report.AgentKindStream
}
