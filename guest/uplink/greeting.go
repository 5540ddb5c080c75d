package uplink

import (
	"context"
	"errors"
	"log"
	"time"

	"github.com/clawguest/clawguest/report/protocol"
)

// newRunAge is how long a run counts as new to a hub of the first release, which cannot tell its age.
const newRunAge = time.Minute

var errHubAhead = errors.New("the hub holds reports that this state folder has lost; the running guest will put that right")

// greet asks the hub how much it holds, before anything is sent. If the hub cannot take the
// truth under this incarnation, greet forks the source, whose new incarnation needs a greeting too.
func (u *Uplink) greet(ctx context.Context) error {
	s := &u.sender
	// More keeps a hub of the first release from announcing an empty status.
	receipt, err := u.exchange(ctx, protocol.Delivery{Incarnation: s.incarnation, Runner: u.runnerID, More: true})
	if err != nil {
		return err
	}
	// Such a hub gives the id to the incarnation that it met last, so a new run must be one.
	age := u.runAge()
	lockedOut := receipt.Superseded && receipt.SnapshotSeq == nil && !s.reached &&
		u.running() != nil && time.Duration(*age)*time.Millisecond < newRunAge
	if ahead := u.hubIsAhead(receipt); ahead || lockedOut {
		if s.forks++; s.forks > maxForks || !u.options.Source.Fork(s.incarnation) {
			s.disconnect()
			return unreachable(errHubAhead)
		}
		s.reached = true
		log.Printf("started a new incarnation; the hub was ahead of the journal: %t, or took the old one for replaced: %t", ahead, lockedOut)
		return nil
	}
	s.greeted, s.forks = true, 0
	u.moveCursor(receipt)
	return nil
}

// maxForks bounds the forks in a row, in case something answers every greeting wrongly.
const maxForks = 3

// hubIsAhead reports whether the hub holds seqs that the source never sent, and would pass over reports that reuse them.
func (u *Uplink) hubIsAhead(receipt *protocol.Receipt) bool {
	source := u.options.Source
	held := receipt.Acked
	if receipt.SnapshotSeq != nil {
		held = max(held, *receipt.SnapshotSeq)
	}
	return (held > u.sender.cursor || !u.sender.greeted) && held > source.Sent() && source.Incarnation() == u.sender.incarnation
}
