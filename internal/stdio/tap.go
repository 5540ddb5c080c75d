package stdio

import (
	"io"
	"slices"
	"sync/atomic"
	"time"
)

// Tappable is [Streams] whose agent's output can be read as it passes.
type Tappable interface {
	Streams
	// Tap starts passing the agent's output to tap. Call it once, before any process is connected.
	Tap(tap Tap) Source
}

// Tap reads the agent's output, and changes none of it. Its methods must return quickly,
// and must not call the [Source].
type Tap interface {
	// Begin says that a new agent starts. With a log, its output will follow that offset.
	Begin(logOffset int64)
	// Stdout and Stderr are given the next bytes. Where the two are one file, Stdout gets both.
	Stdout(p []byte)
	Stderr(p []byte)
	// Shape says what the tap knows of the output so far.
	Shape() Shape
}

// Shape is what a [Tap] makes of the agent's stdout.
type Shape int32

// The shapes of output.
const (
	// Undecided may yet be either of the others.
	Undecided Shape = iota
	// Events are read by a program, so the sidecars' output is kept out of them.
	Events
	// Plain output is of no interest to the tap.
	Plain
)

// Source is where a [Tap] gets its bytes.
type Source interface {
	// CatchUp returns once the tap has had all that is printed by now, even if the guest's own reader has stalled.
	CatchUp()
	// Backlogged reports whether the guest's own reader is holding the agent's output up.
	Backlogged() bool
	// Rewind has the tap given the output of an adopted agent, from an offset that [Tap.Begin] was told. Only a log can do that.
	Rewind(logOffset int64)
}

// relaySource is the [Source] of pipes and of a terminal. The relay of stdout is first.
type relaySource []*relay

func (relays relaySource) CatchUp() {
	for _, r := range slices.Backward(relays) {
		r.catchUp()
	}
}

func (relays relaySource) Backlogged() bool { return slices.ContainsFunc(relays, (*relay).backlogged) }

func (relaySource) Rewind(int64) {}

const (
	// sidecarHold is how long after an agent's start its sidecars' stdout may wait for its shape to be known.
	sidecarHold     = 10 * time.Second
	sidecarHoldPoll = 50 * time.Millisecond
)

// sidecarRouter takes the sidecars' stdout to the guest's, or to its stderr while the agent prints events.
type sidecarRouter struct {
	tap            Tap
	stdout, stderr io.Writer
	// holdUntil is in Unix nanoseconds. Until then nothing is written while the shape is undecided.
	holdUntil atomic.Int64
}

func (s *sidecarRouter) Write(p []byte) (int, error) {
	for s.tap.Shape() == Undecided && time.Now().UnixNano() < s.holdUntil.Load() {
		time.Sleep(sidecarHoldPoll)
	}
	if s.tap.Shape() == Events {
		return s.stderr.Write(p)
	}
	return s.stdout.Write(p)
}
