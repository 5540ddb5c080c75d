package uplink

import (
	"cmp"
	"context"
	"errors"
	"log"

	"github.com/clawguest/clawguest/report/wire"
)

// maxForks bounds the forks in a row, in case something answers every greeting wrongly.
const maxForks = 3

var errHubAhead = errors.New("the hub holds reports that this state folder has lost; the running guest will put that right")

// greet asks the hub how much it holds, before anything is sent. If the hub is ahead of the source,
// or has no proof that the incarnation is its own, greet moves the source to a new incarnation, which needs a greeting too.
func (u *Uplink) greet(ctx context.Context) error {
	s := &u.sender
	receipt, err := u.exchange(ctx, &wire.Delivery{Incarnation: s.incarnation, Runner: u.runnerID})
	if err != nil && !needsFork(err) {
		return err
	}
	if err == nil && !u.hubIsAhead(receipt) {
		s.greeted, s.forks = true, 0
		u.applyReceipt(receipt)
		return nil
	}
	s.forks++
	if s.forks > maxForks || !u.options.Source.Fork(s.incarnation) {
		s.disconnect()
		return cmp.Or(err, unreachable(errHubAhead))
	}
	s.reached = true
	log.Print("started a new incarnation: ", cmp.Or(err, errors.New("the hub was ahead of the journal")))
	return nil
}

// hubIsAhead reports whether the hub holds seqs that the source never sent, and so would ignore reports that reuse them.
func (u *Uplink) hubIsAhead(receipt *wire.Receipt) bool {
	source := u.options.Source
	held := max(receipt.Acked, receipt.GetSnapshotSeq())
	return (held > u.sender.cursor || !u.sender.greeted) && held > source.Sent() && source.Incarnation() == u.sender.incarnation
}
