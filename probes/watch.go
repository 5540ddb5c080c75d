package probes

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/clawguest/clawguest/internal/reporting/catalog"
	"github.com/clawguest/clawguest/probes/internal/checkout"
	"github.com/clawguest/clawguest/report"
)

// WatchOptions tune [WatchWorkspace]. The zero value works.
type WatchOptions struct {
	// Environ is the agent's environment, which leads to its git config.
	Environ []string
	// Known is the checklist as last recorded, so that a failure in it is cleared
	// when its checkout comes back. A repository that is not in it counts as passing.
	Known []report.Check
	// Settle is the pause between an event and the look, in which a folder that is
	// being swapped for another can arrive. The default is 500ms.
	Settle time.Duration
	// Poll is the pause between looks when no event comes, which covers a lost
	// event, an unmount and a sandbox with no inotify. The default is 30s.
	Poll time.Duration
}

// WatchWorkspace reports each required checkout that disappears or comes back,
// until ctx ends. It starts no process.
//
// A checkout that passes is only asked whether it is still there, since a rebase, a
// repack or a renamed remote is the agent's business. One that has gone must pass
// the whole check to count as back, so a clone in progress does not.
func WatchWorkspace(ctx context.Context, workspace string, repos []Repo, options WatchOptions, emit func(report.Report)) {
	w := newWatcher(workspace, repos, options, emit)
	if len(w.checkouts) == 0 {
		<-ctx.Done()
		return
	}
	// Without inotify, whose instances are limited for each user, polling remains.
	if notify, err := fsnotify.NewWatcher(); err == nil {
		defer notify.Close()
		w.notify, w.events, w.overflows = notify, notify.Events, notify.Errors
	}
	w.run(ctx)
}

type watcher struct {
	WatchOptions
	checker   *repoChecker
	checkouts []*watched
	emit      func(report.Report)

	notify    *fsnotify.Watcher
	events    <-chan fsnotify.Event
	overflows <-chan error
	// vital holds the paths whose coming or going is worth a look.
	vital map[string]bool
}

type watched struct {
	*target
	// failure is the reason last reported, and is empty while the checkout passes.
	failure string
}

func newWatcher(workspace string, repos []Repo, options WatchOptions, emit func(report.Report)) *watcher {
	options.Settle = cmp.Or(options.Settle, 500*time.Millisecond)
	options.Poll = cmp.Or(options.Poll, 30*time.Second)
	gate := &Gate{Workspace: workspace, Environ: options.Environ}
	gate.fillDefaults()
	w := &watcher{WatchOptions: options, checker: newRepoChecker(gate, ""), emit: emit}
	for _, t := range targets(gate.Workspace, repos, realPath) {
		c := &watched{target: t}
		for _, known := range options.Known {
			if known.Name == catalog.Subject(t.check) && known.Result == report.Fail {
				c.failure = known.Reason
			}
		}
		// No change on disk cures a conflict, and this reader cannot see what only git objects to.
		if t.rival == "" && !slices.Contains([]string{catalog.RepoGitTooOld.Reason, catalog.RepoSubmoduleMissing.Reason}, c.failure) {
			w.checkouts = append(w.checkouts, c)
		}
	}
	return w
}

func (w *watcher) run(ctx context.Context) {
	// A clone makes no event that we watch for when it ends, so while a checkout is
	// failing the looks come sooner than Poll, and grow apart.
	pause, settling := w.Settle, false
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		var stirred bool
		select {
		case <-ctx.Done():
			return
		case event := <-w.events:
			stirred = event.Has(fsnotify.Create|fsnotify.Remove|fsnotify.Rename) && w.vital[filepath.Clean(event.Name)]
		case <-w.overflows:
			stirred = true
		case <-timer.C:
			// Watching before looking leaves no gap for a change to fall in.
			w.rewatch()
			if w.look(ctx) {
				pause = w.Poll
			}
			timer.Reset(pause)
			pause, settling = min(2*pause, w.Poll), false
		}
		if stirred && !settling {
			pause, settling = w.Settle, true
			timer.Reset(w.Settle)
		}
	}
}

// look reports what has changed, and whether every checkout passes.
func (w *watcher) look(ctx context.Context) (allPass bool) {
	allPass = true
	var changed []catalog.Finding
	for _, c := range w.checkouts {
		if c.failure == "" && !w.gone(ctx, c) {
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

func (w *watcher) gone(ctx context.Context, c *watched) bool {
	return within(ctx, w.checker.Timeout, true, func(context.Context) bool {
		_, verdict := checkout.Locate(c.dir)
		return verdict != checkout.Healthy
	})
}

// rewatch watches the folders on the way to each checkout's HEAD. Their number
// depends on the depth of the path, and not on what the repository holds.
func (w *watcher) rewatch() {
	if w.notify == nil {
		return
	}
	w.vital = map[string]bool{}
	for _, c := range w.checkouts {
		paths := []string{filepath.Join(c.dir, ".git"), filepath.Join(realPath(c.dir), ".git")}
		if gitDir, _ := checkout.Locate(c.dir); gitDir != "" {
			paths = append(paths, filepath.Join(gitDir, "HEAD"), filepath.Join(gitDir, "objects"), filepath.Join(gitDir, "refs"))
		}
		for _, path := range paths {
			for ; path != "/"; path = filepath.Dir(path) {
				// Events name a folder as it was watched, which is by its real path.
				w.vital[filepath.Join(realPath(filepath.Dir(path)), filepath.Base(path))] = true
			}
		}
	}
	folders := map[string]bool{}
	for path := range w.vital {
		folders[filepath.Dir(path)] = true
	}
	// A watch follows its folder when one above it is renamed, so all are made anew.
	// Either call fails only for a folder that is absent or closed to us.
	for _, folder := range w.notify.WatchList() {
		_ = w.notify.Remove(folder)
	}
	for folder := range folders {
		_ = w.notify.Add(folder)
	}
}
