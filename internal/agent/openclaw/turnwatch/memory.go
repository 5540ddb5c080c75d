package turnwatch

import (
	"cmp"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/clawguest/clawguest/internal/system/atomicfile"
	"github.com/clawguest/clawguest/report"
)

const (
	memoryFile    = "turns.json"
	memoryVersion = 1
)

// memory is what a watcher hands on to the next guest. If the file cannot be read
// or written, the watcher works on without it.
type memory struct {
	Version int `json:"version"`
	// Salt keeps a hub from finding a phone number in a session's key by trying them all.
	Salt string `json:"salt"`
	// Retried has the idempotency keys of the latest retries.
	Retried []string `json:"retried"`
	unfinished
	// WatchedUntil is when that last changed. A turn that started later was not seen.
	WatchedUntil time.Time `json:"watched_until,omitzero"`

	dir string
}

// unfinished is the turns that a guest's successor must still see to.
type unfinished struct {
	Open        []openTurn     `json:"open,omitempty"`
	Interrupted []interruption `json:"interrupted,omitempty"`
}

type interruption struct {
	Failure report.Failure `json:"failure"`
	Resumed bool           `json:"resumed,omitempty"`
}

func (j *judge) unfinished() unfinished {
	u := unfinished{Open: slices.Clone(j.gap.turns)}
	for _, t := range j.turns {
		if t.state < judged && !t.background && !j.gap.has(t.subject) {
			u.Open = append(u.Open, t.asOpen())
		}
	}
	for _, c := range j.conditions {
		if c.Class == report.TurnInterrupted {
			u.Interrupted = append(u.Interrupted, interruption{c.Failure, c.resumed})
		}
	}
	return u
}

// update saves what the judge has left unfinished, if that has changed.
func (m *memory) update(j *judge, now time.Time) {
	u := j.unfinished()
	if slices.Equal(u.Open, m.Open) && slices.Equal(u.Interrupted, m.Interrupted) && !(j.caughtUp() && m.WatchedUntil.Before(j.gap.connectedAt)) {
		return
	}
	if m.unfinished, m.WatchedUntil = u, j.gap.since.UTC(); j.caughtUp() {
		m.WatchedUntil = now.UTC()
	}
	m.save()
}

// restore hands a new judge what the last guest left. Without a record, no turn from before now is judged.
func (m *memory) restore(j *judge, inForce []report.Failure, now time.Time) {
	j.gap.turns, j.gap.since = slices.Clone(m.Open), cmp.Or(m.WatchedUntil, now)
	var conditions []condition
	for _, i := range m.Interrupted {
		conditions = append(conditions, condition{Failure: i.Failure, resumed: i.Resumed})
	}
	for _, failure := range inForce {
		conditions = append(conditions, condition{Failure: failure})
	}
	j.inherit(conditions)
}

func loadMemory(dir string) *memory {
	m := &memory{dir: dir}
	data, err := os.ReadFile(filepath.Join(dir, memoryFile))
	if dir == "" || err != nil || json.Unmarshal(data, m) != nil || m.Version != memoryVersion || m.Salt == "" {
		m = &memory{Version: memoryVersion, Salt: rand.Text(), dir: dir}
		m.save()
	}
	return m
}

func (m *memory) save() {
	if data, err := json.Marshal(m); err == nil && m.dir != "" {
		_ = atomicfile.Write(filepath.Join(m.dir, memoryFile), append(data, '\n'), 0o600)
	}
}

// subject is a session's name in reports.
func (m *memory) subject(key string) string {
	mac := hmac.New(sha256.New, []byte(m.Salt))
	mac.Write([]byte(key))
	return "session " + hex.EncodeToString(mac.Sum(nil)[:5])
}

func (m *memory) markRetried(key string) {
	if m.Retried = append(m.Retried, key); len(m.Retried) > 2*maxConditions {
		m.Retried = slices.Delete(m.Retried, 0, 1)
	}
	m.save()
}
