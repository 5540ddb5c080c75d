package jsonscan

import (
	"hash/crc32"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// Text returns at most the first limit bytes of a string. The cut may split a character.
func (s *Scanner) Text(limit int) string { return s.SummedText(limit, nil) }

// SummedText is Text that also adds the whole of the string to a checksum.
func (s *Scanner) SummedText(limit int, sum *uint32) string {
	if s.Peek() != '"' {
		s.Skip()
		return ""
	}
	s.readString(limit, sum)
	return string(s.kept)
}

// readString decodes the first limit bytes of a string into kept, and checks the rest.
func (s *Scanner) readString(limit int, sum *uint32) {
	s.expect('"')
	// Most strings have no escape, and end within the window.
	if sum == nil {
		if n := plainLength(s.window); n < len(s.window) && s.window[n] == '"' {
			s.kept, s.window = append(s.kept[:0], s.window[:min(n, limit)]...), s.window[n+1:]
			return
		}
	}
	s.kept = s.kept[:0]
	keep := func(piece []byte) {
		s.kept = append(s.kept, piece[:min(len(piece), limit-len(s.kept))]...)
		if sum != nil {
			*sum = crc32.Update(*sum, crc32.IEEETable, piece)
		}
	}
	// high is the first half of a surrogate pair, while the second may yet follow.
	var high rune
	keepRune := func(r rune) { keep(utf8.AppendRune(s.encoded[:0], r)) }
	for s.more() {
		if high != 0 && s.window[0] != '\\' {
			keepRune(utf8.RuneError)
			high = 0
		}
		plain := plainLength(s.window)
		keep(s.window[:plain])
		s.window = s.window[plain:]
		if len(s.window) == 0 {
			continue
		}
		switch s.next() {
		case '"':
			return
		case '\\':
			high = pair(high, s.escape(), keepRune)
		default:
			s.fail()
		}
	}
	s.fail()
}

// special marks the bytes that end a plain stretch of a string: a quote, a backslash and the control characters.
var special = func() (marks [256]bool) {
	for c := range ' ' {
		marks[c] = true
	}
	marks['"'], marks['\\'] = true, true
	return marks
}()

// plainLength returns the length of the start of text that has no special byte.
func plainLength(text []byte) int {
	for n, c := range text {
		if special[c] {
			return n
		}
	}
	return len(text)
}

// pair passes on what high and r stand for, and returns r if it has to wait for its other half.
func pair(high, r rune, keep func(rune)) rune {
	if high != 0 {
		joined := utf16.DecodeRune(high, r)
		keep(joined)
		if joined != utf8.RuneError {
			return 0
		}
	}
	if 0xD800 <= r && r < 0xDC00 {
		return r
	}
	keep(r)
	return 0
}

// escape reads what follows a backslash.
func (s *Scanner) escape() rune {
	c := s.next()
	if i := strings.IndexByte(`"\/bfnrt`, c); i >= 0 {
		return rune("\"\\/\b\f\n\r\t"[i])
	}
	if c != 'u' {
		s.fail()
	}
	var r rune
	for range 4 {
		digit := strings.IndexByte("0123456789abcdefABCDEF", s.next())
		if digit < 0 {
			s.fail()
			return 0
		}
		if digit >= 16 {
			digit -= 6
		}
		r = r<<4 | rune(digit)
	}
	return r
}
