package turnwatch

import (
	"context"
	"time"

	"github.com/clawguest/clawguest/internal/agent/openclaw/wsclient"
	"github.com/clawguest/clawguest/report"
)

// follow feeds the judge until the connection or ctx ends, and reports whether the
// gateway announced that end.
func (w *Watcher) follow(ctx context.Context, observer *wsclient.Observer) (announced bool) {
	defer observer.Close()
	events := make(chan wsclient.Event)
	go func() {
		defer close(events)
		for {
			event, err := observer.Next(ctx)
			if err != nil {
				return
			}
			events <- event
		}
	}()

	w.readModels()
	w.consult((*judge).connected)
	defer w.consult((*judge).disconnected)
	alarm := time.NewTimer(0)
	defer alarm.Stop()
	for {
		var step func(*judge, time.Time)
		var askSessions bool
		select {
		case event, open := <-events:
			if !open {
				return announced
			}
			announced = announced || event.Name == wsclient.Shutdown
			// The gateway reloads its models without dropping anyone.
			if isStart(&event) {
				w.readModels()
			}
			step = func(j *judge, now time.Time) { j.observe(&event, now) }
		case <-alarm.C:
			step = func(j *judge, now time.Time) { askSessions = j.advance(now) }
		}
		var review string
		wake := w.consult(func(j *judge, now time.Time) {
			step(j, now)
			review = j.nextReview(now)
		})
		if askSessions && observer.AskSessions(ctx) != nil || review != "" && observer.AskHistory(ctx, review) != nil {
			observer.Close()
		}
		if alarm.Stop(); !wake.IsZero() {
			alarm.Reset(time.Until(wake))
		}
	}
}

// readModels keeps what it knew if the config is broken, as the gateway does.
func (w *Watcher) readModels() {
	if endpoint, err := w.options.Endpoint(); err == nil {
		w.consult(func(j *judge, _ time.Time) { j.models = endpoint.Models })
	}
}

// consult runs step on the judge, passes on and saves what has changed, and
// returns when the judge next has something to do.
func (w *Watcher) consult(step func(*judge, time.Time)) (wake time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	now := time.Now()
	step(w.judge, now)
	w.judge.showResumes()
	w.memory.update(w.judge, now)
	if waiting := w.judge.waiting(); waiting != w.shown && w.options.OnTurn != nil {
		var turn *report.Turn
		if w.shown = waiting; waiting.Running > 0 {
			turn = &waiting
		}
		w.options.OnTurn(turn)
	}
	close(w.changed)
	w.changed = make(chan struct{})
	return w.judge.nextWake()
}

// await reports whether the judge came to satisfy done before ctx ended.
func (w *Watcher) await(ctx context.Context, done func(*judge) bool) bool {
	for {
		w.mu.Lock()
		satisfied, changed := done(w.judge), w.changed
		w.mu.Unlock()
		if satisfied {
			return true
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return false
		}
	}
}
