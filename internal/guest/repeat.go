package guest

import (
	"context"
	"errors"
	"time"

	"github.com/clawguest/clawguest/internal/guest/control"
	"github.com/clawguest/clawguest/internal/reporting/catalog"
	"github.com/clawguest/clawguest/internal/reporting/journal"
	"github.com/clawguest/clawguest/internal/settings"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/wrapper"
)

const (
	alreadyRunning = "another clawguest run is using this state folder, so nothing was started"
	// exitGrace is how long a guest whose run is over may take to let go of the lock.
	exitGrace = 5 * time.Second
)

// takeRunLock returns the lock and the status that the last guest left, or else the exit
// code of a run that found another. ElasticClaw repeats its whole bootstrap, so a repeat
// with --detach joins the run that is there, and replaces only one that is over or dies.
func takeRunLock(ctx context.Context, s settings.Settings, console *Console) (lock *journal.RunLock, before report.Document, exitCode int) {
	c := newClient(s, console.Say)
	defer c.Close()
	ctx, cancel := context.WithTimeout(ctx, s.DetachTimeout)
	defer cancel()
	for {
		before = c.Status()
		if lock, err := journal.TakeRunLock(s.StateDir); err == nil {
			return lock, before, 0
		}
		if !s.Detach {
			console.Say(alreadyRunning + "; use clawguest stop first, or another CLAWGUEST_STATE_DIR")
			return nil, before, wrapper.ExitGuest
		}
		doc, vacated := c.joinRun(ctx)
		switch finding := agentFinding(doc); {
		case vacated && ctx.Err() == nil:
		case finding.Failure != nil:
			console.Say(Describe(finding.Failure))
			console.Say(alreadyRunning)
			return nil, before, wrapper.ExitGuest
		default:
			console.Say(alreadyRunning + "; its agent is ready")
			return nil, before, 0
		}
	}
}

// joinRun waits for the outcome of another guest's start, and reports whether that
// guest has instead left the folder to this one.
func (c *Client) joinRun(ctx context.Context) (doc report.Document, vacated bool) {
	if c.Status().Terminal {
		exiting, cancel := context.WithTimeout(ctx, exitGrace)
		defer cancel()
		if doc = c.Await(exiting, func(doc report.Document) bool { return !doc.Terminal || !c.Journal.GuestRuns() }); doc.Terminal {
			return doc, !c.Journal.GuestRuns()
		}
	}
	c.handOverHub(ctx)
	doc = c.Await(ctx, func(doc report.Document) bool { return doc.Ready() || doc.Terminal })
	return doc, doc.Status == report.StatusOffline && !c.Journal.GuestRuns()
}

// handOverHub gives the running guest this command's hub and token. A command with no hub takes none away.
func (c *Client) handOverHub(ctx context.Context) {
	if c.settings.Hub == "" {
		return
	}
	answer, err := c.ask(ctx, control.Request{Action: control.UseHub, Hub: new(hubTarget(c.settings, c.settings.ID))})
	switch {
	case errors.Is(err, control.ErrNoGuest):
	case errors.Is(err, errOlderGuest):
		c.say("the running guest is of an older release, and keeps the hub address and token that it started with")
	case err != nil:
		c.say("the running guest keeps its hub address and token: " + err.Error())
	case answer.Message != "":
		c.say(answer.Message)
	}
}

// NotReady says why a detached start has come to nothing by its deadline. It records nothing, since the guest carries on.
func (c *Client) NotReady() string {
	late := "the agent was not ready within " + catalog.Duration(c.settings.DetachTimeout) +
		"; the guest keeps trying, and a repeat of this command waits for it"
	if doc := c.Status(); doc.Failure != nil {
		return Describe(doc.Failure) + "\nclawguest: " + late
	}
	return late + ". Allow more with --start-timeout."
}
