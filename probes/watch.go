package probes

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"time"

	"github.com/clawguest/clawguest/internal/ancestor"
	"github.com/clawguest/clawguest/internal/bounded"
	"github.com/clawguest/clawguest/internal/filewatch"
	"github.com/clawguest/clawguest/internal/sleep"
	"github.com/clawguest/clawguest/probes/internal/checkout"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
)

// WatchOptions tune [WatchWorkspace]. The zero value works.
type WatchOptions struct {
	// Environ is the agent's environment, which leads to its git config.
	Environ []string
	// Known is the checklist as last recorded, so that a failure in it is cleared
	// when its checkout comes back. A repository that is not in it counts as passing.
	Known []report.Check
	// Settle is the delay from an event to the check, in which a folder that is being
	// swapped for another can arrive. The default is 500ms.
	Settle time.Duration
	// Poll is the interval between checks when no event comes, which covers a lost
	// event, an unmount and a sandbox with no inotify. The default is 30s.
	Poll time.Duration
	// Timeout limits each step that touches the file system. The default is [DefaultTimeout].
	Timeout time.Duration
}

// WatchWorkspace reports each required checkout that disappears or comes back. It starts
// no process, and returns about a second after ctx ends at the latest, even on a dead mount.
//
// A checkout that passes is only checked for still being there, since a rebase, a
// repack or a renamed remote is the agent's business. One that has gone must pass
// the whole check to count as back, so a clone in progress does not.
func WatchWorkspace(ctx context.Context, workspace string, repos []Repo, options WatchOptions, emit func(report.Report)) {
	w := newWatcher(ctx, workspace, repos, options, emit)
	defer w.files.Close()
	if len(w.checkouts) == 0 {
		<-ctx.Done()
		return
	}
	w.run(ctx)
}

type watcher struct {
	WatchOptions
	checker   *repoChecker
	checkouts []*watched
	emit      func(report.Report)

	files        *filewatch.Watcher
	filesBreaker bounded.Breaker
}

type watched struct {
	*target
	// failure is the reason last reported, and is empty while the checkout passes.
	failure string
}

func newWatcher(ctx context.Context, workspace string, repos []Repo, options WatchOptions, emit func(report.Report)) *watcher {
	options.Settle = cmp.Or(options.Settle, 500*time.Millisecond)
	options.Poll = cmp.Or(options.Poll, 30*time.Second)
	options.Timeout = cmp.Or(options.Timeout, DefaultTimeout)
	gate := &Gate{Workspace: workspace, Repos: repos, Environ: options.Environ, Timeout: options.Timeout}
	gate.fillDefaults()
	w := &watcher{WatchOptions: options, checker: newRepoChecker(gate, ""), emit: emit, files: filewatch.New()}
	for _, t := range gate.resolveTargets(ctx) {
		c := &watched{target: t}
		for _, known := range options.Known {
			if known.Name == catalog.Subject(t.check) && known.Result == report.Fail {
				c.failure = known.Reason
			}
		}
		// These failures are not watched. No change on disk cures a conflict, and a re-check would wrongly pass the others.
		if t.conflict == "" && !slices.Contains([]string{catalog.RepoGitTooOld.Reason, catalog.RepoSubmoduleMissing.Reason}, c.failure) {
			w.checkouts = append(w.checkouts, c)
		}
	}
	return w
}

// run checks after each event, and every Poll. The end of a clone raises no event that is
// watched for, so while a checkout fails, the interval starts at Settle and doubles up to Poll.
func (w *watcher) run(ctx context.Context) {
	for interval := w.Settle; ctx.Err() == nil; {
		w.renewWatches(ctx)
		if w.checkAll(ctx) {
			interval = w.Poll
		}
		if w.files.Wait(ctx, interval) {
			interval = w.Settle
			sleep.For(ctx, w.Settle)
		} else {
			interval = min(2*interval, w.Poll)
		}
	}
}

// checkAll emits the checks whose result has changed, and returns whether every checkout passes.
func (w *watcher) checkAll(ctx context.Context) (allPass bool) {
	allPass = true
	var changed []catalog.Finding
	for _, c := range w.checkouts {
		if c.failure == "" && w.present(ctx, c) {
			continue
		}
		finding := timed(ctx, func(ctx context.Context) catalog.Finding { return w.checker.inspect(ctx, c.target).Finding })
		failure := ""
		if finding.Failure != nil {
			failure, allPass = finding.Reason, false
		}
		if failure != c.failure {
			c.failure, changed = failure, append(changed, finding)
		}
	}
	if len(changed) > 0 && ctx.Err() == nil {
		for _, r := range catalog.Checklist(changed, nil) {
			w.emit(r)
		}
	}
	return allPass
}

// present reports whether the checkout's git folder was found in time.
func (w *watcher) present(ctx context.Context, c *watched) bool {
	return bounded.CallWith(ctx, &c.breaker, w.Timeout, false, func(context.Context) bool {
		_, verdict := checkout.Locate(c.dir)
		return verdict == checkout.Healthy
	})
}

// renewWatches watches for any checkout's essential paths to be created, deleted or renamed.
// A checkout on a dead mount is left out, so that the others are still watched.
func (w *watcher) renewWatches(ctx context.Context) {
	var folders []string
	essential := map[string]bool{}
	for _, c := range w.checkouts {
		for _, path := range bounded.CallWith(ctx, &c.breaker, w.Timeout, nil, func(context.Context) []string { return essentialPaths(c.dir) }) {
			essential[path], folders = true, append(folders, filepath.Dir(path))
		}
	}
	bounded.CallWith(ctx, &w.filesBreaker, w.Timeout, false, func(context.Context) bool {
		return w.files.Watch(folders, func(event filewatch.Event) bool { return event.Structural && essential[event.Path] })
	})
}

// essentialPaths lists the parts that make dir a checkout, and every folder above them.
// Their number depends on the depth of dir, and not on what the repository holds.
func essentialPaths(dir string) (paths []string) {
	parts := []string{filepath.Join(dir, ".git"), filepath.Join(ancestor.RealPath(dir), ".git")}
	if gitDir, _ := checkout.Locate(dir); gitDir != "" {
		parts = append(parts, filepath.Join(gitDir, "HEAD"), filepath.Join(gitDir, "objects"), filepath.Join(gitDir, "refs"))
	}
	seen := map[string]bool{"/": true}
	for _, path := range parts {
		for ; !seen[path]; path = filepath.Dir(path) {
			// Events name a folder as it was watched, which is by its real path.
			seen[path], paths = true, append(paths, filepath.Join(ancestor.RealPath(filepath.Dir(path)), filepath.Base(path)))
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}
