package finder

import (
	"context"
	"slices"
	"syscall"
	"time"

	"github.com/clawguest/clawguest/internal/proc"
)

const (
	// Settle is how long a wrapper gets to pass on its agent's last output, or to start another.
	Settle = time.Second
	// signalSettle replaces Settle if a signal ended the agent, which is more likely to be a death.
	signalSettle = 200 * time.Millisecond
	// reportSettle is how long a wrapper that is known to report its agent's death gets to end the turn.
	reportSettle = 3 * time.Second
	settlePoll   = 20 * time.Millisecond
)

// Turns is an agent whose turns are read from the command's output.
type Turns interface {
	// TurnBegan receives a value when a turn begins.
	TurnBegan() <-chan struct{}
	// InTurn reports whether a turn has begun and not ended.
	InTurn() bool
	// TurnsBefore reads all that has been printed, and returns the state of the turns that began before that time.
	TurnsBefore(time.Time) TurnState
	// DismissTurns drops the open turns that began before that time, and reports whether it did. It does so
	// only for a one-shot agent, whose exit code 0 shows that its turn is done.
	DismissTurns(before time.Time) bool
}

// TurnState is the state of a process's turns when that process ends.
type TurnState int

// The states of turns, from the least to the most suspect.
const (
	// TurnsOver means that there are none, or that they ended a while ago.
	TurnsOver TurnState = iota
	// TurnJustEnded means that one ended at that time. A wrapper may kill its agent then, or in order to cancel the turn.
	TurnJustEnded
	// TurnOpen means that the end of one has not been printed.
	TurnOpen
	// TurnUnexplained means that one has failed with no known cause, in words that may be the agent's or the wrapper's.
	TurnUnexplained
	// TurnBrokenOff means that the wrapper has failed one, or has gone on to another.
	TurnBrokenOff
)

// judgeEnd waits for the current process to end, and returns the event if that is a death.
func (f *Follower) judgeEnd(ctx context.Context) Event {
	p := f.current
	select {
	case <-p.Done:
	case <-ctx.Done():
		return Event{}
	}
	certain := f.options.KilledForMemory(p) || p.signalled() && IsCrash(p.Status.Signal())
	if f.options.Turns == nil {
		if certain || f.options.Silent(ctx) && (p.failed() || !f.awaitSuccessor(ctx)) {
			return Event{Died: p}
		}
		return Event{}
	}

	// A turn that is read only now is this process's, unless there is another that could have begun it.
	endedWithTurn := f.options.Turns.TurnsBefore(p.EndedAt) == TurnJustEnded
	before, others := time.Now(), f.find()
	ranBeside := func(other proc.Stat) bool { return other.Started <= p.Started || f.seen.Has(other.ID) }
	switch {
	case slices.ContainsFunc(others, ranBeside):
		before = time.Time{} // Nothing shows which of them an open turn belongs to.
	case len(others) > 0:
		before = p.EndedAt
	}
	if f.reported && !before.IsZero() {
		f.awaitReport(ctx, before)
	}
	if certain || !before.IsZero() && f.diedByTurns(ctx, before, endedWithTurn) {
		return Event{Died: p, TurnsBefore: before}
	}
	return Event{}
}

// awaitReport gives a wrapper time to end the turns that began before that time. Until it has, an interruption that
// it was asked for looks like a death, and no restart is safe.
func (f *Follower) awaitReport(ctx context.Context, before time.Time) {
	for waited := time.Duration(0); waited < reportSettle && f.options.Turns.TurnsBefore(before) == TurnOpen; waited += settlePoll {
		if !f.options.Sleep(ctx, settlePoll) {
			return
		}
	}
}

// diedByTurns reports whether the current process's turns show that its end was a death. An open turn proves nothing
// while a wrapper may hold its ending in a buffer, so after an exit that may be good, this waits for more output.
// endedWithTurn says that a turn had just ended when the process did, which may be a while ago on a busy machine.
func (f *Follower) diedByTurns(ctx context.Context, before time.Time, endedWithTurn bool) bool {
	p, patience := f.current, Settle
	if p.signalled() {
		patience = signalSettle
	}
	for waited, pause := time.Duration(0), settlePoll; ; waited += pause {
		arrived := p.outputArrived()
		switch f.options.Turns.TurnsBefore(before) {
		case TurnsOver:
			return p.signalled() && p.Status.Signal() == syscall.SIGKILL && waited == 0 && !endedWithTurn && !f.awaitSuccessor(ctx)
		case TurnJustEnded:
			return false
		case TurnUnexplained:
			return p.signalled()
		case TurnBrokenOff:
			return true
		case TurnOpen:
			if arrived && p.EndedWellBehindFilter() && f.options.Turns.DismissTurns(before) {
				return false
			}
			if arrived || p.failed() && waited >= patience {
				return true
			}
		}
		if waited >= patience && pause == settlePoll {
			pause = 10 * settlePoll
			f.options.Unexplained()
		}
		if !f.options.Sleep(ctx, pause) {
			return false
		}
	}
}

// awaitSuccessor reports whether another process takes the place of the current one within [Settle].
func (f *Follower) awaitSuccessor(ctx context.Context) bool {
	for waited := time.Duration(0); len(f.find()) == 0; waited += signalSettle {
		if waited >= Settle || !f.options.Sleep(ctx, signalSettle) {
			return false
		}
	}
	return true
}
