// Package runs lets several runs share a state folder and an id. The first run uses the
// folder itself and the plain id. Each run beside it gets a folder such as runs/2 beneath
// that, and an id such as "pod-7~2". Both go to later runs once they are free, so there
// are never more of them than there were runs at once.
package runs

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/clawguest/clawguest/guest/control"
	"github.com/clawguest/clawguest/guest/journal"
	"github.com/clawguest/clawguest/wrapper"
)

const (
	subfolder = "runs"
	// askTimeout bounds what a stuck guest can cost the runs and commands beside it.
	askTimeout = time.Second
)

// Folder is the state folder of one run.
type Folder string

// folderOf returns the nth folder of a root, counting from 1.
func folderOf(root string, n int) Folder {
	if n == 1 {
		return Folder(root)
	}
	return Folder(filepath.Join(root, subfolder, strconv.Itoa(n)))
}

// List returns the folders that runs have used in a root, which is itself the first.
func List(root string) []Folder {
	last := 1
	entries, _ := os.ReadDir(filepath.Join(root, subfolder)) // there are seldom any
	stored := map[int]bool{}
	for _, entry := range entries {
		if n, err := strconv.Atoi(entry.Name()); err == nil && n <= maxRuns {
			stored[n], last = true, max(last, n)
		}
	}
	all := []Folder{Folder(root)}
	for n := 2; n <= maxRuns; n++ {
		// On a read-only disk a run has a socket and no folder.
		if folder := folderOf(root, n); stored[n] || control.Listens(string(folder)) {
			all = append(all, folder)
		} else if n > last {
			break
		}
	}
	return all
}

// Root returns the state folder that f is, or lies beneath.
func (f Folder) Root() string {
	parent := filepath.Dir(string(f))
	if _, err := strconv.Atoi(filepath.Base(string(f))); err == nil && filepath.Base(parent) == subfolder {
		return filepath.Dir(parent)
	}
	return string(f)
}

// GuestRuns reports whether a guest has the folder, even one that has just been deleted.
func (f Folder) GuestRuns() bool { return journal.GuestRuns(string(f)) || control.Listens(string(f)) }

// HasProcesses reports whether an agent or a sidecar that was started from the folder lives.
func (f Folder) HasProcesses() bool {
	records, err := wrapper.LoadRecords(string(f))
	return err == nil && records.AnyLives()
}

// InUse reports whether a guest has the folder, or a dead one has left processes there.
func (f Folder) InUse() bool { return f.GuestRuns() || f.HasProcesses() }

// ID returns the id of the folder's latest run, or "" if there has been none.
func (f Folder) ID() string {
	if id := journal.StoredID(string(f)); id != "" {
		return id
	}
	if status := f.ask(control.Status).Status; status != nil {
		return status.ID
	}
	return ""
}

// ask returns the zero value if no guest answers.
func (f Folder) ask(action control.Action) control.Answer {
	ctx, cancel := context.WithTimeout(context.Background(), askTimeout)
	defer cancel()
	answer, _ := control.Ask(ctx, string(f), control.Request{Action: action})
	return answer
}
