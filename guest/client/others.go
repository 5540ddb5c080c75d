package client

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/clawguest/clawguest/guest/runs"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/wire"
)

// showFailedFor is how long a run that has failed is listed beside the others.
const showFailedFor = 24 * time.Hour

// OtherRun is a run beside the one that a command speaks of.
type OtherRun struct {
	ID       string          `json:"id"`
	Status   report.Status   `json:"status"`
	Terminal bool            `json:"terminal"`
	Failure  *report.Failure `json:"failure"`
}

// others returns a client for each other run in the state folder.
func (c *Client) others() (all []*Client) {
	own := runs.Folder(c.settings.StateDir)
	for _, folder := range runs.List(own.Root()) {
		if folder == own {
			continue
		}
		s := c.settings.InFolder(string(folder))
		s.ID = folder.ID()
		// The token serves only the runs of its own sandbox.
		if c.settings.ID != "" && wire.SandboxID(c.settings.ID) != wire.SandboxID(s.ID) {
			s.Hub = ""
		}
		all = append(all, New(s, c.say))
	}
	return all
}

// OtherRuns lists the other runs in the state folder that go on, or have lately failed.
func (c *Client) OtherRuns() (list []OtherRun) {
	for _, other := range c.others() {
		doc := other.Status()
		if other.folder().InUse() || doc.Failure != nil && time.Since(doc.LastSeen) < showFailedFor {
			list = append(list, OtherRun{doc.ID, doc.Status, doc.Terminal, doc.Failure})
		}
	}
	return list
}

func (c *Client) folder() runs.Folder { return runs.Folder(c.settings.StateDir) }

// StopWithOthers is [Client.Stop], and says which other runs go on. With all it stops those too. Otherwise
// a stop of the first run also ends what any dead guest left running, since nothing else would.
func (c *Client) StopWithOthers(ctx context.Context, all bool) (outcome string, err error) {
	others, isFirst := c.others(), c.folder().Root() == c.settings.StateDir
	lines, errs := make([]string, len(others)+1), make([]error, len(others)+1)
	var stopping sync.WaitGroup
	for i, other := range others {
		id, watched, inUse := other.settings.ID, other.GuestRuns(), other.folder().InUse()
		switch {
		case all || isFirst && !watched:
			// A run that has ended may still have reports to deliver.
			stopping.Go(func() {
				outcome, err := other.Stop(ctx)
				if err != nil {
					errs[i+1] = fmt.Errorf("%s: %w", id, err)
				} else if inUse {
					lines[i+1] = "\n" + id + ": " + outcome
				}
			})
		case inUse:
			lines[i+1] = fmt.Sprintf("\n%s goes on; stop it with --id %[1]s, or every run with --all", id)
		}
	}
	lines[0], errs[0] = c.Stop(ctx)
	stopping.Wait()
	return strings.Join(lines, ""), errors.Join(errs...)
}
