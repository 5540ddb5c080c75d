package probes

import (
	"cmp"
	"strconv"
	"strings"
)

// version is a list of numbers, in which a missing one counts as zero.
type version []int

// Bounds that keep a hash or a build number from passing for a version.
const (
	maxVersionParts  = 4
	maxVersionDigits = 9
)

// parseVersion accepts dotted numbers and nothing else.
func parseVersion(text string) (v version, ok bool) {
	for part := range strings.SplitSeq(text, ".") {
		n, err := strconv.Atoi(part)
		if err != nil || part[0] < '0' || len(part) > maxVersionDigits || len(v) == maxVersionParts {
			return nil, false
		}
		v = append(v, n)
	}
	return v, true
}

// findVersion picks the first dotted number out of what a program printed, or
// else a bare number that is a word of its first line, as in "less 590".
func findVersion(text string) version {
	for number := range strings.FieldsFuncSeq(text, func(c rune) bool { return c != '.' && (c < '0' || c > '9') }) {
		if v, _ := parseVersion(strings.Trim(number, ".")); len(v) > 1 {
			return v
		}
	}
	first, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	for word := range strings.FieldsSeq(first) {
		if v, ok := parseVersion(strings.TrimPrefix(word, "v")); ok {
			return v
		}
	}
	return nil
}

func (v version) less(other version) bool {
	part := func(v version, i int) int {
		if i < len(v) {
			return v[i]
		}
		return 0
	}
	for i := range maxVersionParts {
		if order := cmp.Compare(part(v, i), part(other, i)); order != 0 {
			return order < 0
		}
	}
	return false
}

func (v version) String() string {
	parts := make([]string, len(v))
	for i, n := range v {
		parts[i] = strconv.Itoa(n)
	}
	return strings.Join(parts, ".")
}
