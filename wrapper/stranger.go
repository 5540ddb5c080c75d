package wrapper

import (
	"context"
	"time"

	"github.com/clawguest/clawguest/internal/reporting/catalog"
	"github.com/clawguest/clawguest/internal/system/proc"
	"github.com/clawguest/clawguest/internal/system/sleep"
	"github.com/clawguest/clawguest/report"
)

// The process table is scanned only while a watched process is absent, and less
// often the longer that lasts.
const firstSearchPause, lastSearchPause = 100 * time.Millisecond, 5 * time.Second

// watchStranger follows a process that someone else starts. Its absence is a
// failure only once it has been seen.
func (s *Supervisor) watchStranger(ctx context.Context, name string) {
	var missed bool
	for restarts := 0; ; restarts++ {
		found, ok := search(ctx, name)
		if !ok {
			return
		}
		s.announce(&report.Process{Name: name, State: report.ProcessRunning, PID: found.PID, Restarts: restarts}, nil)
		if missed {
			s.Emit(catalog.Recovered(report.SidecarStopped, name))
		}
		found.Await(ctx)
		if !sleep.For(ctx, verdictHold) {
			return
		}
		_, replaced := proc.Scan().Named(name)
		if missed = !replaced; missed {
			failure := catalog.SidecarGone.Failure(catalog.Facts{Subject: name, Name: name})
			s.announce(&report.Process{Name: name, State: report.ProcessStopped, PID: found.PID, Restarts: restarts}, &failure)
		}
	}
}

func search(ctx context.Context, name string) (proc.Stat, bool) {
	for pause := firstSearchPause; ; pause = min(pause+pause/16, lastSearchPause) {
		if found, ok := proc.Scan().Named(name); ok {
			return found, true
		}
		if !sleep.For(ctx, pause) {
			return proc.Stat{}, false
		}
	}
}
