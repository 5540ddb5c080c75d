package wrapper

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/clawguest/clawguest/internal/proc"
)

const mebibyte = 1 << 20

// climb feeds a trend the readings that it asks for, as memory grows from a level to a peak and stays
// there. It returns the headroom at which the guard would act, or false if it never would.
func climb(limit, from, peak int64, rate float64, begins time.Duration) (room int64, acted bool) {
	t, start := trend{limit: limit}, time.Unix(1, 0)
	for now := time.Duration(0); now < begins+time.Duration(float64(peak)/rate*float64(time.Second))+5*time.Second; now += t.nextLook(true) {
		if t.add(start.Add(now), min(peak, from+int64(rate*max(0, now-begins).Seconds()))); t.critical() {
			return t.room(), true
		}
	}
	return 0, false
}

func TestTheGuardActsInTimeAndNoSooner(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 4))
	for range 300 {
		limit := int64(256+random.IntN(8<<10)) * mebibyte
		from, begins := random.Int64N(limit*8/10), time.Duration(random.Int64N(int64(4*time.Second)))
		rate := float64(20+random.IntN(2028)) * mebibyte
		// The kill itself takes a few milliseconds.
		if room, acted := climb(limit, from, 2*limit, rate, begins); !acted || room < int64(rate*0.004) {
			t.Errorf("from %d of %d MiB at %.0f MiB/s, the guard acts with %d bytes left", from/mebibyte, limit/mebibyte, rate/mebibyte, room)
		}
		if _, acted := climb(limit, from, limit*91/100, rate, begins); acted {
			t.Errorf("a job that peaks at 91%% of %d MiB is ended", limit/mebibyte)
		}
		if _, acted := climb(limit, limit*995/1000, limit*995/1000, rate, begins); acted {
			t.Errorf("a job that is steady at 99.5%% of %d MiB is ended", limit/mebibyte)
		}
	}
	if _, acted := climb(1<<30, 0, 1<<30*97/100, 50*mebibyte, 0); acted {
		t.Error("a job that creeps up to 97% is ended")
	}
}

func TestAGuardWhoseLooksComeLateActsSooner(t *testing.T) {
	marginAfter := func(late time.Duration) int64 {
		tr, now := trend{limit: 1 << 30}, time.Unix(1, 0)
		tr.add(now, 0)
		tr.due = now.Add(time.Second - late)
		tr.add(now.Add(time.Second), 100*mebibyte)
		return tr.margin() / mebibyte
	}
	if punctual, late, frozen := marginAfter(0), marginAfter(100*time.Millisecond), marginAfter(time.Second); punctual != 24 || late != 44 || frozen != 81 {
		t.Errorf("the margins are %d, %d and %d MiB, want 24, 44 and 8%% of the limit", punctual, late, frozen)
	}
}

func TestOneHugePageIsNoBurst(t *testing.T) {
	actsOn := func(step int64) bool {
		tr, now := trend{limit: 512 * mebibyte, mostRoom: 512 * mebibyte}, time.Unix(1, 0)
		tr.add(now, 480*mebibyte)
		tr.add(now.Add(3*time.Millisecond), 480*mebibyte+step)
		return tr.critical()
	}
	if one, three := actsOn(hugePage), actsOn(3*hugePage); one || !three {
		t.Errorf("at 94%%, the guard acts on one huge page: %t, and on three: %t", one, three)
	}
}

func TestOnlyALateGuardIsPressedForTime(t *testing.T) {
	for lag, want := range map[time.Duration]bool{time.Millisecond: false, 50 * time.Millisecond: true} {
		tr := trend{limit: 512 * mebibyte, used: 440 * mebibyte, rate: 512 * mebibyte, lag: lag}
		equal(t, fmt.Sprint("pressed with a lag of ", lag), tr.pressed(), want)
	}
}

// parseCensus reads processes in the form "PID PARENT GROUP THEN>NOW [ROLE]", with sizes in MiB.
// Process 1 is the agent's own, and parent 0 is the guest.
func parseCensus(t *testing.T, lines string, unseen int64) (census, sizes) {
	var all, tree, cores proc.Table
	var sidecars []proc.ID
	then, now := sizes{held: map[proc.ID]int64{}}, sizes{used: unseen, held: map[proc.ID]int64{}}
	for line := range strings.SplitSeq(lines, ", ") {
		var p proc.Stat
		var before, after int64
		var role string
		if n, err := fmt.Sscanf(line, "%d %d %d %d>%d %s", &p.PID, &p.Parent, &p.Group, &before, &after, &role); n < 5 {
			t.Fatal(line, err)
		}
		if p.Forked = role == "fork"; before > 0 {
			then.held[p.ID] = before
		}
		now.held[p.ID], then.used, now.used = after, then.used+before, now.used+after
		switch all = append(all, p); role {
		case "sidecar":
			sidecars = append(sidecars, p.ID)
		case "stranger":
		case "core":
			cores = append(cores, p)
			fallthrough
		default:
			tree = append(tree, p)
		}
	}
	c := newCensus(all, tree, proc.ID{PID: 1}, cores)
	c.sizes, c.sidecars = now, sidecars
	return c, then
}

func pidsOf(table proc.Table) string {
	var pids []int
	for _, p := range table {
		pids = append(pids, p.PID)
	}
	slices.Sort(pids)
	return strings.Trim(fmt.Sprint(pids), "[]")
}

func TestWhomTheGuardEndsAndSteersToward(t *testing.T) {
	for name, c := range map[string]struct {
		processes, ended, steered string
		// unseen is growth that no process shows.
		unseen int64
	}{
		"a greedy tool":                   {"1 0 1 500>500, 2 1 2 0>100", "2", "2", 0},
		"a large steady job beside it":    {"1 0 1 50>50, 2 1 2 800>800, 3 1 3 0>100", "3", "2 3", 0},
		"a build and its workers":         {"1 0 1 200>210, 2 1 2 1>1, 3 2 2 2>2, 4 3 2 0>60, 5 3 2 30>30", "2 3 4 5", "2 3 4 5", 0},
		"a worker that was orphaned":      {"1 0 1 200>200, 2 1 2 1>1, 4 0 2 0>100", "2 4", "2 4", 0},
		"a greedy agent":                  {"1 0 1 800>900, 2 1 2 30>31", "1", "2", 0},
		"a greedy core":                   {"1 0 1 5>5, 2 1 1 5>5, 3 2 1 800>900 core, 4 3 4 9>9, 5 1 1 1>1", "3", "4", 0},
		"a tool of a core":                {"1 0 1 5>5, 2 1 1 600>600 core, 3 2 1 1>1, 4 3 1 0>100", "3 4", "3 4", 0},
		"an unknown agent under a shell":  {"1 0 1 1>1, 2 1 1 10>10, 3 2 1 5>5, 4 2 1 0>100", "4", "3 4", 0},
		"its many workers":                {"1 0 1 1>1, 2 1 1 200>200, 3 2 1 0>31, 4 2 1 0>30, 5 2 1 0>30", "3", "3 4 5", 0},
		"a pool in the agent's group":     {"1 0 1 200>200, 2 1 1 3>3, 3 2 1 10>60, 4 2 1 10>60", "2 3 4", "3 4", 0},
		"a fork that shares its parent's": {"1 0 1 600>600, 2 1 1 0>600 fork, 3 1 3 0>100", "3", "2 3", 0},
		"a greedy sidecar":                {"1 0 1 200>200, 2 1 2 0>5, 3 0 3 700>800 sidecar", "3", "2", 0},
		"a greedy stranger":               {"1 0 1 200>201, 2 1 2 0>5, 3 9 3 700>800 stranger", "", "2", 0},
		"a tool that fills a tmpfs":       {"1 0 1 200>205, 2 1 2 0>2", "2", "2", 100},
		"a tmpfs, and no tool":            {"1 0 1 200>205", "", "", 100},
	} {
		census, then := parseCensus(t, c.processes, c.unseen)
		equal(t, name+": the processes ended", pidsOf(census.greedy(then)), c.ended)
		equal(t, name+": the kernel's first choices", pidsOf(census.tree.Filter(census.isCommand)), c.steered)
	}
}

func TestTheAgentIsJudgedOverALongerStretch(t *testing.T) {
	for _, c := range []struct{ lately, earlier, ended string }{
		{"1 0 1 900>900, 2 1 2 0>20", "1 0 1 820>900, 2 1 2 0>20", "2"},
		{"1 0 1 100>120, 2 1 2 800>800", "1 0 1 100>120, 2 1 2 720>800", "2"},
		{"1 0 1 880>900, 2 1 2 20>20", "1 0 1 820>900, 2 1 2 0>20", "1"},
	} {
		census, lately := parseCensus(t, c.lately, 0)
		_, earlier := parseCensus(t, c.earlier, 0)
		equal(t, c.lately, pidsOf(census.victims(lately, earlier)), c.ended)
	}
}

// A guard that is held up can measure the processes only after the growth that it is about to judge.
func TestNoiseInASteadyJobDoesNotMakeItTheVictim(t *testing.T) {
	agent := proc.Stat{ID: proc.ID{PID: 10}, Group: 10}
	steady := proc.Stat{ID: proc.ID{PID: 11}, Parent: 10, Group: 11}
	greedy := proc.Stat{ID: proc.ID{PID: 12}, Parent: 10, Group: 12}
	at := func(usedMiB, steadyBytes, greedyMiB int64) sizes {
		return sizes{usedMiB * mebibyte, map[proc.ID]int64{agent.ID: 20 * mebibyte, steady.ID: steadyBytes, greedy.ID: greedyMiB * mebibyte}}
	}
	all := proc.Table{agent, steady, greedy}
	c := newCensus(all, all, agent.ID, nil)
	c.sizes = at(120, 80*mebibyte+4096, 20)
	if victims := c.victims(at(117, 80*mebibyte, 20), at(105, 80*mebibyte, 5)); len(victims) != 1 || victims[0].ID != greedy.ID {
		t.Errorf("the victims are %+v", victims)
	}
}
