// Package proc reads the process table. It forks nothing, so it still works when
// the sandbox is out of memory or pids.
package proc

import (
	"bytes"
	"errors"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// ID names one process for the length of a boot, since a pid alone gets reused.
type ID struct {
	PID int `json:"pid"`
	// Started is in clock ticks since boot, which no change of the clock can move.
	Started uint64 `json:"started"`
}

// Stat is what /proc/PID/stat says of a process.
type Stat struct {
	ID
	Name                   string
	Parent, Group, Session int
	Threads                int
	ResidentBytes          int64
	// CPUTicks is the processor time that it has used, and ChildTicks that of the children that it has waited for.
	CPUTicks, ChildTicks uint64
	// Runnable is true while its main thread runs, or waits for a processor.
	Runnable bool
	// Forked is true of a copy of its parent that has executed no program, such as a subshell.
	Forked bool
	// Dead is true of a zombie. Dying is true from a SIGKILL until the process is one.
	Dead, Dying bool
	// Stopped is true from a SIGSTOP until a SIGCONT, and Traced while a debugger holds the process.
	Stopped, Traced bool

	// exitStatus is that of a zombie. It is 0 for a process that we may not trace.
	exitStatus syscall.WaitStatus
}

// Look reads /proc/PID/stat.
func Look(pid int) (Stat, error) {
	stat, err := readStat(path(pid, "stat"))
	if err != nil || !stat.Dying || stat.Threads <= 1 {
		return stat, err
	}
	// The file describes the main thread, which may have exited while the others work on.
	for _, thread := range names(path(pid, "task")) {
		if other, err := readStat(path(pid, "task/"+thread+"/stat")); err == nil && !other.Dying && !stat.killed() {
			stat.Dying, stat.Stopped, stat.Traced, stat.ResidentBytes = false, other.Stopped, other.Traced, other.ResidentBytes
			break
		}
	}
	return stat, nil
}

// killed reports whether the process as a whole has been sent SIGKILL.
func (id ID) killed() bool { return id.status().number("ShdPnd", 16)&sigkillMask != 0 }

const sigkillMask = 1 << (syscall.SIGKILL - 1)

func readStat(path string) (Stat, error) {
	var buffer [2048]byte
	line, err := readInto(buffer[:], path)
	if err != nil {
		return Stat{}, err
	}
	return parseStat(line)
}

// readInto returns the start of a file, as text that lasts until the buffer is used again. The memory guard reads
// every process while memory runs out, when it can afford neither the system calls of os.ReadFile nor its garbage.
func readInto(buffer []byte, path string) (string, error) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return "", err
	}
	defer unix.Close(fd)
	n, err := unix.Read(fd, buffer)
	if err != nil {
		return "", err
	}
	return unsafe.String(&buffer[0], n), nil
}

var errMalformed = errors.New("malformed /proc/PID/stat")

func parseStat(line string) (Stat, error) {
	// The name may itself hold spaces and brackets.
	open, end := strings.Index(line, " ("), strings.LastIndex(line, ") ")
	if open < 0 || end < open+2 {
		return Stat{}, errMalformed
	}
	// Fields are numbered as in proc(5).
	const state, parent, group, session, flags, userTime, systemTime = 3, 4, 5, 6, 9, 14, 15
	const childUserTime, childSystemTime, threads, started, resident, pending, exitStatus = 16, 17, 20, 22, 24, 31, 52
	fields, rest := [exitStatus + 1]string{1: line[:open], 2: line[open+2 : end]}, strings.TrimSpace(line[end+2:])
	for i := state; i < len(fields); i++ {
		fields[i], rest, _ = strings.Cut(rest, " ")
	}
	if fields[pending] == "" {
		return Stat{}, errMalformed
	}
	field := func(i int) uint64 {
		value, _ := strconv.ParseUint(fields[i], 10, 64)
		return value
	}
	const exiting, forkedOnly, signalled = 0x4, 0x40, 0x400
	return Stat{
		ID:            ID{PID: int(field(1)), Started: field(started)},
		Name:          strings.Clone(fields[2]),
		Parent:        int(field(parent)),
		Group:         int(field(group)),
		Session:       int(field(session)),
		Threads:       int(field(threads)),
		CPUTicks:      field(userTime) + field(systemTime),
		ChildTicks:    field(childUserTime) + field(childSystemTime),
		Runnable:      fields[state] == "R",
		Forked:        field(flags)&forkedOnly != 0,
		Traced:        fields[state] == "t",
		exitStatus:    syscall.WaitStatus(field(exitStatus)),
		ResidentBytes: int64(field(resident)) * int64(os.Getpagesize()),
		Stopped:       fields[state] == "T",
		// A main thread shows as a zombie while its other threads still run.
		Dead:  (fields[state] == "Z" || fields[state] == "X") && field(threads) <= 1,
		Dying: field(flags)&(exiting|signalled) != 0 || field(pending)&sigkillMask != 0,
	}, nil
}

// Tick is the unit of the times in a [Stat].
const Tick = 10 * time.Millisecond

// Age is how long ago the process started.
func (id ID) Age() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &now) // fails only on a bad argument
	return max(0, time.Duration(now.Nano())-time.Duration(id.Started)*Tick)
}

// Alive reports whether the process still runs. Another with the same pid does not count.
func (id ID) Alive() bool {
	stat, err := Look(id.PID)
	return err == nil && stat.ID == id && !stat.Dead
}

// Healthy reports whether the process is alive and not on its way out.
func (id ID) Healthy() bool {
	stat, err := Look(id.PID)
	return err == nil && stat.ID == id && !stat.Dead && !stat.Dying
}

// Argv returns the command line, or the title that the process has put in its place.
func (id ID) Argv() []string {
	line, _ := os.ReadFile(path(id.PID, "cmdline"))
	if words := strings.TrimRight(string(line), "\x00"); words != "" {
		return strings.Split(words, "\x00")
	}
	return nil
}

// Variable returns a variable from the environment that the process started with.
func (id ID) Variable(name string) string {
	environ, _ := os.ReadFile(path(id.PID, "environ"))
	for entry := range bytes.SplitSeq(environ, []byte{0}) {
		if value, ok := bytes.CutPrefix(entry, []byte(name+"=")); ok {
			return string(value)
		}
	}
	return ""
}

// BootID changes when the machine restarts, and with it the meaning of every [ID].
func BootID() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return string(bytes.TrimSpace(id))
}

func path(pid int, file string) string { return "/proc/" + strconv.Itoa(pid) + "/" + file }
