package probes

import (
	"context"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/clawguest/clawguest/internal/reporting/catalog"
	"github.com/clawguest/clawguest/internal/system/sleep"
	"github.com/clawguest/clawguest/probes/internal/checkout"
	"github.com/clawguest/clawguest/report"
)

// repoChecker holds what the checks of several repositories share.
type repoChecker struct {
	*Gate
	// git is empty where there is none, and where nothing may fork.
	git string
	// readers and cloners bound the gits that run at once, in what may be a 1 GiB sandbox.
	readers, cloners turns
}

const maxCloners = 4

func newRepoChecker(g *Gate, git string) *repoChecker {
	return &repoChecker{Gate: g, git: git, readers: make(turns, min(4*runtime.GOMAXPROCS(0), 16)), cloners: make(turns, maxCloners)}
}

// turns lets a fixed number of goroutines work at once.
type turns chan struct{}

// take waits for a turn, and returns the function that ends it.
func (t turns) take(ctx context.Context) (done func()) {
	select {
	case t <- struct{}{}:
		return func() { <-t }
	case <-ctx.Done():
		return func() {}
	}
}

func (g *Gate) repoChecks() []check {
	if len(g.Repos) == 0 {
		return nil
	}
	git, _ := g.lookPath("git")
	checker := newRepoChecker(g, git)
	// Resolving the folders touches the file system, which may hang.
	all := within(context.Background(), g.Timeout, nil, func(context.Context) []*target { return targets(g.Workspace, g.Repos, realPath) })
	if all == nil {
		all = targets(g.Workspace, g.Repos, filepath.Clean)
	}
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

func (c *repoChecker) check(ctx context.Context, t *target) catalog.Finding {
	if t.rival != "" {
		facts := t.facts()
		facts.Other = t.rival
		return catalog.RepoPathConflict.Finding(facts)
	}
	return c.retry(ctx, func() (catalog.Finding, bool) {
		seen := c.inspect(ctx, t)
		if !c.Clone || seen.verdict != checkout.Missing && seen.verdict != checkout.EmptyFolder {
			return seen.Finding, seen.verdict == checkout.WrongOrigin
		}
		if cause := c.clone(ctx, t); cause != nil {
			facts := t.facts()
			if *cause == catalog.CloneTimedOut {
				facts.DurationMS = c.CloneTimeout.Milliseconds()
			}
			// Asking again with bad credentials can lock an account.
			return cause.Finding(facts), *cause != catalog.CloneNetwork
		}
		if seen = c.inspect(ctx, t); seen.Result == report.Pass {
			return catalog.RepoReadyCloned.Pass(t.facts()), true
		}
		return seen.Finding, false
	})
}

type inspection struct {
	catalog.Finding
	verdict checkout.Verdict
}

// inspect reads and judges a checkout once.
func (c *repoChecker) inspect(ctx context.Context, t *target) inspection {
	facts := t.facts()
	facts.DurationMS = c.Timeout.Milliseconds()
	late := inspection{catalog.RepoTimedOut.Finding(facts), checkout.Damaged}
	return within(ctx, c.Timeout, late, func(ctx context.Context) inspection {
		seen := c.read(ctx, t.dir)
		if seen.Judge(t.remote) == checkout.Locked && released(ctx, seen.Lock, min(c.LockWait, c.Timeout/2)) {
			seen.Lock = ""
		}
		verdict := seen.Judge(t.remote)
		return inspection{t.finding(verdict, seen.AbsentSubmodules, c.RequireSubmodules), verdict}
	})
}

// read gives git the last word, unless git cannot be run. What it returns after
// ctx has ended means nothing.
func (c *repoChecker) read(ctx context.Context, dir string) checkout.Facts {
	defer c.readers.take(ctx)()
	if c.git != "" {
		facts, err := checkout.Git{Path: c.git, Environ: c.Environ, Run: c.Run}.Read(ctx, dir)
		if err == nil || ctx.Err() != nil {
			return facts
		}
	}
	facts, _ := checkout.InProcess{Environ: c.Environ}.Read(ctx, dir)
	return facts
}

// released reports whether a lock file goes, or is taken afresh by a busy git, within wait.
func released(ctx context.Context, lock string, wait time.Duration) bool {
	first, err := os.Lstat(lock)
	for deadline := time.Now().Add(wait); err == nil; {
		if time.Now().After(deadline) || !sleep.For(ctx, 20*time.Millisecond) {
			return false
		}
		var now os.FileInfo
		// A new file often gets the inode of the last, so the time counts too.
		if now, err = os.Lstat(lock); err == nil && (!os.SameFile(first, now) || !now.ModTime().Equal(first.ModTime())) {
			break
		}
	}
	return true
}
