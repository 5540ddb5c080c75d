package receiver

import (
	"bytes"
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/clawguest/clawguest/report"
)

// Now and then a receiver posts one row to clawguest_bulletins, with all the heartbeats that it has
// heard since the last. A restarted receiver reads them back. Replicas post at every tick and read one
// another's, so each knows every living guest, and a replica whose rows stop is known to be in trouble.
// A write is also told at once by a notification, which is quicker but may be lost.

// bulletin is what one receiver has learned of a guest. Replicas of two releases
// read each other's, so a field may be added but never changed.
type bulletin struct {
	ID string
	// Version is that of the guest's record, and the next four are what that write said.
	// Heard means that it came of a heartbeat.
	Version   int64
	Connected bool
	Heard     bool
	Due       int64
	HasNews   bool
	// Wanted names a runner that should send a heartbeat at once.
	Wanted string
	// Seen is the time of Heartbeat in microseconds, or 0 if there was none.
	Seen      int64            `json:"-"`
	Heartbeat report.Heartbeat `json:"-"`
	// Earlier has the memory use that heartbeats told of between the last bulletin and Heartbeat.
	Earlier []sample `json:"-"`
	// Excused means that the guest was turned away for a fault of the hub's.
	Excused bool `json:"-"`
}

// merge adds a later write to the bulletin.
func (b *bulletin) merge(write bulletin) {
	b.Version, b.Connected, b.Heard, b.Due = write.Version, write.Connected, write.Heard, write.Due
	b.Wanted, b.HasNews = cmp.Or(write.Wanted, b.Wanted), b.HasNews || write.HasNews
}

// keepBulletinsFor is long enough to give a new process each guest's memory curve.
const keepBulletinsFor = 10 * time.Minute

// board is a receiver's place in clawguest_bulletins.
type board struct {
	// posting is full while a row is stored. It guards sending, the bulletins of that row.
	posting chan struct{}
	sending []bulletin
	// following is held while rows are read. It guards cursor, the number of the last.
	following sync.Mutex
	cursor    int64

	// Receiver.mu guards the rest. postedAt is when this receiver last posted, and
	// replicas has the time at which each other one was last seen to.
	postedAt time.Time
	replicas map[string]time.Time
	// distrusted means that writes may have been missed.
	distrusted bool
}

// unpostedFor returns what will next be posted about a guest. The caller holds r.mu.
func (r *Receiver) unpostedFor(id string) *bulletin {
	if r.unposted[id] == nil {
		r.unposted[id] = &bulletin{ID: id}
	}
	return r.unposted[id]
}

// postInterval is how often a receiver posts unasked. One that is alone also posts before it shows a time of last contact.
func (r *Receiver) postInterval() time.Duration {
	if r.shared == nil {
		return 30 * time.Second
	}
	return r.options.tickInterval()
}

// postForReader lets a reader see those guests' latest heartbeats. If they cannot be stored, it sees the last that were.
func (r *Receiver) postForReader(ids ...string) {
	if r.shared == nil && r.anyHeardSinceStored(ids) && r.writer.recentError() == nil {
		_ = r.post()
	}
}

// anyHeardSinceStored reports whether one of the guests has had a heartbeat that neither its record nor a bulletin tells of.
func (r *Receiver) anyHeardSinceStored(ids []string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.ContainsFunc(ids, func(id string) bool {
		g := r.guests[id]
		if g == nil || !g.connected {
			return false
		}
		stored := g.posted
		if g.record != nil {
			stored = later(stored, g.record.holder().LastSeen)
		}
		return g.seen.UnixMicro() > stored.UnixMicro()
	})
}

// post stores the next row. A replica posts an empty one too, as a sign of life.
func (r *Receiver) post() error {
	board := &r.board
	board.posting <- struct{}{}
	defer func() { <-board.posting }()
	r.mu.Lock()
	if board.sending == nil {
		for _, b := range r.unposted {
			if g := r.guests[b.ID]; g != nil && b.Seen != 0 {
				b.Earlier = g.unpostedSamples()
			}
			board.sending = append(board.sending, *b)
		}
		clear(r.unposted)
	}
	r.mu.Unlock()
	if board.sending == nil && r.shared == nil {
		return nil
	}
	var body bytes.Buffer
	if err := gob.NewEncoder(&body).Encode(board.sending); err != nil {
		return err
	}
	// A number follows one that is committed, so a reader that has seen it has seen all before it.
	insert := sqlf(`INSERT INTO clawguest_bulletins VALUES ((SELECT coalesce(max(number), 0) + 1 FROM clawguest_bulletins), $1, $2, $3)
		ON CONFLICT DO NOTHING`, r.name, time.Now().UnixMilli(), body.Bytes())
	err := errOvertaken
	for tries := 0; errors.Is(err, errOvertaken) && tries < maxTries; tries++ {
		err = r.writer.commit(&write{guard: insert})
	}
	if err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, b := range board.sending {
		if g := r.guests[b.ID]; g != nil {
			g.notePosted(b)
		}
	}
	board.sending, board.postedAt = nil, time.Now()
	return nil
}

func (g *guest) notePosted(b bulletin) {
	if b.Seen != 0 {
		g.posted = later(g.posted, time.UnixMicro(b.Seen).UTC())
	}
}

// readBulletins calls take, with r.mu held, for each row of another process's that follows the cursor.
func (r *Receiver) readBulletins(ctx context.Context, take func(replica string, at time.Time, bulletins []bulletin)) error {
	board := &r.board
	board.following.Lock()
	defer board.following.Unlock()
	var replica string
	var at int64
	var body []byte
	q := sqlf(`SELECT number, replica, at, CASE WHEN replica != $1 THEN body END FROM clawguest_bulletins WHERE number > $2 ORDER BY number`, r.name, board.cursor)
	return r.store.Query(ctx, q, []any{&board.cursor, &replica, &at, &body}, func() error {
		var bulletins []bulletin
		// A row that cannot be read is passed over, and so counts as that replica's silence.
		if replica != r.name && gob.NewDecoder(bytes.NewReader(body)).Decode(&bulletins) == nil {
			r.mu.Lock()
			defer r.mu.Unlock()
			take(replica, instant(at), bulletins)
		}
		return nil
	})
}

// recall finds the living guests as a receiver starts, and what was last heard of them.
func (r *Receiver) recall(ctx context.Context) error {
	r.board.replicas, r.board.distrusted = map[string]time.Time{}, true
	if err := r.refresh(ctx); err != nil {
		return err
	}
	err := r.readBulletins(ctx, func(replica string, at time.Time, bulletins []bulletin) {
		if r.shared != nil && time.Since(at) < r.options.OfflineAfter {
			r.board.replicas[replica] = time.Now()
		}
		for _, b := range bulletins {
			if g, seen := r.guests[b.ID], time.UnixMicro(b.Seen).UTC(); g != nil && b.Seen != 0 && seen.After(g.seen) {
				g.seen, g.posted = seen, seen
				for _, s := range b.Earlier {
					g.addSample(instant(s.At), &s.Memory)
				}
				g.addSample(seen, b.Heartbeat.Memory)
				if r.shared != nil {
					g.heartbeat, g.heardUntil = b.Heartbeat, seen.Add(r.options.OfflineAfter)
				}
			}
		}
	})
	now := time.Now()
	r.clock = clock{tickedAt: now, graceUntil: now.Add(r.options.Grace)}
	r.board.postedAt, r.board.distrusted = now, r.shared != nil
	for _, g := range r.guests {
		// The silence so far was the hub's own.
		g.aliveUntil = r.clock.graceUntil
	}
	return err
}
