package cgroup

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/clawguest/clawguest/testenv"
)

// v2Group makes a cgroup /pod/app, and returns it with a function that writes its files, in pairs of name and content.
func v2Group(t *testing.T) (group *Group, root string, set func(...string)) {
	root = t.TempDir()
	write(t, root, "proc/self/cgroup", "0::/pod/app\n")
	write(t, root, "proc/self/mountinfo", v2Mount)
	return Under(root), root, func(pairs ...string) {
		for pair := range slices.Chunk(pairs, 2) {
			write(t, root, "sys/fs/cgroup/"+pair[0], pair[1]+"\n")
		}
	}
}

func TestTheCountOfKillsSurvivesFilesThatComeAndGo(t *testing.T) {
	group, root, set := v2Group(t)
	want := func(when string, want int64) {
		t.Helper()
		if got, ok := group.OOMKills(); !ok || got != want {
			t.Errorf("%s the count is %d (%t), want %d", when, got, ok, want)
		}
	}
	set("pod/memory.events", "oom_kill 1")
	want("at first", 1)
	set("pod/memory.events", "oom_kill 2", "pod/app/memory.events", "oom_kill 1")
	want("once the leaf has a counter too", 2)

	group = Under(root)
	want("in a new run", 1)
	set("pod/memory.events", "oom_kill 3")
	testenv.Must(t, os.Remove(root+"/sys/fs/cgroup/pod/app/memory.events"))
	want("once the leaf's has gone, and another kill has come", 2)
}

func TestGroupKillThrottleAndSwap(t *testing.T) {
	group, root, set := v2Group(t)
	set("pod/memory.oom.group", "1", "pod/app/memory.oom.group", "0", "pod/app/memory.max", "1000", "pod/app/memory.current", "900",
		"pod/app/memory.stat", "inactive_file 100", "pod/app/memory.high", "max")
	if group.GroupKill() || group.Throttle() != (Memory{}) || group.SwapRoom() != 0 {
		t.Errorf("got %t, %+v and %d where only a cgroup above the limit has a group kill", group.GroupKill(), group.Throttle(), group.SwapRoom())
	}
	write(t, root, "proc/meminfo", "SwapTotal:  8 kB\nSwapFree:  4 kB\n")
	set("pod/app/memory.oom.group", "1", "pod/app/memory.high", "850", "pod/memory.swap.max", "3000", "pod/memory.swap.current", "500")
	if !group.GroupKill() || group.Throttle() != (Memory{Limit: 850, Used: 800}) || group.SwapRoom() != 2500 {
		t.Errorf("got %t, %+v and %d", group.GroupKill(), group.Throttle(), group.SwapRoom())
	}
}

func TestTheMeterFollowsALimitThatMoves(t *testing.T) {
	group, _, set := v2Group(t)
	set("pod/app/memory.max", "1000", "pod/app/memory.current", "900", "pod/app/memory.stat", "active_file 600", "pod/app/cgroup.procs", "5\n0",
		"pod/memory.current", "400", "pod/memory.stat", "anon 400", "pod/cgroup.procs", "6")
	meter := group.Meter()
	defer meter.Close()
	if limit := meter.Refresh().Limit; limit != 1000 || meter.Used() != 300 || !slices.Equal(meter.Members(), []int{5}) {
		t.Errorf("the leaf has %v using %d of %d", meter.Members(), meter.Used(), limit)
	}
	set("pod/memory.max", "500")
	if limit := meter.Refresh().Limit; limit != 500 || meter.Used() != 400 || !slices.Equal(meter.Members(), []int{6, 5}) {
		t.Errorf("the parent has %v using %d of %d", meter.Members(), meter.Used(), limit)
	}
}

// Their readings go into one curve, so a difference would look like memory that never rests.
func TestTheMeterAndTheGroupAgreeOnV1(t *testing.T) {
	root := t.TempDir()
	for name, content := range map[string]string{
		"proc/self/cgroup": "4:memory:/docker/c1\n", "proc/self/mountinfo": v1Mount,
		"sys/fs/cgroup/memory/memory.limit_in_bytes": "25600\n", "sys/fs/cgroup/memory/memory.stat": "total_active_anon 500\n",
		"sys/fs/cgroup/memory/" + kernelUsageFile: "700\n",
	} {
		write(t, root, name, content)
	}
	group := Under(root)
	meter := group.Meter()
	defer meter.Close()
	if used := meter.Refresh().Used; used != 600 || meter.Used() != used {
		t.Errorf("the group counts %d and the meter %d, want 600", used, meter.Used())
	}
	// Each process has page tables and a stack, which the kernel cannot reclaim.
	write(t, root, "sys/fs/cgroup/memory/cgroup.procs", "5\n")
	if used := group.Usable().Used; used != 1200 || meter.Used() != used {
		t.Errorf("with a process, the group counts %d and the meter %d, want 1200", used, meter.Used())
	}
}

// The plugin and the hooks read this file, so its form is fixed.
func TestTheFileOfGuardKills(t *testing.T) {
	dir := t.TempDir()
	testenv.Must(t, errors.Join(CountGuardKill(dir), CountGuardKill(dir)))
	if text := read(dir, "guard-kills"); text != "version 1\noom_kill 2\n" || GuardKills(dir) != 2 {
		t.Errorf("the file holds %q", text)
	}
}

func FuzzKeyed(f *testing.F) {
	f.Add("inactive_file 3\noom_group_kill 4\n", int64(5))
	f.Fuzz(func(t *testing.T, others string, value int64) {
		if _, found := keyed(others, "file"); found || value < 0 || strings.Contains("\n"+others, "\nfile ") {
			return
		}
		if got, ok := keyed(fmt.Sprintf("%s\nfile %d\n", others, value), "file"); !ok || got != value {
			t.Errorf("got %d (%t) after %q, want %d", got, ok, others, value)
		}
	})
}

func TestTheMachinesMemoryCountsOnlyInAVMOfItsOwn(t *testing.T) {
	const linux, gVisor = "Linux version 6.1.0", "Linux version 4.4.0 #1 SMP Sun Jan 10 15:06:54 PST 2016"
	machine := Memory{Limit: 8 << 10, Used: 5 << 10}
	for name, c := range map[string]struct {
		namespace, flags, version, limit string
		want                             Memory
	}{
		"a VM":                           {hostPIDNamespace, "fpu hypervisor", linux, "max", machine},
		"a VM smaller than its limit":    {hostPIDNamespace, "fpu hypervisor", linux, "9000", machine},
		"a limit in a VM":                {hostPIDNamespace, "fpu hypervisor", linux, "1000", Memory{Limit: 1000, Used: 900}},
		"a container on a shared node":   {"pid:[4026532001]", "fpu hypervisor", linux, "max", Memory{Used: 900}},
		"a workstation":                  {hostPIDNamespace, "fpu", linux, "max", Memory{Used: 900}},
		"gVisor, whose figures are fake": {"pid:[205]", "fpu hypervisor", gVisor, "1000", Memory{}},
	} {
		_, root, set := v2Group(t)
		set("pod/app/memory.max", c.limit, "pod/app/memory.current", "900", "pod/app/memory.stat", "anon 900")
		write(t, root, "proc/meminfo", "MemTotal:  8 kB\nMemFree:  1 kB\nMemAvailable:  3 kB\n")
		write(t, root, "proc/cpuinfo", "flags : "+c.flags+"\n")
		write(t, root, "proc/version", c.version)
		write(t, root, "proc/vmstat", "pgfault 9\noom_kill 2\n")
		testenv.Must(t, errors.Join(os.Mkdir(root+"/proc/self/ns", 0o755), os.Symlink(c.namespace, root+"/proc/self/ns/pid")))
		group := Under(root)
		meter := group.Meter()
		if got := meter.Refresh(); got != c.want || got.Limit > 0 && meter.Used() != c.want.Used {
			t.Errorf("%s has %+v, and the meter reads %d; want %+v", name, got, meter.Used(), c.want)
		}
		meter.Close()
		if kills, counted := group.OOMKills(); counted != strings.Contains(name, "VM") || counted && kills != 2 {
			t.Errorf("%s counts %d of the machine's kills (%t)", name, kills, counted)
		}
	}
}

func FuzzMeminfo(f *testing.F) {
	f.Add("MemFree: 1 kB\n", uint32(5))
	f.Fuzz(func(t *testing.T, others string, kibibytes uint32) {
		_, _ = machineMemory(others), appendIDs(nil, others)
		if got := meminfoBytes(fmt.Sprintf("MemTotal:   %d kB\n%s", kibibytes, others), "MemTotal:"); got != int64(kibibytes)<<10 {
			t.Errorf("%d kB before %q is read as %d", kibibytes, others, got)
		}
	})
}
