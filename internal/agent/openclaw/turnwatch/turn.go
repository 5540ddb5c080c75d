package turnwatch

import (
	"cmp"
	"time"

	"github.com/clawguest/clawguest/internal/agent/openclaw/wsclient"
	"github.com/clawguest/clawguest/internal/reporting/catalog"
)

// state is where a turn stands.
type state uint8

const (
	// accepted has been sent, and has yet to start. That can take a new gateway ten seconds.
	accepted state = iota
	running
	// ending follows an event that may be the turn's last. Another attempt may still come.
	ending
	// judged has had its verdict. It runs again if another attempt comes after all.
	judged
	// dismissed gets no verdict, whatever follows: it was aborted, or is a heartbeat.
	dismissed
)

// turn is one run of the agent: attempts on one model after another, with tool calls between.
type turn struct {
	// run is empty while the turn is known only from the list of sessions.
	run, subject, agent string
	state               state
	// started says that its start was seen, and that its end can be counted on.
	started bool
	// origin is who wrote its prompt, if that was seen. background marks the
	// session of a sub-agent or a cron job, which nobody can ask to continue.
	origin     wsclient.Origin
	background bool
	// abortedAt is when it was aborted, if it was.
	abortedAt time.Time

	// heard is the time of its last event, later by any pause that OpenClaw announced.
	heard time.Time
	// since is when it began to wait on the model, and ended when it last began ending.
	since, ended time.Time
	// checked is when the gateway was last asked about it, and wasListed says that the
	// gateway's list covers it: a client sent it, or it has been listed as active.
	checked   time.Time
	wasListed bool

	attempt attempt
	// earlier is the attempt that failed before this one, until this one shows life.
	earlier *attempt
	// compacted says that OpenClaw has tried to cure an overflow.
	compacted bool
	tools     toolLog
	// fellBack says that a fallback was tried. rescue is one that answered and is not reported yet.
	fellBack bool
	rescue   *wsclient.Fallback

	// What has been reported.
	stalled, errorLoop, good bool
	verdict                  catalog.Cause
}

// open reports whether the turn has yet to show any sign of ending.
func (t *turn) open() bool { return t.state <= running }

// asked reports whether a person or a hub asked for the turn, as far as is known.
func (t *turn) asked() bool {
	return !t.background && t.origin != wsclient.FromRecovery && t.origin != wsclient.FromGateway
}

func isLifecycle(e *wsclient.Event) bool { return e.Name == wsclient.Agent && e.Stream == "lifecycle" }

func isStart(e *wsclient.Event) bool { return isLifecycle(e) && e.Phase == "start" }

// isWork reports whether only a running turn sends the event.
func isWork(e *wsclient.Event) bool {
	return isStart(e) || e.Name == wsclient.ToolUse && e.Phase == "start" ||
		e.Stream == "run_status" && e.Phase == "retrying"
}

// opensTurn also takes in a turn that fails before it starts, and one that began
// before the watcher connected. A chat "final" alone is a slash command's reply.
func opensTurn(e *wsclient.Event) bool {
	return isLifecycle(e) || e.Name == wsclient.ToolUse || e.Stream == "assistant" || e.Stream == "run_status" ||
		e.Name == wsclient.Chat && e.State == "error"
}

// isAbort knows an abort by its typed fields. The flag "aborted" will not do, since
// timeouts set it too.
func isAbort(e *wsclient.Event) bool {
	aborted := e.Name == wsclient.Chat && e.State == "aborted" || isLifecycle(e) && e.Ending.Status == "cancelled"
	return aborted && e.Ending.StopReason != "timeout"
}

// hear takes in an event of the turn.
func (t *turn) hear(e *wsclient.Event, now time.Time) {
	if e.Name == wsclient.Transcript && e.Message.Role != "assistant" {
		// A user who asks whether anyone is there does not end the silence.
		t.origin = cmp.Or(t.origin, e.Message.Origin)
		return
	}
	const longestPause = time.Hour
	t.heard = now.Add(time.Duration(min(max(e.RetryDelayMS, 0), float64(longestPause.Milliseconds()))) * time.Millisecond)
	if isWork(e) || t.state == accepted {
		t.state = running
	}
	if e.Stream == "assistant" || e.Name == wsclient.ToolUse {
		t.earlier = nil
	}
	switch {
	case t.state == judged && e.Fallback.Outcome == "":
		// Late events repeat what is known, and 2026.7.1 sends a chat error after a good turn.
	case isLifecycle(e):
		t.hearLifecycle(e, now)
	case e.Stream == "assistant":
		t.attempt.spoke = true
	case e.Stream == "compaction" && !t.attempt.clean():
		// OpenClaw tries to cure an overflow, which takes a model call of its own.
		t.compacted = true
		if t.state = running; e.Phase == "end" {
			t.end(now)
		}
	case e.Name == wsclient.Transcript:
		t.hearMessage(e.Message)
	case e.Name == wsclient.Chat && e.State == "error" && (t.state == running || !t.attempt.clean()):
		t.attempt.fail(e.Ending.Kind, e.Ending.Error)
		t.end(now)
	}
}

func (t *turn) hearLifecycle(e *wsclient.Event, now time.Time) {
	switch e.Phase {
	case "start":
		// 2026.5.20 announces no end of an attempt that follows compaction.
		t.started = !t.compacted
		t.newAttempt()
	case "fallback_step":
		t.hearFallback(e.Fallback, now)
	case "finishing":
		t.attempt.close(e.Ending)
	case "error":
		t.attempt.fail(e.Ending.Kind, e.Ending.Error)
		fallthrough
	case "end":
		t.attempt.close(e.Ending)
		t.end(now)
	}
}

func (t *turn) hearFallback(step wsclient.Fallback, now time.Time) {
	switch step.Outcome {
	case "next_fallback":
		t.state, t.fellBack = running, true
		t.newAttempt()
	case "chain_exhausted":
		t.attempt.exhausted = true
		t.attempt.failRaw(step.Reason, step.Detail)
		if t.good {
			t.state, t.good = running, false
		}
		t.end(now)
	case "succeeded":
		t.rescue = &step
	}
}

func (t *turn) hearMessage(m wsclient.Message) {
	switch m.StopReason {
	case "error":
		t.attempt.failRaw("", m.Error)
	case "aborted":
		t.attempt.abort(m.Error)
	case "stop", "length", "toolUse":
		// OpenClaw can recover from an error without a new start.
		if t.state == running {
			t.attempt = attempt{spoke: t.attempt.spoke}
		}
		t.attempt.stopped = m.StopReason != "toolUse"
	}
}

func (t *turn) newAttempt() {
	if !t.attempt.clean() {
		t.earlier = new(t.attempt)
	}
	t.attempt, t.tools.running = attempt{}, nil
}

func (t *turn) end(now time.Time) {
	if t.open() {
		t.state, t.ended = ending, now
	}
}
