package turns

import (
	"cmp"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"log"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/clawguest/clawguest/internal/capped"
	"github.com/clawguest/clawguest/internal/statefile"
	"github.com/clawguest/clawguest/report"
)

const (
	storeFile    = "turns.json"
	storeVersion = 1
	// maxRetried limits the retry keys that are kept.
	maxRetried = 2 * maxConditions
)

// Store keeps in one file what the next guest process needs to know of turns. If the file
// cannot be read or written, it logs that and works on in memory. Only Subject is safe
// for concurrent use.
type Store struct {
	// path is empty for a store with no file.
	path   string
	record record
	// writeFailed says that the last write failed, so that a lasting error is logged once.
	writeFailed bool
}

// record is the content of the file.
type record struct {
	Version int `json:"version"`
	// Salt keeps a hub from finding a phone number in a session's key by trying them all.
	Salt string `json:"salt"`
	// Retried holds the keys of the latest retries.
	Retried []string `json:"retried"`
	unfinished
	// WatchedUntil is when unfinished was last saved. A turn that started later was not seen.
	WatchedUntil time.Time `json:"watched_until,omitzero"`
}

// unfinished holds the turns that the next guest must account for.
type unfinished struct {
	Open        []LostTurn     `json:"open,omitempty"`
	Interrupted []interruption `json:"interrupted,omitempty"`
}

type interruption struct {
	Failure report.Failure `json:"failure"`
	Resumed bool           `json:"resumed,omitempty"`
}

// OpenStore loads the store in an existing folder, or starts a new one there. With an
// empty dir it keeps no file.
func OpenStore(dir string) *Store {
	s := &Store{}
	if dir != "" {
		s.path = filepath.Join(dir, storeFile)
		var err error
		if s.record, err = statefile.Load[record](s.path, storeVersion); err != nil {
			log.Printf("cannot read %s, so it starts afresh: %v", storeFile, err)
		}
		if s.record.Salt != "" {
			return s
		}
	}
	s.record = record{Version: storeVersion, Salt: rand.Text()}
	s.write()
	return s
}

func (s *Store) write() {
	if s.path == "" {
		return
	}
	err := statefile.Save(s.path, s.record)
	if err != nil && !s.writeFailed {
		log.Printf("cannot save %s: %v", storeFile, err)
	}
	s.writeFailed = err != nil
}

// Subject returns a session's name in reports: a salted hash of the agent's key for it.
func (s *Store) Subject(key string) string {
	mac := hmac.New(sha256.New, []byte(s.record.Salt))
	mac.Write([]byte(key))
	return "session " + hex.EncodeToString(mac.Sum(nil)[:5])
}

// Save writes the judge's unfinished turns if they changed, and once when a connection has caught up.
func (s *Store) Save(j *Judge, now time.Time) {
	u, r := j.unfinished(), &s.record
	justCaughtUp := j.coverage.caughtUp && r.WatchedUntil.Before(j.coverage.connectedAt)
	if slices.Equal(u.Open, r.Open) && slices.Equal(u.Interrupted, r.Interrupted) && !justCaughtUp {
		return
	}
	r.unfinished, r.WatchedUntil = u, j.coverage.until.UTC()
	if j.coverage.caughtUp {
		r.WatchedUntil = now.UTC()
	}
	s.write()
}

// Restore gives a new judge the last guest's open turns as lost ones. It raises again the
// saved interruptions, and those of the active failures that belong to turns.
func (s *Store) Restore(j *Judge, active []report.Failure, now time.Time) {
	j.coverage.lost, j.coverage.until = slices.Clone(s.record.Open), cmp.Or(s.record.WatchedUntil, now)
	var earlier []condition
	for _, i := range s.record.Interrupted {
		earlier = append(earlier, condition{Failure: i.Failure, resumed: i.Resumed})
	}
	for _, failure := range active {
		earlier = append(earlier, condition{Failure: failure})
	}
	j.conditions.inherit(earlier)
}

// HasUnfinished reports whether any turn is pending, lost or interrupted, background turns aside.
func (j *Judge) HasUnfinished() bool {
	u := j.unfinished()
	return len(u.Open)+len(u.Interrupted) > 0
}

func (j *Judge) unfinished() unfinished {
	u := unfinished{Open: j.Lost()}
	for _, t := range j.turns {
		if t.Pending() && !t.session.Background && !j.HasLost(t.session.Subject) {
			u.Open = append(u.Open, t.asLost())
		}
	}
	for _, c := range j.conditions.list {
		if c.Class == report.TurnInterrupted {
			u.Interrupted = append(u.Interrupted, interruption{c.Failure, c.resumed})
		}
	}
	return u
}

// RetryKey returns the idempotency key for a failure's retry. It is the same in any guest
// that reads the failure from the journal.
func RetryKey(failure report.Failure) string {
	return fmt.Sprintf("clawguest-retry-%s-%d", strings.ReplaceAll(failure.Subject, " ", "-"), failure.At.UnixMilli())
}

// Retried reports whether a failure has had its one retry.
func (s *Store) Retried(failure report.Failure) bool {
	return slices.Contains(s.record.Retried, RetryKey(failure))
}

// MarkRetried records that a failure has had its one retry.
func (s *Store) MarkRetried(failure report.Failure) {
	s.record.Retried = capped.Append(s.record.Retried, RetryKey(failure), maxRetried)
	s.write()
}
