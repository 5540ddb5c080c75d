// Package replica keeps a receiver in step with the other replicas on its PostgreSQL database.
//
// At every tick each replica posts one row to the update log, with the heartbeats that it has heard and
// the writes that it has made, and reads the others' rows. So each knows every living guest, and notices
// a replica whose rows stop. A write is also sent as a notification, which is quicker but may be lost.
package replica

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"time"

	"github.com/clawguest/clawguest/report/receiver/cluster"
	"github.com/clawguest/clawguest/report/sqlstore"
)

// Database is what replicas share. Package postgres implements it, and says what the methods do.
type Database interface {
	sqlstore.Store
	Exclusive(ctx context.Context, job string, do func() error) error
	Notify(text string) sqlstore.Statement
	Listen(ctx context.Context, hear func(text string), missed func())
}

// Peers implements [cluster.Peers] for one replica.
type Peers struct {
	db Database
	// name tells this replica's rows and notifications from the others'.
	name   string
	local  cluster.Local
	timing cluster.Timing

	// posting has the updates of a post that has not succeeded yet. Only Run uses it.
	posting []cluster.Update

	// reading is held while the update log is read. It guards cursor, the number of the last row read.
	reading sync.Mutex
	cursor  int64

	// mu guards the rest. It is never held across a call to the database or to local.
	mu sync.Mutex
	// unposted has the updates for the next post, one for each guest.
	unposted map[string]cluster.Update
	// postedAt is when this replica last posted, and others has the time at which each other one was last seen to.
	postedAt time.Time
	others   map[string]time.Time
	// mayHaveMissed means that the receiver may not know of every write.
	mayHaveMissed bool
}

// New returns the peers of a new replica.
func New(db Database) *Peers {
	return &Peers{db: db, name: rand.Text(), unposted: map[string]cluster.Update{}, others: map[string]time.Time{}}
}

// Start skips to the end of the update log, which the receiver has just read, and notes who has posted lately.
func (p *Peers) Start(ctx context.Context, local cluster.Local, timing cluster.Timing) error {
	now := time.Now()
	p.local, p.timing, p.postedAt, p.mayHaveMissed = local, timing, now, true
	var author string
	var number, at int64
	q := sqlstore.SQL(`SELECT replica, max(number), max(at) FROM clawguest_bulletins GROUP BY replica`)
	return p.db.Query(ctx, q, []any{&author, &number, &at}, func() error {
		p.cursor = max(p.cursor, number)
		if now.Sub(time.UnixMilli(at)) < timing.OfflineAfter {
			p.others[author] = now
		}
		return nil
	})
}

// Run implements [cluster.Peers].
func (p *Peers) Run(ctx context.Context) error {
	var listening sync.WaitGroup
	defer listening.Wait()
	listening.Go(func() { p.db.Listen(ctx, p.hear, p.requireReload) })
	ticker := time.NewTicker(p.timing.Tick)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			_ = p.post() // The receiver logs a failed write.
		case <-ctx.Done():
			return p.post()
		}
	}
}

// Share implements [cluster.Peers].
func (p *Peers) Share(u cluster.Update) {
	p.mu.Lock()
	defer p.mu.Unlock()
	earlier := p.unposted[u.ID]
	if u.Excused {
		earlier.ID, earlier.Excused = u.ID, true
		p.unposted[u.ID] = earlier
		return
	}
	u.Wanted, u.HasNews, u.Excused = cmp.Or(u.Wanted, earlier.Wanted), u.HasNews || earlier.HasNews, earlier.Excused
	p.unposted[u.ID] = u
}

func (p *Peers) post() error {
	p.mu.Lock()
	if p.posting == nil {
		for _, u := range p.unposted {
			p.posting = append(p.posting, u)
		}
		clear(p.unposted)
	}
	p.mu.Unlock()
	if err := p.local.Post(p.name, p.posting); err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.posting, p.postedAt = nil, time.Now()
	return nil
}

// Health fails when this replica has long been unable to tell the others what it hears. It
// must then turn guests away, so that they find another within their grace.
func (p *Peers) Health() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if time.Since(p.postedAt) > max(p.timing.Grace/3, p.timing.Late) {
		return errors.New("this replica cannot reach the database")
	}
	return nil
}

// Check implements [cluster.Peers].
func (p *Peers) Check(ctx context.Context) (peerLost bool, err error) {
	began := time.Now()
	if err := p.CatchUp(ctx); err != nil {
		return false, err
	}
	if err := p.reloadIfRequired(ctx); err != nil {
		return false, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if max(time.Since(p.postedAt), time.Since(began)) > p.timing.Late {
		// Whatever holds this replica up may be keeping heartbeats from the others too.
		return false, errors.New("the database is slow")
	}
	for name, seen := range p.others {
		if time.Since(seen) > p.timing.Late {
			delete(p.others, name)
			// It may have stopped before it posted its last writes.
			peerLost, p.mayHaveMissed = true, true
		}
	}
	return peerLost, nil
}

// Exclusive implements [cluster.Peers].
func (p *Peers) Exclusive(ctx context.Context, job string, do func() error) error {
	return p.db.Exclusive(ctx, job, do)
}
