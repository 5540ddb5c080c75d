package stream

import (
	"time"

	"github.com/clawguest/clawguest/agent/turns"
	"github.com/clawguest/clawguest/internal/jsonscan"
)

// How much of an event a decoder keeps. What it keeps may be task content, and must not reach a report.
const (
	// MaxWord is the number of bytes for a type or an id, and MaxText for a message.
	MaxWord = 64
	MaxText = 512
	// MaxItems is the number of elements for a list.
	MaxItems = 64
)

// ReadCount reads a count or an HTTP status. It returns 0 for a number that can be neither.
func ReadCount(s *jsonscan.Scanner) int {
	if n := s.Number(); n > 0 && n < 1e6 {
		return int(n)
	}
	return 0
}

// ReadTime reads a time in seconds since 1970. It returns the zero time for a number that can be none.
func ReadTime(s *jsonscan.Scanner) time.Time {
	if n := s.Number(); n > 0 && n < 1e10 {
		return time.Unix(int64(n), 0)
	}
	return time.Time{}
}

// Arguments is what is kept of a tool call's arguments.
type Arguments struct {
	// Checksum tells a repeated call from a new one. It is 0 if no arguments were seen.
	Checksum uint32
	// Waits says that the call is a command that sleeps or polls, and Pushes that it is a git push.
	Waits, Pushes bool
}

// Read reads a call's arguments. If they have a member "command", that alone counts, since a
// command's description changes from call to call.
func (a *Arguments) Read(s *jsonscan.Scanner) {
	whole := s.Sum(func() { s.Member("command", func() { a.ReadCommand(s) }) })
	if a.Checksum == 0 {
		a.Checksum = whole
	}
}

// ReadCommand reads a shell command, and returns its start.
func (a *Arguments) ReadCommand(s *jsonscan.Scanner) string {
	command := s.SummedText(MaxText, &a.Checksum)
	a.Waits, a.Pushes = turns.Waits(command), turns.Pushes(command)
	return command
}

// Output is what is kept of a message's text or a tool's result.
type Output struct {
	// Opening is the start of the text, and Checksum covers all of the output.
	Opening  string
	Checksum uint32
}

// Read adds a text, or any other value, to the output.
func (o *Output) Read(s *jsonscan.Scanner) {
	if s.Peek() == '"' {
		o.Opening = s.SummedText(MaxText, &o.Checksum)
	} else {
		o.Checksum += s.Sum(s.Skip)
	}
}
