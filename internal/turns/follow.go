package turns

import (
	"context"
	"time"

	"github.com/clawguest/clawguest/internal/openclaw/gateway"
	"github.com/clawguest/clawguest/report"
)

// follow feeds the judge until the connection or ctx ends, and reports whether the
// gateway announced that end.
func (w *Watcher) follow(ctx context.Context, observer *gateway.Observer) (announced bool) {
	defer observer.Close()
	events := make(chan gateway.Event)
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
	w.consult(func(j *judge, now time.Time) { j.connected(now) })
	defer w.consult(func(j *judge, _ time.Time) { j.disconnected() })
	alarm := time.NewTimer(0)
	defer alarm.Stop()
	for {
		var wake time.Time
		select {
		case event, open := <-events:
			if !open {
				return announced
			}
			announced = announced || event.Name == gateway.Shutdown
			// The gateway reloads its models without dropping anyone.
			if isStart(&event) {
				w.readModels()
			}
			wake = w.consult(func(j *judge, now time.Time) { j.observe(&event, now) })
		case <-alarm.C:
			var ask bool
			if wake = w.consult(func(j *judge, now time.Time) { ask = j.advance(now) }); ask && observer.AskSessions(ctx) != nil {
				observer.Close()
			}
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

// consult runs step on the judge, passes on a change in what is waited on, and
// returns when the judge next has something to do.
func (w *Watcher) consult(step func(*judge, time.Time)) (wake time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	step(w.judge, time.Now())
	if waiting := w.judge.waiting(); waiting != w.shown && w.options.OnTurn != nil {
		var turn *report.Turn
		if w.shown = waiting; waiting.Running > 0 {
			turn = &waiting
		}
		w.options.OnTurn(turn)
	}
	return w.judge.nextWake()
}
