package wsclient

import (
	"errors"
	"io"
	"strconv"
)

// ErrMalformed says that a frame is not JSON. The connection is still usable.
var ErrMalformed = errors.New("the frame is not JSON")

const (
	// maxDepth bounds the memory that skipping a value takes.
	maxDepth = 10000
	// maxNumber is more digits than any number that matters has.
	maxNumber = 32
	// maxKey is longer than any key that is looked for, so a cut key matches none.
	maxKey = 64
)

// scanner reads JSON from a stream in constant memory, where encoding/json would
// hold the whole of a value. Each method consumes one value, and takes a value of
// another type as absent. The first error sticks and ends the input.
type scanner struct {
	source io.Reader
	// window is the unread part of buffer.
	window []byte
	buffer [16 << 10]byte
	err    error

	depth int
	// closers has the closing bracket of each container that skip is inside.
	closers []byte
	// kept is the decoded start of the last string read.
	kept []byte
	// encoded is room for one character.
	encoded [4]byte
}

func (s *scanner) reset(source io.Reader) {
	s.source, s.window, s.err, s.depth = source, nil, nil, 0
}

// finish checks that nothing follows the value, and returns the first error. It
// reads a malformed frame to its end, so that the next one can be read.
func (s *scanner) finish() error {
	if s.peek(); len(s.window) > 0 {
		s.fail()
	}
	if errors.Is(s.err, ErrMalformed) && s.source != nil {
		if _, err := io.Copy(io.Discard, s.source); err != nil {
			return err
		}
	}
	return s.err
}

func (s *scanner) fail() {
	if s.err == nil {
		s.err = ErrMalformed
	}
	s.window = nil
}

// more reports whether the window has a byte, filling it if need be.
func (s *scanner) more() bool {
	for len(s.window) == 0 && s.err == nil && s.source != nil {
		n, err := s.source.Read(s.buffer[:])
		s.window = s.buffer[:n]
		if err == io.EOF {
			s.source = nil
		} else if err != nil {
			s.window, s.err = nil, err
		}
	}
	return len(s.window) > 0
}

// look returns the next byte, or 0 if there is none.
func (s *scanner) look() byte {
	if !s.more() {
		return 0
	}
	return s.window[0]
}

// next consumes a byte that has to be there.
func (s *scanner) next() byte {
	if !s.more() {
		s.fail()
		return 0
	}
	c := s.window[0]
	s.window = s.window[1:]
	return c
}

// peek passes over white space and returns the next byte.
func (s *scanner) peek() byte {
	for {
		c := s.look()
		if c != ' ' && c != '\t' && c != '\n' && c != '\r' {
			return c
		}
		s.next()
	}
}

// accept consumes c if it is next, after any white space.
func (s *scanner) accept(c byte) bool {
	if s.peek() != c {
		return false
	}
	s.next()
	return true
}

func (s *scanner) expect(c byte) {
	if !s.accept(c) {
		s.fail()
	}
}

// object calls member for each key. member must consume the value, and the key is
// good only until it does.
func (s *scanner) object(member func(key []byte)) {
	s.container('{', '}', func() { member(s.key()) })
}

// array calls item for each element, which item must consume.
func (s *scanner) array(item func()) { s.container('[', ']', item) }

func (s *scanner) container(opener, closer byte, element func()) {
	if !s.accept(opener) {
		s.skip()
		return
	}
	if s.accept(closer) {
		return
	}
	s.depth++
	for element(); s.accept(','); {
		element()
	}
	s.depth--
	s.expect(closer)
}

func (s *scanner) key() []byte {
	s.readString(maxKey, nil)
	s.expect(':')
	return s.kept
}

// skip loops rather than recurses, since a model chooses how deep its arguments nest.
func (s *scanner) skip() {
	s.closers = s.closers[:0]
	for s.err == nil {
		if !s.enter() {
			for len(s.closers) > 0 && s.err == nil && !s.accept(',') {
				s.expect(s.closers[len(s.closers)-1])
				s.closers = s.closers[:len(s.closers)-1]
			}
		}
		if len(s.closers) == 0 {
			return
		}
		if s.closers[len(s.closers)-1] == '}' {
			s.key()
		}
	}
}

// enter opens a container that has elements, or else consumes a whole value.
func (s *scanner) enter() (opened bool) {
	closer := byte(']')
	switch s.peek() {
	case '{':
		closer = '}'
		fallthrough
	case '[':
		s.next()
		if s.depth+len(s.closers) >= maxDepth {
			s.fail()
		}
		if opened = !s.accept(closer); opened {
			s.closers = append(s.closers, closer)
		}
	case '"':
		s.readString(0, nil)
	case 't':
		s.literal("true")
	case 'f':
		s.literal("false")
	case 'n':
		s.literal("null")
	default:
		s.readNumber()
	}
	return opened
}

func (s *scanner) literal(word string) {
	for i := range len(word) {
		if s.next() != word[i] {
			s.fail()
		}
	}
}

// isTrue reports whether the value is true.
func (s *scanner) isTrue() bool {
	is := s.peek() == 't'
	s.skip()
	return is
}

// number returns 0 for one that is too long or too large to mean anything.
func (s *scanner) number() float64 {
	if c := s.peek(); c != '-' && !isDigit(c) {
		s.skip()
		return 0
	}
	s.readNumber()
	n, err := strconv.ParseFloat(string(s.kept), 64)
	if err != nil || len(s.kept) > maxNumber {
		return 0
	}
	return n
}

func (s *scanner) readNumber() {
	s.kept = s.kept[:0]
	s.take('-', '-')
	if !s.take('0', '0') {
		s.digits()
	}
	if s.take('.', '.') {
		s.digits()
	}
	if s.take('e', 'E') {
		s.take('+', '-')
		s.digits()
	}
}

// take keeps the next byte if it is a or b.
func (s *scanner) take(a, b byte) bool {
	c := s.look()
	if c != a && c != b {
		return false
	}
	if s.next(); len(s.kept) <= maxNumber {
		s.kept = append(s.kept, c)
	}
	return true
}

func (s *scanner) digits() {
	if !isDigit(s.look()) {
		s.fail()
	}
	for c := s.look(); isDigit(c); c = s.look() {
		s.take(c, c)
	}
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }
