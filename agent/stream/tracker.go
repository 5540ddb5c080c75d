package stream

import (
	"slices"
	"time"

	"github.com/clawguest/clawguest/agent/turns"
	"github.com/clawguest/clawguest/report"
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
	// active has the failures and warnings that the reports taken so far have raised and not cleared.
	active map[topic]bool
	// described is what was last reported of the agent, and installedVersion is from the same [Identity].
	described        report.Run
	installedVersion func(path string) string
	// turnCount numbers the turns of all processes.
	turnCount int
	// takesPrompts says that the command line shows an agent that waits for its first prompt.
	takesPrompts bool
	// restartable, if set, reports whether the agent can be restarted between turns.
	restartable func() bool
	// now is the time of the output being read.
	now time.Time

	// The rest is about the current process.
	reader  *reader
	threads *Threads
}

// NewTracker returns a tracker for a process that may print any of the formats, or none.
func NewTracker(formats []Format, now time.Time) *Tracker {
	k := &Tracker{formats: formats, store: turns.OpenStore(""), reader: &reader{}, active: map[topic]bool{}}
	k.judge = turns.NewJudge(k.emit, now)
	k.judge.FallbacksUnseen = true
	k.startProcess(false, now)
	return k
}

// startProcess forgets the last process, whose failures stay active until a good turn.
// expected says that the new one's output is a stream, however it begins.
func (k *Tracker) startProcess(expected bool, now time.Time) {
	k.EndOutput(now)
	k.threads = &Threads{tracker: k, byID: map[string]thread{}}
	k.reader = newReader(k.formats, k.threads, expected || k.reader.recognised())
	k.judge.ForgetOutside()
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

// OpenTurns counts the turns that the stream has begun and not ended, those of sub-agents included.
func (k *Tracker) OpenTurns() int { return k.threads.open }

// Waiting says what the open turns wait on.
func (k *Tracker) Waiting() report.Turn { return k.judge.Waiting() }

// TakeReports returns the reports that were made since it was last called.
func (k *Tracker) TakeReports() []report.Report {
	reports := k.reports
	k.reports = nil
	for _, r := range reports {
		if clears(r) {
			delete(k.active, topicOf(r))
		} else {
			k.active[topicOf(r)] = true
		}
	}
	return reports
}

// maxReports is how many reports may wait before those that change nothing in the end are dropped.
// That leaves far fewer, since the judge limits the failures and warnings that are active.
const maxReports = 512

// emit queues a report.
func (k *Tracker) emit(r report.Report) {
	k.reports = append(k.reports, r)
	if len(k.reports) > maxReports {
		k.reports = slices.DeleteFunc(compact(k.reports), func(r report.Report) bool { return clears(r) && !k.active[topicOf(r)] })
	}
}

// topic is what a report is about. A report replaces any earlier one on its topic.
type topic struct{ name, subject string }

func topicOf(r report.Report) topic {
	switch {
	case r.Failure != nil:
		return topic{string(r.Failure.Class), r.Failure.Subject}
	case r.Recovery != nil:
		return topic{string(r.Recovery.Class), r.Recovery.Subject}
	case r.Warning != nil:
		return topic{r.Warning.Code, r.Warning.Subject}
	default:
		return topic{name: string(r.Kind)}
	}
}

func clears(r report.Report) bool {
	return r.Kind == report.KindRecovered || r.Kind == report.KindWarningCleared
}

// compact keeps only the last report on each topic, in order.
func compact(reports []report.Report) (kept []report.Report) {
	seen := map[topic]bool{}
	for _, r := range slices.Backward(reports) {
		if about := topicOf(r); !seen[about] {
			seen[about] = true
			kept = append(kept, r)
		}
	}
	slices.Reverse(kept)
	return kept
}

// verdictDelay is how long the verdict on a turn that broke off waits to learn that the agent has died.
const verdictDelay = 800 * time.Millisecond

// Advance reports the stalls and verdicts that are due, and returns when
// the next is, or zero. stall is how long a turn may make no progress.
func (k *Tracker) Advance(now time.Time, stall time.Duration) time.Time {
	k.now = now
	timeouts := turns.Timeouts{Stall: stall, Verdict: verdictDelay}
	k.judge.Advance(now, timeouts)
	return k.judge.NextDeadline(timeouts)
}

// concludeEnded gives the verdicts that are being delayed, and reports no stall.
func (k *Tracker) concludeEnded(now time.Time) {
	k.judge.Advance(now, turns.Timeouts{Stall: turns.MaxPause})
}

// ExitCause returns the failure of the last turn, for a process that has exited between turns, or nil.
// The exit cuts off any sub-agent that was still working.
func (k *Tracker) ExitCause(now time.Time) *report.Failure {
	k.now = now
	k.concludeEnded(now)
	latest := k.threads.latest
	if latest == nil || latest.cancelled {
		return nil
	}
	for _, t := range k.threads.openTurns() {
		if !t.prompted() {
			t.Stop()
		}
	}
	latest.Observe(turns.SubAgentsCutOff{Count: latest.subAgentsStopped})
	latest.subAgentsStopped = 0
	return k.judge.FailureOf(latest.judged)
}

// refusal returns why a process that has exited would not start, or nil if it did not say or if its exit code is 0.
func (k *Tracker) refusal(exit report.Evidence) *report.Failure {
	if k.threads.refusal == nil || exit.ExitCode != nil && *exit.ExitCode == 0 {
		return nil
	}
	failure := *k.threads.refusal
	failure.Evidence = exit
	return &failure
}

// AgentDied reports the turns that the death has cut short.
func (k *Tracker) AgentDied(death *report.Failure, now time.Time) {
	if k.threads.open > 0 || k.judge.Busy() {
		k.judge.Disconnected(now, now)
		k.judge.AgentEnded(death, now)
	}
}
