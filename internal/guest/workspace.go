package guest

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"

	"github.com/clawguest/clawguest/internal/atomicfile"
	"github.com/clawguest/clawguest/probes"
	"github.com/clawguest/clawguest/wrapper"
)

// The gateway starts before the clones exist. So a gate that passes beside a
// running guest leaves its repositories in this file, for the guest to take up.
const (
	handOverFile    = "repositories.json"
	handOverVersion = 1
)

type handedOver struct {
	Version int `json:"version"`
	// Workspaces maps a workspace to the repositories that were checked in it.
	Workspaces map[string][]probes.Repo `json:"workspaces"`
}

func readHandOver(stateDir string) handedOver {
	var stored handedOver
	content, _ := os.ReadFile(filepath.Join(stateDir, handOverFile))
	if json.Unmarshal(content, &stored) != nil || stored.Version != handOverVersion || stored.Workspaces == nil {
		return handedOver{Version: handOverVersion, Workspaces: map[string][]probes.Repo{}}
	}
	return stored
}

// add lets a repository replace the one that had its folder.
func (h handedOver) add(workspace string, repos []probes.Repo) {
	for _, repo := range repos {
		others := slices.DeleteFunc(h.Workspaces[workspace], func(r probes.Repo) bool { return r.Dir(workspace) == repo.Dir(workspace) })
		h.Workspaces[workspace] = append(others, repo)
	}
}

// handOver comes before the gate's reports, which are what wake the guest.
func handOver(stateDir, workspace string, repos []probes.Repo) {
	if len(repos) == 0 {
		return
	}
	stored := readHandOver(stateDir)
	stored.add(workspace, repos)
	if content, err := json.Marshal(stored); err == nil {
		// On a full disk the checkouts go unwatched, which must not fail the gate.
		_ = atomicfile.Write(filepath.Join(stateDir, handOverFile), content, 0o600)
	}
}

func forgetHandOver(stateDir string) { _ = os.Remove(filepath.Join(stateDir, handOverFile)) }

// repositories are the run's own and those handed over, by workspace.
func (r *run) repositories() map[string][]probes.Repo {
	all := handedOver{Workspaces: map[string][]probes.Repo{}}
	all.add(r.gate.Workspace, r.gate.Repos)
	for workspace, repos := range readHandOver(r.settings.StateDir).Workspaces {
		all.add(workspace, repos)
	}
	return all.Workspaces
}

// watchWorkspaces keeps a watch on every required checkout. It starts afresh when
// the checklist changes, as after a gate, whose verdicts it must know in order to clear them.
func (r *run) watchWorkspaces(ctx context.Context) {
	for ctx.Err() == nil {
		var watchers sync.WaitGroup
		watching, stop := context.WithCancel(ctx)
		options := probes.WatchOptions{Environ: r.gate.Environ, Known: r.Journal.Document().Checks}
		for workspace, repos := range r.repositories() {
			watchers.Go(func() { probes.WatchWorkspace(watching, workspace, repos, options, r.report) })
		}
		select {
		case <-ctx.Done():
		case <-r.gated:
			if r.openClaw != nil {
				r.openClaw.rewriteNote()
			}
		}
		stop()
		watchers.Wait()
	}
}

// measureDisks looks at where the agent works and where its state and log go.
func (r *run) measureDisks() (disks []wrapper.Disk) {
	dirs := []string{r.gate.Workspace}
	if r.settings.Log != "" {
		dirs = append(dirs, filepath.Dir(r.settings.Log))
	}
	for _, dir := range onePerDevice(append(dirs, r.settings.StateDir)) {
		disk, err := probes.MeasureDisk(dir)
		if err != nil || disk.TotalBytes == 0 || disk.Write == probes.WriteDenied {
			continue
		}
		if disk.TotalInodes == 0 {
			disk.FreeInodes = -1
		}
		disks = append(disks, wrapper.Disk{FreeBytes: disk.FreeBytes, FreeInodes: disk.FreeInodes, Refused: disk.Write == probes.WriteNoRoom})
	}
	return disks
}

func onePerDevice(dirs []string) []string {
	seen := map[uint64]bool{}
	return slices.DeleteFunc(dirs, func(dir string) bool {
		var stat syscall.Stat_t
		if syscall.Stat(dir, &stat) != nil || seen[stat.Dev] {
			return true
		}
		seen[stat.Dev] = true
		return false
	})
}
