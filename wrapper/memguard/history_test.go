package memguard

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/clawguest/clawguest/internal/proc"
)

const testLimit = 1024 * mebibyte

// replay builds a history from processes in the form "PID PARENT SIZE>SIZE>… [ROLE]", with a size in MiB for each
// snapshot. A size of 0 is a process that has not started. Process 1 is the root, and the role "files" is no process.
func replay(t *testing.T, lines string, between time.Duration) *history {
	h := &history{}
	for n := range strings.Count(strings.Split(lines, ", ")[0], ">") + 1 {
		var table proc.Table
		sorted, private, used := Processes{Root: proc.ID{PID: 1}}, map[int]int64{}, int64(0)
		for line := range strings.SplitSeq(lines, ", ") {
			var p proc.Stat
			var sizes, role string
			if count, err := fmt.Sscan(line, &p.PID, &p.Parent, &sizes, &role); count < 3 {
				t.Fatal(line, err)
			}
			size, _ := strconv.ParseInt(strings.Split(sizes, ">")[n], 10, 64)
			p.Forked, private[p.PID] = role == "fork", size*mebibyte
			if !p.Forked {
				used += size * mebibyte
			}
			if size == 0 || role == "files" {
				continue
			}
			table = append(table, p)
			switch role {
			case "sidecar":
				sorted.Sidecars = append(sorted.Sidecars, p.ID)
			case "outsider":
			case "agent":
				sorted.Agent = append(sorted.Agent, p)
				fallthrough
			default:
				sorted.Tree = append(sorted.Tree, p)
			}
		}
		s := assignRoles(table, sorted)
		s.used, s.at = used, time.Unix(1e6, 0).Add(time.Duration(n)*between)
		for pid, p := range s.processes {
			p.private = private[pid]
			s.processes[pid] = p
		}
		h.add(s, testLimit)
	}
	return h
}

func pidsOf(processes []process) string {
	var pids []string
	for _, p := range processes {
		pids = append(pids, strconv.Itoa(p.PID))
	}
	return strings.Join(pids, " ")
}

func blamed(h *history, withAgent bool) string {
	processes, _ := h.growing(testLimit, withAgent)
	return pidsOf(processes)
}

func TestWhichProcessesAreBlamedForGrowth(t *testing.T) {
	for name, c := range map[string]struct{ processes, want, withRestart string }{
		"a greedy command":                  {"1 0 500>500, 2 1 0>100", "2", "2"},
		"a large steady job beside it":      {"1 0 50>50, 2 1 800>800, 3 1 0>100", "3", "3"},
		"a job that has just stopped":       {"1 0 50>50>50, 2 1 700>800>800, 3 1 0>0>20", "3", "3"},
		"a database in the same shell":      {"1 0 200>200, 2 1 1>1, 3 2 90>90, 4 2 0>100", "4", "4"},
		"a server that grows a little":      {"1 0 200>200, 2 1 300>305, 3 1 0>100", "3", "3"},
		"a parallel build":                  {"1 0 200>200, 2 1 3>3, 3 2 10>50, 4 2 10>60", "4 3", "4 3"},
		"a leak, and a newcomer at the end": {"1 0 9>9>9, 2 1 700>800>810, 3 1 0>0>12", "2 3", "2 3"},
		"a fork that shares its parent's":   {"1 0 600>600, 2 1 0>600 fork, 3 1 0>100", "3", "3"},
		"a greedy agent":                    {"1 0 800>900, 2 1 30>31", "", "1"},
		"a greedy agent beneath a wrapper":  {"1 0 5>5, 2 1 5>5, 3 2 800>900 agent, 4 3 9>9", "", "3"},
		"a greedy wrapper":                  {"1 0 5>5, 2 1 5>105, 3 2 800>800 agent", "", "2"},
		"a greedy sidecar":                  {"1 0 200>200, 2 1 0>5, 3 0 700>800 sidecar", "3", "3"},
		"a greedy outsider":                 {"1 0 200>201, 2 1 0>5, 3 9 700>800 outsider", "", ""},
		"a tmpfs that fills":                {"1 0 200>200, 2 1 50>54, 9 0 600>700 files", "", ""},
		"nothing at all":                    {"1 0 200>200, 2 1 800>800", "", ""},
	} {
		h := replay(t, c.processes, 100*time.Millisecond)
		if got, withRestart := blamed(h, false), blamed(h, true); got != c.want || withRestart != c.withRestart {
			t.Errorf("%s: the guard blames %q, and %q if a restart would follow; want %q and %q", name, got, withRestart, c.want, c.withRestart)
		}
	}
}

func TestAProcessCountsAsGrowingForAsLongAsItGrew(t *testing.T) {
	for processes, want := range map[string]string{
		"1 0 9>9>9>9>9, 2 1 0>600>600>600>600":   "",
		"1 0 9>9>9>9>9, 2 1 100>200>400>600>600": "2",
		// The agent's burst is over, so it does not hide the command that follows it.
		"1 0 9>990>990>990>990, 2 1 0>0>0>0>5": "2",
	} {
		if got := blamed(replay(t, processes, 2*time.Second), false); got != want {
			t.Errorf("of %s the guard blames %q, want %q", processes, got, want)
		}
	}
}

func TestACommandIsPausedWithoutTheAgent(t *testing.T) {
	s := replay(t, "1 0 5, 2 1 200 agent, 3 2 1, 4 3 2, 5 4 100, 6 4 30", 0).latest
	if got := pidsOf(lineage(nil, s.byPID(5), s.byPID)); got != "3 4 5" {
		t.Errorf("the guard pauses %s, want 3 4 5", got)
	}
}
