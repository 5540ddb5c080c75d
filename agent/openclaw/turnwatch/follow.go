package turnwatch

import (
	"context"
	"log"
	"time"

	"github.com/clawguest/clawguest/agent/openclaw/wsclient"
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
			event, readErr = observer.Next(ctx)
			if readErr != nil {
				return
			}
			events <- event
		}
	}()

	feedCtx, closeFeed := context.WithCancel(ctx)
	defer closeFeed()
	plugin := feed{stateDir: w.options.StateDir, steps: make(chan step)}
	plugin.connect(feedCtx)

	w.readModels()
	w.update((*tracker).connected)
	defer w.update((*tracker).disconnected)
	timer := time.NewTimer(0)
	defer timer.Stop()
	var asleepSince, wake time.Time
	for {
		var next step
		var wanted requests
		select {
		case event, open := <-events:
			if !open {
				if !shutdown && ctx.Err() == nil {
					log.Printf("cannot read the gateway's events: %v", readErr)
				}
				return shutdown
			}
			shutdown = shutdown || event.Name == wsclient.Shutdown
			// 2026.5.20 refuses the question about approvals now and then, and it is asked again.
			if event.Refused && event.Name != wsclient.Approvals {
				log.Printf("cannot get %s: the gateway refused the request", event.Name)
			}
			// The gateway reloads its models without closing connections.
			if isStart(&event) {
				w.readModels()
			}
			plugin.connect(feedCtx)
			next = func(tr *tracker, now time.Time) { tr.observe(&event, now) }
		case next = <-plugin.steps:
		case <-timer.C:
			next = func(tr *tracker, now time.Time) { wanted.list = tr.advance(now) }
		}
		wake = w.update(func(tr *tracker, now time.Time) {
			tr.notePause(asleepSince, wake, now)
			next(tr, now)
			asleepSince = now
			wanted.historyOf, wanted.approvals = tr.nextHistoryRequest(now), tr.approvalsDue(now)
		})
		wanted.send(ctx, observer)
		timer.Stop()
		if !wake.IsZero() {
			timer.Reset(time.Until(wake))
		}
	}
}

// requests is what to ask the gateway.
type requests struct {
	list, approvals bool
	// historyOf is the key of a session, or empty.
	historyOf string
}

// send closes the connection if it fails, so that Run makes a new one.
func (r requests) send(ctx context.Context, observer *wsclient.Observer) {
	var err error
	if r.list {
		err = observer.AskSessions(ctx)
	}
	if err == nil && r.approvals {
		err = observer.AskApprovals(ctx)
	}
	if err == nil && r.historyOf != "" {
		err = observer.AskHistory(ctx, r.historyOf)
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
