package runs

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"

	"github.com/clawguest/clawguest/guest/control"
	"github.com/clawguest/clawguest/internal/ancestor"
	"github.com/clawguest/clawguest/internal/statefile"
)

const (
	commandFile    = "command.json"
	commandVersion = 1
)

// Command stands for a command line and the place where it works. It is a hash, since a command line may hold a prompt.
type Command string

// CommandOf returns the [Command] of argv in those folders.
func CommandOf(argv []string, folders ...string) Command {
	hash := sha256.New()
	fmt.Fprintf(hash, "%q", argv)
	for _, folder := range folders {
		fmt.Fprintf(hash, "%q", ancestor.RealPath(folder))
	}
	return Command(fmt.Sprintf("%x", hash.Sum(nil)[:16]))
}

type storedCommand struct {
	Version int     `json:"version"`
	Command Command `json:"command"`
}

func (f Folder) storedCommand() Command {
	stored, _ := statefile.Load[storedCommand](filepath.Join(string(f), commandFile), commandVersion) // the journal reports an unreadable folder
	return stored.Command
}

func (f Folder) saveCommand(command Command) error {
	if f.storedCommand() == command {
		return nil
	}
	return statefile.Save(filepath.Join(string(f), commandFile), storedCommand{commandVersion, command})
}

// ran reports whether the folder's latest run was of that command. A folder
// that does not say, as an earlier release left it, is taken to match.
func (f Folder) ran(command Command) bool {
	stored := f.storedCommand()
	return stored == command || stored == ""
}

// Running returns the folder in which a guest runs that command, or "". The guest
// is asked, since its folder may be deleted, full or not yet written.
func Running(root string, command Command) Folder {
	for _, folder := range List(root) {
		if folder.runs(command) {
			return folder
		}
	}
	return ""
}

func (f Folder) runs(command Command) bool {
	if said := f.ask(control.Status).Command; said != "" {
		return Command(said) == command
	}
	return f.GuestRuns() && f.ran(command)
}
