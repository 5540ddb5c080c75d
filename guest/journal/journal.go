// Package journal keeps a guest's reports in its state folder, where every
// clawguest process of the sandbox appends to them and reads them.
//
// It has three parts. A [Reader] takes no lock and creates nothing. A [Writer] appends,
// and never lets one seq name two reports of an incarnation. The [RunLock] marks the one
// running guest, whose writer no disk and no other process can hold up.
// docs/journal.md describes the files.
package journal

import (
	"cmp"
	"os"
	"path/filepath"
	"time"
)

// FileName is that of the reports in the state folder.
const FileName = "journal.jsonl"

// The journal's files in the state folder.
const (
	logName       = FileName
	previousName  = "journal.previous"
	identityName  = "identity.json"
	counterName   = "journal.seq"
	ackedName     = "acked.json"
	heartbeatName = "heartbeat.json"
)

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

// tuning holds the sizes and delays that tests change.
type tuning struct {
	// limit is the size at which the journal is compacted.
	limit int64
	// backupLimit is the size at which the running guest's copy in memory is thinned.
	backupLimit int64
	// lockTimeout is how long a write waits for the writers' lock.
	lockTimeout time.Duration
	// retryAfter is the pause before unwritten reports are tried again.
	retryAfter time.Duration
	bootID     func() string
	// afterClaim lets a test stop a writer between taking a seq and using it.
	afterClaim func()
}
