package guest

import (
	"strings"

	"github.com/clawguest/clawguest/guest/recorder"
	"github.com/clawguest/clawguest/guest/uplink"
	"github.com/clawguest/clawguest/report/redact"
)

// hubTroubleLine says why reports do not reach the hub. For a detached run it is short, since
// the caller may keep only the first lines, and needs room for the cause of a failure.
func hubTroubleLine(err error, detached bool) string {
	if detached {
		return recorder.ShortLine(err)
	}
	return strings.TrimSpace(redact.Text(err.Error()) + ". " + uplink.Remedy(err))
}
