package runs

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/clawguest/clawguest/guest/control"
	"github.com/clawguest/clawguest/guest/journal"
	"github.com/clawguest/clawguest/guest/settings"
	"github.com/clawguest/clawguest/internal/ancestor"
	"github.com/clawguest/clawguest/report/wire"
	"github.com/clawguest/clawguest/wrapper"
)

// Enclosing returns the folder of the run whose agent or sidecar started this process, or "".
func Enclosing() Folder { return Folder(wrapper.StateDirOfParent()) }

// Choose narrows a command's settings to the run that it speaks of: the enclosing run, else the one with
// the id of the settings, else the first. An id that is typed outranks the enclosing run, and an inherited one does not.
func Choose(s settings.Settings, idTyped bool) (settings.Settings, error) {
	if own := Enclosing(); own != "" && !own.isSetApart(s) && (!s.StateDirGiven || own.isIn(s.StateDir)) {
		s.StateDir = own.Root()
		if !s.HasHubToken() {
			s.Hub = "" // the token was withheld, and the guest delivers
		}
		if !idTyped {
			s.ID = own.ID()
			return s.InFolder(string(own)), nil
		}
	}
	if s.ID == "" {
		return s, nil
	}
	folder, known := withID(s.StateDir, s.ID)
	switch first := journal.StoredID(s.StateDir); {
	case s.ID == wire.SandboxID(first) && (folder == "" || !folder.InUse()):
		// The first run here has a suffix if one in another state folder had the plain id.
		s.ID = first
		return s, nil
	case folder != "":
		return s.InFolder(string(folder)), nil
	case strings.Contains(s.ID, wire.RunSeparator):
		return s, fmt.Errorf("no run in %s has the id %s; the ids there are %q", s.StateDir, s.ID, known)
	default:
		return s, nil
	}
}

func (f Folder) isIn(root string) bool { return ancestor.RealPath(f.Root()) == ancestor.RealPath(root) }

// isSetApart reports whether a command has been given another HOME than the run in f, as a test suite does to keep to itself.
func (f Folder) isSetApart(s settings.Settings) bool {
	return !s.StateDirGiven && !f.isIn(s.StateDir) && filepath.Base(f.Root()) == filepath.Base(s.StateDir)
}

// withID returns the folder whose run has the id, or had it last. It also lists the ids that there are.
func withID(root, id string) (found Folder, known []string) {
	var latest time.Time
	for _, folder := range List(root) {
		own := folder.ID()
		if own != "" {
			known = append(known, own)
		}
		if own != id {
			continue
		}
		if folder.InUse() {
			return folder, known
		}
		if info, err := os.Stat(filepath.Join(string(folder), journal.FileName)); err == nil && info.ModTime().After(latest) {
			found, latest = folder, info.ModTime()
		}
	}
	return found, known
}

// InheritHub gives a run inside a run the hub and id of that one, whose token is not in the
// environment. It changes nothing if the settings have a token, or name another hub or sandbox.
func InheritHub(s settings.Settings) settings.Settings {
	own := Enclosing()
	if own == "" || own.isSetApart(s) || s.HasHubToken() {
		return s
	}
	hub := own.ask(control.ShareHub).Hub
	if hub == nil || hub.Address == "" || s.Hub != "" && s.Hub != hub.Address {
		return s
	}
	if sandbox := wire.SandboxID(hub.ID); s.ID == "" || s.ID == sandbox {
		s.ID, s.Hub, s.HubCA, s.HubAllowCleartext = sandbox, hub.Address, hub.CAFile, hub.AllowCleartext
		s.HubToken, s.HubTokenFile = hub.Token, hub.TokenFile
	}
	return s
}
