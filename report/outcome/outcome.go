// Package outcome has the one rule that says what came of a restart or a stop. A guest answers either as soon as
// it has begun, so the receiver and the command line both follow the status until this rule gives a verdict.
//
// It is exported for clawguest, and is not Go API.
package outcome

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
)

// Trial is how long a restarted agent must last, if it has no readiness probe and so is ready as soon as it starts.
const Trial = time.Second

// Restarted is the message of a restart that has worked.
const Restarted = "the agent has restarted, and is ready"

// State is how far a command has got.
type State int

// The states of a command.
const (
	UnderWay State = iota
	// OnTrial is done if the verdict is still the same after [Trial].
	OnTrial
	Done
	Failed
)

// Verdict is what a status shows of a command.
type Verdict struct {
	State   State
	Message string
	// Cause is the failure that made it fail, if there is one.
	Cause *report.Failure
}

// Baseline is the part of a status that a command's effect is measured against. A receiver stores it.
type Baseline struct {
	Restarts int  `json:"restarts,omitempty"`
	Terminal bool `json:"terminal,omitempty"`
	// Failure is the [FailureKey] of the last failure.
	Failure string `json:"failure,omitempty"`
}

// BaselineOf returns a status's baseline.
func BaselineOf(doc report.Document) Baseline {
	b := Baseline{Terminal: doc.Terminal}
	if len(doc.Processes) > 0 && doc.Processes[0].Name == report.Agent {
		b.Restarts = doc.Processes[0].Restarts
	}
	if doc.LastFailure != nil {
		b.Failure = FailureKey(*doc.LastFailure)
	}
	return b
}

// FailureKey names one raising of a failure. Receivers store such keys, so the formula never changes.
func FailureKey(f report.Failure) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%#v", []any{f.Class, f.Reason, f.Subject, f.At.UnixNano()}))
	return hex.EncodeToString(sum[:6])
}

// Judge says what a status shows of a restart or a stop that the guest has accepted. exited says that `clawguest run` has exited.
func Judge(action report.Action, before Baseline, doc report.Document, exited bool) Verdict {
	if action == report.ActionRestart {
		return judgeRestart(before, doc)
	}
	switch death := deathOf(doc); {
	case death != nil && death.Reason == catalog.AgentUnkillable.Reason && FailureKey(*death) != before.Failure:
		return failedBy(death)
	case doc.Terminal && !before.Terminal, exited:
		return Verdict{State: Done, Message: "the agent has stopped"}
	default:
		return Verdict{}
	}
}

// judgeRestart goes by the new agent alone. The old one may have died first, or have had to be killed.
func judgeRestart(before Baseline, doc report.Document) Verdict {
	now, death := BaselineOf(doc), deathOf(doc)
	starts, hasFailed := now.Restarts-before.Restarts, now.Failure != before.Failure && doc.LastFailure != nil
	hasNoProbe := doc.Run != nil && (doc.Run.AgentKind == report.AgentKindCommand || doc.Run.AgentKind == report.AgentKindStream)
	switch {
	case doc.Terminal && doc.Failure != nil:
		return failedBy(doc.Failure)
	case doc.Terminal && starts > 0 && hasNoProbe:
		return Verdict{State: Done, Message: "the agent has restarted, and has since ended with no failure"}
	case doc.Terminal:
		return Verdict{State: Failed, Message: "the agent was stopped before it was ready again"}
	case starts <= 0:
		return Verdict{}
	case death != nil && doc.Processes[0].State == report.ProcessRestarting:
		return failedBy(death)
	case hasFailed && doc.LastFailure.Class == report.StartTimeout && !doc.Ready():
		return failedBy(doc.LastFailure)
	case hasFailed && starts > 1:
		// The new agent died, and was replaced, between two readings of the status.
		return failedBy(doc.LastFailure)
	case !doc.Ready():
		return Verdict{}
	case hasNoProbe:
		return Verdict{State: OnTrial, Message: Restarted}
	default:
		return Verdict{State: Done, Message: Restarted}
	}
}

func failedBy(failure *report.Failure) Verdict {
	return Verdict{State: Failed, Message: failure.Message, Cause: failure}
}

// deathOf returns the active failure that ended the agent or kept it from starting, or nil.
func deathOf(doc report.Document) *report.Failure {
	for _, f := range doc.Conditions {
		info, _ := f.Class.Info()
		if f.Subject == report.Agent && (info.Status == report.StatusStopped || info.Status == report.StatusBootstrapFailed) {
			return &f
		}
	}
	return nil
}
