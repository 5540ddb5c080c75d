package proc

import (
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// status is the text of /proc/PID/status, or of another file with a field on each line.
type status string

func (id ID) status() status {
	text, _ := os.ReadFile(path(id.PID, "status"))
	return status(text)
}

// number returns the first number of a field, or 0.
func (s status) number(field string, base int) uint64 {
	_, rest, _ := strings.Cut(string(s), "\n"+field+":")
	word := strings.TrimLeft(rest, " \t")
	if end := strings.IndexAny(word, " \t\n"); end >= 0 {
		word = word[:end]
	}
	value, _ := strconv.ParseUint(word, base, 64)
	return value
}

// statusNumber returns one decimal field of /proc/PID/status, or 0.
func (id ID) statusNumber(field string) int64 {
	var buffer [4096]byte
	text, _ := readInto(buffer[:], path(id.PID, "status"))
	if len(text) == len(buffer) {
		return int64(id.status().number(field, 10)) // The user has hundreds of groups.
	}
	return int64(status(text).number(field, 10))
}

// PrivateBytes is the resident size without mapped files and shared memory, which a kill would not free.
func (id ID) PrivateBytes() int64 { return id.statusNumber("RssAnon") << 10 }

// SharedBytes is the resident size of the shared memory, and of the files in a tmpfs, that the process has mapped.
func (id ID) SharedBytes() int64 { return id.statusNumber("RssShmem") << 10 }

// MappedBytes is the size of the private, writable memory that the process has mapped, whether or not it has touched it.
func (id ID) MappedBytes() int64 { return id.statusNumber("VmData") << 10 }

// UntouchedHeapBytes is how much of the mapping with the most private memory has yet to be touched.
// It reports false if the mappings cannot be read.
func (id ID) UntouchedHeapBytes() (int64, bool) {
	smaps, _ := os.ReadFile(path(id.PID, "smaps"))
	return untouchedHeapBytes(string(smaps))
}

func untouchedHeapBytes(smaps string) (untouched int64, found bool) {
	var most uint64
	for _, rest := range strings.Split(smaps, "\nSize:")[1:] {
		mapping := status("\nSize:" + rest)
		if size, private := mapping.number("Size", 10), mapping.number("Anonymous", 10); private > most && private <= size && size < 1<<50 {
			most, untouched = private, int64(size-private)<<10
		}
	}
	return untouched, most > 0
}

// HasTracer reports whether a debugger is attached.
func (id ID) HasTracer() bool { return id.statusNumber("TracerPid") != 0 }

// User is the real user id.
func (id ID) User() int { return int(id.status().number("Uid", 10)) }

// Limit returns a soft limit such as RLIMIT_NOFILE, or 0 if there is none or it cannot be read.
func (id ID) Limit(resource int) int64 {
	var limit unix.Rlimit
	if unix.Prlimit(id.PID, resource, nil, &limit) != nil {
		return 0
	}
	return max(0, int64(limit.Cur))
}

// SetLimit sets a soft limit.
func (id ID) SetLimit(resource int, soft int64) error {
	var limit unix.Rlimit
	if err := unix.Prlimit(id.PID, resource, nil, &limit); err != nil {
		return err
	}
	limit.Cur = uint64(soft)
	return unix.Prlimit(id.PID, resource, &limit, nil)
}

// Descriptors counts the open files, and is 0 if they cannot be counted.
func (id ID) Descriptors() int64 {
	// From Linux 6.2 on, the folder's size is the count.
	if info, err := os.Stat(path(id.PID, "fd")); err == nil && info.Size() > 0 {
		return info.Size()
	}
	return int64(len(names(path(id.PID, "fd"))))
}

// names lists a folder, unsorted.
func names(path string) []string {
	dir, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer dir.Close()
	all, _ := dir.Readdirnames(-1)
	return all
}

// OOMScore reads oom_score_adj.
func (id ID) OOMScore() int {
	var buffer [16]byte
	text, _ := readInto(buffer[:], path(id.PID, "oom_score_adj"))
	score, _ := strconv.Atoi(strings.TrimSpace(text))
	return score
}

// SetOOMScore writes oom_score_adj. Any user may raise it for a process of their own, and lower it again.
func (id ID) SetOOMScore(score int) error {
	fd, err := unix.Open(path(id.PID, "oom_score_adj"), unix.O_WRONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	_, err = unix.Write(fd, []byte(strconv.Itoa(score)))
	return err
}

// UserThreads returns the number of threads that count toward the process's RLIMIT_NPROC, and that limit.
// Counting takes a scan, so it returns zeros while the whole machine has fewer threads than share times
// the limit. It also returns zeros for root, whom the limit does not bind.
func (id ID) UserThreads(share float64) (current, limit int64) {
	limit = id.Limit(unix.RLIMIT_NPROC)
	if limit == 0 || float64(machineThreads()) < share*float64(limit) || id.User() == 0 {
		return 0, 0
	}
	return threadsOf(id.User()), limit
}

// machineThreads counts the processes and threads of the whole machine, without a scan.
func machineThreads() (threads int64) {
	load, _ := os.ReadFile("/proc/loadavg")
	_, rest, _ := strings.Cut(string(load), "/")
	count, _, _ := strings.Cut(rest, " ")
	threads, _ = strconv.ParseInt(count, 10, 64)
	return threads
}

// threadsOf counts what RLIMIT_NPROC does: a user's processes and threads, zombies included.
func threadsOf(user int) (threads int64) {
	for _, pid := range PIDs() {
		if status := (ID{PID: pid}).status(); status != "" && int(status.number("Uid", 10)) == user {
			threads += int64(status.number("Threads", 10))
		}
	}
	return threads
}
