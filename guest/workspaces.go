package guest

import (
	"context"
	"log"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/clawguest/clawguest/agent"
	"github.com/clawguest/clawguest/guest/control"
	"github.com/clawguest/clawguest/internal/sleep"
	"github.com/clawguest/clawguest/internal/statefile"
	"github.com/clawguest/clawguest/probes"
	"github.com/clawguest/clawguest/report"
)

// The gateway starts before the clones exist, so later gates add to the required
// repositories. This file keeps theirs for a guest that takes the run over.
const (
	repositoriesFile    = "repositories.json"
	repositoriesVersion = 1
)

// repoSet maps a workspace to the repositories that are required in it.
type repoSet map[string][]probes.Repo

type storedRepos struct {
	Version    int     `json:"version"`
	Workspaces repoSet `json:"workspaces"`
}

// add lets a repository replace the one that had its folder.
func (set repoSet) add(workspace string, repos []probes.Repo) {
	for _, repo := range repos {
		others := slices.DeleteFunc(set[workspace], func(r probes.Repo) bool { return r.Dir(workspace) == repo.Dir(workspace) })
		set[workspace] = append(others, repo)
	}
}

// dropReplaced drops the repositories whose checks a command has withdrawn, or has made again in another workspace.
func (set repoSet) dropReplaced(record control.Record) {
	for _, r := range record.Reports {
		for _, check := range r.Checks {
			for workspace, repos := range set {
				if check.Reason == report.Withdrawn || workspace != record.Workspace {
					set[workspace] = probes.WithoutCheck(workspace, repos, check.Name)
				}
			}
		}
	}
}

func loadRepos(stateDir string) repoSet {
	stored, _ := statefile.Load[storedRepos](filepath.Join(stateDir, repositoriesFile), repositoriesVersion) // the journal reports an unreadable folder
	if stored.Workspaces == nil {
		return repoSet{}
	}
	return stored.Workspaces
}

// workspaces holds a run's required checkouts, and watches them. It is safe for concurrent use.
type workspaces struct {
	stateDir string
	// changed is signalled when checks or repositories have changed.
	changed chan struct{}

	// saving orders writes of the file. It is taken before mu, which is not held during I/O.
	saving sync.Mutex
	mu     sync.Mutex
	// own are the run's own repositories, and later those of later gates.
	own, later repoSet
}

// newWorkspaces keeps the last guest's later repositories only if this one continues its run.
func newWorkspaces(stateDir string, continuing bool) *workspaces {
	if !continuing {
		_ = os.Remove(filepath.Join(stateDir, repositoriesFile)) // it may not exist
	}
	return &workspaces{stateDir: stateDir, changed: make(chan struct{}, 1), own: repoSet{}, later: loadRepos(stateDir)}
}

func (w *workspaces) require(workspace string, repos []probes.Repo) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.own.add(workspace, repos)
}

// apply takes in a command's record, whose reports are in the journal already.
func (w *workspaces) apply(record control.Record) {
	w.mu.Lock()
	w.own.dropReplaced(record)
	w.later.dropReplaced(record)
	w.later.add(record.Workspace, record.Repos)
	w.mu.Unlock()
	sleep.Nudge(w.changed)
}

// restore makes the file match the later repositories.
func (w *workspaces) restore() {
	w.saving.Lock()
	defer w.saving.Unlock()
	later := repoSet{}
	w.mu.Lock()
	for workspace, repos := range w.later {
		later[workspace] = slices.Clone(repos)
	}
	w.mu.Unlock()
	sameSpec := func(a, b probes.Repo) bool { return a.String() == b.String() }
	if maps.EqualFunc(later, loadRepos(w.stateDir), func(a, b []probes.Repo) bool { return slices.EqualFunc(a, b, sameSpec) }) {
		return
	}
	if err := statefile.Save(filepath.Join(w.stateDir, repositoriesFile), storedRepos{repositoriesVersion, later}); err != nil {
		log.Printf("cannot store the required repositories: %v", err)
	}
}

func (w *workspaces) all() repoSet {
	w.mu.Lock()
	defer w.mu.Unlock()
	all := repoSet{}
	for _, set := range []repoSet{w.own, w.later} {
		for workspace, repos := range set {
			all.add(workspace, repos)
		}
	}
	return all
}

func (w *workspaces) repositories() (list []agent.Repository) {
	all := w.all()
	for _, workspace := range slices.Sorted(maps.Keys(all)) {
		for _, repo := range all[workspace] {
			list = append(list, agent.Repository{Name: repo.Name(), Dir: repo.Dir(workspace)})
		}
	}
	return list
}

// watch reports each checkout that goes or comes back, until ctx ends. It starts afresh
// after each change, since it must know a gate's verdicts in order to clear them.
func (w *workspaces) watch(ctx context.Context, host agent.Host, onChange func(context.Context)) {
	for ctx.Err() == nil {
		var watchers sync.WaitGroup
		watching, stop := context.WithCancel(ctx)
		options := probes.WatchOptions{Environ: host.Environ, Known: host.Status().Checks}
		for workspace, repos := range w.all() {
			watchers.Go(func() { probes.WatchWorkspace(watching, workspace, repos, options, host.Emit) })
		}
		select {
		case <-ctx.Done():
		case <-w.changed:
		}
		stop()
		watchers.Wait()
		if ctx.Err() == nil {
			onChange(ctx)
		}
	}
}
