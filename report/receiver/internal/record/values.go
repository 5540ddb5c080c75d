package record

import (
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// Label makes a guest's text fit for an indexed column.
func Label[T ~string](text T) string { return Printable(string(text), 64) }

// Printable shortens text, and removes the characters that PostgreSQL might refuse.
func Printable(text string, maxBytes int) string {
	return strings.Map(func(r rune) rune {
		if r == utf8.RuneError || !unicode.IsPrint(r) {
			return -1
		}
		return r
	}, text[:min(len(text), maxBytes)])
}

// Instant converts a stored time.
func Instant(milliseconds int64) time.Time { return time.UnixMilli(milliseconds).UTC() }

// Later returns the later of two times.
func Later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// Earlier returns the earlier of two times.
func Earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

// AppendCapped adds item to list, and drops the oldest items if that would make more than limit. It reuses list's array.
func AppendCapped[T any](list []T, item T, limit int) []T {
	return append(slices.Delete(list, 0, max(0, len(list)+1-limit)), item)
}
