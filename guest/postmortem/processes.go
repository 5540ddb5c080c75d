package postmortem

import (
	"cmp"
	"os"
	"slices"
	"strconv"

	"github.com/clawguest/clawguest/agent/programs"
	"github.com/clawguest/clawguest/internal/proc"
	"github.com/clawguest/clawguest/report"
)

const maxLargest = 8

// programName returns a process's well-known name, or "other".
func programName(comm string) string { return cmp.Or(programs.WellKnown(comm), "other") }

// largestProcesses lists the sandbox's largest processes, and reports whether the agent was alive among them.
// commandPID is the process that the guest started. agentPID is the agent beneath it if that is a wrapper, or 0.
func largestProcesses(table proc.Table, commandPID, agentPID int) (largest []report.ProcessSize, agentLives bool) {
	agentPID = cmp.Or(agentPID, commandPID)
	if !slices.ContainsFunc(table, func(p proc.Stat) bool { return p.PID == agentPID && !p.Dying }) {
		return nil, false
	}
	ours := table.Trees(func(p proc.Stat) bool { return p.PID == os.Getpid() || p.PID == commandPID })
	// Outside a container /proc shows the whole machine, so any other process must share our cgroup.
	ownCgroup := cgroupOf(os.Getpid())
	slices.SortFunc(table, func(a, b proc.Stat) int { return cmp.Compare(b.ResidentBytes, a.ResidentBytes) })
	for _, p := range table {
		if len(largest) == maxLargest || p.ResidentBytes == 0 {
			break
		}
		if p.PID == agentPID {
			largest = append(largest, report.ProcessSize{Name: report.Agent, Bytes: p.ResidentBytes})
		} else if ours.Has(p.ID) || cgroupOf(p.PID) == ownCgroup {
			largest = append(largest, report.ProcessSize{Name: programName(p.Name), Bytes: p.ResidentBytes})
		}
	}
	return largest, true
}

func cgroupOf(pid int) string {
	membership, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/cgroup")
	return string(membership)
}
