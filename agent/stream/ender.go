package stream

import (
	"github.com/clawguest/clawguest/report"
)

// Named is a [Format] whose protocols have names, by which a command line or the operator
// can say what the reader expects before anything has been printed.
type Named interface {
	// Protocols lists the names. They are values of --final-event-format and of [Invocation.Protocol].
	Protocols() []string
}

// Ender is a [Decoder] that can tell the reader why the run has failed.
//
// If a decoder has recognised the stream, only that one is asked. Otherwise
// each is asked in turn, and the first that returns any events has the say.
type Ender interface {
	// FinalEvents returns the events that fail what the reader still waits for, or none if it waits for nothing or is
	// not this format's. Each is marshalled as one line of JSON. It is called once, after the last of the output.
	FinalEvents(Ending) []any
}

// Ending describes a failed run to an [Ender].
type Ending struct {
	// Failure is the run's, and Text is that in words for the reader, with the remedy.
	Failure report.Failure
	Text    string
	// Recognised says that the decoder which is asked has recognised the stream.
	Recognised bool
	// Protocol is the one that the operator named, or else the one that the command line shows. It may be empty.
	Protocol string
	// Input has the whole lines that the reader wrote to stdin, if no process was started to read them, as after a failed gate.
	Input [][]byte
	// Awaited lists the turns, oldest first, that a prompt began and whose end the stream has not shown.
	Awaited []*Turn
}

// Amender is a [Format] that a wrapper may use to report the death of its agent.
type Amender interface {
	// ErrorPath is given a whole line. If that is an error which ends a turn and names no cause,
	// it returns the keys and indices that lead to the error's text. Otherwise it returns nil.
	ErrorPath(line []byte) []string
}

// Replacer is a [Format] whose agent may take the guest's stop signal for its reader's wish to cancel.
type Replacer interface {
	// ReplaceCancellation is given a whole line from an agent that is being ended for a stall. If that ends a turn
	// as cancelled, it returns the event that fails the turn instead. Otherwise it returns nil.
	ReplaceCancellation(line []byte, ending Ending) any
}
