package wrapper

import (
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
)

// RestartPolicy bounds how often a process is restarted.
type RestartPolicy struct {
	// Limit is the number of restarts in a row.
	Limit int
	// Delay comes before the first, and doubles for each one after.
	Delay time.Duration
	// Refill is the uptime after which the restart count resets.
	Refill time.Duration
}

const maxRestartDelay = 30 * time.Second

// budget counts one process's restarts against a policy.
type budget struct {
	RestartPolicy
	spent int
	// rootCause is the first failure since the count was reset. Later ones often result from it.
	rootCause *report.Failure
}

// spend records a failure that came after that uptime. It returns the delay before
// the restart, and false if no restart is left.
func (b *budget) spend(failure *report.Failure, uptime time.Duration) (delay time.Duration, ok bool) {
	if uptime >= b.Refill {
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

func budgetSpent(name string, restarts int) report.Report {
	return catalog.ProcessBudgetSpent.Warn(catalog.Facts{Subject: name, Name: name, Evidence: report.Evidence{Count: int64(restarts)}})
}
