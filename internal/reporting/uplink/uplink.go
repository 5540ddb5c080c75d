// Package uplink sends a guest's journal to its hub, over gRPC or HTTP, and brings
// the hub's commands back. docs/protocol.md gives the rules.
package uplink

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"log"
	mathrand "math/rand/v2"
	"sync"
	"time"

	"github.com/clawguest/clawguest/internal/system/sleep"
	"github.com/clawguest/clawguest/report"
)

// Source is the journal.
type Source interface {
	// Incarnation is empty while there is nothing to send.
	Incarnation() string
	After(seq uint64, limit int) ([]report.Report, error)
	// Acked and SetAcked keep a hub's cursor. The destination is [Target].Address.
	Acked(destination string) uint64
	SetAcked(destination string, seq uint64)
}

// Target is a hub, and what is needed to be let in there.
type Target struct {
	// Address starts with grpc://, grpcs://, http:// or https://.
	Address string `json:"address"`
	ID      string `json:"id"`
	Token   string `json:"token"`
	// CAFile holds, as PEM, the only authorities to trust. Empty means the system's.
	CAFile string `json:"ca_file,omitempty"`
	// AllowCleartext lets the token go to another machine without TLS.
	AllowCleartext bool `json:"allow_cleartext,omitempty"`
}

// Validate returns an error for a target that could never work. It does nothing on the network.
func (t Target) Validate() error {
	_, err := newEndpoint(t)
	return err
}

// Options configure an [Uplink]. Source is required.
type Options struct {
	// Target may have no address, and then nothing is sent until [Uplink.Retarget].
	Target Target

	Source Source
	// Emit takes commands' outcomes, and warnings about the hub.
	Emit func(report.Report)
	// Warnings gives those now in force, whichever process raised them, so that each
	// is raised and cleared once. Without it the uplink knows only of its own.
	Warnings func() []report.Note

	Delays Delays
}

// Runner is the running guest, which alone sends heartbeats and takes commands.
type Runner interface {
	Heartbeat() report.Heartbeat
	// Execute is called once for each command, on a goroutine of its own, with
	// Run's context. It must not wait for [Uplink.Flush], which waits for it.
	Execute(ctx context.Context, action report.Action) (done bool, message string)
}

// Delays are the uplink's timings. Zero means the default.
type Delays struct {
	// Heartbeat is the time between heartbeats: 5 s. An early one waits a fifth of it.
	Heartbeat time.Duration
	// Answer is how long the hub has to acknowledge a delivery: 10 s.
	Answer time.Duration
	// MinBackoff and MaxBackoff bound the pause after a failure: 250 ms and 8 s.
	MinBackoff, MaxBackoff time.Duration
	// WarnAfter is how long the hub may be out of reach without a warning: 10 s.
	WarnAfter time.Duration
}

func (d Delays) withDefaults() Delays {
	return Delays{
		Heartbeat: cmp.Or(d.Heartbeat, 5*time.Second), Answer: cmp.Or(d.Answer, 10*time.Second), WarnAfter: cmp.Or(d.WarnAfter, 10*time.Second),
		MinBackoff: cmp.Or(d.MinBackoff, 250*time.Millisecond), MaxBackoff: cmp.Or(d.MaxBackoff, 8*time.Second),
	}
}

// Uplink is one process's way to the hub. It is safe for concurrent use.
type Uplink struct {
	options Options
	// runnerID names this process, so that no other is given its commands.
	runnerID string

	grown, earlyBeat, beatNow chan struct{}

	// sending is a lock that a context can give up on. Its holder owns sender.
	sending chan struct{}
	sender  sender

	mu  sync.Mutex
	hub endpoint
	// stale ends when hub is replaced, which cuts short a wait for the old one.
	stale     context.Context
	interrupt context.CancelFunc
	// run is the context of Run, or nil before it.
	run      context.Context
	runner   Runner
	commands []*command
}

// New checks the options, and does nothing on the network.
func New(options Options) (*Uplink, error) {
	if options.Source == nil {
		return nil, errors.New("an uplink needs a source of reports")
	}
	hub, err := newEndpoint(options.Target)
	if err != nil {
		return nil, err
	}
	options.Delays = options.Delays.withDefaults()
	u := &Uplink{
		options: options, hub: hub, runnerID: rand.Text(),
		grown: make(chan struct{}, 1), earlyBeat: make(chan struct{}, 1), beatNow: make(chan struct{}, 1),
		sending: make(chan struct{}, 1),
	}
	u.stale, u.interrupt = context.WithCancel(context.Background())
	return u, nil
}

// Retarget has the uplink use another target from now on, and reports whether that differs from the last.
func (u *Uplink) Retarget(target Target) (changed bool, err error) {
	hub, err := newEndpoint(target)
	if err != nil {
		return false, err
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	if hub.Target == u.hub.Target {
		return false, nil
	}
	u.hub = hub
	u.interrupt()
	u.stale, u.interrupt = context.WithCancel(context.Background())
	notify(u.beatNow)
	return true, nil
}

// Target returns the one in use.
func (u *Uplink) Target() Target {
	hub, _ := u.current()
	return hub.Target
}

// current returns the hub, and a context that ends when that is replaced.
func (u *Uplink) current() (endpoint, context.Context) {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.hub, u.stale
}

// Wake tells Run that the source has grown. It never blocks.
func (u *Uplink) Wake() { notify(u.grown) }

// Beat asks Run for a heartbeat soon, since what it carries has changed. It never blocks.
func (u *Uplink) Beat() { notify(u.earlyBeat) }

func notify(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// Run sends reports and heartbeats and takes commands until ctx ends, whatever the
// hub does. Call it once, after the run's start is in the source, and call
// [Uplink.Flush] last.
func (u *Uplink) Run(ctx context.Context, runner Runner) {
	u.mu.Lock()
	u.run, u.runner = ctx, runner
	u.mu.Unlock()
	defer func() {
		u.sending <- struct{}{}
		u.sender.disconnect()
		<-u.sending
	}()

	interval, retry := u.options.Delays.Heartbeat, backoff{Delays: u.options.Delays}
	timer := time.NewTimer(interval)
	defer timer.Stop()
	var lastBeat, nextBeat time.Time
	for ctx.Err() == nil {
		now := time.Now()
		beat := !now.Before(nextBeat)
		hub, stale := u.current()
		if hub.url == nil {
			select {
			case <-stale.Done():
			case <-ctx.Done():
			}
			continue
		}
		result, err := u.step(ctx, beat)
		if err != nil {
			if ctx.Err() == nil {
				log.Print(hub.explain(err))
			}
			nextBeat = time.Time{}
			select {
			case <-time.After(retry.next()):
			case <-stale.Done():
			case <-ctx.Done():
			}
			continue
		}
		if result.sent {
			// Only a hub that stays up earns a quick retry, not one that hangs up after each answer.
			retry.relax()
			lastBeat = now
		}
		if result.sent || beat {
			nextBeat = now.Add(interval)
		}
		pause := time.Until(nextBeat)
		if result.pending {
			pause = min(pause, result.hold)
		}
		timer.Reset(pause)
		select {
		case <-timer.C:
		case <-u.grown:
		case <-u.earlyBeat:
			if soon := lastBeat.Add(interval / 5); soon.Before(nextBeat) {
				nextBeat = soon
			}
		case <-u.beatNow:
			nextBeat = time.Time{}
		case <-ctx.Done():
		}
	}
}

// Flush returns nil once the hub has acknowledged everything in the source, and
// the outcome of a stop that is under way. It tries until ctx ends, but gives up at
// once where trying is no use: on a refused token or certificate, a wrong address,
// or a refused connection to a hub that this process has never reached.
func (u *Uplink) Flush(ctx context.Context) error {
	if hub, _ := u.current(); hub.url == nil {
		return nil
	}
	defer u.disconnectUnlessRunning()
	if err := u.drain(ctx); err != nil {
		return err
	}
	if err := u.awaitCommands(ctx); err != nil {
		return err
	}
	return u.drain(ctx)
}

func (u *Uplink) drain(ctx context.Context) error {
	retry := backoff{Delays: u.options.Delays}
	var last error
	for {
		result, err := u.step(ctx, false)
		hub, _ := u.current()
		var t *deliveryError
		switch {
		case err == nil && !result.sent && !result.pending:
			return result.unreadable
		case ctx.Err() != nil:
			return hub.explain(cmp.Or(last, err, ctx.Err()))
		case errors.As(err, &t) && t.lasting:
			return hub.explain(err)
		case err != nil:
			last = err
			sleep.For(ctx, retry.next())
		default:
			last = nil
			sleep.For(ctx, result.hold)
		}
	}
}

// running gives Run's context while Run is at work, and otherwise nil.
func (u *Uplink) running() context.Context {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.run == nil || u.run.Err() != nil {
		return nil
	}
	return u.run
}

func (u *Uplink) disconnectUnlessRunning() {
	select {
	case u.sending <- struct{}{}:
		if u.running() == nil {
			u.sender.disconnect()
		}
		<-u.sending
	default:
		// Whoever is sending disconnects when done.
	}
}

func (u *Uplink) emit(r report.Report) {
	if u.options.Emit != nil {
		u.options.Emit(r)
		u.Wake()
	}
}

// backoff doubles a pause, and spreads it so that a fleet does not return in step.
type backoff struct {
	Delays
	ceiling time.Duration
}

func (b *backoff) next() time.Duration {
	b.ceiling = min(max(2*b.ceiling, b.MinBackoff), b.MaxBackoff)
	return b.ceiling/2 + mathrand.N(b.ceiling/2+1)
}

func (b *backoff) relax() { b.ceiling /= 2 }
