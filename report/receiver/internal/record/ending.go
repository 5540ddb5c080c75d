package record

import (
	"slices"
	"time"

	"github.com/clawguest/clawguest/report"
)

// The reasons of an ending. All but ReasonReplaced are the platform's.
const (
	ReasonOOMKilled = "oom_killed"
	ReasonExited    = "exited"
	ReasonEvicted   = "evicted"
	ReasonDeadline  = "deadline"
	ReasonDeleted   = "deleted"
	ReasonNodeLost  = "node_lost"
	ReasonInTurn    = "in_turn"
	// ReasonReplaced is the receiver's own, for a run that was open when another sandbox took its id.
	ReasonReplaced = "replaced"
)

// MaxEndings bounds a record's endings.
const MaxEndings = 8

// Run names one run of a guest, by its sandbox and the seq of its run_started. Seq is 0 in a sandbox that has reported no run.
type Run struct {
	Incarnation string `json:"incarnation"`
	Seq         uint64 `json:"seq,omitempty"`
}

// RunOf returns the latest run in a sandbox's reports.
func RunOf(incarnation string, reports []report.Report) Run {
	for _, r := range slices.Backward(reports) {
		if r.Kind == report.KindRunStarted {
			return Run{incarnation, r.Seq}
		}
	}
	return Run{Incarnation: incarnation}
}

// Claim is what a platform has said. Package receiver's Ending explains the fields.
type Claim struct {
	Reason      string       `json:"reason"`
	ExitCode    *int         `json:"exit_code,omitempty"`
	Key         string       `json:"key,omitempty"`
	StartedAt   time.Time    `json:"started_at,omitzero"`
	FinishedAt  time.Time    `json:"finished_at,omitzero"`
	Class       report.Class `json:"class,omitempty"`
	ClassReason string       `json:"class_reason,omitempty"`
	MemoryLimit int64        `json:"memory_limit,omitempty"`
	Unconfirmed bool         `json:"unconfirmed,omitempty"`
}

// EndingState says whether an ending counts.
type EndingState string

// The states of an ending.
const (
	// InEffect has ended its run.
	InEffect EndingState = "in_effect"
	// Waiting takes effect if its run goes silent, or is followed by another.
	Waiting EndingState = "waiting"
	// Void was outlived by its run. It is kept so that a repeat of it changes nothing.
	Void EndingState = "void"
)

// Ending is a claim about one run. It is kept beside the guest's reports, which alone have a seq, so the guest can still add to those.
type Ending struct {
	Claim
	Run   Run         `json:"run"`
	State EndingState `json:"state"`
	// ToldAt is when the receiver learned of it.
	ToldAt time.Time `json:"told_at"`
	// InDoubt means that the run began so near the claimed end that it may be the next sandbox's.
	InDoubt bool `json:"in_doubt,omitempty"`
	// AnnounceAt is when a replaced run will have had its time to show that it lives. It is zero once that is settled.
	AnnounceAt time.Time `json:"announce_at,omitzero"`
	// Memory is the last figure that a heartbeat gave.
	Memory report.Memory `json:"memory,omitzero"`

	// Cause is the failure that the ending has given its run, if any. It is kept for the time when the run is a past one.
	Cause *report.Failure `json:"cause,omitempty"`
	// Explains has the [FailureKey] of each of the guest's own failures that tells less of the same event.
	Explains []string `json:"explains,omitempty"`
}

// EndingOf returns a run's ending, in any state, or nil.
func (r *Record) EndingOf(run Run) *Ending {
	if i := slices.IndexFunc(r.Endings, func(e Ending) bool { return e.Run == run }); i >= 0 {
		return &r.Endings[i]
	}
	return nil
}

// OwnersRun returns the run that gives the guest's status.
func (r *Record) OwnersRun() Run { return RunOf(r.Owner().Name, r.Essential) }

// HasEnded reports whether the platform has ended the owner's run.
func (r *Record) HasEnded() bool {
	ending := r.EndingOf(r.OwnersRun())
	return ending != nil && ending.State == InEffect && ending.Reason != ReasonReplaced
}

// HasWaitingEnding reports whether a heartbeat from that sandbox may make an ending void.
func (r *Record) HasWaitingEnding(incarnation string) bool {
	return slices.ContainsFunc(r.Endings, func(e Ending) bool { return e.State == Waiting && e.Run.Incarnation == incarnation })
}

// IsExplained reports whether an ending's cause stands in for one of the guest's own failures.
func (r *Record) IsExplained(failure report.Failure) bool {
	return slices.ContainsFunc(r.Endings, func(e Ending) bool { return e.Cause != nil && slices.Contains(e.Explains, FailureKey(failure)) })
}

// applyEndings changes the status of a run by its own ending, and by the causes of the runs before it.
func (r *Record) applyEndings(doc *report.Document, run Run) {
	// A sandbox that has been replaced is still listed as offline, which is all that was seen of it.
	if ending := r.EndingOf(run); ending != nil && ending.State == InEffect && ending.Reason != ReasonReplaced {
		ending.Apply(doc)
	}
	if doc.Failure != nil && doc.Failure.Source == report.SourcePlatform {
		return
	}
	setConditions(doc, slices.DeleteFunc(doc.Conditions, r.IsExplained))
	if doc.LastFailure != nil && r.IsExplained(*doc.LastFailure) {
		doc.LastFailure = nil
	}
	for _, ending := range r.Endings {
		isLater := ending.Cause != nil && (doc.LastFailure == nil || !ending.Cause.At.Before(doc.LastFailure.At) && !isActive(*doc, *doc.LastFailure))
		if isLater && ending.Run != run {
			cause := *ending.Cause
			doc.LastFailure = &cause
		}
	}
}

func isActive(doc report.Document, failure report.Failure) bool {
	return slices.ContainsFunc(doc.Conditions, func(f report.Failure) bool { return f.Class == failure.Class && f.At.Equal(failure.At) })
}

// CausesOf returns the failures that the platform has given a sandbox's runs.
func (r *Record) CausesOf(incarnation string) (causes []report.Failure) {
	for _, ending := range r.Endings {
		if ending.Run.Incarnation == incarnation && ending.Cause != nil && ending.Reason != ReasonReplaced {
			causes = append(causes, *ending.Cause)
		}
	}
	return causes
}

// WithCauses returns a sandbox's reports with the platform's causes among them, each at the end of its run and in place of the failures that it explains.
func (r *Record) WithCauses(incarnation string, reports []report.Report) []report.Report {
	reports = slices.DeleteFunc(reports, func(entry report.Report) bool { return entry.Failure != nil && r.IsExplained(*entry.Failure) })
	for _, cause := range r.CausesOf(incarnation) {
		place := slices.IndexFunc(reports, func(entry report.Report) bool { return entry.At.After(cause.At) })
		if place < 0 {
			place = len(reports)
		}
		reports = slices.Insert(reports, place, report.Report{At: cause.At, Kind: report.KindFailure, Failure: &cause})
	}
	return reports
}
