package guest

import (
	"context"
	"encoding/json"
	"log"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/clawguest/clawguest/agent"
	"github.com/clawguest/clawguest/guest/control"
	"github.com/clawguest/clawguest/internal/atomicfile"
	"github.com/clawguest/clawguest/internal/sleep"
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

// apply takes in the repositories that a command required, and drops those whose checks it withdrew.
func (set repoSet) apply(record control.Record) {
	set.add(record.Workspace, record.Repos)
	for _, r := range record.Reports {
		for _, check := range r.Checks {
			for workspace, repos := range set {
				if check.Reason == report.Withdrawn {
					set[workspace] = probes.WithoutCheck(workspace, repos, check.Name)
				}
			}
		}
	}
}

func loadRepos(stateDir string) repoSet {
	var stored storedRepos
	content, err := os.ReadFile(filepath.Join(stateDir, repositoriesFile))
	if err != nil || json.Unmarshal(content, &stored) != nil || stored.Version != repositoriesVersion || stored.Workspaces == nil {
		return repoSet{}
	}
	return stored.Workspaces
}

func (set repoSet) save(stateDir string) {
	path := filepath.Join(stateDir, repositoriesFile)
	content, err := json.Marshal(storedRepos{repositoriesVersion, set})
	if err == nil {
		err = atomicfile.Write(path, content, 0o600)
	}
	if err != nil {
		log.Printf("cannot store the required repositories: %v", err)
	}
	atomicfile.GiveToFolderOwner(path)
}

// workspaces holds a run's required checkouts, and watches them. It is safe for concurrent use.
type workspaces struct {
	stateDir string
	// changed is signalled when checks or repositories have changed.
	changed chan struct{}

	mu sync.Mutex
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
	defer w.mu.Unlock()
	w.own.apply(control.Record{Reports: record.Reports})
	w.later.apply(record)
	w.later.save(w.stateDir)
	sleep.Nudge(w.changed)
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
		if watchers.Wait(); ctx.Err() == nil {
			onChange(ctx)
		}
	}
}
