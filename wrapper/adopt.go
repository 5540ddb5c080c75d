package wrapper

import (
	"sync"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
)

// adopt takes over the recorded process of that name. If that has ended, it sweeps up after it and returns nil.
func (s *Supervisor) adopt(name string) *child {
	r, ok := s.Records.get(name)
	if !ok {
		return nil
	}
	c := s.processes.adopt(r)
	if _, alive := s.processes.stat(c.ID); !alive {
		s.sweep(c, sweeping{grace: shortGrace})
		return nil
	}
	return c
}

func (s *Supervisor) warnIfAdopted(c *child) {
	if c.adopted {
		c.warned = true
		s.Emit(catalog.ProcessAdopted.Warn(catalog.Facts{Subject: c.Name, Name: c.Name}))
	}
}

func (s *Supervisor) clearAdoptionWarning(c *child) {
	if c.warned {
		s.Emit(catalog.ProcessAdopted.Clear(c.Name))
	}
}

// StopAdopted ends what a dead guest left running, and starts nothing.
func StopAdopted(options Options) { New(options).stopRecorded() }

func (s *Supervisor) stopRecorded() {
	var stopping sync.WaitGroup
	for _, r := range s.Records.all() {
		stopping.Go(func() {
			var failure *report.Failure
			c, isAgent := s.adopt(r.Name), r.Name == report.Agent
			switch {
			case c == nil && isAgent:
				failure = new(catalog.AgentVanishedUnwatched.Failure(catalog.Facts{Subject: report.Agent}))
			case c == nil:
			case isAgent:
				failure = s.stopAdoptedAgent(c)
			default:
				s.stopOrWarn(c)
			}
			if c != nil {
				s.sweep(c, sweeping{grace: shortGrace})
			}
			s.reportProcess(&report.Process{Name: r.Name, State: report.ProcessStopped, PID: r.PID, Adopted: true}, failure)
		})
	}
	stopping.Wait()
}

// stopAdoptedAgent returns the failure if the agent had to be killed.
func (s *Supervisor) stopAdoptedAgent(c *child) *report.Failure {
	forced, ended := s.stopChild(c)
	switch {
	case !ended:
		return unkillableFailure(c)
	case forced:
		return s.forcedFailure(c)
	default:
		return nil
	}
}
