// Package stream is the kind of agent that prints its turns as JSON lines, alone or beneath a
// wrapper. It reads the output as it passes, and never writes to the agent. Only for the final event
// does it change that output. While the output shows no known format, the agent is a plain command.
//
// The package knows no program. A [Format] does: its [Decoder] reads each line, and records
// what it shows in [Threads] and their [Turn] values, which pass it to the judge in package
// turns. [Tracker] ties those together without a clock or I/O, and [Agent] adds both.
package stream

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/clawguest/clawguest/agent"
	"github.com/clawguest/clawguest/agent/command"
	"github.com/clawguest/clawguest/internal/sleep"
	"github.com/clawguest/clawguest/internal/stdio"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/wrapper"
	"github.com/clawguest/clawguest/wrapper/finder"
)

// Options configure an [Agent].
type Options struct {
	// Formats are those that the output may have.
	Formats []Format
	// Certain says that the command is a stream, whatever its first lines.
	Certain bool
	// Stdin says that the agent reads the guest's.
	Stdin bool
	// Hooks says that the hooks are installed.
	Hooks bool
	// FinalEvent asks that the reader be told of a failed run. Protocol is the one that the operator has named for that, if
	// any, and PromptWait is how long a run that has started no process waits for the reader's first line.
	FinalEvent bool
	Protocol   string
	PromptWait time.Duration
}

// Agent is a command that is, or may turn out to be, a stream.
type Agent struct {
	command.Agent
	host    agent.Host
	options Options
	// source is set by Attach, before the supervisor runs.
	source stdio.Source
	shape  atomic.Int32
	// changed wakes Watch, and turnBegan the supervisor.
	changed, turnBegan chan struct{}
	// publishing keeps the reports in order on their way to the host, and guards savedOffset.
	publishing  sync.Mutex
	savedOffset int64

	// mu guards the rest. It is taken for each piece of output, so nothing that may block is done under it.
	mu      sync.Mutex
	tracker *Tracker
	// invocation is how the program itself was started, once that is known.
	invocation Invocation
	startedAt  time.Time
	// logOffset is where the process's output begins in the log.
	logOffset int64
	// replaying says that an adopted agent's output is being read again.
	replaying bool
	// adopted says that an earlier guest started the process.
	adopted, exited bool
	// abandoned says that the output is mixed with another run's.
	abandoned bool
	// lastDeath is what ended the process before this one, for its note.
	lastDeath *report.Failure
	// started says that a process has run, and midLine that stdout does not end with a newline.
	started, midLine bool
	editor           editor
	// ending is the run's failure, from when that is known until the final event is made of it.
	ending *Ending
}

var (
	_ agent.Agent          = (*Agent)(nil)
	_ wrapper.TurnSource   = (*Agent)(nil)
	_ wrapper.StallWatcher = (*Agent)(nil)
	_ finder.Wrappers      = (*Agent)(nil)
	_ stdio.Tap            = (*Agent)(nil)
)

// New starts nothing.
func New(plain command.Agent, options Options, host agent.Host) *Agent {
	a := &Agent{
		Agent: plain, host: host, options: options, tracker: NewTracker(options.Formats, time.Now()), savedOffset: stdio.NoOffset,
		changed: make(chan struct{}, 1), turnBegan: make(chan struct{}, 1),
	}
	a.Begin(stdio.NoOffset)
	a.tracker.takesPrompts = promised(options.Formats, plain.Command).TakesPrompts()
	a.tracker.restartable = a.restartable
	return a
}

// Describe gives the kind if that is certain. The stream itself tells the rest.
func (a *Agent) Describe(run *report.Run) {
	a.Agent.Describe(run)
	a.mu.Lock()
	defer a.mu.Unlock()
	run.Unprompted = a.tracker.takesPrompts
	if a.options.Certain || run.Unprompted {
		run.AgentKind, run.NoRestart = report.AgentKindStream, !a.restartable()
	}
}

// IsProgram knows the programs and their launchers, and notes how the first was started. Beneath
// a plain command they are mere tools.
func (a *Agent) IsProgram(argv []string) bool {
	if a.Shape() != stdio.Events || !a.isAgent(argv) {
		return a.isUnnamedProgram(argv)
	}
	invocation := agentInvocation(a.options.Formats, argv)
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.invocation.Name == "" && invocation.Name != "" {
		a.invocation = invocation
		sleep.Nudge(a.changed)
	}
	return true
}

// InTurn reports whether the stream has begun a turn and not ended it.
func (a *Agent) InTurn() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.tracker.OpenTurns() > 0
}

// TurnBegan is part of [wrapper.TurnSource].
func (a *Agent) TurnBegan() <-chan struct{} { return a.turnBegan }

// Retry refuses, since the agent's stdin is its reader's.
func (a *Agent) Retry(ctx context.Context) (done bool, message string) {
	if a.Shape() == stdio.Events {
		return false, string(catalog.StreamNoRetry)
	}
	return a.Agent.Retry(ctx)
}
