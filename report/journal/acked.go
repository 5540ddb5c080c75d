package journal

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
)

// maxDestinations bounds the cursors kept. Forgetting one only has reports sent again.
const maxDestinations = 8

// cursors says how far each destination has stored one incarnation.
type cursors struct {
	versioned
	Incarnation string `json:"incarnation"`
	// Seqs is keyed by a hash, since an address may hold a credential.
	Seqs map[string]uint64 `json:"seqs"`
	// unsaved means that the disk refused these.
	unsaved bool
}

func destinationKey(destination string) string {
	sum := sha256.Sum256([]byte(destination))
	return hex.EncodeToString(sum[:8])
}

// Acked returns the last seq of this incarnation that destination is known to have stored.
func (j *Journal) Acked(destination string) uint64 {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.refresh()
	return j.cursor(destination)
}

// SetAcked records a receiver's cursor, even one lower than before.
func (j *Journal) SetAcked(destination string, seq uint64) {
	j.mu.Lock()
	defer j.mu.Unlock()
	// The cursor is of the incarnation that the caller read, so no refresh may change that first.
	if j.identity.Incarnation == "" {
		j.refresh()
	}
	key, known := destinationKey(destination), j.cursors()
	if known[key] == seq {
		return
	}
	seqs := map[string]uint64{}
	if _, listed := known[key]; listed || len(known) < maxDestinations {
		maps.Copy(seqs, known)
	}
	seqs[key] = seq
	j.acked = cursors{versioned: current, Incarnation: j.identity.Incarnation, Seqs: seqs}
	j.acked.unsaved = !j.sharing() || j.save(ackedName, j.acked) != nil
}

func (j *Journal) cursor(destination string) uint64 { return j.cursors()[destinationKey(destination)] }

func (j *Journal) cursors() map[string]uint64 {
	if !j.acked.unsaved || j.acked.Incarnation != j.identity.Incarnation {
		if stored, _ := load[cursors](j.path(ackedName)); stored.Incarnation == j.identity.Incarnation {
			j.acked = stored
		}
	}
	if j.acked.Incarnation != j.identity.Incarnation {
		return nil
	}
	return j.acked.Seqs
}

// SetDestination changes the hub whose unsent failures thinning keeps.
func (j *Journal) SetDestination(destination string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.options.Destination = destination
}
