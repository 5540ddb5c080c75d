package receiver

import (
	"errors"
	"time"

	"github.com/clawguest/clawguest/internal/sleep"
)

// This file finds what time alone has changed. Silence counts against a guest only while
// the hub was there to hear it, and able to answer. Every replica judges every guest, and
// the first to write a loss is the one whose write counts.

// clock is the state of the ticks. Receiver.mu guards it.
type clock struct {
	// tickedAt is the time of the last tick that had all the facts.
	tickedAt time.Time
	// graceUntil is the end of the time that guests have to return, after trouble at the hub.
	graceUntil time.Time
	// nextDue is when the database should next be asked for records that are due.
	nextDue time.Time
}

func (c *clock) expect(due time.Time) {
	if due.Before(c.nextDue) {
		c.nextDue = due
	}
}

// tickInterval is how often the receiver looks for what time has changed.
func (o *Options) tickInterval() time.Duration {
	return max(min(o.OfflineAfter/30, 500*time.Millisecond), time.Millisecond)
}

// lateAfter is the gap between ticks, or between a replica's bulletins, that means trouble.
func (o *Options) lateAfter() time.Duration { return max(4*o.tickInterval(), 250*time.Millisecond) }

// isCutOff reports whether this replica has long been unable to tell the others what it hears. It
// must then turn guests away, so that they find another within their grace. The caller holds r.mu.
func (r *Receiver) isCutOff(now time.Time) bool {
	return r.shared != nil && now.Sub(r.board.postedAt) > max(r.options.Grace/3, r.options.lateAfter())
}

func (r *Receiver) checkNotCutOff() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.isCutOff(time.Now()) {
		return errors.New("this replica cannot reach the database")
	}
	return nil
}

// tick marks the guests that have fallen silent.
func (r *Receiver) tick() {
	if hook := r.beforeTick.Load(); hook != nil {
		(*hook)()
	}
	began := time.Now()
	if r.follow(r.life) != nil || r.refresh(r.life) != nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	now, late := time.Now(), r.options.lateAfter()
	if r.shared != nil && (now.Sub(r.board.postedAt) > late || now.Sub(began) > late) {
		// Whatever holds this replica up may be keeping heartbeats from the others too.
		return
	}
	grace := now.Add(r.options.Grace)
	pause, lostReplica := now.Sub(r.clock.tickedAt), r.dropLateReplicas(now)
	if r.clock.tickedAt = now; pause > late || lostReplica {
		r.clock.graceUntil = grace
	}
	hasWork := !now.Before(r.clock.nextDue)
	for _, g := range r.guests {
		switch {
		case !g.connected:
			r.evictIfIdle(g, now)
			continue
		case g.storing > 0:
			g.keepAlive(now.Add(r.options.OfflineAfter))
		case pause > late:
			// A guest that got no answer is also backing off, for about as long again.
			g.keepAlive(earlier(g.aliveUntil.Add(2*pause), grace))
		}
		if lostReplica && !g.forgiven {
			g.forgiven = true
			g.keepAlive(grace)
		}
		if !g.silent && !now.Before(g.aliveUntil) {
			g.silent = true
			r.publish(g.id)
		}
		hasWork = hasWork || g.silent
	}
	if hasWork {
		sleep.Nudge(r.hasWork)
	}
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

// attend writes what the ticks find, so that they never wait for a commit. The writer logs a
// failure, and the next tick brings the work up again.
func (r *Receiver) attend() {
	for {
		select {
		case <-r.hasWork:
			if err := each(r.silentGuests(), r.settle); err == nil {
				_ = r.settleDue()
			}
		case <-r.life.Done():
			return
		}
	}
}

func (r *Receiver) silentGuests() (ids []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for id, g := range r.guests {
		if g.silent {
			ids = append(ids, id)
		}
	}
	return ids
}

// settleDue settles the records whose time has come, and notes when the next one's will.
func (r *Receiver) settleDue() (err error) {
	now := time.Now()
	r.mu.Lock()
	r.clock.nextDue = now.Add(time.Minute)
	r.mu.Unlock()

	var ids []string
	var id string
	var due int64
	next := now.Add(time.Minute)
	q := sqlf(`SELECT id, due FROM clawguest_guests WHERE due > 0 AND due < $1 ORDER BY due LIMIT 1000`, next.UnixMilli())
	err = r.store.Query(r.life, q, []any{&id, &due}, func() error {
		if next = earlier(next, instant(due)); due <= now.UnixMilli() {
			ids = append(ids, id)
		}
		return nil
	})
	if err == nil {
		err = each(ids, r.settle)
	} else {
		next = now
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.clock.expect(next)
	return err
}

// settle brings a guest's record up to the present. Only a database that takes no writes is
// worth an error: one damaged record must not hold up the rest.
func (r *Receiver) settle(id string) error {
	err := r.update(r.life, id, func(e *edit) error {
		if e.awaitsPromotion() {
			return e.promoteSuccessor()
		}
		return nil
	})
	if errors.Is(err, errDamaged) {
		return nil
	}
	return err
}
