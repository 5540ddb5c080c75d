package probes

import (
	"context"
	"fmt"
	"io/fs"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/checkouts"
)

// noAnswers are shell commands that end a program before it has answered.
var noAnswers = map[string]string{
	"killed":                 "kill -KILL $$",
	"killed behind a script": "exit 137",
	"cannot be loaded":       "exit 127",
	"out of memory":          "echo 'fatal: Out of memory, malloc failed' >&2; exit 128",
}

// withFailingGit gives the gate a git that runs fault in place of one subcommand, and creates the
// file ran when it does.
func withFailingGit(t *testing.T, g Gate, subcommand, fault string) (_ Gate, ran string) {
	ran = filepath.Join(t.TempDir(), "ran")
	body := fmt.Sprintf(`case " $* " in *" %s "*) : >%s; %s;; esac; exec %s "$@"`, subcommand, ran, fault, testenv.Program(t, "git"))
	return withPrograms(t, g, map[string]string{"git": body}), ran
}

func TestAGitThatGivesNoAnswerIsNoVerdict(t *testing.T) {
	t.Parallel()
	base := newGate(t)
	checkouts.Healthy(t, filepath.Join(base.Workspace, "healthy"), "acme/healthy")
	checkouts.Shell(t, checkouts.Healthy(t, filepath.Join(base.Workspace, "orphan"), "acme/orphan"), "git checkout -q --orphan new")
	checkouts.Shell(t, checkouts.Healthy(t, filepath.Join(base.Workspace, "corrupt"), "acme/corrupt"), "echo junk >.git/index")
	base.Repos = repos(t, "acme/healthy", "acme/orphan", "acme/corrupt")

	try := func(subcommand, name, fault string) {
		t.Run(subcommand+" "+name, func(t *testing.T) {
			g, ran := withFailingGit(t, base, subcommand, fault)
			result := checkRepos(t, g)
			expect(t, result, "repo acme/healthy", report.Pass, "")
			expect(t, result, "repo acme/orphan", report.Pass, "")
			expect(t, result, "repo acme/corrupt", report.Fail, "index_corrupt")
			expectEntries(t, filepath.Dir(ran), 1)
		})
	}
	for _, subcommand := range []string{"rev-parse", "config", "ls-files", "rev-list", "symbolic-ref", "for-each-ref"} {
		for name, fault := range noAnswers {
			try(subcommand, name, fault)
		}
		try(subcommand, "hung up behind a script", "exit 129")
	}
	try("rev-parse", "a shim with no git behind it", "echo 'No version is set for git' >&2; exit 1")
}

func TestAKilledCloneIsNotBlamedOnTheNetwork(t *testing.T) {
	t.Parallel()
	for _, fault := range []string{"kill -KILL $$", "exit 137", "echo 'error: index-pack died of signal 9' >&2; exit 128"} {
		g, _ := withFailingGit(t, newGate(t, "acme/api"), "clone", "echo 'fatal: early EOF' >&2; "+fault)
		g.Clone, g.CloneBase = true, t.TempDir()
		if got, want := checkRepos(t, g).Findings[0], catalog.CloneInterrupted; got.Reason != want.Reason || got.Remedy != want.Remedy {
			t.Errorf("%s gives %+v", fault, got.Check)
		}
		expectEntries(t, g.Workspace, 0)
	}
}

func TestOnlyAToolThatCannotBeLoadedIsBroken(t *testing.T) {
	g := withPrograms(t, newGate(t), map[string]string{"killed": "echo 1.0; kill -KILL $$", "unloadable": "exit 127", "unforked": ""})
	g.Tools = tools(t, "killed>=2", "unloadable>=2", "unforked>=2")
	g.Run = func(ctx context.Context, cmd *exec.Cmd) error {
		if filepath.Base(cmd.Path) == "unforked" {
			return &fs.PathError{Op: "fork/exec", Path: cmd.Path, Err: syscall.EAGAIN}
		}
		return run(ctx, cmd)
	}
	result := g.Check(t.Context())
	expect(t, result, "tool killed", report.Warn, "version_unknown")
	expect(t, result, "tool unforked", report.Warn, "version_unknown")
	expect(t, result, "tool unloadable", report.Fail, "broken")
}

func TestSudoIsJudgedOnlyByItsAnswer(t *testing.T) {
	for body, want := range map[string]report.Availability{"": report.Available, "exit 1": report.Unavailable, "kill -KILL $$": report.Unknown, "exit 127": report.Unknown} {
		g := withPrograms(t, newGate(t), map[string]string{"sudo": body})
		if got := g.runSudo(t.Context()); got.State != want {
			t.Errorf("a sudo of %q gives %+v, want %s", body, got, want)
		}
	}
}

func TestAKilledShellLeavesTheProcessCapabilityUnknown(t *testing.T) {
	g := newGate(t)
	g.Run = func(ctx context.Context, _ *exec.Cmd) error {
		return run(ctx, exec.Command("sh", "-c", "kill -KILL $$"))
	}
	if got := g.probeProcess(t.Context()); got.State != report.Unknown {
		t.Errorf("the capability is %+v", got)
	}
}
