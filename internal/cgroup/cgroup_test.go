package cgroup

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/clawguest/clawguest/testenv"
)

const (
	v2Mount = "30 25 0:26 / /sys/fs/cgroup rw - cgroup2 cgroup2 rw\n"
	v1Mount = "31 25 0:27 /docker/c1 /sys/fs/cgroup/memory ro shared:9 - cgroup cgroup rw,memory\n" +
		"32 25 0:28 /docker/c1 /sys/fs/cgroup/cpu,cpuacct ro - cgroup cgroup rw,cpu,cpuacct\n" +
		"33 25 0:29 / /sys/fs/cgroup/unified ro - cgroup2 cgroup2 rw\n"
)

func TestLayouts(t *testing.T) {
	type measures struct {
		memory          Memory
		cpus            float64
		kills           int64
		pids, pidsLimit int64
	}
	for name, layout := range map[string]struct {
		membership, mounts string
		files              map[string]string
		want               measures
	}{
		"Sysbox: the leaf has no memory files": {
			"0::/init.scope\n", v2Mount,
			map[string]string{
				"init.scope/cgroup.procs": "", "memory.max": "1000\n", "memory.current": "900\n", "memory.peak": "950\n",
				"memory.stat":   "anon 200\nactive_file 400\ninactive_file 200\nslab_reclaimable 50\n",
				"memory.events": "oom 9\noom_kill 3\noom_group_kill 7\n", "cpu.max": "150000 100000\n",
			},
			measures{memory: Memory{1000, 250, 950}, cpus: 1.5, kills: 3},
		},
		"the parent's limits bind, and the leaf counts the kills": {
			"0::/pod/app\n", v2Mount,
			map[string]string{
				"pod/app/memory.max": "max\n", "pod/app/memory.events": "oom_kill 1\n", "pod/app/cpu.max": "max 100000\n",
				"pod/app/pids.max": "50\n", "pod/app/pids.current": "10\n", "pod/pids.max": "100\n", "pod/pids.current": "99\n",
				"pod/memory.max": "500\n", "pod/memory.current": "100\n", "pod/memory.events": "oom_kill 8\n", "pod/cpu.max": "50000 100000\n",
			},
			measures{Memory{Limit: 500, Used: 100}, 0.5, 1, 99, 100},
		},
		"v1 in a container, limited above the mount": {
			"4:memory:/docker/c1\n3:cpu,cpuacct:/docker/c1\n0::/\n", v1Mount,
			map[string]string{
				"memory/memory.limit_in_bytes": "9223372036854771712\n", "memory/memory.max_usage_in_bytes": "70\n",
				"memory/memory.stat":           "hierarchical_memory_limit 4096\ntotal_active_anon 10\ntotal_inactive_anon 20\ntotal_active_file 900\n",
				"memory/memory.oom_control":    "oom_kill_disable 0\nunder_oom 0\noom_kill 2\n",
				"cpu,cpuacct/cpu.cfs_quota_us": "200000\n", "cpu,cpuacct/cpu.cfs_period_us": "100000\n",
			},
			measures{memory: Memory{4096, 30, 70}, cpus: 2, kills: 2},
		},
		"memory grows between two reads": {
			"0::/\n", v2Mount,
			map[string]string{"memory.max": "1000\n", "memory.peak": "800\n", "memory.current": "900\n", "memory.events": "oom_kill 1\n"},
			measures{memory: Memory{1000, 900, 900}, kills: 1},
		},
		"no cgroup at all": {},
	} {
		t.Run(name, func(t *testing.T) {
			root := t.TempDir()
			write(t, root, "proc/self/cgroup", layout.membership)
			write(t, root, "proc/self/mountinfo", layout.mounts)
			for file, content := range layout.files {
				write(t, root, "sys/fs/cgroup/"+file, content)
			}
			group := Under(root)
			got := measures{cpus: group.CPUs()}
			var hasMemory, hasCounter bool
			got.memory, hasMemory = group.Memory()
			got.kills, hasCounter = group.OOMKills()
			got.pids, got.pidsLimit = group.Pids()
			if exists := layout.files != nil; got != layout.want || hasMemory != exists || hasCounter != exists {
				t.Errorf("got %+v (memory %t, counter %t), want %+v", got, hasMemory, hasCounter, layout.want)
			}
		})
	}
}

func write(t *testing.T, root, file, content string) {
	t.Helper()
	path := filepath.Join(root, file)
	testenv.Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	testenv.Must(t, os.WriteFile(path, []byte(content), 0o644))
}

func FuzzLocate(f *testing.F) {
	f.Add("0::/a/b\n", v2Mount)
	f.Add("0::/../../x\n", v2Mount)
	f.Add("4:memory:/docker/c1/x\n", v1Mount)
	f.Fuzz(func(t *testing.T, membership, mounts string) {
		dirs := locate("/root", membership, mounts, "memory").dirs
		for _, dir := range dirs {
			if top := dirs[len(dirs)-1]; !strings.HasPrefix(dir, top) {
				t.Errorf("%q is outside the mount %q", dir, top)
			}
		}
	})
}
