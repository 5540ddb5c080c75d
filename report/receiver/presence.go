package receiver

import (
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/wire"
)

// This file keeps track of which guests are alive. Silence counts against a guest only
// while the receiver was there to hear it, and able to answer.

// hear takes in a heartbeat of the holder. The caller holds Receiver.mu.
func (g *guest) hear(now, until time.Time, runner string, heartbeat report.Heartbeat) {
	g.aliveUntil, g.heartbeat, g.firstHeartbeatBy, g.successor = until, heartbeat, time.Time{}, ""
	if runner != "" {
		g.runner, g.heardUntil = runner, until
	}
	if heartbeat.Memory != nil {
		g.sample(now, *heartbeat.Memory)
	}
}

// tickInterval is how often the receiver looks for what time has changed.
func (o *Options) tickInterval() time.Duration {
	return max(min(o.OfflineAfter/30, time.Second), time.Millisecond)
}

// now returns the time. If that shows that this process has been paused, it first moves
// every guest's deadlines, so that no reader sees a guest lost by it. The caller holds r.mu.
func (r *Receiver) now() time.Time {
	now, last := time.Now(), r.awakeAt
	r.awakeAt = now
	pause := now.Sub(last)
	if pause < max(4*r.options.tickInterval(), 250*time.Millisecond) {
		return now
	}
	// A guest that got no answer is also backing off, for about as long again.
	pause += min(pause, r.options.OfflineAfter)
	for _, g := range r.guests {
		for _, deadline := range []*time.Time{&g.aliveUntil, &g.heardUntil, &g.firstHeartbeatBy} {
			if deadline.After(last) {
				*deadline = deadline.Add(pause)
			}
		}
	}
	return now
}

// keepAlive postpones the loss of a guest that is alive now. The caller holds Receiver.mu.
func (g *guest) keepAlive(now time.Time, period time.Duration) {
	if now.Before(g.aliveUntil) {
		g.aliveUntil = later(g.aliveUntil, now.Add(period))
	}
}

// beginStoring counts a heartbeat from its arrival, however long its delivery takes to
// store, and whether or not that works. Call the result with the outcome.
func (r *Receiver) beginStoring(id string, delivery *wire.Delivery) (done func(error)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	g, known := r.known(id)
	if !known || delivery.Heartbeat == nil || delivery.Incarnation != g.current().Name && delivery.Runner != g.current().runner {
		return func(error) {}
	}
	g.storing++
	g.keepAlive(r.now(), r.options.OfflineAfter)
	return func(err error) {
		r.mu.Lock()
		defer r.mu.Unlock()
		if g.storing--; err != nil {
			g.keepAlive(r.now(), r.options.Grace)
		}
	}
}

// excuse gives time to a guest that was turned away for a fault of the hub's.
func (r *Receiver) excuse(id string) {
	view(r, id, func(g *guest) bool {
		g.keepAlive(r.now(), r.options.Grace)
		return true
	})
}

// timeState is what the passing of time alone can change about a guest.
type timeState struct {
	alive, heard, catchingUp, awaitingFirstHeartbeat bool
	openCommands                                     int
}

func (g *guest) timeState(now time.Time) timeState {
	state := timeState{
		alive: now.Before(g.aliveUntil), heard: now.Before(g.heardUntil),
		catchingUp: now.Before(g.catchingUpUntil), awaitingFirstHeartbeat: now.Before(g.firstHeartbeatBy),
	}
	for i := range g.commands {
		if g.commands[i].asOf(now).open() {
			state.openCommands++
		}
	}
	return state
}

// tick publishes what time has changed, and tries again what could not be written.
func (r *Receiver) tick() {
	if hook := r.beforeTick.Load(); hook != nil {
		(*hook)()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	now := r.now()
	for _, g := range r.guests {
		if g.storing > 0 {
			g.keepAlive(now, r.options.OfflineAfter)
		}
		if g.successor != "" && !g.promoting && !g.runIsAlive(now) {
			g.promoting = true
			r.workers.Go(func() { r.promoteSuccessor(g) })
		}
		if g.timeState(now) != g.shown {
			r.publish(g, now)
		}
		if g.savingAnnounced.failed() {
			r.saveAnnounced(g)
		}
	}
}
