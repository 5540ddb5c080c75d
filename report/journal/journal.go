// Package journal keeps a guest's reports in its state folder, where every
// clawguest process of the sandbox appends to them and reads them.
//
// Three rules shape it. Nothing that happens to the disk or to another process
// stops the supervisor. One seq never names two reports of an incarnation.
// Reading takes no lock and creates nothing. docs/journal.md describes the files.
//
// This package is not Go API.
package journal

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/clawguest/clawguest/report"
)

// The journal's files in the state folder.
const (
	logName       = "journal.jsonl"
	previousName  = "journal.previous"
	identityName  = "identity.json"
	counterName   = "journal.seq"
	ackedName     = "acked.json"
	heartbeatName = "heartbeat.json"
)

// Options says who is using a journal.
type Options struct {
	// ID is the guest's id. Empty accepts the stored one.
	ID string
	// Sandbox is the fingerprint that [Sandbox] gives.
	Sandbox string
	// Destination is the hub, as given to SetAcked, or empty for none.
	Destination string
}

// Journal is one process's view of a state folder. It is safe for concurrent use.
type Journal struct {
	dir     string
	options Options

	// limit is the size at which the journal is compacted.
	limit int64
	// runPatience and patience are how long the supervisor, and any other
	// process, waits for the writers' lock.
	runPatience, patience time.Duration
	// retryAfter is the pause before unwritten reports are tried again.
	retryAfter time.Duration
	// pollEvery paces the look for changes that raise no event.
	pollEvery time.Duration
	bootID    func() string
	// afterClaim lets a test stop a writer between taking a seq and using it.
	afterClaim func()

	mu       sync.Mutex
	identity identity
	log      log
	counter  *counter
	// joined means that this process writes under identity.
	joined bool
	// private means that the folder does not hold identity, so no other process
	// numbers its reports. replaces is the incarnation that the folder held then.
	private  bool
	replaces string
	// waiting holds reports that have no seq yet.
	waiting []report.Report
	// holding is true from Hold to Close, even if runLock could not be opened.
	holding bool
	opening bool
	runLock *os.File
	// overtaking means that the supervisor's last wait for the writers' lock was in vain.
	overtaking        bool
	readErr, writeErr error
	retry             *time.Timer
	closed            bool
	acked             cursors
	heartbeat         storedHeartbeat
	watchers          map[chan struct{}]struct{}
}

// Open returns the journal in dir. It touches nothing on the disk.
func Open(dir string, options Options) *Journal {
	if absolute, err := filepath.Abs(dir); err == nil {
		dir = absolute
	}
	return &Journal{
		dir: dir, options: options,
		limit:       1 << 20,
		runPatience: 250 * time.Millisecond,
		patience:    5 * time.Second,
		retryAfter:  time.Second,
		pollEvery:   200 * time.Millisecond,
		bootID:      sync.OnceValue(readBootID),
		watchers:    map[chan struct{}]struct{}{},
	}
}

// Sandbox returns what tells this sandbox from another made from the same snapshot.
func Sandbox(getenv func(string) string) string {
	host, _ := os.Hostname()
	return cmp.Or(getenv("DAYTONA_SANDBOX_ID"), host)
}

func readBootID() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(string(id))
}

// Err says why the journal cannot be read, or why the last write fell short.
// It is nil for a folder that is missing or read-only, until a write is tried.
func (j *Journal) Err() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.refresh()
	return cmp.Or(j.readErr, j.writeErr)
}

// ID returns the guest id that the journal was written under, or else the one in Options.
func (j *Journal) ID() string {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.refresh()
	return cmp.Or(j.identity.ID, j.options.ID)
}

// Incarnation is empty until something has been written. Hold and the first
// Append may start a new one. Later it changes only if the disk fails so badly
// that no seq can be claimed, or the folder is replaced.
func (j *Journal) Incarnation() string {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.refresh()
	return j.identity.Incarnation
}

// Close makes a last try at writing what is still in memory, and gives up the run lock.
func (j *Journal) Close() {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.closed {
		return
	}
	j.closed = true
	if j.retry != nil {
		j.retry.Stop()
	}
	if j.joined || len(j.waiting) > 0 {
		j.refresh()
		if j.unsaved() {
			j.flush()
			_ = j.log.file.Sync()
		}
	}
	j.holding = false
	j.unlockRun()
	j.counter.close()
	j.counter = nil
	j.log.attach(nil)
	j.wake()
}

func (j *Journal) path(name string) string { return filepath.Join(j.dir, name) }
