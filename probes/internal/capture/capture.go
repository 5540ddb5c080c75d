// Package capture collects a probed program's output, in bounded memory, and interprets its exit status.
package capture

import (
	"bytes"
	"errors"
	"strings"
)

const limit = 64 << 10

// Head keeps the start of what is written to it.
type Head struct{ kept strings.Builder }

func (h *Head) Write(p []byte) (int, error) {
	h.kept.Write(p[:min(len(p), limit-h.kept.Len())])
	return len(p), nil
}

func (h *Head) String() string { return h.kept.String() }

// Records splits what is written to it into records, and truncates any that is too long.
type Records struct {
	// Ends holds the bytes that end a record.
	Ends string
	// Each is called with every record, and must not keep it.
	Each    func(record []byte)
	partial []byte
}

func (r *Records) Write(p []byte) (int, error) {
	for rest := p; ; {
		end := bytes.IndexAny(rest, r.Ends)
		if end < 0 {
			r.keep(rest)
			return len(p), nil
		}
		r.keep(rest[:end])
		r.Each(r.partial)
		r.partial, rest = r.partial[:0], rest[end+1:]
	}
}

func (r *Records) keep(p []byte) {
	r.partial = append(r.partial, p[:min(len(p), limit-len(r.partial))]...)
}

// ExitCode returns the code that a program chose to exit with, given the error from running
// it. ok is false if the program gave no answer: it could not be started, or was killed.
func ExitCode(err error) (code int, ok bool) {
	if err == nil {
		return 0, true
	}
	var exit interface{ ExitCode() int }
	if !errors.As(err, &exit) {
		return 0, false
	}
	// A wrapper script or the loader exits with 126 or 127 if it cannot run the program.
	code = exit.ExitCode()
	return code, code != 126 && code != 127 && !Killed(err)
}

// Killed reports whether err says that a signal ended a program, or ended the program
// behind a wrapper script, which then exits with 128 plus the signal. 129 does not count:
// it is also git's code for bad usage.
func Killed(err error) bool {
	const lastSignal = 64
	var exit interface{ ExitCode() int }
	return errors.As(err, &exit) && (exit.ExitCode() < 0 || exit.ExitCode() > 129 && exit.ExitCode() <= 128+lastSignal)
}
