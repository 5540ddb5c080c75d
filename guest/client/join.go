package client

import (
	"context"
	"errors"
	"time"

	"github.com/clawguest/clawguest/guest/control"
	"github.com/clawguest/clawguest/guest/failures"
	"github.com/clawguest/clawguest/guest/runs"
	"github.com/clawguest/clawguest/guest/settings"
	"github.com/clawguest/clawguest/internal/sleep"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
)

// exitGrace is how long a guest whose run is over may take to leave its folder.
const exitGrace = 5 * time.Second

// Join is a repeat of `run --detach`. It gives the running guest this command's hub, and waits for the outcome of that
// guest's start: its id, and why its agent is not ready. vacated says that the guest has instead left its folder.
func (c *Client) Join(ctx context.Context) (id string, failure *report.Failure, vacated bool) {
	doc, vacated := c.awaitExit(ctx)
	if !vacated && !doc.Terminal {
		c.handOverHub(ctx)
		doc = c.Await(ctx, func(doc report.Document) bool { return doc.Ready() || doc.Terminal })
		vacated = doc.Status == report.StatusOffline && !c.GuestRuns()
	}
	return doc.ID, agentFinding(doc).Failure, vacated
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
	c := New(s, nil)
	late := "the agent was not ready within " + catalog.Duration(c.settings.DetachTimeout) +
		"; the guest keeps trying, and a repeat of this command waits for it"
	if doc := c.Status(); doc.Failure != nil {
		return failures.Describe(doc.Failure) + "\nclawguest: " + late
	}
	return late + ". Allow more with --start-timeout."
}
