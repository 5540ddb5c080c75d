package uplink

import (
	"log"
	"time"

	"github.com/clawguest/clawguest/report/protocol"
)

// After sealedTries failures, a sealed post-mortem rests for sealedRest, so that it cannot hold up the heartbeats.
const (
	sealedTries = 3
	sealedRest  = 5 * time.Minute
)

// SealedSource holds the latest sealed post-mortem. The destination is [Target].Address.
type SealedSource interface {
	// Sealed returns it with the seq of its failure, or 0 if destination lacks none.
	Sealed(destination string) (seq uint64, ageFile []byte)
	SetSealedAcked(destination string, seq uint64)
}

// sealedAttempts is how the post-mortem with that seq has fared.
type sealedAttempts struct {
	seq       uint64
	failures  int
	restUntil time.Time
	// unwanted means that the hub is of the first release, which keeps none. Its receipts have no SnapshotSeq.
	unwanted bool
}

// unsentSealed returns the sealed post-mortem that is worth sending now, or nil.
func (u *Uplink) unsentSealed() *protocol.Sealed {
	s := &u.sender
	if u.options.Sealed == nil || s.otherID {
		return nil
	}
	seq, ageFile := u.options.Sealed.Sealed(s.hub.Address)
	if seq != s.sealed.seq {
		s.sealed = sealedAttempts{seq: seq}
	}
	if seq == 0 || len(ageFile) > protocol.MaxSealedBytes || s.sealed.unwanted || time.Now().Before(s.sealed.restUntil) {
		return nil
	}
	return &protocol.Sealed{Seq: seq, AgeFile: ageFile}
}

// noteSealed records what came of sending it. receipt is nil if the delivery failed.
func (u *Uplink) noteSealed(receipt *protocol.Receipt) {
	attempts := &u.sender.sealed
	switch {
	case receipt == nil:
		if attempts.failures++; attempts.failures >= sealedTries {
			attempts.restUntil = time.Now().Add(sealedRest)
			log.Printf("cannot deliver the sealed post-mortem; the next try is in %s, or by the next command", sealedRest)
		}
	case receipt.SealedSeq == attempts.seq:
		u.options.Sealed.SetSealedAcked(u.sender.hub.Address, attempts.seq)
	case receipt.RetryAfterMS == 0 && receipt.Acked >= attempts.seq:
		if attempts.unwanted = receipt.SnapshotSeq == nil; !attempts.unwanted {
			attempts.restUntil = time.Now().Add(sealedRest)
		}
		log.Print("the hub did not take the sealed post-mortem, and may be of an older release")
	}
}
