package guest

import (
	"strings"
	"sync/atomic"

	"github.com/clawguest/clawguest/guest/recorder"
	"github.com/clawguest/clawguest/guest/uplink"
	"github.com/clawguest/clawguest/report/redact"
)

// hubTrouble prints why reports do not reach the hub, since the hub cannot show that.
type hubTrouble struct {
	console *Console
	// brief is for a detached run, whose caller may keep only the first lines, and needs room for a failure's cause.
	brief bool
	said  atomic.Bool
}

func (h *hubTrouble) say(err error) {
	h.said.Store(true)
	if h.brief {
		h.console.Say(recorder.ShortLine(err))
		return
	}
	h.console.Say(strings.TrimSpace(redact.Text(err.Error()) + ". " + uplink.Remedy(err)))
}

// sayUnlessSaid is for the end of a run whose reports have not all been delivered.
func (h *hubTrouble) sayUnlessSaid(err error) {
	if !h.said.Load() {
		h.say(err)
	}
}
