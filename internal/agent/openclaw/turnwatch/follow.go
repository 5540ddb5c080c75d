package turnwatch

import (
	"context"
	"log"
	"time"

	"github.com/clawguest/clawguest/internal/agent/openclaw/wsclient"
)

// follow feeds the tracker from one connection until that or ctx ends, and reports
// whether the gateway announced a shutdown.
func (w *Watcher) follow(ctx context.Context, observer *wsclient.Observer) (shutdown bool) {
	defer observer.Close()
	events := make(chan wsclient.Event)
	// readErr may be read once events is closed.
	var readErr error
	go func() {
		defer close(events)
		for {
			var event wsclient.Event
			if event, readErr = observer.Next(ctx); readErr != nil {
				return
			}
			events <- event
		}
	}()

	w.readModels()
	w.update((*tracker).connected)
	defer w.update((*tracker).disconnected)
	timer := time.NewTimer(0)
	defer timer.Stop()
	var asleepSince, wake time.Time
	for {
		var step func(*tracker, time.Time)
		var requestList bool
		select {
		case event, open := <-events:
			if !open {
				if !shutdown && ctx.Err() == nil {
					log.Printf("cannot read the gateway's events: %v", readErr)
				}
				return shutdown
			}
			shutdown = shutdown || event.Name == wsclient.Shutdown
			if event.Refused {
				log.Printf("cannot get %s: the gateway refused the request", event.Name)
			}
			// The gateway reloads its models without closing connections.
			if isStart(&event) {
				w.readModels()
			}
			step = func(tr *tracker, now time.Time) { tr.observe(&event, now) }
		case <-timer.C:
			step = func(tr *tracker, now time.Time) { requestList = tr.advance(now) }
		}
		var historyKey string
		wake = w.update(func(tr *tracker, now time.Time) {
			tr.notePause(asleepSince, wake, now)
			step(tr, now)
			asleepSince = now
			historyKey = tr.nextHistoryRequest(now)
		})
		sendRequests(ctx, observer, requestList, historyKey)
		if timer.Stop(); !wake.IsZero() {
			timer.Reset(time.Until(wake))
		}
	}
}

// sendRequests asks for the session list and for one session's history, where wanted. It
// closes the connection if that fails, so that Run makes a new one.
func sendRequests(ctx context.Context, observer *wsclient.Observer, list bool, historyKey string) {
	var err error
	if list {
		err = observer.AskSessions(ctx)
	}
	if err == nil && historyKey != "" {
		err = observer.AskHistory(ctx, historyKey)
	}
	if err == nil {
		return
	}
	if ctx.Err() == nil {
		log.Printf("cannot send a request to the gateway: %v", err)
	}
	observer.Close()
}

// readModels reloads the models from the config. If that is broken it keeps the old ones, as the gateway does.
func (w *Watcher) readModels() {
	endpoint, err := w.options.Endpoint()
	if err != nil {
		log.Printf("cannot reload the models: %v", err)
		return
	}
	w.update(func(tr *tracker, _ time.Time) { tr.setModels(endpoint.Models) })
}
