package probes

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/clawguest/clawguest/internal/cgroup"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/checkouts"
)

// run stands in for the guest's reaper.
func run(ctx context.Context, cmd *exec.Cmd) error {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Setpgid = !cmd.SysProcAttr.Setsid
	if err := cmd.Start(); err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) })()
	err := cmd.Wait()
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return err
}

type limits struct {
	memory, machine int64
	cpus            float64
	gVisor          bool
}

func (l limits) Memory() (cgroup.Memory, bool) { return cgroup.Memory{Limit: l.memory}, true }
func (l limits) MachineBytes() int64           { return l.machine }
func (l limits) GVisor() bool                  { return l.gVisor }
func (l limits) CPUs() float64                 { return l.cpus }

// newGate has a fresh workspace and home, and no deadline that a loaded machine could miss.
func newGate(t testing.TB, specs ...string) Gate {
	t.Helper()
	return Gate{
		Workspace: t.TempDir(), Repos: repos(t, specs...), Environ: checkouts.Environ(t.TempDir()),
		Timeout: testenv.Patience, Cgroup: limits{}, Run: run,
	}
}

func repos(t testing.TB, specs ...string) (all []Repo) {
	t.Helper()
	for _, spec := range specs {
		repo, err := ParseRepo(spec)
		testenv.Must(t, err)
		all = append(all, repo)
	}
	return all
}

func withoutGit(g Gate) Gate {
	g.Environ = append(g.Environ[:len(g.Environ):len(g.Environ)], "PATH=/nonexistent")
	return g
}

func bothReaders(t *testing.T, g Gate, test func(*testing.T, Gate)) {
	t.Run("git", func(t *testing.T) { test(t, g) })
	t.Run("in-process", func(t *testing.T) { test(t, withoutGit(g)) })
}

// checkRepos leaves out the probes that have nothing to do with repositories.
func checkRepos(t testing.TB, g Gate) Result {
	g.fillDefaults()
	return Result{Findings: runAll(t.Context(), g.repoChecks(t.Context()))}
}

func expect(t testing.TB, result Result, name string, want report.Result, reason string) {
	t.Helper()
	for _, finding := range result.Findings {
		if finding.Name != name {
			continue
		}
		if finding.Result != want || finding.Reason != reason {
			t.Errorf("%s is %s %q (%s), want %s %q", name, finding.Result, finding.Reason, finding.Message, want, reason)
		}
		return
	}
	t.Fatalf("no check %q in %+v", name, result.Checks())
}

func script(t testing.TB, path, body string) string {
	t.Helper()
	testenv.Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	// A fork while the file is open would make it "text file busy".
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	testenv.Must(t, os.WriteFile(path, []byte("#!/bin/sh\n"+body+"\n"), 0o755))
	return path
}

func expectEntries(t testing.TB, dir string, want int) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	testenv.Must(t, err)
	if len(entries) != want {
		t.Errorf("%s holds %v, want %d entries", dir, entries, want)
	}
}

func tools(t *testing.T, specs ...string) (parsed []Tool) {
	t.Helper()
	for _, spec := range specs {
		tool, err := ParseTool(spec)
		testenv.Must(t, err)
		parsed = append(parsed, tool)
	}
	return parsed
}
