package record

import (
	"cmp"
	"slices"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
)

// This file weighs an ending against what the guest has said of the same run. docs/explanation/hub.md states the rules.

var causeOfReason = map[string]catalog.Cause{
	ReasonOOMKilled: catalog.PlatformOOMKilled,
	ReasonExited:    catalog.PlatformExited,
	ReasonEvicted:   catalog.TerminatedEvicted,
	ReasonDeadline:  catalog.TerminatedDeadline,
	ReasonDeleted:   catalog.TerminatedDeleted,
	ReasonNodeLost:  catalog.TerminatedNodeLost,
	ReasonInTurn:    catalog.TerminatedInTurn,
	ReasonReplaced:  catalog.RunReplaced,
}

// Exactness ranks the claims about one run. A claim replaces one that ranks lower.
func (c Claim) Exactness() int {
	switch c.Reason {
	case ReasonReplaced:
		return 0
	case ReasonInTurn:
		return 1
	case ReasonExited, ReasonDeleted:
		return 2
	case ReasonNodeLost:
		return 3
	default:
		return 4
	}
}

// IsClean reports whether the claim is that of an exit with no failure.
func (c Claim) IsClean() bool {
	return c.Reason == ReasonExited && c.Class == "" && c.ExitCode != nil && *c.ExitCode == 0
}

// isInvoluntary reports whether the platform ended the sandbox though its owner had not asked for that.
func (c Claim) isInvoluntary() bool {
	return c.Reason == ReasonEvicted || c.Reason == ReasonDeadline || c.Reason == ReasonNodeLost
}

// Apply ends the run whose status is doc. It returns the failure that the ending has given it, if any,
// and the guest's own failure that this replaces, if any.
func (e *Ending) Apply(doc *report.Document) (cause, replaced *report.Failure) {
	setConditions(doc, slices.DeleteFunc(doc.Conditions, func(f report.Failure) bool { return f.Class == report.GuestLost }))
	own, status := doc.Failure, report.StatusStopped
	hasOwnEnding := doc.Terminal && doc.Status != report.StatusOffline
	switch {
	case hasOwnEnding && !e.sharpens(*doc):
		return nil, nil
	case hasOwnEnding:
		cause, replaced = e.failure(*doc, own), own
	case e.Reason == ReasonExited && own != nil && !agentIsUp(*doc) && preventsWork(*own) && !IsOfEarlierRun(*own):
		// The guest said why the agent could not go on, and only its last reports are missing.
		status = statusAtEnd(own.Class)
	case e.IsClean():
		setConditions(doc, doc.Conditions[:0])
	default:
		cause = e.failure(*doc, nil)
		status = statusAtEnd(cause.Class)
	}
	if cause != nil {
		// The agent has one verdict at a time. The troubles that it had while it lived stay, since they may be why.
		troubles := slices.DeleteFunc(slices.Clone(doc.Conditions), func(f report.Failure) bool { return f.Subject == report.Agent && preventsWork(f) })
		setConditions(doc, append([]report.Failure{*cause}, troubles...))
		doc.LastFailure = cause
	}
	doc.Status, doc.Terminal, doc.Turn, doc.Memory = status, true, nil, nil
	for i := range doc.Processes {
		doc.Processes[i].State = report.ProcessStopped
	}
	if doc.Run != nil && doc.Run.ExitCode == nil {
		doc.Run.ExitCode = e.ExitCode
	}
	return cause, replaced
}

// sharpens reports whether the ending tells more than that of a run which has ended by the guest's own word.
func (e *Ending) sharpens(doc report.Document) bool {
	own, isOOM, isDeleted := doc.Failure, e.Reason == ReasonOOMKilled, e.Reason == ReasonDeleted
	switch {
	case own == nil:
		// An agent that had finished its work lost nothing, and to delete an idle one is routine.
		return e.isInvoluntary() && wasSignalled(doc.Run)
	case own.Class == report.Vanished:
		return e.isInvoluntary() || isDeleted || isOOM
	case own.Class == report.Terminated:
		return own.Reason == ReasonInTurn && (e.isInvoluntary() || isDeleted)
	case own.Class == report.Killed:
		return own.Reason == catalog.AgentKilledBlind.Reason && isOOM || own.Reason == catalog.AgentKilledAtStop.Reason && e.isInvoluntary()
	default:
		return false
	}
}

// wasSignalled reports whether a run ended because of a signal from outside. Earlier releases tell only by the exit code.
func wasSignalled(run *report.Run) bool {
	const exitOfSIGTERM = 143
	return run != nil && (run.StopSignal != "" || run.ExitCode != nil && *run.ExitCode == exitOfSIGTERM)
}

// failure words the ending, with the last evidence that the guest gave. own is the failure that it replaces, or nil.
func (e *Ending) failure(doc report.Document, own *report.Failure) *report.Failure {
	var evidence report.Evidence
	pressure := MemoryPressure(doc)
	if e.Reason != ReasonOOMKilled {
		pressure = nil
	}
	if basis := cmp.Or(own, pressure); basis != nil {
		evidence = basis.Evidence
	}
	if evidence.Signal == "" {
		evidence.ExitCode = cmp.Or(evidence.ExitCode, e.ExitCode)
	}
	if e.Reason == ReasonOOMKilled {
		evidence.LimitBytes = cmp.Or(e.MemoryLimit, evidence.LimitBytes, e.Memory.LimitBytes)
		evidence.UsedBytes = cmp.Or(evidence.UsedBytes, e.Memory.UsedBytes)
	}

	cause := causeOfReason[e.Reason]
	if e.Reason == ReasonExited && e.Class != "" {
		cause, _ = catalog.Public(report.Failure{Class: e.Class, Reason: e.ClassReason})
	}
	failure := cause.Failure(catalog.Facts{Subject: report.Agent, Evidence: evidence})
	failure.At = cmp.Or(e.FinishedAt, e.ToldAt)
	if e.Reason != ReasonReplaced {
		failure.Source = report.SourcePlatform
	}
	if pressure != nil {
		failure.Message += "; before that, " + pressure.Message
		if pressure.Reason != "" {
			failure.Remedy = pressure.Remedy
		}
	}
	return &failure
}

// MemoryPressure returns what the guest last said of where its memory went, or nil.
func MemoryPressure(doc report.Document) *report.Failure {
	if i := slices.IndexFunc(doc.Conditions, func(f report.Failure) bool { return f.Class == report.MemoryPressure }); i >= 0 {
		return &doc.Conditions[i]
	}
	return nil
}

// IsOfEarlierRun reports whether a failure is a new run's finding that the run before it had no ending.
func IsOfEarlierRun(f report.Failure) bool {
	return f.Class == report.Vanished && (f.Reason == catalog.AgentVanishedUnwatched.Reason || f.Reason == catalog.AgentVanishedLikelyOOM.Reason)
}

func agentIsUp(doc report.Document) bool {
	return slices.ContainsFunc(doc.Processes, func(p report.Process) bool { return p.Name == report.Agent && p.State == report.ProcessRunning })
}

// preventsWork reports whether a failure ends the agent, or keeps it from starting.
func preventsWork(f report.Failure) bool {
	info, _ := f.Class.Info()
	return info.Status == report.StatusStopped || SeverityOf(&f) == PreventsStart
}

// statusAtEnd is the status of a run that has ended with a failure of that class.
func statusAtEnd(class report.Class) report.Status {
	if info, _ := class.Info(); SeverityOf(&report.Failure{Class: class}) == PreventsStart {
		return info.Status
	}
	return report.StatusStopped
}

func setConditions(doc *report.Document, conditions []report.Failure) {
	doc.Conditions, doc.Failure = conditions, nil
	if len(conditions) > 0 {
		highest := conditions[0]
		doc.Failure = &highest
	}
}
