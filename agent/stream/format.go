package stream

import (
	"github.com/clawguest/clawguest/internal/jsonscan"
)

// Format is one shape of JSON lines, with what is known of the programs that print it.
// Each has a directory of its own, and a line in package formats.
type Format interface {
	// ParseCommand returns what a command line shows, or the zero value for a program that the format does not know.
	ParseCommand(Command) Invocation
	// NewDecoder returns a decoder for the output of one process, which records its turns in threads.
	NewDecoder(threads *Threads) Decoder
}

// Decoder turns the lines of one process into the judge's facts. It reads no clock and does no I/O.
//
// Until the output's format is known, the decoder of every format is given each line. The first
// whose Recognise returns true gets the rest, and the others are dropped.
type Decoder interface {
	// Decode reads one line of stdout as the current event, and changes nothing else, since the
	// line may prove to be malformed. A line can be of any length, so it keeps only what it needs.
	Decode(*jsonscan.Scanner)
	// Recognise reports whether the current event shows that the output has this format. An event
	// from the middle of a stream should count only if the output is expected to be a stream.
	Recognise(expected bool) bool
	// Apply records what the current event shows. It is called for the event that was recognised and each later one.
	Apply()
}

// Skimmer is a [Decoder] that knows its commonest lines by how they start, which saves parsing them.
type Skimmer interface {
	// Skim reports whether it has dealt with the line that begins with start.
	Skim(start []byte) bool
}

// LogReader is a [Decoder] for a program whose log shows something that its events do not.
type LogReader interface {
	// ReadLog is given the start of each line of stderr, and of each line of stdout that is no
	// JSON object, since the two may be one file. Lines may come before the format is recognised.
	ReadLog(start []byte)
}

// Identity is what the output shows of the program that prints it.
type Identity struct {
	// Name goes into reports, so it must be a constant of the format's. It is empty if unknown.
	Name string
	// Version is as the program printed it. Only its numbers are reported.
	Version string
	// InstalledVersion, if set, finds the version of a program that prints none. It may read
	// files. path is the program as the command line gave it, or empty if that was not seen.
	InstalledVersion func(path string) string
	// Relayed says that a wrapper of the kind in [Invocation.Relays] prints the output.
	Relayed bool
	// LongLived says that the program takes its prompts from stdin, one after another.
	LongLived bool
	// KeepsSessions says that the reader relies on what it has set up with this process, so that no other can take over unnoticed.
	KeepsSessions bool
	// OwnsStreams says that the process which has the command's stdin and stdout is the agent, whatever its command line.
	OwnsStreams bool
}
