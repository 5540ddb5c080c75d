package guest

import (
	"time"

	"github.com/clawguest/clawguest/guest/postmortem"
	"github.com/clawguest/clawguest/guest/recorder"
	"github.com/clawguest/clawguest/guest/settings"
	"github.com/clawguest/clawguest/wrapper"
)

// newCollector makes a run's post-mortems, and sends those that it seals.
func newCollector(s settings.Settings, kind Kind, supervisor *wrapper.Supervisor, r *recorder.Recorder) *postmortem.Collector {
	return postmortem.NewCollector(postmortem.Options{
		Folder: s.PostMortems(kind.Secrets), SealTo: s.SealTo, Status: r.Journal.Document, AgentPID: supervisor.AgentPID,
		Send: func(failedAt time.Time, ageFile []byte) {
			r.Journal.SetSealed(failedAt, ageFile)
			r.Uplink.Wake()
		},
	})
}
