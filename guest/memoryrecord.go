package guest

import (
	"log"
	"os"
	"path/filepath"
	"slices"

	"github.com/clawguest/clawguest/guest/failures"
	"github.com/clawguest/clawguest/internal/cgroup"
	"github.com/clawguest/clawguest/internal/proc"
	"github.com/clawguest/clawguest/internal/statefile"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
)

// A kill for lack of memory can take the guest too. This file records the state of memory at the start of a run, and reads it at the next.

const (
	memoryRecordFile    = "memory.json"
	memoryRecordVersion = 1
)

// memoryRecord is the state of the sandbox's cgroup at the start of a run.
type memoryRecord struct {
	Version int `json:"version"`
	// BootID and Cgroup say whose counter OOMKills is. A container that is started again gets a new cgroup.
	BootID     string `json:"boot_id"`
	Cgroup     uint64 `json:"cgroup"`
	OOMKills   int64  `json:"oom_kills"`
	LimitBytes int64  `json:"limit_bytes"`
	GroupKill  bool   `json:"group_kill"`
}

func newMemoryRecord(group *cgroup.Group) memoryRecord {
	memory, _ := group.Memory()
	kills, _ := group.OOMKills()
	return memoryRecord{memoryRecordVersion, proc.BootID(), group.ID(), kills, memory.Limit, group.GroupKill()}
}

// loadMemoryRecord returns the zero value if there is no record that this release can read.
func loadMemoryRecord(stateDir string) memoryRecord {
	record, _ := statefile.Load[memoryRecord](filepath.Join(stateDir, memoryRecordFile), memoryRecordVersion)
	return record
}

// suggestsOOM reports whether memory most likely ended the run that left this record and that status.
func (m memoryRecord) suggestsOOM(now memoryRecord, before report.Document) bool {
	wasPressed := failures.Find(before, func(f report.Failure) bool { return f.Class == report.MemoryPressure }) != nil
	switch {
	case m.LimitBytes == 0:
		return false
	case m.BootID != now.BootID || m.Cgroup != now.Cgroup || m.Cgroup == 0:
		// The counter has gone with its cgroup. A run that had been asked to stop was more likely killed for taking too long.
		wasStopping := slices.ContainsFunc(before.Warnings, func(w report.Note) bool { return w.Code == catalog.ProcessStopping.Code })
		return wasPressed && !wasStopping
	default:
		// The counter is at hand. A rise that the guest lived to report explains nothing.
		reported := before.LastFailure != nil && (before.LastFailure.Class == report.ToolOOMKilled || before.LastFailure.Class == report.OOMKilled)
		return now.OOMKills > m.OOMKills && (m.GroupKill || wasPressed || !reported)
	}
}

// recordMemory saves what the next run needs to judge a sudden end.
func (r *run) recordMemory() {
	record, path := newMemoryRecord(cgroup.Self()), filepath.Join(r.settings.StateDir, memoryRecordFile)
	if record.LimitBytes == 0 {
		_ = os.Remove(path) // There is seldom one.
		return
	}
	if err := statefile.Save(path, record); err != nil {
		log.Print(err)
	}
}
