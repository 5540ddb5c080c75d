package guest

import (
	"context"
	"time"

	"github.com/clawguest/clawguest/guest/control"
	"github.com/clawguest/clawguest/guest/postmortem"
	"github.com/clawguest/clawguest/guest/settings"
	"github.com/clawguest/clawguest/wrapper"
)

// postMortemFolder masks the hub's token, which may have come from the settings file, and the secrets in the agent's config.
func postMortemFolder(s settings.Settings, secrets func() []string) postmortem.Folder {
	return postmortem.Folder{Dir: s.StateDir, Secrets: func() []string { return append(secrets(), s.HubToken) }}
}

// newCollector makes a run's post-mortems, and sends those that it seals.
func newCollector(s settings.Settings, kind Kind, supervisor *wrapper.Supervisor, r *recorder) *postmortem.Collector {
	return postmortem.NewCollector(postmortem.Options{
		Folder: postMortemFolder(s, kind.Secrets), SealTo: s.SealTo, Status: r.journal.Document, AgentPID: supervisor.AgentPID,
		Send: func(failedAt time.Time, ageFile []byte) {
			r.journal.SetSealed(failedAt, ageFile)
			r.uplink.Wake()
		},
	})
}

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
	return postMortemFolder(c.settings, secrets).Latest(status), c.Journal.Err()
}
