package reaper

import (
	"log"
	"os"
	"runtime"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/clawguest/clawguest/internal/cgroup"
	"github.com/clawguest/clawguest/internal/proc"
)

// BecomeParent makes this process a subreaper, and protects it from running out of pids or memory.
func (r *Reaper) BecomeParent(group *cgroup.Group) {
	// Without this, orphans go to PID 1, where only their mark tells whose they were.
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		log.Printf("cannot become a subreaper: %v", err)
	}
	current, limit := group.Pids()
	if limit == 0 {
		current, limit = proc.ID{PID: os.Getpid()}.UserThreads(0.1)
	}
	if limit > 0 {
		reserveThreads(int(min(spareThreads, (limit-current)/3)))
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.oom = newOOMBias(group)
}

const spareThreads = 12

// reserveThreads makes the runtime start threads now. It keeps idle ones, and it
// aborts if it needs another when the sandbox is out of pids.
func reserveThreads(count int) {
	var locked, release sync.WaitGroup
	release.Add(1)
	defer release.Done()
	for range count {
		locked.Add(1)
		go func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			locked.Done()
			release.Wait()
		}()
	}
	locked.Wait()
}
