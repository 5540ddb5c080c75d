package runs

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/clawguest/clawguest/guest/control"
	"github.com/clawguest/clawguest/guest/journal"
	"github.com/clawguest/clawguest/guest/settings"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/wire"
)

// linkFolder is shared by a sandbox's processes whatever their HOME and TMPDIR, and is emptied at a restart.
const linkFolder = "/dev/shm"

// idClaim is an id that no other run in this state folder has, nor any in this sandbox that reports to the same hub.
type idClaim struct {
	id              string
	replacesLostRun bool
	releases        []func()
}

func (c *idClaim) release() {
	for i := len(c.releases) - 1; i >= 0; i-- {
		c.releases[i]()
	}
}

// claimID takes the id of the settings, or else the first free one with a suffix.
func (f Folder) claimID(s settings.Settings) *idClaim {
	// The reservation of a dead guest is gone, and its agent keeps the id.
	inUse := map[string]bool{}
	for _, other := range List(f.Root()) {
		if other != f && other.HasProcesses() {
			inUse[journal.StoredID(string(other))] = true
		}
	}
	id := s.ID
	for n := 2; ; n++ {
		if !inUse[id] {
			if claim := f.tryID(s, id); claim != nil {
				return claim
			}
		}
		id = wire.SandboxID(s.ID) + wire.RunSeparator + strconv.Itoa(n)
	}
}

// tryID returns nil if another run has the id.
func (f Folder) tryID(s settings.Settings, id string) *idClaim {
	claim := &idClaim{id: id}
	reserve := func(scope string) bool {
		release, err := control.Reserve("id", scope, id)
		claim.releases = append(claim.releases, release)
		return !errors.Is(err, control.ErrTaken)
	}
	free := reserve(control.Place(f.Root()))
	if hub, err := url.Parse(s.Hub); free && err == nil && hub.Host != "" {
		// One hub serves several schemes on one port.
		scope := journal.Sandbox(os.Getenv) + " " + strings.ToLower(hub.Host) + strings.TrimRight(hub.Path, "/")
		free = reserve(scope) && claim.link(s, f, scope)
	}
	if !free {
		claim.release()
		return nil
	}
	return claim
}

// link leaves a symbolic link to the folder for as long as the run lasts. A reservation ends with
// its process, so only the link tells a run with another state folder that the id's last guest
// died. It returns false if that guest's agent lives on.
func (c *idClaim) link(s settings.Settings, f Folder, scope string) bool {
	// Each user has a link of their own, since one that another has left cannot be replaced.
	name := sha256.Sum256(fmt.Appendf(nil, "%d %s %s", os.Geteuid(), scope, c.id))
	path := filepath.Join(linkFolder, fmt.Sprintf("clawguest-%.16x", name))
	if last := readOwnLink(path); last != "" && last != f && journal.StoredID(string(last)) == c.id {
		if last.HasProcesses() {
			return false
		}
		c.replacesLostRun = journal.NewReader(string(last), s.JournalOptions()).Document().Status == report.StatusOffline
	}
	_ = os.Remove(path) // there is seldom one
	if os.Symlink(string(f), path) == nil {
		c.releases = append(c.releases, func() { _ = os.Remove(path) })
	}
	return true
}

// readOwnLink returns "" unless path is a link that this user made.
func readOwnLink(path string) Folder {
	var stat syscall.Stat_t
	if syscall.Lstat(path, &stat) != nil || int(stat.Uid) != os.Geteuid() {
		return ""
	}
	target, _ := os.Readlink(path)
	return Folder(target)
}
