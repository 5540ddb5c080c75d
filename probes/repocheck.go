package probes

import (
	"context"
	"log"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/clawguest/clawguest/internal/ancestor"
	"github.com/clawguest/clawguest/internal/bounded"
	"github.com/clawguest/clawguest/internal/sleep"
	"github.com/clawguest/clawguest/probes/internal/checkout"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
)

// repoChecker holds what the checks of several repositories share.
type repoChecker struct {
	*Gate
	// git is the path of git. It is empty if there is none, or if the checks must not start a process.
	git string
	// readers and cloners limit the git processes that run at once, since a sandbox may have only 1 GiB.
	readers, cloners semaphore
}

const maxCloners = 4

func newRepoChecker(g *Gate, git string) *repoChecker {
	return &repoChecker{Gate: g, git: git, readers: make(semaphore, min(4*runtime.GOMAXPROCS(0), 16)), cloners: make(semaphore, maxCloners)}
}

// semaphore limits how many goroutines do something at once.
type semaphore chan struct{}

// acquire waits for a free slot or for ctx to end. The slot is released by the returned
// function or when ctx ends, so that a goroutine that is stuck does not keep it.
func (s semaphore) acquire(ctx context.Context) (release func()) {
	select {
	case s <- struct{}{}:
	case <-ctx.Done():
		return func() {}
	}
	stop := context.AfterFunc(ctx, func() { <-s })
	return func() {
		if stop() {
			<-s
		}
	}
}

// repoChecks returns a check for each repository.
func (g *Gate) repoChecks(ctx context.Context) []check {
	if len(g.Repos) == 0 {
		return nil
	}
	// Both of these can hang on a dead mount, so they run side by side and have a time limit.
	git := make(chan string, 1)
	go func() {
		git <- bounded.Call(ctx, g.Timeout, "", func(context.Context) string {
			path, _ := g.lookPath("git")
			return path
		})
	}()
	all := g.resolveTargets(ctx)
	checker := newRepoChecker(g, <-git)
	done := map[*target]chan struct{}{}
	var checks []check
	for _, t := range all {
		done[t] = make(chan struct{})
		checks = append(checks, func(ctx context.Context) catalog.Finding {
			defer close(done[t])
			// Cloning an inner repository first would occupy the outer one's folder.
			for _, outer := range all {
				if g.Clone && outer.dir != t.dir && strings.HasPrefix(t.dir, outer.dir+"/") {
					<-done[outer]
				}
			}
			return checker.check(ctx, t)
		})
	}
	return checks
}

// resolveTargets returns the targets of the gate's repositories. If following symbolic
// links does not finish in time, it compares their folders as written.
func (g *Gate) resolveTargets(ctx context.Context) []*target {
	if all := bounded.Call(ctx, g.Timeout, nil, func(context.Context) []*target { return targets(g.Workspace, g.Repos, ancestor.RealPath) }); all != nil {
		return all
	}
	return targets(g.Workspace, g.Repos, filepath.Clean)
}

// check checks one repository, and clones it or waits for it if the gate says so.
func (c *repoChecker) check(ctx context.Context, t *target) catalog.Finding {
	if t.conflict != "" {
		facts := t.facts()
		facts.Other = t.conflict
		return catalog.RepoPathConflict.Finding(facts)
	}
	return c.retry(ctx, func(announce func(report.Note)) (catalog.Finding, bool) {
		seen := c.inspect(ctx, t)
		if !c.Clone || seen.verdict != checkout.Missing && seen.verdict != checkout.EmptyFolder {
			return seen.Finding, seen.verdict == checkout.WrongOrigin
		}
		announce(catalog.GateCloning.Note(t.facts()))
		if cause := c.clone(ctx, t); cause != nil {
			facts := t.facts()
			if *cause == catalog.CloneTimedOut {
				facts.DurationMS = c.CloneTimeout.Milliseconds()
			}
			// Asking again with bad credentials can lock an account.
			return cause.Finding(facts), *cause != catalog.CloneNetwork
		}
		seen = c.inspect(ctx, t)
		if seen.Result == report.Pass {
			return catalog.RepoReadyCloned.Pass(t.facts()), true
		}
		return seen.Finding, false
	})
}

type inspection struct {
	catalog.Finding
	verdict checkout.Verdict
}

// inspect reads and judges a checkout once, within the gate's Timeout.
func (c *repoChecker) inspect(ctx context.Context, t *target) inspection {
	facts := t.facts()
	facts.DurationMS = c.Timeout.Milliseconds()
	timedOut := inspection{catalog.RepoTimedOut.Finding(facts), checkout.Damaged}
	return bounded.CallWith(ctx, &t.breaker, c.Timeout, timedOut, func(ctx context.Context) inspection {
		seen := c.read(ctx, t.dir)
		if seen.Judge(t.remote) == checkout.Locked && released(ctx, seen.Lock, min(c.LockWait, c.Timeout/2)) {
			seen.Lock = ""
		}
		verdict := seen.Judge(t.remote)
		return inspection{t.finding(verdict, seen.AbsentSubmodules, c.RequireSubmodules), verdict}
	})
}

// read gathers the facts about a checkout with git or, if git gives no answer, in this
// process. What it returns after ctx has ended means nothing.
func (c *repoChecker) read(ctx context.Context, dir string) checkout.Facts {
	defer c.readers.acquire(ctx)()
	if c.git != "" {
		facts, err := checkout.Git{Path: c.git, Environ: c.Environ, Run: c.Run}.Read(ctx, dir)
		if err == nil || ctx.Err() != nil {
			return facts
		}
		log.Printf("cannot check %s with git, so it is read directly: %v", dir, err)
	}
	facts, _ := checkout.InProcess{Environ: c.Environ}.Read(ctx, dir)
	return facts
}

// released reports whether a lock file is deleted, or replaced by a busy git, within wait.
func released(ctx context.Context, lock string, wait time.Duration) bool {
	first, err := os.Lstat(lock)
	for deadline := time.Now().Add(wait); err == nil; {
		if time.Now().After(deadline) || !sleep.For(ctx, 20*time.Millisecond) {
			return false
		}
		var now os.FileInfo
		// A new file often gets the inode of the last, so the time counts too.
		now, err = os.Lstat(lock)
		if err == nil && (!os.SameFile(first, now) || !now.ModTime().Equal(first.ModTime())) {
			break
		}
	}
	return true
}
