// Package proc reads the process table. It forks nothing, so it still works when
// the sandbox is out of memory or pids.
package proc

import (
	"bytes"
	"errors"
	"os"
	"strconv"
	"strings"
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
	Name            string
	Parent, Session int
	ResidentBytes   int64
	// Dead is true of a zombie. Dying is true from a SIGKILL until the process is one.
	Dead, Dying bool
	// Stopped is true from a SIGSTOP until a SIGCONT.
	Stopped bool
}

// Look reads /proc/PID/stat.
func Look(pid int) (Stat, error) {
	line, err := os.ReadFile(path(pid, "stat"))
	if err != nil {
		return Stat{}, err
	}
	return parseStat(string(line))
}

var errMalformed = errors.New("malformed /proc/PID/stat")

func parseStat(line string) (Stat, error) {
	// The name may itself hold spaces and brackets.
	open, end := strings.Index(line, " ("), strings.LastIndex(line, ") ")
	if open < 0 || end < open+2 {
		return Stat{}, errMalformed
	}
	// Fields are numbered as in proc(5).
	const state, parent, session, flags, threads, started, resident, pending = 3, 4, 6, 9, 20, 22, 24, 31
	fields := append([]string{"", line[:open], line[open+2 : end]}, strings.Fields(line[end+2:])...)
	if len(fields) <= pending {
		return Stat{}, errMalformed
	}
	field := func(i int) uint64 {
		value, _ := strconv.ParseUint(fields[i], 10, 64)
		return value
	}
	const exiting, sigkill = 0x4, 1 << 8
	return Stat{
		ID:            ID{PID: int(field(1)), Started: field(started)},
		Name:          fields[2],
		Parent:        int(field(parent)),
		Session:       int(field(session)),
		ResidentBytes: int64(field(resident)) * int64(os.Getpagesize()),
		Stopped:       fields[state] == "T",
		// A main thread shows as a zombie while its other threads still run.
		Dead:  (fields[state] == "Z" || fields[state] == "X") && field(threads) <= 1,
		Dying: field(flags)&exiting != 0 || field(pending)&sigkill != 0,
	}, nil
}

// Alive reports whether the process still runs. Another with the same pid does not count.
func (id ID) Alive() bool {
	stat, err := Look(id.PID)
	return err == nil && stat.ID == id && !stat.Dead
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
