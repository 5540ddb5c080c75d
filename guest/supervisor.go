package guest

import (
	"os"
	"syscall"

	"github.com/clawguest/clawguest/agent"
	"github.com/clawguest/clawguest/guest/failures"
	"github.com/clawguest/clawguest/guest/settings"
	"github.com/clawguest/clawguest/internal/cgroup"
	"github.com/clawguest/clawguest/internal/stdio"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/wrapper"
	"github.com/clawguest/clawguest/wrapper/memguard"
)

func supervisorOptions(s settings.Settings, supervised wrapper.Agent, host agent.Host, records *wrapper.Records, workspace string) wrapper.Options {
	options := wrapper.Options{
		Agent: supervised, Watched: s.Watch, Environ: host.Environ,
		RestartAgent: s.Restart == settings.RestartOnFailure,
		Restarts:     wrapper.RestartPolicy{Limit: s.RestartLimit, Delay: s.RestartDelay, Refill: s.RestartRefill},
		StartTimeout: s.StartTimeout, UnresponsiveAfter: s.UnresponsiveAfter, KillUnresponsive: s.KillUnresponsive,
		StopTimeout: s.StopTimeout, Linger: s.Linger, OOMQuiet: s.OOMQuiet, MemoryGuard: memguard.Mode(s.MemoryGuard), StateDir: s.StateDir,
		Records: records, Cgroup: cgroup.Self(), MeasureDisk: watchedFolders(s, supervised, workspace).measure, Emit: host.Emit,
	}
	options.KillAfterSignal, options.Isolate = s.StopTimeoutGiven, s.Detach || s.PTY
	// These flags ask for an agent whose descendants must be known after it, or its guest, has died.
	options.Mark = s.Log != "" || options.RestartAgent
	options.PassedDescriptors = stdio.ExtraDescriptors()
	if s.Stdin && !s.PTY && stdio.IsChannel(os.Stdin) {
		options.PassedDescriptors = append(options.PassedDescriptors, syscall.Stdin)
	}
	for _, sidecar := range s.Sidecars {
		options.Sidecars = append(options.Sidecars, wrapper.Sidecar(sidecar))
	}
	return options
}

// unwatchedEnd reports the end of an agent that went with the last guest, which left that status.
func (r *run) unwatchedEnd(before report.Document) []report.Report {
	hadAgent := len(before.Processes) > 0 && before.Processes[0].Name == report.Agent
	if before.Status != report.StatusOffline || !hadAgent || r.adopting || failures.OfAgent(before) != nil {
		return nil
	}
	cause, facts := catalog.AgentVanishedUnwatched, catalog.Facts{Subject: report.Agent}
	if then := loadMemoryRecord(r.settings.StateDir); then.suggestsOOM(newMemoryRecord(cgroup.Self()), before) {
		cause, facts.LimitBytes = catalog.AgentVanishedLikelyOOM, then.LimitBytes
	}
	return []report.Report{cause.Raise(facts)}
}
