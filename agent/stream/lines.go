package stream

import (
	"bufio"
	"io"
	"iter"
)

// lineBuffer is how much of a line is seen at once. A longer line is read in pieces.
const lineBuffer = 16 << 10

// line is one line of output, which may be of any length.
type line struct {
	// start is its beginning. It is valid until Read is called.
	start []byte
	// source has the rest, and is nil once the line's end has been taken from it.
	source *bufio.Reader
}

// Read reads the line from its beginning, with its newline.
func (l *line) Read(p []byte) (int, error) {
	if len(l.start) == 0 && !l.refill() {
		return 0, io.EOF
	}
	n := copy(p, l.start)
	l.start = l.start[n:]
	return n, nil
}

// refill replaces start with the line's next piece, and reports whether there was one.
func (l *line) refill() bool {
	if l.source == nil {
		return false
	}
	piece, err := l.source.ReadSlice('\n')
	l.start = piece
	if err != bufio.ErrBufferFull { //nolint:errorlint // bufio does not wrap it, and this runs for each line.
		l.source = nil
	}
	return len(piece) > 0
}

// splitter cuts output into lines in constant memory. Output is pushed to it while a JSON
// scanner pulls, so the handler runs in a coroutine, which waits in the middle of a line for more.
type splitter struct {
	handle func(*line)
	// chunk is what the coroutine has yet to take of the latest write.
	chunk []byte
	// resume and stop are nil until the first write.
	resume func() (struct{}, bool)
	stop   func()
	// pause hands control back to write. It returns false after close.
	pause func(struct{}) bool
}

// write returns once the handler has had all of p.
func (s *splitter) write(p []byte) {
	if s.resume == nil {
		s.resume, s.stop = iter.Pull(s.run)
	}
	s.chunk = p
	s.resume()
}

// close ends a last line that has no newline, and frees the buffer. A later write starts afresh.
func (s *splitter) close() {
	if s.stop != nil {
		s.stop()
		s.resume, s.stop = nil, nil
	}
}

func (s *splitter) run(pause func(struct{}) bool) {
	s.pause = pause
	source, l := bufio.NewReaderSize(s, lineBuffer), new(line)
	for {
		l.source = source
		if !l.refill() {
			return
		}
		s.handle(l)
		// Pass over whatever of the line the handler has left unread.
		for l.source != nil {
			l.refill()
		}
	}
}

// Read is the coroutine's side of write.
func (s *splitter) Read(p []byte) (int, error) {
	for len(s.chunk) == 0 {
		if s.pause == nil || !s.pause(struct{}{}) {
			s.pause = nil
			return 0, io.EOF
		}
	}
	n := copy(p, s.chunk)
	s.chunk = s.chunk[n:]
	return n, nil
}
