package guest

import (
	"context"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/clawguest/clawguest/wrapper"
)

// signals are those that a run has caught.
type signals struct {
	// others has those that are no request to stop, for [signals.forward].
	others chan syscall.Signal
	// terminated ends at the first SIGTERM or SIGINT.
	terminated context.Context
}

// catchSignals treats SIGTERM and SIGINT as a request to stop, until ctx ends. A second
// SIGTERM changes nothing, since Daytona always sends two.
func catchSignals(ctx context.Context, stop context.CancelCauseFunc, onTerminal bool) signals {
	nohup := signal.Ignored(syscall.SIGHUP)
	terminated, terminate := context.WithCancel(ctx)
	caught, s := make(chan os.Signal, 16), signals{make(chan syscall.Signal, 16), terminated}
	signal.Notify(caught, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT,
		syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGALRM, syscall.SIGWINCH)
	// Unless it is caught, SIGPIPE ends a Go program whose stdout has lost its reader.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	go func() {
		defer terminate()
		for {
			select {
			case <-ctx.Done():
				return
			case received := <-caught:
				switch number := received.(syscall.Signal); {
				case number == syscall.SIGHUP && nohup, number == syscall.SIGWINCH && onTerminal:
				case number == syscall.SIGTERM, number == syscall.SIGINT:
					log.Printf("asked to stop by a signal: %v", number)
					terminate()
					stop(wrapper.StopSignal(number))
				case len(s.others) < cap(s.others):
					s.others <- number
				}
			}
		}
	}()
	return s
}

// forward passes the other signals on to the agent, until ctx ends. Before there is an
// agent to decide, SIGHUP and SIGQUIT stop the run.
func (s signals) forward(ctx context.Context, c controller) {
	for {
		select {
		case <-ctx.Done():
			return
		case number := <-s.others:
			if !c.supervisor.Signal(number) && (number == syscall.SIGHUP || number == syscall.SIGQUIT) {
				c.stop(wrapper.StopSignal(number))
			}
		}
	}
}
