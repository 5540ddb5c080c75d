// Package turnwatch follows an OpenClaw gateway's turns and feeds them to the judge in
// package turns. [Watcher] owns the connection and the clock. Its tracker translates
// events and the guard plugin's records to facts, polls the session list, and catches up
// after a disconnect.
package turnwatch

import (
	"context"
	"sync"
	"time"

	"github.com/clawguest/clawguest/agent/openclaw/wsclient"
	"github.com/clawguest/clawguest/agent/turns"
	"github.com/clawguest/clawguest/internal/openclawconfig"
	"github.com/clawguest/clawguest/internal/warnings"
	"github.com/clawguest/clawguest/report"
)

// Options configure a [Watcher]. Emit and OnTurn must not call back into it.
type Options struct {
	// StallAfter, unless 0, is how long a turn may go without progress.
	StallAfter time.Duration
	// Endpoint is read at every connect and as each turn starts. See [FromConfig].
	Endpoint func() (Endpoint, error)
	// StateDir is an existing folder, where the watcher keeps one small file and finds the plugin's mark.
	StateDir string
	Emit     func(report.Report)
	// OnTurn, if set, is called when what is waited on changes; with nil, no turn runs.
	OnTurn func(*report.Turn)
}

// delays holds a watcher's timeouts and backoff.
type delays struct {
	// grace is how long the watcher may be disconnected without a warning, and restartGrace
	// the same after the gateway has announced a restart.
	grace, restartGrace time.Duration
	// The pause between attempts to connect doubles from minBackoff to maxBackoff.
	minBackoff, maxBackoff time.Duration
	// request limits a handshake or a retry.
	request time.Duration
}

// Watcher follows the turns of one agent, across restarts of its gateway.
type Watcher struct {
	options Options
	delays  delays
	// connectionWarning holds at most one warning, which says why turns are not being watched.
	connectionWarning *warnings.Set

	// retrying lets one retry run at a time.
	retrying sync.Mutex

	// mu guards the rest, apart from calls to tracker.subjectOf.
	mu      sync.Mutex
	store   *turns.Store
	tracker *tracker
	// changed is closed and replaced after each update.
	changed chan struct{}
	// shown is what OnTurn was last told.
	shown report.Turn
	// marked has the turns that were under way at a SIGTERM, which came at markedAt.
	marked   turns.Marked
	markedAt time.Time
	// lastEndpoint is the last one that accepted a connection.
	lastEndpoint openclawconfig.Endpoint
}

// NewWatcher loads the stored turns. It does not connect until Run.
func NewWatcher(options Options) *Watcher {
	store := turns.OpenStore(options.StateDir)
	w := &Watcher{
		options: options, store: store, changed: make(chan struct{}), connectionWarning: warnings.NewSet(options.Emit),
		delays: delays{
			grace: 15 * time.Second, restartGrace: time.Minute,
			minBackoff: 100 * time.Millisecond, maxBackoff: 2 * time.Second, request: 30 * time.Second,
		},
	}
	w.tracker = newTracker(w.emit, store.Subject, time.Now())
	w.tracker.stallAfter = options.StallAfter
	return w
}

// Inherit takes over the last guest's unfinished turns. If its agent was adopted, it also
// raises again those of the active failures that belong to turns. Call it before Run.
func (w *Watcher) Inherit(adopted bool, active []report.Failure) {
	if !adopted {
		active = nil
	}
	w.update(func(tr *tracker, now time.Time) {
		tr.catchUp.sameGateway = adopted
		w.store.Restore(tr.judge, active, now)
	})
}

// AwaitCatchUp returns once Run has accounted for the turns that were left unfinished, or ctx ends.
func (w *Watcher) AwaitCatchUp(ctx context.Context) {
	w.await(ctx, func(tr *tracker) bool { return tr.caughtUp() || !tr.judge.HasUnfinished() })
}

// AgentStarting records that a new gateway process is about to start.
func (w *Watcher) AgentStarting() {
	w.update(func(tr *tracker, _ time.Time) { tr.catchUp.sameGateway = false })
}

// AgentEnded raises turn_interrupted for the turns that were open. death is nil for a
// restart that was asked for. Call it after Run has returned.
func (w *Watcher) AgentEnded(death *report.Failure) {
	w.update(func(tr *tracker, now time.Time) { tr.judge.AgentEnded(death, now) })
}

// Run watches until ctx ends, reconnecting by itself. Call it when the gateway is
// ready, and again after it has returned when a new one is. After [Watcher.MarkWork] it follows those turns to their end.
func (w *Watcher) Run(ctx context.Context) {
	ctx, stop := w.untilMarkedEnd(ctx)
	defer stop()
	// With no gateway there is nothing to miss.
	defer w.connectionWarning.ClearAll()
	w.update(func(tr *tracker, _ time.Time) {
		tr.gatewayRunning = true
		tr.judge.ExpectResumes()
	})
	defer w.update(func(tr *tracker, _ time.Time) { tr.gatewayRunning = false })
	warnAt, pause := time.Now().Add(w.delays.grace), w.delays.minBackoff
	for {
		attempt, cancel := context.WithTimeout(ctx, w.delays.request)
		observer, err := connect(attempt, w, wsclient.Observe)
		cancel()
		if err == nil {
			w.connectionWarning.ClearAll()
			connected, grace := time.Now(), w.delays.grace
			restarting := w.follow(ctx, observer)
			if restarting {
				grace = w.delays.restartGrace
			}
			warnAt = time.Now().Add(grace)
			if time.Since(connected) > w.delays.maxBackoff {
				pause = w.delays.minBackoff
			}
		} else if ctx.Err() == nil && time.Now().After(warnAt) {
			w.warn(err)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
			pause = min(2*pause, w.delays.maxBackoff)
		}
	}
}

// update makes a change to the tracker, then reports and saves what has changed. It returns
// when the tracker next has something to do.
func (w *Watcher) update(change step) (wake time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	now, judge := time.Now(), w.tracker.judge
	change(w.tracker, now)
	w.tracker.reportResumes()
	w.store.Save(judge, now)
	if waiting := judge.Waiting(); waiting != w.shown && w.options.OnTurn != nil {
		var turn *report.Turn
		w.shown = waiting
		if waiting.Running > 0 {
			turn = &waiting
		}
		w.options.OnTurn(turn)
	}
	close(w.changed)
	w.changed = make(chan struct{})
	return w.tracker.nextWake()
}

// await returns once done is true of the tracker, or ctx ends.
func (w *Watcher) await(ctx context.Context, done func(*tracker) bool) {
	for {
		w.mu.Lock()
		satisfied, changed := done(w.tracker), w.changed
		w.mu.Unlock()
		if satisfied {
			return
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}
