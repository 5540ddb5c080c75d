package guest

import (
	"context"
	"errors"
	"time"

	"github.com/clawguest/clawguest/internal/control"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/report/journal"
	"github.com/clawguest/clawguest/wrapper"
)

const (
	alreadyRunning = "another clawguest run is using this state folder, so nothing was started"
	// exitGrace is how long a guest whose run is over may take to let go of the lock.
	exitGrace = 5 * time.Second
)

// takeRunLock returns the status that the last guest left, or else the exit code of a
// run that found another. ElasticClaw repeats its whole bootstrap, so a repeat with
// --detach joins the run that is there, and replaces only one that is over or dies.
func (r *run) takeRunLock(ctx context.Context) (before report.Document, exitCode int, held bool) {
	ctx, cancel := context.WithTimeout(ctx, r.settings.DetachTimeout)
	defer cancel()
	for {
		before = r.Journal.Document()
		if !errors.Is(r.Journal.Hold(), journal.ErrHeld) {
			return before, 0, true
		}
		if !r.settings.Detach {
			r.console.Say(alreadyRunning + "; use clawguest stop first, or another CLAWGUEST_STATE_DIR")
			return before, wrapper.ExitGuest, false
		}
		doc, vacated := r.joinRun(ctx)
		switch finding := agentFinding(doc); {
		case vacated && ctx.Err() == nil:
		case finding.Failure != nil:
			r.console.Say(Describe(finding.Failure))
			r.console.Say(alreadyRunning)
			return before, wrapper.ExitGuest, false
		default:
			r.console.Say(alreadyRunning + "; its agent is ready")
			return before, 0, false
		}
	}
}

// joinRun waits for the outcome of another guest's start, and reports whether that
// guest has instead left the folder to this one.
func (r *run) joinRun(ctx context.Context) (doc report.Document, vacated bool) {
	if r.Journal.Document().Terminal {
		exiting, cancel := context.WithTimeout(ctx, exitGrace)
		defer cancel()
		doc, _ = r.Await(exiting, func(doc report.Document) bool { return !doc.Terminal || !r.Journal.Held() })
		if doc.Terminal {
			return doc, !r.Journal.Held()
		}
	}
	r.handOverHub(ctx)
	doc, _ = r.Await(ctx, func(doc report.Document) bool { return doc.Ready() || doc.Terminal })
	return doc, doc.Status == report.StatusOffline
}

// handOverHub gives the running guest this command's hub and token. A command with no hub takes none away.
func (r *run) handOverHub(ctx context.Context) {
	if r.settings.Hub == "" {
		return
	}
	message, err := r.ask(ctx, control.Request{Action: control.UseHub, Hub: new(r.hub())})
	switch {
	case errors.Is(err, control.ErrNoGuest):
	case err != nil && err.Error() == string(catalog.GuestUnknownAction):
		r.console.Say("the running guest is of an older release, and keeps the hub address and token that it started with")
	case err != nil:
		r.console.Say("the running guest keeps its hub address and token: " + err.Error())
	case message != "":
		r.console.Say(message)
	}
}

// NotReady says why a start has come to nothing by its deadline. It records nothing, since the guest carries on.
func (g *Guest) NotReady() string {
	late := "the agent was not ready within " + catalog.Duration(g.settings.DetachTimeout) +
		"; the guest keeps trying, and a repeat of this command waits for it"
	if doc := g.Journal.Document(); doc.Failure != nil {
		return Describe(doc.Failure) + "\nclawguest: " + late
	}
	return late + ". Allow more with --start-timeout."
}
