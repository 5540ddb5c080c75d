package wrapper

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/clawguest/clawguest/internal/system/atomicfile"
	"github.com/clawguest/clawguest/internal/system/proc"
	"github.com/clawguest/clawguest/report"
)

const recordsVersion = 1

// Records say on disk which processes a guest has started, so that the next guest
// adopts them instead of starting them twice.
type Records struct {
	path string

	mu     sync.Mutex
	stored storedRecords
}

type storedRecords struct {
	Version   int      `json:"version"`
	BootID    string   `json:"boot_id"`
	Processes []record `json:"processes"`
}

type record struct {
	Name string `json:"name"`
	proc.ID
	Mark  string    `json:"mark"`
	Since time.Time `json:"since"`
}

// LoadRecords reads what an earlier guest left in stateDir. The caller holds the run lock.
func LoadRecords(stateDir string) (*Records, error) {
	r := &Records{path: filepath.Join(stateDir, "processes.json"), stored: storedRecords{Version: recordsVersion, BootID: proc.BootID()}}
	var left storedRecords
	// The file is replaced atomically, so only a power cut damages it, and no process survives that.
	if content, err := os.ReadFile(r.path); err == nil && json.Unmarshal(content, &left) == nil && left.BootID == r.stored.BootID {
		if left.Version > recordsVersion {
			return nil, fmt.Errorf("%s was written by a newer clawguest; use that release, or stop its agent and delete the file", r.path)
		}
		r.stored.Processes = slices.DeleteFunc(left.Processes, func(p record) bool { return p.PID <= 1 || p.Mark == "" })
	}
	return r, nil
}

// AgentLives reports whether there is an agent to adopt.
func (r *Records) AgentLives() bool {
	agent, ok := r.get(report.Agent)
	stat, _ := proc.Look(agent.PID)
	return ok && agent.Alive() && !stat.Dying
}

// AnyLives reports whether there is an agent or a sidecar to adopt.
func (r *Records) AnyLives() bool {
	return slices.ContainsFunc(r.all(), func(p record) bool { return p.Alive() })
}

func (r *Records) get(name string) (record, bool) {
	for _, p := range r.all() {
		if p.Name == name {
			return p, true
		}
	}
	return record{}, false
}

func (r *Records) all() []record {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.stored.Processes)
}

func (r *Records) put(p record) { r.replace(p.Name, p) }

func (r *Records) remove(name string) { r.replace(name) }

func (r *Records) replace(name string, with ...record) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stored.Processes = append(slices.DeleteFunc(r.stored.Processes, func(p record) bool { return p.Name == name }), with...)
	// A full disk costs the adoption, and must not cost the agent.
	if len(r.stored.Processes) == 0 {
		_ = os.Remove(r.path)
	} else if content, err := json.Marshal(r.stored); err == nil {
		_ = atomicfile.Write(r.path, content, 0o600)
	}
}
