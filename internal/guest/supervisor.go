package guest

import (
	"path/filepath"

	"github.com/clawguest/clawguest/internal/agent"
	"github.com/clawguest/clawguest/internal/reporting/catalog"
	"github.com/clawguest/clawguest/internal/settings"
	"github.com/clawguest/clawguest/internal/system/cgroup"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/wrapper"
)

func supervisorOptions(s settings.Settings, supervised wrapper.Agent, host agent.Host, records *wrapper.Records, workspace string) wrapper.Options {
	dirs := []string{workspace, s.StateDir}
	if s.Log != "" {
		dirs = append(dirs, filepath.Dir(s.Log))
	}
	options := wrapper.Options{
		Agent: supervised, Watched: s.Watch, Environ: host.Environ,
		RestartAgent: s.Restart == settings.RestartOnFailure,
		Restarts:     wrapper.RestartPolicy{Limit: s.RestartLimit, Delay: s.RestartDelay, Refill: s.RestartRefill},
		StartTimeout: s.StartTimeout, UnresponsiveAfter: s.UnresponsiveAfter, KillUnresponsive: s.KillUnresponsive,
		StopTimeout: s.StopTimeout, Linger: s.Linger, OOMQuiet: s.OOMQuiet,
		Records: records, Cgroup: cgroup.Self(), MeasureDisk: func() []wrapper.Disk { return measureDisks(dirs...) }, Emit: host.Emit,
	}
	for _, sidecar := range s.Sidecars {
		options.Sidecars = append(options.Sidecars, wrapper.Sidecar(sidecar))
	}
	return options
}

// unwatchedEnd reports the end of an agent that went with the last guest, which left that status.
func (r *run) unwatchedEnd(before report.Document) []report.Report {
	hadAgent := len(before.Processes) > 0 && before.Processes[0].Name == report.Agent
	if before.Status != report.StatusOffline || !hadAgent || r.adopting || AgentFailure(before) != nil {
		return nil
	}
	return []report.Report{catalog.AgentVanishedUnwatched.Raise(catalog.Facts{Subject: report.Agent})}
}
