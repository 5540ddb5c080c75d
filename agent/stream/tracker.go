package stream

import (
	"slices"
	"time"

	"github.com/clawguest/clawguest/agent/turns"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
)

// Tracker turns an agent's output into reports, through a format's decoder and the judge.
// It reads no clock and does no I/O, and it is not safe for concurrent use.
type Tracker struct {
	formats []Format
	judge   *turns.Judge
	// store gives threads their opaque names.
	store *turns.Store
	// reports are those that have yet to be taken.
	reports []report.Report
	// described is what was last reported of the agent, and installedVersion is from the same [Identity].
	described        report.Run
	installedVersion func(path string) string
	// turnCount numbers the turns of all processes.
	turnCount int
	// now is the time of the output being read.
	now time.Time

	// The rest is about the current process.
	reader  *reader
	threads *Threads
	// failure is the last that was raised since a turn began, while it is active.
	failure *report.Failure
}

// NewTracker returns a tracker for a process that may print any of the formats, or none.
func NewTracker(formats []Format, now time.Time) *Tracker {
	k := &Tracker{formats: formats, store: turns.OpenStore(""), reader: &reader{}}
	k.judge = turns.NewJudge(k.emit, now)
	k.judge.FallbacksUnseen = true
	k.startProcess(false, false, now)
	return k
}

// startProcess forgets the last process, whose failures stay active until a good turn.
// expected says that the new one's output is a stream, however it begins.
func (k *Tracker) startProcess(expected, streamsReplies bool, now time.Time) {
	k.EndOutput(now)
	k.threads = &Threads{tracker: k, byID: map[string]thread{}}
	k.reader = newReader(k.formats, k.threads, expected || k.reader.recognised())
	k.failure = nil
	k.judge.UnstreamedReplies = !streamsReplies
	k.judge.Connected(now)
	k.judge.CaughtUp()
}

// ReadStdout judges the next bytes of stdout.
func (k *Tracker) ReadStdout(p []byte, now time.Time) {
	k.now = now
	k.reader.writeStdout(p)
	if t := k.threads.latest; t != nil {
		t.flushProgress()
	}
}

// ReadStderr judges the next bytes of stderr.
func (k *Tracker) ReadStderr(p []byte, now time.Time) {
	k.now = now
	k.reader.writeStderr(p)
}

// EndOutput judges last lines that have no newline, and frees the buffers.
func (k *Tracker) EndOutput(now time.Time) {
	k.now = now
	k.reader.close()
}

// OpenTurns counts the turns that the stream has begun and not ended.
func (k *Tracker) OpenTurns() int { return k.threads.open }

// Waiting says what the open turns wait on.
func (k *Tracker) Waiting() report.Turn { return k.judge.Waiting() }

// TakeReports returns the reports that were made since it was last called.
func (k *Tracker) TakeReports() []report.Report {
	reports := k.reports
	k.reports = nil
	return reports
}

// maxReports is how many reports may wait before those that others have replaced are dropped.
const maxReports = 256

// emit queues a report.
func (k *Tracker) emit(r report.Report) {
	switch {
	case r.Failure != nil:
		// Only the agent's reader can send a prompt.
		r.Failure.Retryable = false
		k.failure = r.Failure
	case r.Recovery != nil && k.failure != nil && k.failure.Class == r.Recovery.Class && k.failure.Subject == r.Recovery.Subject:
		k.failure = nil
	}
	k.reports = append(k.reports, r)
	if len(k.reports) > maxReports {
		k.reports = compact(k.reports)
		k.reports = k.reports[max(0, len(k.reports)-maxReports/2):]
	}
}

// compact keeps only the last report about each thing, in order.
func compact(reports []report.Report) (kept []report.Report) {
	seen := map[[2]string]bool{}
	for _, r := range slices.Backward(reports) {
		about := [2]string{string(r.Kind)}
		switch {
		case r.Failure != nil:
			about = [2]string{string(r.Failure.Class), r.Failure.Subject}
		case r.Recovery != nil:
			about = [2]string{string(r.Recovery.Class), r.Recovery.Subject}
		case r.Warning != nil:
			about = [2]string{r.Warning.Code, r.Warning.Subject}
		}
		if !seen[about] {
			seen[about] = true
			kept = append(kept, r)
		}
	}
	slices.Reverse(kept)
	return kept
}

// verdictDelay is how long the verdict on a turn that broke off waits to learn that the agent has died.
const verdictDelay = 800 * time.Millisecond

// Advance reports the stalls, verdicts and unanswered requests that are due, and returns when
// the next is, or zero. stall is how long a turn may make no progress.
func (k *Tracker) Advance(now time.Time, stall time.Duration) time.Time {
	k.now = now
	timeouts := turns.Timeouts{Stall: stall, Verdict: verdictDelay}
	k.judge.Advance(now, timeouts)
	next := k.judge.NextDeadline(timeouts)
	for _, thread := range k.threads.byID {
		t := thread.turn
		if t == nil || !t.open || t.askedAt.IsZero() {
			continue
		}
		if due := t.askedAt.Add(stall); !now.Before(due) {
			t.askedAt = time.Time{}
			t.Observe(turns.ApprovalRequested{})
		} else if next.IsZero() || due.Before(next) {
			next = due
		}
	}
	return next
}

// concludeEnded gives the verdicts that are being delayed, and reports no stall.
func (k *Tracker) concludeEnded(now time.Time) {
	k.judge.Advance(now, turns.Timeouts{Stall: turns.MaxPause})
}

// ExitCause returns the failure of the last turn, for a process that has exited between turns, or nil.
func (k *Tracker) ExitCause(now time.Time) *report.Failure {
	k.concludeEnded(now)
	// A turn whose tools worked again after a loop has got out of it.
	if k.failure != nil && catalog.IsLoop(k.failure.Class) && k.threads.latest.toolsWork {
		return nil
	}
	return k.failure
}

// AgentDied reports the turns that the death has cut short.
func (k *Tracker) AgentDied(death *report.Failure, now time.Time) {
	if k.threads.open > 0 || k.judge.Busy() {
		k.judge.Disconnected(now, now)
		k.judge.AgentEnded(death, now)
	}
}
