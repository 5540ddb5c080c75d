package runs

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/clawguest/clawguest/guest/control"
	"github.com/clawguest/clawguest/guest/journal"
	"github.com/clawguest/clawguest/guest/settings"
	"github.com/clawguest/clawguest/internal/sleep"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/wire"
)

const (
	// maxRuns bounds the search for a free folder or id.
	maxRuns = 10_000
	// exitGrace is how long a guest whose run is over may take to leave its folder.
	exitGrace = 3 * time.Second
	pollEvery = 5 * time.Millisecond
)

// Claim is a folder and an id that this process has to itself.
type Claim struct {
	Folder  Folder
	ID      string
	Command Command
	Journal *journal.Writer
	Server  *control.Server
	// Before is the status that the folder's last guest left.
	Before report.Document
	// ReplacesLostRun says that the id last belonged to a run in another folder, whose guest and agent both died.
	ReplacesLostRun bool

	id *idClaim
}

// SameCommandError is the error of a detached run whose command already runs in that folder.
type SameCommandError struct{ Folder Folder }

func (SameCommandError) Error() string { return "the same command is running already" }

// Take claims the folder in which a dead guest left the same command running, or else the first free one.
func Take(ctx context.Context, s settings.Settings, command Command) (*Claim, error) {
	Folder(s.StateDir).awaitExit(ctx)
	defer takeTurn(ctx, s.StateDir)()
	if s.Detach {
		if folder := Running(s.StateDir, command); folder != "" {
			return nil, SameCommandError{folder}
		}
	}
	for _, folder := range List(s.StateDir) {
		if folder.HasProcesses() && folder.ran(command) && !folder.GuestRuns() {
			if claim := folder.claim(s, command); claim != nil {
				return claim, nil
			}
		}
	}
	for n := 1; n <= maxRuns; n++ {
		if folder := folderOf(s.StateDir, n); !folder.InUse() {
			if claim := folder.claim(s, command); claim != nil {
				return claim, nil
			}
		}
	}
	return nil, fmt.Errorf("%d runs are using %s already; end some with clawguest stop --all", maxRuns, s.StateDir)
}

// takeTurn lets one run choose at a time, so that the first folder gets the plain id, and a repeat finds the run that it repeats.
func takeTurn(ctx context.Context, root string) (done func()) {
	// The process whose turn it is may be paused.
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	for {
		release, err := control.Reserve("start", control.Place(root))
		if !errors.Is(err, control.ErrTaken) || !sleep.For(ctx, pollEvery) {
			return release
		}
	}
}

// awaitExit gives a guest whose run is over a moment to leave, so that a run that follows `clawguest wait` is the first again.
func (f Folder) awaitExit(ctx context.Context) {
	if status := f.ask(control.Status).Status; status == nil || !status.Terminal {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, exitGrace)
	defer cancel()
	for f.GuestRuns() {
		if !sleep.For(ctx, pollEvery) {
			return
		}
	}
}

// claim returns nil if another run has the folder.
func (f Folder) claim(s settings.Settings, command Command) *Claim {
	server, err := control.Claim(string(f))
	if err != nil {
		return nil
	}
	adopting := f.HasProcesses()
	if adopting && !f.ran(command) {
		server.Close()
		return nil
	}
	lock, err := journal.TakeRunLock(string(f))
	if err != nil {
		server.Close()
		return nil
	}
	// An adopted agent stays under the id that the hub knows it by.
	if stored := journal.StoredID(string(f)); adopting && wire.SandboxID(stored) == wire.SandboxID(s.ID) {
		s.ID = stored
	}
	id := f.claimID(s)
	s.ID = id.id
	writer, before := journal.NewRunWriter(lock, s.JournalOptions())
	claim := &Claim{
		Folder: f, ID: id.id, Command: command, Journal: writer, Server: server,
		Before: before, ReplacesLostRun: id.replacesLostRun, id: id,
	}
	claim.Restore()
	return claim
}

// Restore writes the socket's name and the command in the folder, unless they are there already.
func (c *Claim) Restore() {
	c.Server.Restore()
	if err := c.Folder.saveCommand(c.Command); err != nil {
		log.Printf("cannot store the run's command: %v", err)
	}
}

// Release leaves the folder and the id to the next run. The journal can still be delivered.
func (c *Claim) Release() {
	c.id.release()
	c.Journal.ReleaseRunLock()
	c.Server.Close()
}
