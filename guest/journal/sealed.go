package journal

import (
	"log"
	"time"

	"github.com/clawguest/clawguest/report"
)

const sealedName = "sealed.json"

// sealed is the latest sealed post-mortem. A hub serves no other, so it replaces any that is unsent.
type sealed struct {
	versioned
	// FailedAt names its failure. A seq would not, since a fork numbers the reports afresh.
	FailedAt time.Time `json:"failed_at"`
	AgeFile  []byte    `json:"age_file"`
	// AckedBy is the key of the destination that has it.
	AckedBy string `json:"acked_by,omitempty"`

	// seq is that of the failure's report in incarnation, or 0 if there is none up to searched.
	incarnation   string
	seq, searched uint64
}

// SetSealed keeps the sealed post-mortem of the failure with that time, in memory if the disk refuses it.
func (w *Writer) SetSealed(failedAt time.Time, ageFile []byte) {
	stored := &sealed{versioned: current, FailedAt: failedAt, AgeFile: ageFile}
	if err := w.folder.save(sealedName, stored); err != nil {
		log.Printf("cannot save the sealed post-mortem: %v", err)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.sealed = stored
}

// Sealed returns the sealed post-mortem that destination lacks, and the seq of its failure. seq is 0
// if there is none, or if the failure is not in this incarnation, as when the folder came in a snapshot.
func (w *Writer) Sealed(destination string) (seq uint64, ageFile []byte) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.sealed == nil {
		stored, _ := load[sealed](w.folder.path(sealedName))
		w.sealed = &stored
	}
	s := w.sealed
	if s.AgeFile == nil || s.AckedBy == destinationKey(destination) {
		return 0, nil
	}
	if s.incarnation != w.identity.Incarnation {
		s.incarnation, s.seq, s.searched = w.identity.Incarnation, 0, 0
	}
	if s.seq == 0 {
		_ = w.index.each(w.index.entriesAfter(s.searched), func(r report.Report) { // Err tells of a file that cannot be read
			if s.searched = r.Seq; s.seq == 0 && r.Failure != nil && r.Failure.At.Equal(s.FailedAt) {
				s.seq = r.Seq
			}
		})
	}
	return s.seq, s.AgeFile
}

// SetSealedAcked records that destination has the post-mortem that [Writer.Sealed] gave with that seq.
func (w *Writer) SetSealedAcked(destination string, seq uint64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.sealed == nil || w.sealed.seq != seq {
		return
	}
	w.sealed.AckedBy = destinationKey(destination)
	// Another process may have put a later one there.
	if stored, _ := load[sealed](w.folder.path(sealedName)); stored.FailedAt.Equal(w.sealed.FailedAt) {
		_ = w.folder.save(sealedName, w.sealed) // at worst it is sent again
	}
}
