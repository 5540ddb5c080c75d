package guest

import (
	"context"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/clawguest/clawguest/internal/control"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/report/uplink"
	"github.com/clawguest/clawguest/wrapper"
)

// connect opens the run to the outside: the hub, the control socket, and what
// other processes append to the journal.
func (r *run) connect() (disconnect func()) {
	ctx, cancel := context.WithCancel(context.Background())
	if link := r.uplink.Load(); link != nil {
		r.background.Go(func() { link.Run(ctx) })
	}
	changes, seen := r.Journal.Changes(ctx), r.Journal.Document().Checks
	r.background.Go(func() { r.followJournal(ctx, changes, seen) })
	closeSocket, err := control.Serve(r.settings.StateDir, func(request control.Request) report.CommandOutcome {
		action := request.Action
		outcome := report.CommandOutcome{Action: action}
		if action == control.UseHub && request.Hub != nil {
			outcome.Done, outcome.Message = r.useHub(ctx, *request.Hub)
			return outcome
		}
		outcome.Done, outcome.Message = r.obey(ctx, action)
		if slices.Contains([]report.Action{report.ActionRetry, report.ActionRestart, report.ActionStop}, action) {
			r.emit(report.Report{Kind: report.KindCommand, Command: &outcome})
		}
		return outcome
	})
	if err != nil {
		closeSocket = func() {}
		r.emit(catalog.GuestNoSocket.Warn(catalog.Facts{}))
	}
	return func() {
		closeSocket()
		cancel()
		r.background.Wait()
	}
}

// useHub takes the address and token of a repeated `run --detach`. The message is empty if they are those in use.
func (r *run) useHub(ctx context.Context, hub control.Hub) (done bool, message string) {
	if id := r.Journal.ID(); hub.ID != id {
		return false, "its id is " + id + ", and not " + hub.ID + "; to change that, use clawguest stop first"
	}
	link, err := uplink.New(r.uplinkOptions(hub))
	changed := true
	switch {
	case err != nil:
	case r.uplink.CompareAndSwap(nil, link):
		go link.Run(ctx)
	default:
		changed, err = r.uplink.Load().Retarget(r.uplinkOptions(hub))
	}
	if err != nil {
		return false, err.Error()
	}
	if !changed {
		return true, ""
	}
	r.Journal.SetDestination(hub.Address)
	r.emit(catalog.HubChanged.Notice(catalog.Facts{}))
	return true, "the running guest has taken the new hub address or token"
}

func (r *run) followJournal(ctx context.Context, changes <-chan struct{}, seen []report.Check) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-changes:
		}
		if link := r.uplink.Load(); link != nil {
			link.Wake()
		}
		if checks := r.Journal.Document().Checks; !slices.Equal(checks, seen) {
			seen = checks
			select {
			case r.gated <- struct{}{}:
			default:
			}
		}
	}
}

// obey carries out an operator's action, whether it came from the hub or the socket.
func (r *run) obey(ctx context.Context, action report.Action) (done bool, message string) {
	answer := catalog.GuestUnknownAction
	switch action {
	case report.ActionStop:
		r.stop(wrapper.StopSignal(syscall.SIGTERM))
		done, answer = true, catalog.GuestStopping
	case report.ActionRestart:
		answer = catalog.GuestNotRestarting
		if supervisor := r.supervisor.Load(); supervisor != nil && supervisor.Restart() {
			done, answer = true, catalog.GuestRestarting
		}
	case report.ActionRetry:
		if r.openClaw != nil {
			return r.openClaw.turns.Retry(ctx)
		}
		answer = catalog.GuestNoTurns
	}
	return done, answer.Fill(catalog.Facts{})
}

// handleSignals treats SIGTERM and SIGINT as a request to stop, and passes the rest
// on. A second SIGTERM changes nothing, since Daytona always sends two.
func (r *run) handleSignals() (stop func()) {
	nohup := signal.Ignored(syscall.SIGHUP)
	signals := make(chan os.Signal, 16)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT,
		syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGALRM, syscall.SIGWINCH)
	// Unless it is caught, SIGPIPE ends a Go program whose stdout has lost its reader.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	done := make(chan struct{})
	go func() {
		for {
			select {
			case <-done:
				return
			case received := <-signals:
				number, supervisor := received.(syscall.Signal), r.supervisor.Load()
				switch {
				case number == syscall.SIGHUP && nohup, number == syscall.SIGWINCH && r.settings.PTY:
				case number == syscall.SIGTERM, number == syscall.SIGINT:
					r.stop(wrapper.StopSignal(number))
				case supervisor != nil:
					supervisor.Signal(number)
				case number == syscall.SIGHUP, number == syscall.SIGQUIT:
					r.stop(wrapper.StopSignal(number)) // there is no agent yet to decide
				}
			}
		}
	}()
	return func() { close(done) }
}
