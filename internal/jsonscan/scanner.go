// Package jsonscan reads chosen members of JSON values that may be of any size.
package jsonscan

import (
	"errors"
	"hash/crc32"
	"io"
	"strconv"
)

// ErrMalformed says that the input is not JSON.
var ErrMalformed = errors.New("the input is not JSON")

const (
	// maxDepth bounds the memory that skipping a value takes.
	maxDepth = 10000
	// maxNumber is more digits than any number that matters has.
	maxNumber = 32
	// maxKey is longer than any key that is looked for, so a cut key matches none.
	maxKey = 64
)

// Scanner reads JSON from a stream in constant memory, where encoding/json would
// hold the whole of a value. Each method consumes one value, and takes a value of
// another type as absent. The first error sticks and ends the input.
type Scanner struct {
	source io.Reader
	// window is the unread part of buffer[:filled].
	window []byte
	filled int
	buffer [16 << 10]byte
	err    error

	// While summing, sum covers the input up to buffer[summed].
	summing bool
	sum     uint32
	summed  int

	depth int
	// closers has the closing bracket of each container that skip is inside.
	closers []byte
	// kept is the decoded start of the last string read.
	kept []byte
	// encoded is room for one character.
	encoded [4]byte
}

// Reset starts on a new input.
func (s *Scanner) Reset(source io.Reader) {
	s.source, s.window, s.err, s.depth = source, nil, nil, 0
}

// Finish checks that nothing follows the value, and returns the first error. It
// reads malformed input to its end, so that what follows it can be read.
func (s *Scanner) Finish() error {
	s.Peek()
	if len(s.window) > 0 {
		s.fail()
	}
	if errors.Is(s.err, ErrMalformed) && s.source != nil {
		if _, err := io.Copy(io.Discard, s.source); err != nil {
			return err
		}
	}
	return s.err
}

func (s *Scanner) fail() {
	if s.err == nil {
		s.err = ErrMalformed
	}
	s.window = nil
}

// more reports whether the window has a byte, filling it if need be.
func (s *Scanner) more() bool {
	for len(s.window) == 0 && s.err == nil && s.source != nil {
		s.addToSum()
		n, err := s.source.Read(s.buffer[:])
		s.window, s.filled, s.summed = s.buffer[:n], n, 0
		if err == io.EOF {
			s.source = nil
		} else if err != nil {
			s.window, s.err = nil, err
		}
	}
	return len(s.window) > 0
}

// peekByte returns the next byte, even white space, or 0 if there is none.
func (s *Scanner) peekByte() byte {
	if len(s.window) == 0 && !s.more() {
		return 0
	}
	return s.window[0]
}

// next consumes a byte that has to be there.
func (s *Scanner) next() byte {
	if len(s.window) == 0 && !s.more() {
		s.fail()
		return 0
	}
	c := s.window[0]
	s.window = s.window[1:]
	return c
}

// Peek passes over white space and returns the next byte.
func (s *Scanner) Peek() byte {
	for ; len(s.window) > 0 || s.more(); s.window = s.window[1:] {
		if c := s.window[0]; c != ' ' && c != '\t' && c != '\n' && c != '\r' {
			return c
		}
	}
	return 0
}

// accept consumes c if it is next, after any white space.
func (s *Scanner) accept(c byte) bool {
	if (len(s.window) == 0 || s.window[0] != c) && s.Peek() != c {
		return false
	}
	s.window = s.window[1:]
	return true
}

func (s *Scanner) expect(c byte) {
	if !s.accept(c) {
		s.fail()
	}
}

// Object calls member for each key. member must consume the value, and the key is
// good only until it does.
func (s *Scanner) Object(member func(key []byte)) {
	s.container('{', '}', func() { member(s.key()) })
}

// Member calls read for the one key of an object that matters.
func (s *Scanner) Member(name string, read func()) {
	s.Object(func(key []byte) {
		if string(key) == name {
			read()
		} else {
			s.Skip()
		}
	})
}

// Sum returns a checksum of the text of the next value, which read must consume. Calls do not nest.
func (s *Scanner) Sum(read func()) uint32 {
	s.Peek()
	s.summing, s.sum, s.summed = true, 0, s.filled-len(s.window)
	read()
	s.addToSum()
	s.summing = false
	return s.sum
}

func (s *Scanner) addToSum() {
	if consumed := s.filled - len(s.window); s.summing {
		s.sum, s.summed = crc32.Update(s.sum, crc32.IEEETable, s.buffer[s.summed:consumed]), consumed
	}
}

// Array calls item for each element, which item must consume.
func (s *Scanner) Array(item func()) { s.container('[', ']', item) }

func (s *Scanner) container(opener, closer byte, element func()) {
	if !s.accept(opener) {
		s.Skip()
		return
	}
	if s.accept(closer) {
		return
	}
	s.depth++
	element()
	for s.accept(',') {
		element()
	}
	s.depth--
	s.expect(closer)
}

func (s *Scanner) key() []byte {
	s.readString(maxKey, nil)
	s.expect(':')
	return s.kept
}

// Skip consumes any value. It loops rather than recurses, since a model chooses how deep its arguments nest.
func (s *Scanner) Skip() {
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
func (s *Scanner) enter() (opened bool) {
	closer := byte(']')
	switch s.Peek() {
	case '{':
		closer = '}'
		fallthrough
	case '[':
		s.next()
		if s.depth+len(s.closers) >= maxDepth {
			s.fail()
		}
		opened = !s.accept(closer)
		if opened {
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

func (s *Scanner) literal(word string) {
	for i := range len(word) {
		if s.next() != word[i] {
			s.fail()
		}
	}
}

// IsTrue reports whether the value is true.
func (s *Scanner) IsTrue() bool {
	is := s.Peek() == 't'
	s.Skip()
	return is
}

// Number returns 0 for one that is too long or too large to mean anything.
func (s *Scanner) Number() float64 {
	if c := s.Peek(); c != '-' && !isDigit(c) {
		s.Skip()
		return 0
	}
	s.readNumber()
	n, err := strconv.ParseFloat(string(s.kept), 64)
	if err != nil || len(s.kept) > maxNumber {
		return 0
	}
	return n
}

func (s *Scanner) readNumber() {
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
func (s *Scanner) take(a, b byte) bool {
	c := s.peekByte()
	if c != a && c != b {
		return false
	}
	s.next()
	if len(s.kept) <= maxNumber {
		s.kept = append(s.kept, c)
	}
	return true
}

func (s *Scanner) digits() {
	if !isDigit(s.peekByte()) {
		s.fail()
	}
	for c := s.peekByte(); isDigit(c); c = s.peekByte() {
		s.take(c, c)
	}
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }
