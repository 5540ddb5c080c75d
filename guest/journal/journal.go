// Package journal keeps a guest's reports in its state folder.
//
// The journal has one writer at a time: whoever holds the folder's run lock. The running guest
// holds it for its whole run, keeps the journal in memory, and saves it in the background, so no
// disk can block it and any damage to the folder is overwritten. Any other [Writer] takes the lock
// for each change, and changes nothing while a guest runs. A [Reader] takes no lock and creates nothing.
//
// docs/reference/stored-formats.md describes the files.
package journal

import (
	"cmp"
	"os"
	"path/filepath"
)

// FileName is that of the reports in the state folder.
const FileName = "journal.jsonl"

// The journal's other files.
const (
	previousName  = "journal.previous"
	identityName  = "identity.json"
	markName      = "journal.seq"
	ackedName     = "acked.json"
	heartbeatName = "heartbeat.json"
	sealedName    = "sealed.json"
)

// formatVersion is in every line and every file of the journal.
const formatVersion = 1

// Options says who is using a journal.
type Options struct {
	// ID is the guest's id. Empty accepts the stored one, or else DefaultID.
	ID, DefaultID string
	// Sandbox is the fingerprint that [Sandbox] gives, and Host the host name.
	Sandbox, Host string
	// Destination is the hub, as given to SetAcked, or empty for none.
	Destination string
}

// Sandbox returns what tells this sandbox from another made from the same snapshot.
func Sandbox(getenv func(string) string) string {
	host, _ := os.Hostname()
	return cmp.Or(getenv("DAYTONA_SANDBOX_ID"), host)
}

// sameSandbox reports whether stored is of this sandbox. A shell that lacks the sandbox's id goes by the host name.
func (o Options) sameSandbox(stored identity) bool {
	return stored.Sandbox == o.Sandbox || o.Host != "" && o.Sandbox == o.Host && stored.Host == o.Host
}

// folder is the absolute path of a state folder.
type folder string

func newFolder(dir string) folder {
	if absolute, err := filepath.Abs(dir); err == nil {
		dir = absolute
	}
	return folder(dir)
}

func (f folder) path(name string) string { return filepath.Join(string(f), name) }
