package wrapper

import (
	"context"
	"syscall"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/wrapper/finder"
)

// Agent is what the supervisor needs to know of the process that the status follows.
// A method that takes a context must return soon after that ends. The supervisor stops
// waiting for a call that blocks, and may then make further calls beside it.
type Agent interface {
	// Argv is its command line.
	Argv() []string
	// IsProgram reports whether that command line is the agent's program or a launcher of it. The
	// supervisor uses it to find the agent's own process, where Argv starts only a wrapper or a launcher.
	IsProgram(argv []string) bool
	// InTurn reports whether work is under way that the end of the agent would cut short.
	InTurn() bool
	// MayRestart reports whether a new process could take over now without harm to whoever reads its output.
	MayRestart() bool
	// IsServer reports whether it has a readiness probe and should never end unasked.
	// Any other agent is ready once started, and may finish with exit code 0.
	IsServer() bool
	// Probe returns nil if a server is ready.
	Probe(ctx context.Context) error
	// BeforeStart prepares a start, or returns the failure that rules it out. last is why the previous process ended, or nil.
	BeforeStart(ctx context.Context, last *report.Failure) *report.Failure
	// Watch follows the agent's work, from readiness until ctx ends. It may then be called again for the same process.
	Watch(ctx context.Context)
	// AwaitWatch returns once Watch has reported any turns that the previous process left unfinished.
	// Readiness is reported after it, so that an unfinished turn is never hidden by `running`.
	AwaitWatch(ctx context.Context)
	// ExplainExit names the cause of an exit that the agent knows better than the supervisor, or returns nil.
	ExplainExit(exit Exit) *report.Failure
	// RetryStart is told of a server that ended before it was ready. It reports whether
	// it has changed something, so that another start is worth trying at once.
	RetryStart(ctx context.Context, failure *report.Failure) bool
	// AfterEnd is called when the agent has died or been restarted on request, in which case death is nil.
	// Watch has returned by then.
	AfterEnd(death *report.Failure)
}

// EnvironSource is an [Agent] whose own process needs variables that the sidecars do not get.
type EnvironSource interface {
	// Environ returns NAME=value pairs to lay over Options.Environ. It is called after each BeforeStart.
	Environ() []string
}

// TurnSource is an [Agent] whose turns are read from its output, and whose process may change with them.
type TurnSource interface {
	finder.Turns
	// InterruptTurns reports the unfinished turns that began before that time as cut short by
	// a death beneath a wrapper that goes on. It returns whether there were any.
	InterruptTurns(death *report.Failure, before time.Time) bool
	// FlushTurns reports what the output shows by now. It is called on a request to stop or restart, before any
	// signal. alive says that the agent's own process still runs, so a turn that broke off was not ended by its death.
	FlushTurns(alive bool)
}

// Exit is an end of the agent that nobody asked for, and that no OOM kill explains.
type Exit struct {
	Evidence report.Evidence
	// Signal is the signal that ended the agent, or 0. An exit code of 128 plus a signal, as a shell gives, counts too.
	Signal   syscall.Signal
	WasReady bool
	// Inner says that this is the end of the agent's own process beneath the command, and CommandLives that the
	// command goes on. If the exit status is unknown, Evidence has no code and no signal.
	Inner, CommandLives bool
	// Tail returns the end of the agent's output. It may hold task content.
	Tail func() []byte
}
