package stdio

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
	// Abandon says that another run writes to the same file, so later bytes may not be this agent's.
	Abandon()
}

// NoOffset is what [Tap.Begin] is told where there is no log.
const NoOffset = -1

// Shape says whether a [Tap] has recognised the agent's stdout as events.
type Shape int32

// The shapes of output.
const (
	// Undecided may yet be either of the others.
	Undecided Shape = iota
	// Events are lines that the tap judges.
	Events
	// Plain output is of no interest to the tap.
	Plain
)

// Source is where a [Tap] gets its bytes.
type Source interface {
	// CatchUp returns once the tap has received all the output so far, even if the guest's own reader has stalled.
	CatchUp()
	// Backlogged reports whether the guest's own reader is holding the agent's output up.
	Backlogged() bool
	// Rewind replays an adopted agent's output to the tap, from an offset that [Tap.Begin] was given. Only a log can do that.
	Rewind(logOffset int64)
}
