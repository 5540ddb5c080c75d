package client

import (
	"context"
	"errors"
	"slices"
	"syscall"
	"time"

	"github.com/clawguest/clawguest/guest/control"
	"github.com/clawguest/clawguest/guest/journal"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
)

const (
	// statusTimeout is how long a guest has to answer before it counts as offline.
	statusTimeout = 5 * time.Second
	// reapTimeout is how long it has to notice that its agent has died.
	reapTimeout = 2 * time.Second
	// statusPoll paces the check for changes that the journal does not show, such as a pause.
	statusPoll = time.Second
)

// Status says how the agent stands. A running guest is asked, since its answer shows that
// it is alive, and holds what the disk may have refused. Otherwise the journal tells.
func (c *Client) Status() report.Document {
	for began := time.Now(); ; time.Sleep(5 * time.Millisecond) {
		ctx, cancel := context.WithTimeout(context.Background(), statusTimeout)
		answer, err := control.Ask(ctx, c.settings.StateDir, control.Request{Action: control.Status})
		cancel()
		if errors.Is(err, control.ErrSilent) {
			return c.Journal.DocumentOfSilentGuest()
		}
		doc := answer.Status
		if doc == nil {
			doc = new(c.Journal.Document())
		}
		// A guest in another pid namespace must be taken at its word.
		if !answer.SamePIDs || !agentIsGone(*doc) {
			return *doc
		}
		if time.Since(began) > reapTimeout {
			return c.Journal.DocumentOfSilentGuest()
		}
	}
}

// agentIsGone reports whether doc has the agent running when its process is not.
func agentIsGone(doc report.Document) bool {
	if !doc.Ready() || doc.Processes[0].PID == 0 {
		return false
	}
	return errors.Is(syscall.Kill(doc.Processes[0].PID, 0), syscall.ESRCH)
}

// StatusWithCaveats is [Client.Status], with a warning if the folder could not have recorded the latest run.
func (c *Client) StatusWithCaveats() report.Document {
	doc := c.Status()
	warned := slices.ContainsFunc(doc.Warnings, func(n report.Note) bool { return n.Code == catalog.GuestNoRoom.Code })
	if !warned && !journal.HasRoom(c.settings.StateDir) && !c.GuestRuns() {
		doc.Warnings = append(doc.Warnings, *catalog.GuestNoRoom.Warn(catalog.Facts{}).Warning)
	}
	return doc
}

// Await returns the status once it satisfies done, or as it stands when ctx ends.
func (c *Client) Await(ctx context.Context, done func(report.Document) bool) report.Document {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var changes <-chan struct{}
	for {
		doc := c.Status()
		if done(doc) || ctx.Err() != nil {
			return doc
		}
		if changes == nil {
			// Most calls end above. This one reads again, for what came before the watch.
			changes = c.Journal.Changes(ctx)
			continue
		}
		select {
		case <-changes:
		case <-time.After(statusPoll):
		case <-ctx.Done():
		}
	}
}
