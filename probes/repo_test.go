package probes

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/checkouts"
)

func TestParseRepo(t *testing.T) {
	for spec, want := range map[string]string{
		"acme/api":                               "acme/api in /w/api",
		"acme/api.git":                           "acme/api in /w/api.git",
		" acme/api=sub/dir ":                     "acme/api in /w/sub/dir",
		"https://u:hunter2@host/acme/api.git":    "acme/api in /w/api",
		"https://hunter2==@host/g/s/api=/abs":    "g/s/api in /abs",
		"git@host:acme/api.git":                  "acme/api in /w/api",
		"/srv/git/acme/api.git":                  "acme/api in /w/api",
		"api":                                    "",
		"acme/..":                                "",
		"acme/api=":                              "",
		"--upload-pack=x/y":                      "",
		"ext::sh -c x":                           "",
		"https://host/acme/api?token=hunter2":    "",
		"ftp://user:hunter2@host/acme/api":       "",
		"https://user:hunter2/x@host/acme/api":   "",
		"https:/user:hunter2@host/acme/api.git/": "",
	} {
		repo, err := ParseRepo(spec)
		got := ""
		if err == nil {
			got = repo.Name() + " in " + repo.Dir("/w")
		}
		if shown := fmt.Sprintf("%v %#v %v", repo, repo, err); got != want || strings.Contains(shown, "hunter2") {
			t.Errorf("%q gives %q (%s), want %q", spec, got, shown, want)
		}
	}
}

func FuzzParseRepo(f *testing.F) {
	for _, seed := range []string{"acme/api=x", "https://u:p@h:1/a/b.git=~/c", "git@[::1]:a/b", "file:///a/b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, spec string) {
		repo, err := ParseRepo(spec)
		if err != nil {
			return
		}
		again, err := ParseRepo(repo.String())
		if err != nil || again.Name() != repo.Name() || again.credentials != "" || strings.HasPrefix(repo.cloneURL(DefaultCloneBase), "-") {
			t.Errorf("%q is written as %q, which gives %q, %v", spec, repo, again, err)
		}
	})
}

func TestTwoRepositoriesInOneFolder(t *testing.T) {
	g := newGate(t, "acme/api", "other/api")
	checkouts.Healthy(t, filepath.Join(g.Workspace, "api"), "acme/api")
	if failure := checkRepos(t, g).Failure(); failure == nil || failure.Reason != "path_conflict" {
		t.Errorf("the failure is %+v", failure)
	}
	g.Repos = repos(t, "acme/api", "acme/api", "https://"+checkouts.Host+"/acme/api.git")
	if failure := checkRepos(t, g).Failure(); failure != nil {
		t.Errorf("one repository named three times gives %+v", failure)
	}
}

// Git refuses an unknown extension whose name begins in lower case, and clawguest's own decoder passes over it.
func TestGitHasTheLastWordOnAnIndex(t *testing.T) {
	g := newGate(t, "acme/api")
	checkouts.Shell(t, checkouts.Healthy(t, filepath.Join(g.Workspace, "api"), "acme/api"),
		`truncate -s -20 .git/index; printf none >>.git/index; truncate -s +24 .git/index`)
	expect(t, checkRepos(t, withoutGit(g)), "repo acme/api", report.Pass, "")
	expect(t, checkRepos(t, g), "repo acme/api", report.Fail, "index_corrupt")
}

func TestACheckoutRunsNothing(t *testing.T) {
	g := newGate(t, "acme/api")
	dir, trace := checkouts.Healthy(t, filepath.Join(g.Workspace, "api"), "acme/api"), filepath.Join(t.TempDir(), "ran")
	trap := script(t, filepath.Join(t.TempDir(), "trap"), "touch "+trace)
	checkouts.Shell(t, dir, `
		for hook in post-index-change reference-transaction fsmonitor-watchman; do mkdir -p .git/hooks; cp "$TRAP" .git/hooks/$hook; done
		echo '* filter=trap diff=trap' >.gitattributes; touch README.md
		for key in core.fsmonitor core.pager pager.config core.sshCommand core.alternateRefsCommand credential.helper \
			filter.trap.clean filter.trap.process diff.trap.textconv; do git config $key "$TRAP"; done`, "TRAP="+trap)
	bothReaders(t, g, func(t *testing.T, g Gate) { expect(t, checkRepos(t, g), "repo acme/api", report.Pass, "") })
	if _, err := os.Stat(trace); err == nil {
		t.Fatal("the gate ran a program that the checkout names")
	}
	checkouts.Shell(t, dir, `git status >/dev/null 2>&1 || true; test -e "$TRACE"`, "TRACE="+trace)
}

func TestACheckoutCannotHangTheGate(t *testing.T) {
	g := newGate(t, "acme/api")
	g.Timeout = 300 * time.Millisecond
	dir := checkouts.Healthy(t, filepath.Join(g.Workspace, "api"), "acme/api")
	checkouts.Shell(t, dir, `git config include.path "$PWD/pipe"; mkfifo pipe`)
	expect(t, checkRepos(t, g), "repo acme/api", report.Fail, "timed_out")
}

func TestALockCountsOnlyIfItLasts(t *testing.T) {
	g := newGate(t, "acme/api")
	g.LockWait = testenv.Patience
	lock := filepath.Join(checkouts.Healthy(t, filepath.Join(g.Workspace, "api"), "acme/api"), ".git", "index.lock")
	bothReaders(t, g, func(t *testing.T, g Gate) {
		testenv.Must(t, os.WriteFile(lock, nil, 0o644))
		defer time.AfterFunc(300*time.Millisecond, func() { _ = os.Remove(lock) }).Stop()
		expect(t, checkRepos(t, g), "repo acme/api", report.Pass, "")
	})
}

func TestWaitOutlastsACloneInProgress(t *testing.T) {
	g := newGate(t, "acme/api")
	dir := checkouts.Healthy(t, filepath.Join(g.Workspace, "api"), "acme/api")
	checkouts.Shell(t, dir, "rm README.md .git/index")
	g.Wait = testenv.Patience
	finish := sync.OnceFunc(func() { checkouts.Shell(t, dir, "git reset -q --hard") })
	g.Progress = func(_, doing string) {
		if doing == "waiting: checkout_incomplete" {
			finish()
		}
	}
	expect(t, checkRepos(t, g), "repo acme/api", report.Pass, "")
}

func TestSubmodulesCanBeRequired(t *testing.T) {
	g := newGate(t, "acme/api")
	checkouts.Shell(t, checkouts.Healthy(t, filepath.Join(g.Workspace, "api"), "acme/api"), `
		git config -f .gitmodules submodule.lib.path lib; git config -f .gitmodules submodule.lib.url ../lib; mkdir lib
		git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),lib; git add .gitmodules; git commit -qm lib`)
	bothReaders(t, g, func(t *testing.T, g Gate) {
		expect(t, checkRepos(t, g), "repo acme/api", report.Warn, "submodule_missing")
		g.RequireSubmodules = true
		expect(t, checkRepos(t, g), "repo acme/api", report.Fail, "submodule_missing")
	})
}

func TestWithoutGitNothingForks(t *testing.T) {
	g := withoutGit(newGate(t, "acme/api"))
	checkouts.Healthy(t, filepath.Join(g.Workspace, "api"), "acme/api")
	g.Run = func(_ context.Context, cmd *exec.Cmd) error {
		t.Errorf("the check ran %v", cmd.Args)
		return nil
	}
	expect(t, checkRepos(t, g), "repo acme/api", report.Pass, "")
}
