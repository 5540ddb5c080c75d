package wrapper

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/clawguest/clawguest/internal/proc"
	"github.com/clawguest/clawguest/internal/statefile"
	"github.com/clawguest/clawguest/report"
)

const (
	recordsVersion = 1
	// savePatience is how long the supervisor waits for the records to reach the disk.
	savePatience = 500 * time.Millisecond
)

// Records say on disk which processes a guest has started, so that the next guest
// adopts them instead of starting them twice.
type Records struct {
	path string

	// saving orders writes of the file. It is taken before mu, which guards stored and is not held during I/O.
	saving sync.Mutex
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
	left, err := readRecords(r.path)
	switch {
	case statefile.IsNewer(err):
		return nil, fmt.Errorf("%s was written by a newer clawguest; use that release, or stop its agent and delete the file", r.path)
	case err != nil:
		log.Printf("cannot read the process records: %v", err)
	case left.BootID != r.stored.BootID:
		// No process survives a restart of the machine, nor the power cut that would damage the file.
	default:
		r.stored.Processes = slices.DeleteFunc(left.Processes, func(p record) bool { return p.PID <= 1 || p.Mark == "" })
	}
	return r, nil
}

func readRecords(path string) (storedRecords, error) {
	return statefile.Load[storedRecords](path, recordsVersion)
}

// newMark returns a value for markVariable. It ends in the state folder, for [StateDirOfParent].
func (r *Records) newMark() string { return rand.Text() + ":" + filepath.Dir(r.path) }

// AgentLives reports whether there is an agent to adopt.
func (r *Records) AgentLives() bool {
	agent, ok := r.get(report.Agent)
	return ok && agent.Healthy()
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

// put records a process, in place of any other of its name.
func (r *Records) put(p record) {
	r.mu.Lock()
	r.stored.Processes = append(slices.DeleteFunc(r.stored.Processes, func(old record) bool { return old.Name == p.Name }), p)
	r.mu.Unlock()
	r.Restore()
}

// remove forgets that process, and never a later one of its name.
func (r *Records) remove(p record) {
	r.mu.Lock()
	r.stored.Processes = slices.DeleteFunc(r.stored.Processes, func(old record) bool { return old.Name == p.Name && old.ID == p.ID })
	r.mu.Unlock()
	r.Restore()
}

// Restore writes the records if their file is missing or differs from memory, as after a failed write. It does
// not make the folder. A full or stuck disk must not cost the agent its work, so an error is only logged, and
// a write that takes long is left to finish by itself.
func (r *Records) Restore() {
	saved := make(chan struct{})
	go func() {
		defer close(saved)
		r.saving.Lock()
		defer r.saving.Unlock()
		if err := r.save(); err != nil {
			log.Printf("cannot save the process records: %v", err)
		}
	}()
	select {
	case <-saved:
	case <-time.After(savePatience):
	}
}

// save makes the file match memory. With no processes there is no file.
func (r *Records) save() error {
	want := storedRecords{recordsVersion, r.stored.BootID, r.all()}
	if len(want.Processes) == 0 {
		if err := os.Remove(r.path); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	}
	sameMark := func(a, b record) bool { return a.Mark == b.Mark && a.ID == b.ID }
	if got, _ := readRecords(r.path); got.BootID == want.BootID && slices.EqualFunc(got.Processes, want.Processes, sameMark) {
		return nil
	}
	return statefile.Save(r.path, want)
}
