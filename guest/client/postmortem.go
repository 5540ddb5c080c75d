package client

import (
	"context"

	"github.com/clawguest/clawguest/guest/control"
	"github.com/clawguest/clawguest/guest/postmortem"
)

// PostMortem returns the latest post-mortem. A running guest is asked, since it has the
// agent's output and what the disk may have refused. Otherwise the folder tells.
func (c *Client) PostMortem(ctx context.Context, secrets func() []string) (postmortem.PostMortem, error) {
	// The status waits for a guest to notice a death, so that one asked for just after a kill is of that.
	status := c.Status()
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	if answer, _ := control.Ask(ctx, c.settings.StateDir, control.Request{Action: control.PostMortem}); answer.PostMortem != nil {
		return *answer.PostMortem, nil
	}
	return c.settings.PostMortems(secrets).Latest(status), c.Journal.Err()
}
