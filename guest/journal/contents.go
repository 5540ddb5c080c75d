package journal

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"sort"
	"time"

	"github.com/clawguest/clawguest/report"
)

// contents is a whole journal, in memory. A copy stays valid while the original changes, since
// entries is only appended to or replaced, and what the pointers lead to is never changed.
type contents struct {
	identity identity
	// entries are in order of seq, and size is the length of their lines.
	entries []entry
	size    int64
	// compactions counts the times that entries were dropped.
	compactions int
	// sent is the highest seq that may have reached a hub. A hub that holds more has
	// reports that this folder has lost, as by a restore from a snapshot.
	sent uint64

	// Each of these is nil if there is none.
	cursors   *cursors
	heartbeat *heartbeat
	sealed    *sealed
}

// identity says whose reports the folder holds.
type identity struct {
	V           int    `json:"v"`
	Incarnation string `json:"incarnation"`
	ID          string `json:"id"`
	Sandbox     string `json:"sandbox"`
	Host        string `json:"host,omitempty"`
	// Key is a secret by which a hub tells this folder from those of other sandboxes with the same token.
	Key string `json:"key,omitempty"`
	// MarkFile is the [fileID] of the sent mark's file, which no copy of the folder shares.
	MarkFile string `json:"counter"`
}

// cursors says how far each destination has stored one incarnation.
type cursors struct {
	V           int    `json:"v"`
	Incarnation string `json:"incarnation"`
	// Seqs is keyed by [destinationKey].
	Seqs map[string]uint64 `json:"seqs"`
	// GuestsHub is the key of the destination of the latest guest.
	GuestsHub string `json:"guests_hub,omitempty"`
}

// destinationKey is a hash, since an address may hold a credential.
func destinationKey(destination string) string {
	sum := sha256.Sum256([]byte(destination))
	return hex.EncodeToString(sum[:8])
}

type heartbeat struct {
	V           int       `json:"v"`
	Incarnation string    `json:"incarnation"`
	At          time.Time `json:"at"`
	report.Heartbeat
}

func (c *contents) last() uint64 {
	if len(c.entries) == 0 {
		return 0
	}
	return c.entries[len(c.entries)-1].seq
}

func (c *contents) entriesAfter(seq uint64) []entry {
	return c.entries[sort.Search(len(c.entries), func(i int) bool { return c.entries[i].seq > seq }):]
}

// holds reports whether c has that very line.
func (c *contents) holds(e entry) bool {
	later := c.entriesAfter(e.seq - 1)
	return len(later) > 0 && slices.Equal(later[0].line, e.line)
}

// after returns up to limit reports whose seq is above seq, without those whose lines are damaged. A limit of 0 gives them all.
func (c *contents) after(seq uint64, limit int) (reports []report.Report) {
	for _, e := range c.entriesAfter(seq) {
		if r, err := decodeLine(e.line); err == nil {
			reports = append(reports, r)
		}
		if limit > 0 && len(reports) == limit {
			break
		}
	}
	return reports
}

func (c *contents) allAcked() map[string]uint64 {
	if c.cursors == nil {
		return nil
	}
	return c.cursors.Seqs
}

func (c *contents) acked(destination string) uint64 { return c.allAcked()[destinationKey(destination)] }

// highestSent is the highest seq that any hub can rightly hold.
func (c *contents) highestSent() uint64 {
	seq := c.sent
	for _, acked := range c.allAcked() {
		seq = max(seq, acked)
	}
	return seq
}

// status is the fold of some contents, and the time of their last report.
type status struct {
	fold   report.Fold
	lastAt time.Time
}

func (s *status) apply(r report.Report) {
	s.fold.Apply(r)
	s.lastAt = r.At
}

// status decodes only the lines that the status rests on, so that earlier runs cost nothing.
// Those are the latest run's, and the last failure before it, which outlasts a run.
func (c *contents) status() *status {
	var needed []report.Report
	inLatestRun := true
	for _, e := range slices.Backward(c.entries) {
		if !inLatestRun && !e.mayBeFailure() {
			continue
		}
		r, err := decodeLine(e.line)
		switch {
		case err != nil:
		case inLatestRun:
			needed, inLatestRun = append(needed, r), r.Kind != report.KindRunStarted
		case becomesLastFailure(r):
			return foldBackward(append(needed, r))
		}
	}
	return foldBackward(needed)
}

func becomesLastFailure(r report.Report) bool {
	var fold report.Fold
	fold.Apply(r)
	return fold.Document("", report.Presence{}).LastFailure != nil
}

func foldBackward(reports []report.Report) *status {
	folded := new(status)
	for _, r := range slices.Backward(reports) {
		folded.apply(r)
	}
	return folded
}

func (c *contents) id(options Options) string {
	return cmp.Or(c.identity.ID, options.ID, options.DefaultID)
}

func (c *contents) document(folded *status, options Options, presence report.Presence) report.Document {
	presence.LastSeen = folded.lastAt
	if c.heartbeat != nil {
		presence.Heartbeat = c.heartbeat.Heartbeat
		if c.heartbeat.At.After(presence.LastSeen) {
			presence.LastSeen = c.heartbeat.At
		}
	}
	if presence.Alive {
		presence.LastSeen = time.Now().UTC()
	}
	doc := folded.fold.Document(c.id(options), presence)
	doc.Incarnation = c.identity.Incarnation
	return doc
}
