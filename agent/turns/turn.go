package turns

import (
	"time"

	"github.com/clawguest/clawguest/report/catalog"
)

// State is a stage in the life of a turn.
type State uint8

// The states of a turn.
const (
	// StateAccepted has its prompt, and has not started. It stalls only while no other turn runs.
	StateAccepted State = iota
	// StateRunning is waiting on a model or a tool.
	StateRunning
	// StateEnding seems to be over, but another attempt may still come.
	StateEnding
	// StateJudged has had its verdict. It runs again if another attempt comes after all.
	StateJudged
	// StateDismissed gets no verdict, whatever follows.
	StateDismissed
)

// Turn is the agent's work on one prompt: one or more attempts, with their tool calls.
type Turn struct {
	// ID is the agent's name for the turn, if it has one. It is for the caller's own use.
	ID string

	session Session
	state   State
	origin  Origin
	// parent is the turn that a sub-agent's turn works for, or nil.
	parent *Turn
	// followsUp says that the agent began or continued the turn by itself, and that it has made no progress since.
	followsUp bool
	// expectsEnd says that the turn's start was seen, and that its end will be reported.
	expectsEnd bool

	// openedAt is when the judge learned of the turn.
	openedAt time.Time
	// lastActivity includes any pause that the agent announced, so it can be in the future.
	lastActivity time.Time
	// waitingSince is when the turn began to wait on the model.
	waitingSince time.Time
	// endedAt is when it last entered StateEnding, and abortedAt when it was aborted.
	endedAt, abortedAt time.Time

	attempt attempt
	// previous is the failed attempt before this one, until this one produces something.
	previous *attempt
	calls    modelCalls
	tools    toolCalls
	// work is kept only for a turn that has no parent.
	work work
	// compactions counts those since the turn last changed a file.
	compactions int
	// limitResetsAt is from [LimitResets], or zero.
	limitResetsAt time.Time
	// approvalSince is when the turn began to wait for an approval, or zero.
	approvalSince time.Time
	// askedAt is from [ReaderAsked], or zero. leftRunning holds until the next activity.
	askedAt     time.Time
	leftRunning LeftRunning
	// triedFallback says that a fallback model was tried.
	triedFallback bool
	// fallback is the fallback that answered, until that is reported.
	fallback *FallbackAnswered

	// The rest record what has been reported, so that nothing is reported twice.
	standstill standstill
	good       bool
	failure    catalog.Cause
}

// Session returns the session that the turn belongs to.
func (t *Turn) Session() Session { return t.session }

// State returns the turn's state.
func (t *Turn) State() State { return t.state }

// Origin returns who wrote the turn's prompt, or zero if that is unknown.
func (t *Turn) Origin() Origin { return t.origin }

// LastActivity returns the time of the turn's last activity, plus any announced pause.
func (t *Turn) LastActivity() time.Time { return t.lastActivity }

// Open reports whether the turn is accepted or running.
func (t *Turn) Open() bool { return t.state <= StateRunning }

// Pending reports whether the turn still awaits its verdict: it is open or ending.
func (t *Turn) Pending() bool { return t.state <= StateEnding }

// ExpectsEnd reports whether the turn's start was seen and its end will be reported.
func (t *Turn) ExpectsEnd() bool { return t.expectsEnd }

// Failing reports whether the current attempt has had an error or an abort.
func (t *Turn) Failing() bool { return t.attempt.failing() }

// Replied reports whether the model has finished its reply in the current attempt.
func (t *Turn) Replied() bool { return t.attempt.complete }

// Recovering reports whether an attempt failed and the next has produced nothing yet.
func (t *Turn) Recovering() bool { return t.previous != nil }

// requested reports whether a person or a hub asked for the turn, as far as is known.
func (t *Turn) requested() bool {
	return !t.session.Background && t.origin != FromRecovery && t.origin != FromAgent
}

// noteActivity restarts the turn's timeouts, and starts a turn that was only accepted.
func (t *Turn) noteActivity(now time.Time) {
	t.lastActivity, t.leftRunning = now, LeftRunning{}
	if t.state == StateAccepted {
		t.state = StateRunning
	}
}

func (t *Turn) startAttempt() {
	if t.attempt.failing() {
		t.previous = new(t.attempt)
	}
	t.state, t.attempt, t.tools.running = StateRunning, attempt{}, nil
}

func (t *Turn) end(now time.Time) {
	if t.Open() {
		t.state, t.endedAt = StateEnding, now
	}
}
