package uplink

import (
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
)

// Signed requests, such as AWS's, fail at five minutes of skew, so the warning comes a little before.
// It is cleared at less, so that a skew near the threshold does not flood the journal.
const skewToWarn, skewToClear = 4 * time.Minute, 3 * time.Minute

// clockSkew is how far our clock is ahead of the hub's, which answered between asked and answered
// by ours. A slow answer, or a pause of the sandbox, therefore counts for nothing.
func clockSkew(hub, asked, answered time.Time) time.Duration {
	return max(asked.Sub(hub), 0) + min(answered.Sub(hub), 0)
}

// clockWarning returns the warning that a skew calls for, or the zero value.
func clockWarning(skew time.Duration, alreadyActive bool) (catalog.Warning, catalog.Facts) {
	threshold := skewToWarn
	if alreadyActive {
		threshold = skewToClear
	}
	if skew.Abs() < threshold {
		return catalog.Warning{}, catalog.Facts{}
	}
	facts := catalog.Facts{Name: "ahead of", Evidence: report.Evidence{DurationMS: skew.Abs().Round(time.Minute).Milliseconds()}}
	if skew < 0 {
		facts.Name = "behind"
	}
	return catalog.HubClockSkew, facts
}
