package receiver

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"
)

// This file keeps a replica's memory in step with what the others write and hear.

// follow takes in what other replicas have posted.
func (r *Receiver) follow(ctx context.Context) error {
	if r.shared == nil {
		return nil
	}
	err := r.readBulletins(ctx, func(replica string, _ time.Time, bulletins []bulletin) {
		r.board.replicas[replica] = time.Now()
		for _, b := range bulletins {
			r.learn(b)
		}
	})
	if err != nil {
		if ctx.Err() == nil {
			r.distrustMemory()
		}
		return fmt.Errorf("cannot read the database: %w", err)
	}
	return nil
}

// notify returns the statement that tells the other replicas of a write.
func (r *Receiver) notify(b bulletin) statement {
	text, _ := json.Marshal(b) // It holds only strings, numbers and bools.
	return r.shared.Notify(r.name + " " + string(text))
}

func (r *Receiver) hearNotification(text string) {
	var b bulletin
	if replica, body, _ := strings.Cut(text, " "); replica != r.name && json.Unmarshal([]byte(body), &b) == nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.learn(b)
	}
}

// learn takes in another replica's bulletin, which may be a repeat. The caller holds r.mu.
func (r *Receiver) learn(b bulletin) {
	g := r.resident(b.ID)
	if b.Version > g.version {
		g.version, g.stale = b.Version, true
		r.setConnected(g, b.Connected)
	}
	// A reader may have fetched the record first, so its version does not show that this is a repeat.
	if b.Version > g.learned {
		if g.learned = b.Version; b.Wanted != "" {
			g.requestHeartbeat(b.Wanted)
		}
		if b.Heard && g.connected {
			g.live(time.Now().Add(r.options.OfflineAfter), g.seen)
		}
		r.noteChange(b)
		r.publish(b.ID)
	}
	if b.Seen != 0 && g.connected {
		r.takeHeartbeat(g, time.UnixMicro(b.Seen).UTC(), b.Heartbeat)
		g.notePosted(b)
	}
	if b.Excused {
		g.keepAlive(time.Now().Add(r.options.Grace))
	}
}

// dropLateReplicas reports whether one has stopped posting. Its guests need time to find
// another, and its last writes may be untold. The caller holds r.mu.
func (r *Receiver) dropLateReplicas(now time.Time) (dropped bool) {
	for name, seen := range r.board.replicas {
		if now.Sub(seen) > r.options.lateAfter() {
			delete(r.board.replicas, name)
			dropped, r.board.distrusted = true, true
		}
	}
	return dropped
}

func (r *Receiver) distrustMemory() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.board.distrusted = true
}

// refresh compares memory with the database, if writes may have been missed.
func (r *Receiver) refresh(ctx context.Context) error {
	r.mu.Lock()
	distrusted := r.board.distrusted
	r.board.distrusted = false
	r.mu.Unlock()
	if !distrusted {
		return nil
	}
	var id string
	var version int64
	versions := map[string]int64{}
	err := r.store.Query(ctx, sqlf(`SELECT id, version FROM clawguest_guests WHERE connected = 1`), []any{&id, &version}, func() error {
		versions[id] = version
		return nil
	})
	if err = cmp.Or(err, r.rewind(ctx)); err != nil {
		r.distrustMemory()
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for id, version := range versions {
		r.learn(bulletin{ID: id, Version: version, Connected: true})
	}
	for id, g := range r.guests {
		g.stale = g.stale || g.version != versions[id]
	}
	r.noteChange(bulletin{HasNews: true, Due: time.Now().UnixMilli()})
	return nil
}

// rewind moves the cursor back if the database has gone back, as after a failover.
func (r *Receiver) rewind(ctx context.Context) error {
	r.board.following.Lock()
	defer r.board.following.Unlock()
	var last int64
	return r.store.Query(ctx, sqlf(`SELECT coalesce(max(number), 0) FROM clawguest_bulletins`), []any{&last}, func() error {
		r.board.cursor = min(r.board.cursor, last)
		return nil
	})
}
