package wrapper

import (
	"os"
	"os/signal"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/clawguest/clawguest/internal/system/cgroup"
)

// becomeParent readies this process to look after others, and to outlive them.
func (r *Reaper) becomeParent(group *cgroup.Group) {
	// Without this, orphans go to PID 1, where only their mark tells whose they were.
	_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
	catchIgnoredSignals()
	if current, limit := group.Pids(); limit > 0 {
		reserveThreads(int(min(spareThreads, (limit-current)/3)))
	}
	memory, _ := group.Memory()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.oom = newOOMBias(memory.Limit)
}

// Go will not catch these two, which C libraries keep for themselves and posix_spawn leaves ignored.
const libcCancel, libcSyncCall = 32, 34

// catchIgnoredSignals exists because a child inherits an ignored signal, but gets
// the default for a caught one.
func catchIgnoredSignals() {
	status, _ := os.ReadFile("/proc/self/status")
	_, rest, _ := strings.Cut(string(status), "SigIgn:\t")
	hex, _, _ := strings.Cut(rest, "\n")
	ignored, _ := strconv.ParseUint(hex, 16, 64)
	unread := make(chan os.Signal, 1)
	for number := 1; ignored != 0; number, ignored = number+1, ignored>>1 {
		switch {
		case ignored&1 == 0:
		case number == libcCancel || number == libcSyncCall:
			var byDefault [4]uint64
			_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(number), uintptr(unsafe.Pointer(&byDefault)), 0, 8, 0, 0)
		default:
			signal.Notify(unread, syscall.Signal(number))
		}
	}
}

// unblockSignals empties the mask that a child forked before restore inherits.
func unblockSignals() (restore func()) {
	runtime.LockOSThread()
	var none, before unix.Sigset_t
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &none, &before) // fails only on a bad argument
	return func() {
		_ = unix.PthreadSigmask(unix.SIG_SETMASK, &before, nil)
		runtime.UnlockOSThread()
	}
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

// oomBias makes the guest the kernel's last choice of victim, so that it lives to
// tell. The zero value changes nothing.
type oomBias struct{ guest, child string }

const oomScoreFile = "/proc/self/oom_score_adj"

func newOOMBias(memoryLimit int64) oomBias {
	text, err := os.ReadFile(oomScoreFile)
	if err != nil {
		return oomBias{}
	}
	inherited, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	// A point is a thousandth of the limit. Children get just enough to outweigh the
	// guest: more would put the gateway ahead of its tools, which run at 1000.
	const guestWeight, least, most = 32 << 20, 10, 900
	points := int64(least)
	if memoryLimit > 0 {
		points = min(max(guestWeight*1000/memoryLimit, least), most)
	}
	bias := oomBias{guest: "-999", child: strconv.Itoa(min(max(inherited, 0)+int(points), 1000))}
	if inherited == -1000 || setOOMScore(bias.guest) != nil {
		bias.guest = strconv.Itoa(inherited) // an ordinary user can go no lower
	}
	return bias
}

// asChild takes on a child's score until restore. Setting it after the fork would
// miss whatever the child had started by then.
func (b oomBias) asChild() (restore func()) {
	if b.child == "" || setOOMScore(b.child) != nil {
		return func() {}
	}
	return func() { _ = setOOMScore(b.guest) }
}

func setOOMScore(score string) error { return os.WriteFile(oomScoreFile, []byte(score), 0) }
