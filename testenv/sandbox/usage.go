package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// MiB reads a size such as VmRSS or VmHWM from the process's status.
func (p *Process) MiB(field string) float64 {
	p.t.Helper()
	_, rest, _ := strings.Cut(contents(fmt.Sprintf("/proc/%d/status", p.PID)), field+":")
	var kibibytes float64
	if _, err := fmt.Sscan(rest, &kibibytes); err != nil {
		p.t.Fatalf("process %d has no %s: %v", p.PID, field, err)
	}
	return kibibytes / 1024
}

// CPU is the time that the process's living threads have run.
func (p *Process) CPU() (total time.Duration) {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", p.PID))
	for _, thread := range threads {
		var nanoseconds int64
		_, _ = fmt.Sscan(contents(thread), &nanoseconds)
		total += time.Duration(nanoseconds)
	}
	return total
}

// Descriptors counts the process's open files.
func (p *Process) Descriptors() int {
	open, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", p.PID))
	return len(open)
}
