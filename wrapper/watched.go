package wrapper

import (
	"context"
	"time"

	"github.com/clawguest/clawguest/internal/proc"
	"github.com/clawguest/clawguest/internal/sleep"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
)

// The process table is scanned only while a watched process is absent, and less
// often the longer that lasts.
const minScanInterval, maxScanInterval = 100 * time.Millisecond, 5 * time.Second

// watchExternal follows a process that someone else starts. Its absence is a
// failure only once it has been seen.
func (s *Supervisor) watchExternal(ctx context.Context, name string) {
	var reportedGone bool
	for restarts := 0; ; restarts++ {
		found, ok := awaitProcess(ctx, name)
		if !ok {
			return
		}
		s.reportProcess(&report.Process{Name: name, State: report.ProcessRunning, PID: found.PID, Restarts: restarts}, nil)
		if reportedGone {
			s.Emit(catalog.Recovered(report.SidecarStopped, name))
		}
		found.Await(ctx)
		if s.stopRequested(ctx, true) {
			return
		}
		_, replaced := proc.Scan().Named(name)
		reportedGone = !replaced
		if reportedGone {
			failure := catalog.SidecarGone.Failure(catalog.Facts{Subject: name, Name: name})
			s.reportProcess(&report.Process{Name: name, State: report.ProcessStopped, PID: found.PID, Restarts: restarts}, &failure)
		}
	}
}

// awaitProcess scans for a process of that name until there is one, or ctx ends.
func awaitProcess(ctx context.Context, name string) (proc.Stat, bool) {
	for interval := minScanInterval; ; interval = min(interval+interval/16, maxScanInterval) {
		if found, ok := proc.Scan().Named(name); ok {
			return found, true
		}
		if !sleep.For(ctx, interval) {
			return proc.Stat{}, false
		}
	}
}
