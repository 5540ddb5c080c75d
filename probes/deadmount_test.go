//go:build real

package probes

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/checkouts"
)

// mountDead covers dir with a FUSE mount that nothing serves, so that every access hangs until unmount is called.
func mountDead(t *testing.T, dir string) (unmount func()) {
	testenv.NeedRoot(t, "to mount a file system")
	device, err := unix.Open("/dev/fuse", unix.O_RDWR|unix.O_CLOEXEC, 0)
	testenv.Need(t, err == nil, "cannot open /dev/fuse: %v", err)
	testenv.Must(t, unix.Mount("dead", dir, "fuse", 0, fmt.Sprintf("fd=%d,rootmode=40000,user_id=0,group_id=0", device)))
	unmount = sync.OnceFunc(func() {
		testenv.Must(t, unix.Close(device))
		testenv.Must(t, unix.Unmount(dir, unix.MNT_DETACH))
	})
	t.Cleanup(unmount)
	return unmount
}

func mustReturn(t *testing.T, what string, call func()) {
	t.Helper()
	returned := make(chan struct{})
	go func() { defer close(returned); call() }()
	select {
	case <-returned:
	case <-time.After(testenv.Patience):
		t.Fatalf("%s does not return", what)
	}
}

func TestGateOnADeadMount(t *testing.T) {
	t.Parallel()
	g := newGate(t, "acme/api")
	mountDead(t, g.Workspace)
	g.Environ = append(g.Environ, "PATH="+g.Workspace, "HOME="+g.Workspace)
	g.Files, g.Tools, g.Sidecars = []string{"TASK.md"}, tools(t, "make"), map[string]string{"bridge": g.Workspace + "/bridge"}
	g.Timeout = 200 * time.Millisecond

	var result Result
	mustReturn(t, "the gate", func() { result = g.Check(t.Context()) })
	for _, name := range []string{"repo acme/api", "file TASK.md", "tool make", "sidecar bridge"} {
		expect(t, result, name, report.Fail, "timed_out")
	}
	expect(t, result, "disk", report.Warn, "disk_unmeasured")

	g.Timeout, g.Clone, g.Wait = time.Hour, true, time.Hour
	stopped, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	mustReturn(t, "a gate that is stopped", func() { g.Check(stopped) })
	mustReturn(t, "a watch that is stopped", func() {
		stopped, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		WatchWorkspace(stopped, g.Workspace, g.Repos, WatchOptions{Timeout: time.Hour}, func(r report.Report) { t.Errorf("a stop gives %+v", r) })
	})
}

func TestCloneOntoADeadMount(t *testing.T) {
	t.Parallel()
	g := newGate(t, "acme/api")
	g.Clone, g.CloneBase, g.CloneTimeout, g.Timeout = true, t.TempDir(), time.Millisecond, 2*time.Second
	g.Progress = func(_, doing string) {
		if doing == "cloning" {
			mountDead(t, g.Workspace)
		}
	}
	mountDead(t, t.TempDir()) // Skips the test, if it must, from this goroutine.
	var result Result
	mustReturn(t, "the gate", func() { result = checkRepos(t, g) })
	expect(t, result, "repo acme/api", report.Fail, "clone_timed_out")
}

func TestWatchOutlastsADeadMount(t *testing.T) {
	t.Parallel()
	g := newGate(t, "acme/api", "acme/web")
	api := checkouts.Healthy(t, filepath.Join(g.Workspace, "api"), "acme/api")
	web := checkouts.Healthy(t, filepath.Join(g.Workspace, "web"), "acme/web")
	changes := make(chan string, 100)
	await := func(want string) {
		t.Helper()
		mustReturn(t, "the wait for "+want, func() {
			for got := ""; got != want; {
				got = <-changes
			}
		})
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var watching sync.WaitGroup
	watching.Go(func() {
		options := WatchOptions{Environ: g.Environ, Settle: time.Millisecond, Poll: 20 * time.Millisecond, Timeout: time.Second}
		WatchWorkspace(ctx, g.Workspace, g.Repos, options, func(r report.Report) {
			for _, check := range r.Checks {
				changes <- fmt.Sprint(check.Name, " ", check.Result, " ", check.Reason)
			}
		})
	})

	unmount := mountDead(t, api)
	await("repo acme/api fail timed_out")
	testenv.Must(t, os.RemoveAll(web))
	await("repo acme/web fail missing")
	unmount()
	await("repo acme/api pass ")
	mountDead(t, api)
	await("repo acme/api fail timed_out")
	cancel()
	mustReturn(t, "WatchWorkspace", watching.Wait)
}
