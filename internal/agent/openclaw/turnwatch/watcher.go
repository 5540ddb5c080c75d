// Package turnwatch judges an OpenClaw agent's turns from its gateway's events. The
// judge is a pure function of events and times; [Watcher] gives it both.
package turnwatch

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/clawguest/clawguest/internal/agent/openclaw/wsclient"
	"github.com/clawguest/clawguest/internal/openclawconfig"
	"github.com/clawguest/clawguest/internal/reporting/catalog"
	"github.com/clawguest/clawguest/report"
)

// Options configure a [Watcher]. Emit and OnTurn must not call back into it.
type Options struct {
	// Endpoint is read at every connect and as each turn starts. See [FromConfig].
	Endpoint func() (Endpoint, error)
	// StateDir is an existing folder, where the watcher keeps one small file.
	StateDir string
	Emit     func(report.Report)
	// OnTurn, if set, is called when what is waited on changes; with nil, no turn runs.
	OnTurn func(*report.Turn)
}

// pace holds a watcher's delays.
type pace struct {
	// grace is how long the watcher may be blind without a warning, and restartGrace
	// the same after the gateway has announced a restart.
	grace, restartGrace time.Duration
	// The pause between attempts to connect doubles from firstPause to longestPause.
	firstPause, longestPause time.Duration
	// request bounds a handshake or a retry.
	request time.Duration
}

// Watcher follows the turns of one agent, across restarts of its gateway.
type Watcher struct {
	options Options
	pace    pace

	// retrying lets one retry run at a time.
	retrying sync.Mutex

	// mu guards the rest, apart from memory's salt, which never changes.
	mu     sync.Mutex
	memory *memory
	judge  *judge
	// changed is closed and replaced after each step of the judge.
	changed chan struct{}
	shown   report.Turn
	// accepted is the last endpoint that let the watcher in.
	accepted openclawconfig.Endpoint
	// warning is the message of the one in force, if any.
	warning string
}

// NewWatcher connects to nothing yet.
func NewWatcher(options Options) *Watcher {
	w := &Watcher{options: options, memory: loadMemory(options.StateDir), changed: make(chan struct{}), pace: pace{
		grace: 15 * time.Second, restartGrace: time.Minute,
		firstPause: 100 * time.Millisecond, longestPause: 2 * time.Second, request: 30 * time.Second,
	}}
	w.judge = newJudge(options.Emit, w.memory.subject)
	w.judge.gap.since = time.Now()
	return w
}

// Inherit takes over from the last guest, and raises again the failures of turns that
// still hold. With its agent adopted, those are all that it had in force. Call it before Run.
func (w *Watcher) Inherit(adopted bool, inForce []report.Failure) {
	if !adopted {
		inForce = nil
	}
	w.consult(func(j *judge, now time.Time) {
		j.gap.sameGateway = adopted
		w.memory.restore(j, inForce, now)
	})
}

// AwaitCatchUp returns once Run has accounted for the turns that were left unfinished, or ctx ends.
func (w *Watcher) AwaitCatchUp(ctx context.Context) {
	w.await(ctx, func(j *judge) bool {
		left := j.unfinished()
		return j.caughtUp() || len(left.Open)+len(left.Interrupted) == 0
	})
}

// AgentStarting is told that a new gateway process is about to start.
func (w *Watcher) AgentStarting() {
	w.consult(func(j *judge, _ time.Time) { j.gap.sameGateway = false })
}

// AgentEnded raises turn_interrupted for the turns that were open. death is nil for a
// restart that was asked for. Call it after Run has returned.
func (w *Watcher) AgentEnded(death *report.Failure) {
	cause, evidence := catalog.TurnRestarted, report.Evidence{}
	if death != nil {
		cause, evidence = catalog.TurnInterruptedBy(death.Class), death.Evidence
	}
	w.consult(func(j *judge, now time.Time) { j.agentEnded(cause, evidence, now) })
}

// Run watches until ctx ends, reconnecting by itself. Call it when the gateway is
// ready, and again after it has returned when a new one is.
func (w *Watcher) Run(ctx context.Context) {
	// With no gateway there is nothing to miss.
	defer w.clearWarning()
	w.consult(func(j *judge, _ time.Time) {
		j.gap.watching = true
		j.expectResumes()
	})
	defer w.consult(func(j *judge, _ time.Time) { j.gap.watching = false })
	warnAt, pause := time.Now().Add(w.pace.grace), w.pace.firstPause
	for {
		attempt, cancel := context.WithTimeout(ctx, w.pace.request)
		observer, err := connect(attempt, w, wsclient.Observe)
		cancel()
		if err == nil {
			w.clearWarning()
			connected, grace := time.Now(), w.pace.grace
			if restarting := w.follow(ctx, observer); restarting {
				grace = w.pace.restartGrace
			}
			warnAt = time.Now().Add(grace)
			if time.Since(connected) > w.pace.longestPause {
				pause = w.pace.firstPause
			}
		} else if ctx.Err() == nil && time.Now().After(warnAt) {
			w.warn(err)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
			pause = min(2*pause, w.pace.longestPause)
		}
	}
}

var errNoConfig = errors.New("cannot read OpenClaw's config")

// unreachableError is a failure to connect to a port.
type unreachableError struct {
	error
	port int
}

func (e unreachableError) Unwrap() error { return e.error }

// connect tries the config's endpoint and then the last one that worked, since a
// gateway keeps its port and password until it restarts, whatever the file says.
func connect[C any](ctx context.Context, w *Watcher, open func(context.Context, openclawconfig.Endpoint) (*C, error)) (*C, error) {
	var candidates []openclawconfig.Endpoint
	var failure error
	if current, err := w.options.Endpoint(); err == nil {
		candidates = append(candidates, current.Endpoint)
	} else {
		failure = errNoConfig
	}
	w.mu.Lock()
	if w.accepted.Port != 0 && !slices.Contains(candidates, w.accepted) {
		candidates = append(candidates, w.accepted)
	}
	w.mu.Unlock()

	for _, endpoint := range candidates {
		conn, err := open(ctx, endpoint)
		if err == nil {
			w.mu.Lock()
			w.accepted = endpoint
			w.mu.Unlock()
			return conn, nil
		}
		if failure == nil {
			failure = unreachableError{err, endpoint.Port}
		}
	}
	return nil, failure
}

func (w *Watcher) warn(err error) {
	warning, facts := catalog.TurnsUnseenConfig, catalog.Facts{}
	if unreachable, ok := errors.AsType[unreachableError](err); ok {
		warning, facts.Port = catalog.TurnsUnseen, unreachable.port
	}
	if refusal, ok := errors.AsType[*wsclient.RefusedError](err); ok {
		if warning = catalog.TurnsUnseenRefused; refusal.Credentials() {
			warning = catalog.TurnsUnseenCredentials
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if warning := warning.Warn(facts); warning.Warning.Message != w.warning {
		w.warning = warning.Warning.Message
		w.options.Emit(warning)
	}
}

func (w *Watcher) clearWarning() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.warning != "" {
		w.warning = ""
		w.options.Emit(catalog.TurnsUnseen.Clear(""))
	}
}
