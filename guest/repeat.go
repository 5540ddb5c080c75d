package guest

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"golang.org/x/sys/unix"

	"github.com/clawguest/clawguest/guest/control"
	"github.com/clawguest/clawguest/guest/guestlog"
	"github.com/clawguest/clawguest/guest/runs"
	"github.com/clawguest/clawguest/guest/settings"
	"github.com/clawguest/clawguest/internal/sleep"
	"github.com/clawguest/clawguest/internal/stdio"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/wrapper"
)

const (
	alreadyRunning = "the same command is already running here, so nothing was started"
	// exitGrace is how long a guest whose run is over may take to leave its folder.
	exitGrace = 5 * time.Second
)

// claimFolder returns a folder and an id, or else the exit code of a run that has none. ElasticClaw repeats its whole
// bootstrap, so a repeat with --detach joins the run that is there, and replaces only one that is over or dies.
func claimFolder(ctx context.Context, s settings.Settings, command runs.Command, console *Console) (claim *runs.Claim, exitCode int) {
	ctx, cancel := context.WithTimeout(ctx, s.DetachTimeout)
	defer cancel()
	for {
		claim, err := runs.Take(ctx, s, command)
		same, repeated := errors.AsType[runs.SameCommandError](err)
		if err == nil {
			return claim, 0
		} else if !repeated {
			return nil, refuse(s, console, err)
		}
		c := newClient(s.InFolder(string(same.Folder)), console.Say)
		doc, vacated := c.joinRun(ctx)
		switch failure := agentFinding(doc).Failure; {
		case vacated && ctx.Err() == nil:
		case failure != nil:
			defer console.Say(alreadyRunning)
			return nil, refuse(s, console, errors.New(Describe(failure)))
		default:
			console.Say(alreadyRunning + "; its agent is ready, and its id is " + doc.ID)
			return nil, 0
		}
	}
}

// refuse says why a run cannot begin, and returns its exit code.
func refuse(s settings.Settings, console *Console, reason error) int {
	console.Say(reason.Error())
	if err := RecordRefusal(s.TerminationLog, reason); err != nil {
		console.Say(err.Error())
	}
	return wrapper.ExitGuest
}

// moveInto returns the settings of the run that has the claim, and says what its caller would not expect.
func moveInto(claim *runs.Claim, asked settings.Settings, console *Console) settings.Settings {
	s := asked.InFolder(string(claim.Folder))
	s.ID = claim.ID
	guestlog.Start(s.StateDir, "run")
	if s.Detach && s.Log != asked.Log {
		if err := printTo(s.Log); err != nil {
			log.Printf("cannot move the guest's own output: %v", err)
		}
	}
	if s.Detach && (s.StateDir != asked.StateDir || s.ID != asked.ID) {
		console.Say(fmt.Sprintf("this run is beside another; give status, wait and stop --id %s", s.ID))
	}
	if records, err := wrapper.LoadRecords(s.StateDir); err == nil && records.AgentLives() {
		console.Say("the same command still runs here under a guest that died, so it is adopted and not started again; clawguest stop ends it")
	}
	return s
}

// printTo points stdout and stderr at a log.
func printTo(path string) error {
	file, err := stdio.OpenLog(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return errors.Join(unix.Dup2(int(file.Fd()), unix.Stdout), unix.Dup2(int(file.Fd()), unix.Stderr))
}

// joinRun waits for the outcome of another guest's start, and reports whether that
// guest has instead left the folder to this one.
func (c *Client) joinRun(ctx context.Context) (doc report.Document, vacated bool) {
	doc, vacated = c.awaitExit(ctx)
	if vacated || doc.Terminal {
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
	answer, err := c.ask(ctx, control.Request{Action: control.UseHub, Hub: new(c.settings.HubTarget(c.settings.ID))})
	switch {
	case errors.Is(err, control.ErrNoGuest):
	case err != nil:
		c.say("the running guest keeps its hub address and token: " + err.Error())
	case answer.Message != "":
		c.say(answer.Message)
	}
}

// NotReady says why a detached start has come to nothing by its deadline. It records nothing, since the guest carries on.
func NotReady(s settings.Settings, command runs.Command) string {
	if folder := runs.Running(s.StateDir, command); folder != "" {
		s = s.InFolder(string(folder))
	}
	c := newClient(s, nil)
	late := "the agent was not ready within " + catalog.Duration(c.settings.DetachTimeout) +
		"; the guest keeps trying, and a repeat of this command waits for it"
	if doc := c.Status(); doc.Failure != nil {
		return Describe(doc.Failure) + "\nclawguest: " + late
	}
	return late + ". Allow more with --start-timeout."
}
