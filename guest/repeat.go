package guest

import (
	"context"
	"errors"
	"time"

	"github.com/clawguest/clawguest/guest/control"
	"github.com/clawguest/clawguest/guest/journal"
	"github.com/clawguest/clawguest/guest/settings"
	"github.com/clawguest/clawguest/internal/sleep"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/wrapper"
)

const (
	alreadyRunning = "another clawguest run is using this state folder, so nothing was started"
	// exitGrace is how long a guest whose run is over may take to let go of the lock.
	exitGrace = 5 * time.Second
)

// claimedFolder is a state folder that this process has to itself.
type claimedFolder struct {
	journal *journal.Writer
	server  *control.Server
	// before is the status that the last guest left.
	before report.Document
}

// tryClaim returns nil if another guest has the folder.
func (c *Client) tryClaim() *claimedFolder {
	server, err := control.Claim(c.settings.StateDir)
	if err != nil {
		return nil
	}
	before := c.Journal.Document()
	lock, err := journal.TakeRunLock(c.settings.StateDir)
	if err != nil {
		server.Close()
		return nil
	}
	return &claimedFolder{journal.NewRunWriter(lock, journalOptions(c.settings)), server, before}
}

// release leaves the folder to the next run. The journal can still be delivered.
func (f *claimedFolder) release() {
	f.server.Close()
	f.journal.ReleaseRunLock()
	f.server.Release()
}

// claimFolder returns the folder, or else the exit code of a run that found another. ElasticClaw repeats
// its whole bootstrap, so a repeat with --detach joins the run that is there, and replaces only one that is over or dies.
func claimFolder(ctx context.Context, s settings.Settings, console *Console) (folder *claimedFolder, exitCode int) {
	c := newClient(s, console.Say)
	defer c.Close()
	ctx, cancel := context.WithTimeout(ctx, s.DetachTimeout)
	defer cancel()
	for {
		if folder := c.tryClaim(); folder != nil {
			return folder, 0
		}
		if !s.Detach {
			if _, vacated := c.awaitExit(ctx); vacated && ctx.Err() == nil {
				continue
			}
			console.Say(alreadyRunning + "; use clawguest stop first, or another CLAWGUEST_STATE_DIR")
			return nil, wrapper.ExitGuest
		}
		doc, vacated := c.joinRun(ctx)
		switch finding := agentFinding(doc); {
		case vacated && ctx.Err() == nil:
		case finding.Failure != nil:
			console.Say(Describe(finding.Failure))
			console.Say(alreadyRunning)
			return nil, wrapper.ExitGuest
		default:
			console.Say(alreadyRunning + "; its agent is ready")
			return nil, 0
		}
	}
}

// joinRun waits for the outcome of another guest's start, and reports whether that
// guest has instead left the folder to this one.
func (c *Client) joinRun(ctx context.Context) (doc report.Document, vacated bool) {
	if doc, vacated = c.awaitExit(ctx); vacated || doc.Terminal {
		return doc, vacated
	}
	c.handOverHub(ctx)
	doc = c.Await(ctx, func(doc report.Document) bool { return doc.Ready() || doc.Terminal })
	return doc, doc.Status == report.StatusOffline && !c.GuestRuns()
}

// awaitExit gives a guest whose run is over a moment to leave the folder, and reports whether it has.
func (c *Client) awaitExit(ctx context.Context) (doc report.Document, vacated bool) {
	ctx, cancel := context.WithTimeout(ctx, exitGrace)
	defer cancel()
	for {
		doc, vacated = c.Status(), !c.GuestRuns()
		if vacated || !doc.Terminal || !sleep.For(ctx, 20*time.Millisecond) {
			return doc, vacated
		}
	}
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
