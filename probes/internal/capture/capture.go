// Package capture takes in what a probed program prints, in bounded memory however
// much that is.
package capture

import (
	"bytes"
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

// Records splits what is written to it, and cuts an overlong record short.
type Records struct {
	// Ends holds the bytes that end a record.
	Ends string
	// Each must not keep the record.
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

// CannotExecute reports whether an exit code is that of a shell or a loader that
// could not run the program.
func CannotExecute(code int) bool { return code == 126 || code == 127 }
