//go:build real

package cgroups_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/cgroups"
	"github.com/clawguest/clawguest/testenv/vm"
)

const (
	roleVariable = "CGROUPS_TEST_ROLE"
	limit        = 64 << 20
	user         = 12345
)

func TestMain(m *testing.M) {
	switch os.Getenv(roleVariable) {
	case "":
		m.Run()
	case "hog":
		memory := make([]byte, 4*limit)
		for i := 0; i < len(memory); i += 4096 {
			memory[i] = 1
		}
	case "sleep":
		time.Sleep(time.Hour)
	case "describe":
		fmt.Printf("pid=%d uid=%d\n", os.Getpid(), os.Getuid())
		for _, path := range os.Args[1:] {
			data, err := os.ReadFile(path)
			fmt.Printf("%s: %s missing=%t\n", path, strings.TrimSpace(string(data)), errors.Is(err, os.ErrNotExist))
		}
	}
}

// self runs the test binary through /proc, since an ordinary user cannot enter its folder.
func self(role string, args ...string) *exec.Cmd {
	cmd := exec.Command("/proc/self/exe", args...)
	cmd.Env = append(os.Environ(), roleVariable+"="+role)
	return cmd
}

func wantOOMKill(t *testing.T, group *cgroups.Group) {
	t.Helper()
	before := group.OOMKills()
	hog := group.EnterAs(user, self("hog"))
	out, err := hog.CombinedOutput()
	if before != 0 || group.OOMKills() == 0 || hog.ProcessState.Sys().(syscall.WaitStatus).Signal() != syscall.SIGKILL {
		t.Fatalf("%v, with OOM kills going from %d to %d\n%s", err, before, group.OOMKills(), out)
	}
}

func wantOutput(t *testing.T, cmd *exec.Cmd, parts ...string) {
	t.Helper()
	out, err := cmd.CombinedOutput()
	for _, part := range append(parts, fmt.Sprintf("pid=%d uid=%d\n", cmd.Process.Pid, user)) {
		if err != nil || !strings.Contains(string(out), part) {
			t.Errorf("want %q in (%v):\n%s", part, err, out)
		}
	}
}

func TestGroupKillsAHog(t *testing.T) {
	wantOOMKill(t, cgroups.New(t, cgroups.Limits{Memory: limit}))
}

func TestGroupHoldsAUsersProgram(t *testing.T) {
	group := cgroups.New(t, cgroups.Limits{Pids: 50})
	wantOutput(t, group.EnterAs(user, self("describe", "/proc/self/cgroup")), filepath.Base(group.Dir()))
}

func TestGroupLimitsPids(t *testing.T) {
	out, err := cgroups.New(t, cgroups.Limits{Pids: 1}).Enter(self("describe")).CombinedOutput()
	if err == nil || !strings.Contains(string(out), "failed to create new OS thread") {
		t.Errorf("a program started threads under a limit of 1 (%v):\n%s", err, out)
	}
}

func TestGroupIsCleanedUp(t *testing.T) {
	sleeper := self("sleep")
	var dir string
	t.Run("owner", func(t *testing.T) {
		group := cgroups.New(t, cgroups.Limits{})
		dir = group.Dir()
		testenv.Must(t, group.Enter(sleeper).Start())
		testenv.Eventually(t, func() error {
			if pids := group.PIDs(); !slices.Equal(pids, []int{sleeper.Process.Pid}) {
				return fmt.Errorf("the group holds %v", pids)
			}
			return nil
		})
	})
	testenv.Need(t, dir != "", "needs a cgroup")
	if _, err := os.Stat(dir); err == nil || sleeper.Wait() == nil {
		t.Errorf("%s or its process is left", dir)
	}
}

func TestCgroupV2(t *testing.T) {
	if !vm.Inside() {
		vm.Run(t, "testenv/cgroups", "^TestGroup|^TestCgroupV2")
		return
	}
	group := cgroups.NewSysbox(t, cgroups.Limits{Memory: limit})
	describe := self("describe", "/proc/self/cgroup", "/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/init.scope/memory.max")
	wantOutput(t, group.EnterAs(user, describe), "0::/init.scope ", fmt.Sprint("memory.max: ", limit), "init.scope/memory.max:  missing=true")
	wantOOMKill(t, group)
}
