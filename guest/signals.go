package guest

import (
	"context"
	"log"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/clawguest/clawguest/internal/sleep"
	"github.com/clawguest/clawguest/wrapper"
	"github.com/clawguest/clawguest/wrapper/signals"
)

// repeatWindow is how soon a second request to stop counts as part of the first. Daytona and timeout(1) always send two.
const repeatWindow = time.Second

// signalRelay passes the guest's signals to the supervisor, and acts on those for which there is no agent.
type signalRelay struct {
	supervisor atomic.Pointer[wrapper.Supervisor]
	// asked says that a signal has asked the run to stop.
	asked atomic.Bool
	// impatience receives a value at each such request that finds no agent.
	impatience chan struct{}
}

// catchSignals relays signals until ctx ends. With ownTerminal, the agent's terminal tells it of a new size.
func catchSignals(ctx context.Context, stop context.CancelCauseFunc, ownTerminal bool) *signalRelay {
	relay := &signalRelay{impatience: make(chan struct{}, 1)}
	caught := make(chan os.Signal, 64)
	signal.Notify(caught, signals.Forwarded()...)
	// Unless it is caught, SIGPIPE ends a Go program whose stdout has lost its reader.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	go func() {
		var askedAt time.Time
		for {
			var number syscall.Signal
			select {
			case <-ctx.Done():
				return
			case received := <-caught:
				number = received.(syscall.Signal)
			}
			if signals.AsksToStop(number) {
				log.Printf("asked to stop by a signal: %v", number)
				relay.asked.Store(true)
			}
			handled := number == syscall.SIGWINCH && ownTerminal || relay.toSupervisor(number)
			if !wrapper.EndsRun(number) {
				continue
			}
			if !handled {
				stop(wrapper.StopSignal(number))
			}
			if !handled && time.Since(askedAt) > repeatWindow {
				sleep.Nudge(relay.impatience)
			}
			askedAt = time.Now()
		}
	}()
	return relay
}

// toSupervisor reports whether the supervisor has dealt with a signal.
func (s *signalRelay) toSupervisor(number syscall.Signal) bool {
	supervisor := s.supervisor.Load()
	if supervisor == nil && number == syscall.SIGTSTP {
		signals.Suspend()
	}
	return supervisor != nil && supervisor.Signal(number)
}

// untilNextRequest returns a context that ends when a signal next asks the run to stop. It is for the waits that follow the agent's end.
func (s *signalRelay) untilNextRequest(parent context.Context) context.Context {
	select {
	case <-s.impatience:
	default:
	}
	ctx, cancel := context.WithCancel(parent)
	go func() {
		defer cancel()
		select {
		case <-s.impatience:
		case <-parent.Done():
		}
	}()
	return ctx
}
