package receiver

import (
	"context"
	"fmt"
	"slices"

	"github.com/clawguest/clawguest/report/wire"
)

const savePostMortem = `INSERT INTO clawguest_postmortems VALUES ($1, $2, $3) ON CONFLICT (guest, incarnation) DO UPDATE SET age_file = excluded.age_file`

// takeSealed keeps the delivery's sealed post-mortem, if it is its sandbox's latest and not too large.
// It has a table of its own, which only [Receiver.PostMortem] reads, so it can reach no status or announcement.
func (p *plan) takeSealed() {
	sealed, x := p.delivery.SealedPostmortem, &p.sender
	size := len(sealed.GetAgeFile())
	if sealed.GetSeq() > x.SealedSeq && size > 0 && size <= wire.MaxSealedBytes {
		if !p.withinRate(&p.guest.reportRate, cost(size)) {
			return
		}
		x.SealedSeq, x.SealedAt = sealed.Seq, p.now
		p.writes = append(p.writes, sqlf(savePostMortem, p.next.id, x.Name, sealed.AgeFile))
	}
	p.receipt.SealedPostmortemSeq = sealed.GetSeq()
}

// PostMortem returns a sandbox's latest sealed post-mortem as an age file, or nil if it has
// none. With an empty incarnation it returns that of the newest sandbox that has one.
func (r *Receiver) PostMortem(ctx context.Context, id, incarnation string) ([]byte, error) {
	s, err := r.readOne(ctx, id)
	if err != nil {
		return nil, err
	}
	for _, x := range slices.Backward(s.Sandboxes) {
		if x.SealedSeq == 0 || incarnation != "" && incarnation != x.Name {
			continue
		}
		var file []byte
		q := sqlf(`SELECT age_file FROM clawguest_postmortems WHERE guest = $1 AND incarnation = $2`, id, x.Name)
		if err := r.store.Query(ctx, q, []any{&file}, func() error { return nil }); err != nil {
			return nil, fmt.Errorf("cannot read the post-mortem of %q: %w", id, err)
		}
		return file, nil
	}
	return nil, nil
}
