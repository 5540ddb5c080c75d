package wrapper

import (
	"sync"
	"syscall"

	"github.com/clawguest/clawguest/internal/reporting/catalog"
	"github.com/clawguest/clawguest/report"
)

// StopAdopted ends what a dead guest left running, and starts nothing.
func StopAdopted(options Options) {
	s := New(options)
	var stopping sync.WaitGroup
	for _, left := range s.Records.all() {
		stopping.Go(func() {
			var failure *report.Failure
			if c := s.adopt(left.Name); c != nil {
				c.terminate(syscall.SIGTERM, s.StopTimeout)
				s.sweep(c)
			} else if left.Name == report.Agent {
				failure = new(catalog.AgentVanishedUnwatched.Failure(catalog.Facts{Subject: report.Agent}))
			}
			s.announce(&report.Process{Name: left.Name, State: report.ProcessStopped, PID: left.PID, Adopted: true}, failure)
		})
	}
	stopping.Wait()
}
