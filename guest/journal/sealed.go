package journal

import "time"

// sealed is the latest sealed post-mortem. A hub serves no other, so it replaces any that is unsent.
type sealed struct {
	V int `json:"v"`
	// FailedAt names its failure. A seq would not, since a new incarnation numbers the reports afresh.
	FailedAt time.Time `json:"failed_at"`
	AgeFile  []byte    `json:"age_file"`
	// AckedBy is the key of the destination that has it.
	AckedBy string `json:"acked_by,omitempty"`
}

// sealedReport is how far an incarnation has been searched for the failure of that time. seq is 0 until it is found.
type sealedReport struct {
	incarnation   string
	failedAt      time.Time
	seq, searched uint64
}

// SetSealed keeps the sealed post-mortem of the failure with that time.
func (w *Writer) SetSealed(failedAt time.Time, ageFile []byte) {
	w.changeIncarnation(func() { w.sealed = &sealed{V: formatVersion, FailedAt: failedAt, AgeFile: ageFile} })
}

// Sealed returns the sealed post-mortem that destination lacks, and the seq of its failure. seq is 0
// if there is none, or if the failure is not in this incarnation, as when the folder came in a snapshot.
func (w *Writer) Sealed(destination string) (seq uint64, ageFile []byte) {
	w.read(func() {
		// Beside a guest its acknowledgement could not be stored, and it would be sent for ever.
		if w.sealed != nil && w.sealed.AckedBy != destinationKey(destination) && !w.besideGuest() {
			seq, ageFile = w.sealedSeq(), w.sealed.AgeFile
		}
	})
	return seq, ageFile
}

func (w *Writer) sealedSeq() uint64 {
	found := &w.sealedReport
	if found.incarnation != w.identity.Incarnation || !found.failedAt.Equal(w.sealed.FailedAt) {
		*found = sealedReport{incarnation: w.identity.Incarnation, failedAt: w.sealed.FailedAt}
	}
	for _, e := range w.entriesAfter(found.searched) {
		if found.seq != 0 {
			break
		}
		found.searched = e.seq
		if !e.mayBeFailure() {
			continue
		}
		if r, _ := decodeLine(e.line); r.Failure != nil && r.Failure.At.Equal(found.failedAt) {
			found.seq = e.seq
		}
	}
	return found.seq
}

// SetSealedAcked records that destination has the post-mortem that [Writer.Sealed] gave with that seq.
func (w *Writer) SetSealedAcked(destination string, seq uint64) {
	w.changeIncarnation(func() {
		if w.sealed != nil && w.sealedSeq() == seq {
			acked := *w.sealed
			acked.AckedBy = destinationKey(destination)
			w.sealed = &acked
		}
	})
}
