// Package uplink sends a guest's journal to its hub, over gRPC or HTTP, and brings
// the hub's commands back. docs/reference/protocol.md gives the rules.
package uplink

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"log"
	mathrand "math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/clawguest/clawguest/internal/sleep"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/wire"
)

// Source is the journal.
type Source interface {
	// ID is the guest id that the reports belong to.
	ID() string
	// Incarnation is empty while there is nothing to send.
	Incarnation() string
	// Key proves to the hub that this source began the incarnation.
	Key() string
	After(seq uint64, limit int) ([]report.Report, error)
	// Acked and SetAcked keep a hub's cursor. The destination is [Target].Address.
	Acked(destination string) uint64
	SetAcked(destination string, seq uint64)
	// MarkSent is called before reports are sent, and Sent is the highest seq that may have been.
	MarkSent()
	Sent() uint64
	// Fork moves the status from that incarnation to a new one, unless another process must.
	Fork(incarnation string) bool
}

// Target is a hub, and what is needed to be let in there.
type Target struct {
	// Address starts with grpc://, grpcs://, http:// or https://.
	Address string `json:"address"`
	ID      string `json:"id"`
	Token   string `json:"token"`
	// TokenFile takes the place of Token, and is read again for each connection.
	TokenFile string `json:"token_file,omitempty"`
	// CAFile holds, as PEM, the only authorities to trust. Empty means the system's.
	CAFile string `json:"ca_file,omitempty"`
	// AllowCleartext lets the token go to another machine without TLS.
	AllowCleartext bool `json:"allow_cleartext,omitempty"`
}

// Validate returns an error for a target that cannot work. It does nothing on the network.
func (t Target) Validate() error {
	if _, err := newEndpoint(t); err != nil || t.Address == "" {
		return err
	}
	_, err := t.ReadToken()
	return err
}

// Options configure an [Uplink]. Source is required.
type Options struct {
	// Target may have no address, and then nothing is sent until [Uplink.Retarget].
	Target Target

	Source Source
	// Sealed may be nil.
	Sealed SealedSource
	// Emit takes commands' outcomes, and warnings about the hub.
	Emit func(report.Report)
	// Warnings returns the active warnings, including any that Emit has just been given. The uplink
	// keeps no record of its own, so without this it neither raises nor clears any.
	Warnings func() []report.Note
	// OnTrouble, if set, is told once that deliveries fail: at once if the hub has never answered or has refused
	// something, and otherwise when the failure has lasted. Only a new kind of refusal calls it again. It must not block.
	OnTrouble func(error)

	Delays Delays
	// Exchange, if set, takes the place of the network.
	Exchange func(context.Context, *wire.Delivery) (*wire.Answer, error)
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
	// Jitter picks a random time below its argument.
	Jitter func(time.Duration) time.Duration
}

func (d Delays) withDefaults() Delays {
	if d.Jitter == nil {
		d.Jitter = mathrand.N
	}
	return Delays{
		Jitter:    d.Jitter,
		Heartbeat: cmp.Or(d.Heartbeat, 5*time.Second), Answer: cmp.Or(d.Answer, 10*time.Second), WarnAfter: cmp.Or(d.WarnAfter, 10*time.Second),
		MinBackoff: cmp.Or(d.MinBackoff, 250*time.Millisecond), MaxBackoff: cmp.Or(d.MaxBackoff, 8*time.Second),
	}
}

// Uplink is one process's way to the hub. It is safe for concurrent use.
type Uplink struct {
	options Options
	// runnerID names this process, so that no other is given its commands.
	runnerID string

	// These wake Run: for new reports, for a heartbeat soon, and for a heartbeat at once.
	grown, earlyBeat, beatNow chan struct{}

	// sending is a lock that a context can give up on. It guards sender.
	sending chan struct{}
	sender  sender

	troubleAnnounced atomic.Bool

	mu  sync.Mutex
	hub endpoint
	// replaced ends when hub is replaced, which cuts short a wait for the old one.
	replaced  context.Context
	interrupt context.CancelFunc
	// run is the context of Run, or nil before it.
	run      context.Context
	runner   Runner
	runStart time.Time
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
	u.replaced, u.interrupt = context.WithCancel(context.Background())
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
	u.replaced, u.interrupt = context.WithCancel(context.Background())
	sleep.Nudge(u.beatNow)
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
	return u.hub, u.replaced
}

// Wake tells Run that the source has grown. It never blocks.
func (u *Uplink) Wake() { sleep.Nudge(u.grown) }

// Beat asks Run for a heartbeat soon, since what it carries has changed. It never blocks.
func (u *Uplink) Beat() { sleep.Nudge(u.earlyBeat) }

// Run sends reports and heartbeats and takes commands until ctx ends, whatever the
// hub does. Call it once, after the run's start is in the source, and call
// [Uplink.Flush] last.
func (u *Uplink) Run(ctx context.Context, runner Runner) {
	u.mu.Lock()
	u.run, u.runner, u.runStart = ctx, runner, time.Now()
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
		hub, replaced := u.current()
		if hub.url == nil {
			select {
			case <-replaced.Done():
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
			case <-time.After(retry.next(u.options.Delays.MaxBackoff)):
			case <-replaced.Done():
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
			nextBeat = alignBeat(now.Add(interval), interval/beatSlots)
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

// beatSlots is how many moments of each interval heartbeats are sent at.
const beatSlots = 50

// alignBeat moves t to the nearest multiple of step on the wall clock, and keeps its monotonic reading.
// Guests whose clocks agree then beat in groups, and a hub wakes once for each group.
func alignBeat(t time.Time, step time.Duration) time.Time {
	return t.Add(t.Round(step).Sub(t.Round(0)))
}

// running returns Run's context while Run is at work, and otherwise nil.
func (u *Uplink) running() context.Context {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.run == nil || u.run.Err() != nil {
		return nil
	}
	return u.run
}

// runAge returns nil unless Run has been called.
func (u *Uplink) runAge() *uint64 {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.run == nil {
		return nil
	}
	return new(uint64(time.Since(u.runStart).Milliseconds()))
}

func (u *Uplink) emit(r report.Report) {
	if u.options.Emit != nil {
		u.options.Emit(r)
		u.Wake()
	}
}
