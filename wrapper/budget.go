package wrapper

import (
	"time"

	"github.com/clawguest/clawguest/report"
)

// RestartPolicy bounds how often a process is restarted.
type RestartPolicy struct {
	// Limit is the number of restarts in a row.
	Limit int
	// Delay comes before the first, and doubles for each one after.
	Delay time.Duration
	// Refill is the healthy stretch after which the count starts again.
	Refill time.Duration
}

const maxRestartDelay = 30 * time.Second

// budget is what is left of a policy for one process.
type budget struct {
	RestartPolicy
	spent int
	// rootCause began the present streak. Later failures are often its aftermath.
	rootCause *report.Failure
}

// spend notes a failure that followed a healthy stretch, and says how long to
// wait before the restart, if one is left.
func (b *budget) spend(failure *report.Failure, healthy time.Duration) (delay time.Duration, ok bool) {
	if healthy >= b.Refill {
		b.refill()
	}
	if b.rootCause == nil {
		b.rootCause = failure
	}
	if b.spent >= b.Limit {
		return 0, false
	}
	delay = b.Delay
	for range b.spent {
		delay = min(2*delay, max(b.Delay, maxRestartDelay))
	}
	b.spent++
	return delay, true
}

func (b *budget) refill() { b.spent, b.rootCause = 0, nil }
