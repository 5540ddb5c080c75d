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
func (w *Writer) Acked(destination string) uint64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.refresh()
	return w.cursor(destination)
}

// SetAcked records a receiver's cursor, even one lower than before.
func (w *Writer) SetAcked(destination string, seq uint64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	// The cursor is of the incarnation that the caller read, so no refresh may change that first.
	if w.identity.Incarnation == "" {
		w.refresh()
	}
	key, known := destinationKey(destination), w.cursors()
	if known[key] == seq {
		return
	}
	seqs := map[string]uint64{}
	if _, listed := known[key]; listed || len(known) < maxDestinations {
		maps.Copy(seqs, known)
	}
	seqs[key] = seq
	w.acked = cursors{versioned: current, Incarnation: w.identity.Incarnation, Seqs: seqs}
	w.acked.unsaved = !w.inFolder() || w.folder.save(ackedName, w.acked) != nil
}

func (w *Writer) cursor(destination string) uint64 { return w.cursors()[destinationKey(destination)] }

func (w *Writer) cursors() map[string]uint64 {
	if !w.acked.unsaved || w.acked.Incarnation != w.identity.Incarnation {
		if stored, _ := load[cursors](w.folder.path(ackedName)); stored.Incarnation == w.identity.Incarnation {
			w.acked = stored
		}
	}
	if w.acked.Incarnation != w.identity.Incarnation {
		return nil
	}
	return w.acked.Seqs
}

// SetDestination changes the hub whose unsent failures thinning keeps.
func (w *Writer) SetDestination(destination string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.options.Destination = destination
}
