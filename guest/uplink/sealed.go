package uplink

import (
	"log"
	"time"

	"github.com/clawguest/clawguest/report/wire"
)

// After sealedTries failures, a sealed post-mortem waits for sealedPause, so that it cannot hold up the heartbeats.
const (
	sealedTries = 3
	sealedPause = 5 * time.Minute
)

// SealedSource holds the latest sealed post-mortem. The destination is [Target].Address.
type SealedSource interface {
	// Sealed returns it with the seq of its failure, or 0 if destination lacks none.
	Sealed(destination string) (seq uint64, ageFile []byte)
	SetSealedAcked(destination string, seq uint64)
}

// sealedAttempts records the failed tries at the post-mortem with that seq.
type sealedAttempts struct {
	seq         uint64
	failures    int
	pausedUntil time.Time
}

// unsentSealed returns the sealed post-mortem that is worth sending now, or nil.
func (u *Uplink) unsentSealed() *wire.SealedPostMortem {
	s := &u.sender
	if u.options.Sealed == nil || s.otherID {
		return nil
	}
	seq, ageFile := u.options.Sealed.Sealed(s.hub.Address)
	if seq != s.sealed.seq {
		s.sealed = sealedAttempts{seq: seq}
	}
	if seq == 0 || len(ageFile) > wire.MaxSealedBytes || time.Now().Before(s.sealed.pausedUntil) {
		return nil
	}
	return &wire.SealedPostMortem{Seq: seq, AgeFile: ageFile}
}

// recordSealedAttempt records what came of sending it. receipt is nil if the delivery failed.
func (u *Uplink) recordSealedAttempt(receipt *wire.Receipt) {
	attempts := &u.sender.sealed
	switch {
	case receipt == nil:
		attempts.failures++
		if attempts.failures >= sealedTries {
			attempts.pause()
		}
	case receipt.SealedPostmortemSeq == attempts.seq:
		u.options.Sealed.SetSealedAcked(u.sender.hub.Address, attempts.seq)
	case receipt.RetryAfterMs == 0 && receipt.Acked >= attempts.seq:
		// The hub has the failure and did not ask for a delay, so it would do the same again.
		attempts.pause()
	}
}

func (a *sealedAttempts) pause() {
	a.pausedUntil = time.Now().Add(sealedPause)
	log.Printf("cannot deliver the sealed post-mortem; the next try is in %s, or by the next command", sealedPause)
}
