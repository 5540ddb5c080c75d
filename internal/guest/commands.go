package guest

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/clawguest/clawguest/internal/cgroup"
	"github.com/clawguest/clawguest/internal/control"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/wrapper"
)

const (
	// answerTimeout allows for a retry, which waits on the gateway.
	answerTimeout = 45 * time.Second
	// socketDelay is how long a guest that has the lock may be without its socket,
	// as it starts or ends.
	socketDelay = 3 * time.Second
	// orphanStopTimeout is the default of --stop-timeout.
	orphanStopTimeout = 3 * time.Second
)

// ask returns the guest's message, or an error if it refused.
func (g *Guest) ask(ctx context.Context, request control.Request) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	outcome, err := control.Ask(ctx, g.settings.StateDir, request)
	for began := time.Now(); errors.Is(err, control.ErrNoGuest) && g.Journal.Held(); {
		if time.Since(began) > socketDelay {
			return "", errors.New("a guest is running but has no socket; send it SIGTERM to stop it")
		}
		time.Sleep(20 * time.Millisecond)
		outcome, err = control.Ask(ctx, g.settings.StateDir, request)
	}
	switch {
	case errors.Is(err, control.ErrNoGuest):
		return "", fmt.Errorf("%w in %s; start one with clawguest run", err, g.settings.StateDir)
	case err == nil && !outcome.Done:
		return "", errors.New(outcome.Message)
	}
	return outcome.Message, err
}

// Retry asks the failed session to continue.
func (g *Guest) Retry(ctx context.Context) (string, error) {
	return g.ask(ctx, control.Request{Action: report.ActionRetry})
}

// Restart returns once the new agent is ready, or has failed.
func (g *Guest) Restart(ctx context.Context) (string, error) {
	before := g.Journal.Document().Processes
	if _, err := g.ask(ctx, control.Request{Action: report.ActionRestart}); err != nil {
		return "", err
	}
	doc, err := g.Await(ctx, func(doc report.Document) bool {
		replaced := len(doc.Processes) > 0 && (len(before) == 0 || doc.Processes[0].Restarts > before[0].Restarts)
		return doc.Terminal || replaced && startSettled(doc)
	})
	if finding := agentFinding(doc); err == nil && finding.Failure != nil {
		err = errors.New(Describe(finding.Failure))
	}
	return "the agent has restarted, and is ready", err
}

// Stop returns once the guest has gone. Finding nothing to stop is no error, so
// that a teardown can be repeated.
func (g *Guest) Stop(ctx context.Context) (string, error) {
	_, err := g.ask(ctx, control.Request{Action: report.ActionStop})
	if errors.Is(err, control.ErrNoGuest) {
		return g.stopOrphans()
	}
	// A guest may be gone before its answer is out.
	if err != nil && g.Journal.Held() && !g.Journal.Document().Terminal {
		return "", err
	}
	_, err = g.Await(ctx, func(report.Document) bool { return !g.Journal.Held() })
	return "stopped", err
}

// stopOrphans ends what a dead guest left running, by adopting it for a moment.
func (g *Guest) stopOrphans() (string, error) {
	records, err := wrapper.LoadRecords(g.settings.StateDir)
	if err != nil || !records.AnyLives() {
		return "nothing is running", err
	}
	if err := g.Journal.Hold(); err != nil {
		return "", fmt.Errorf("%w; run clawguest stop again", err)
	}
	defer g.Journal.Close()
	wrapper.StopAdopted(wrapper.Options{
		Records: records, StopTimeout: orphanStopTimeout, Cgroup: cgroup.Self(), Emit: func(r report.Report) { g.emit(r) },
	})
	g.Deliver()
	return "stopped what an earlier guest left running", nil
}
