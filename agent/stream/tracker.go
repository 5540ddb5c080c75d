package stream

import (
	"slices"
	"time"

	"github.com/clawguest/clawguest/agent/turns"
	"github.com/clawguest/clawguest/internal/jsonscan"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
)

// tracker turns an agent's output into facts for the judge. Like the judge it reads no
// clock and does no I/O, and it is not safe for concurrent use.
type tracker struct {
	judge *turns.Judge
	// store gives threads their opaque names.
	store *turns.Store
	// reports are those that have yet to be taken.
	reports []report.Report
	// described is what was last reported of the agent.
	described report.Run
	// turnCount numbers the turns of all processes.
	turnCount int
	// now is the time of the output being read.
	now time.Time

	stdout, stderr splitter
	scanner        *jsonscan.Scanner
	event          event
	process
}

// process is what is known of one process of the agent.
type process struct {
	// expected says that the output is a stream, however it begins.
	expected                   bool
	format                     format
	openingLines, openingBytes int

	threads map[string]thread
	// latest is the turn that began last, and open counts those that have not ended.
	latest *turn
	open   int
	// refusals are calls from Codex's log that no turn has been given yet.
	refusals []turns.ToolResult
	// failure is the last that was raised since a turn began, while it is in force.
	failure *report.Failure
	// brokeOffAt is when a turn last failed in a way that may be a wrapper's word for its agent's death.
	brokeOffAt time.Time
}

func newTracker(now time.Time) *tracker {
	k := &tracker{store: turns.OpenStore("")}
	k.judge = turns.NewJudge(k.emit, now)
	k.judge.FallbacksUnseen = true
	k.stdout.handle, k.stderr.handle = k.readLine, k.readLog
	return k
}

// startProcess forgets the last process. Its failures stay in force until a good turn.
func (k *tracker) startProcess(expected, streamsReplies bool, now time.Time) {
	k.endOutput(now)
	k.process = process{expected: expected || k.format != 0, threads: map[string]thread{}}
	k.judge.UnstreamedReplies = !streamsReplies
	k.judge.Connected(now)
	k.judge.CaughtUp()
}

// readStdout judges the next bytes of stdout.
func (k *tracker) readStdout(p []byte, now time.Time) {
	k.now = now
	k.stdout.write(p)
	if k.format == 0 {
		k.openingBytes += len(p)
	}
	if k.noteProgress(); k.gaveUp() {
		k.endOutput(now)
	}
}

// readStderr judges the next bytes of stderr.
func (k *tracker) readStderr(p []byte, now time.Time) {
	k.now = now
	k.stderr.write(p)
}

// endOutput judges last lines that have no newline, and frees the buffers.
func (k *tracker) endOutput(now time.Time) {
	k.now = now
	k.stdout.close()
	k.stderr.close()
	k.scanner = nil
}

// maxReports is how many reports may wait before those that others have replaced are dropped.
const maxReports = 256

// emit queues a report of the judge's.
func (k *tracker) emit(r report.Report) {
	switch {
	case r.Failure != nil:
		// Only the agent's reader can send a prompt.
		r.Failure.Retryable = false
		k.failure = r.Failure
	case r.Recovery != nil && k.failure != nil && k.failure.Class == r.Recovery.Class && k.failure.Subject == r.Recovery.Subject:
		k.failure = nil
	}
	if k.reports = append(k.reports, r); len(k.reports) > maxReports {
		k.reports = lastWords(k.reports)
		k.reports = k.reports[max(0, len(k.reports)-maxReports/2):]
	}
}

// lastWords keeps the last report about each thing, in order.
func lastWords(reports []report.Report) (kept []report.Report) {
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
			seen[about], kept = true, append(kept, r)
		}
	}
	slices.Reverse(kept)
	return kept
}

// advance reports the stalls, verdicts and unanswered requests that are due, and returns when the next is, or zero.
func (k *tracker) advance(now time.Time, timeouts turns.Timeouts) time.Time {
	k.now = now
	k.judge.Advance(now, timeouts)
	next := k.judge.NextDeadline(timeouts)
	for _, thread := range k.threads {
		// A reader answers most requests at once, so only one that is left waiting is told of.
		t := thread.turn
		if t == nil || !t.open || t.askedAt.IsZero() {
			continue
		}
		if due := t.askedAt.Add(timeouts.Stall); !now.Before(due) {
			t.askedAt = time.Time{}
			k.observe(t, turns.ApprovalRequested{})
		} else if next.IsZero() || due.Before(next) {
			next = due
		}
	}
	return next
}

// concludeEnded gives the verdicts that are being held, and reports no stall.
func (k *tracker) concludeEnded(now time.Time) {
	k.judge.Advance(now, turns.Timeouts{Stall: turns.MaxPause})
}

// exitCause returns the failure of the last turn, for a process that has exited between turns, or nil.
func (k *tracker) exitCause(now time.Time) *report.Failure {
	k.concludeEnded(now)
	// A turn whose tools worked again after a loop has got out of it.
	if k.failure != nil && catalog.IsLoop(k.failure.Class) && k.latest.toolsWork {
		return nil
	}
	return k.failure
}

// agentDied reports the turns that the death has cut short.
func (k *tracker) agentDied(death *report.Failure, now time.Time) {
	if k.open > 0 || k.judge.Busy() {
		k.judge.Disconnected(now, now)
		k.judge.AgentEnded(death, now)
	}
}
