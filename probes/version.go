package probes

import (
	"strconv"
	"strings"
)

// These limits keep a hash or a build number from being taken for a version.
const (
	maxVersionParts  = 4
	maxVersionDigits = 9
)

// parseVersion returns text without leading zeros if it is dotted numbers, and otherwise "".
func parseVersion(text string) string {
	parts := strings.Split(text, ".")
	for i, part := range parts {
		n, err := strconv.ParseUint(part, 10, 32)
		if err != nil || len(part) > maxVersionDigits || i == maxVersionParts {
			return ""
		}
		parts[i] = strconv.FormatUint(n, 10)
	}
	return strings.Join(parts, ".")
}

// findVersion returns the first dotted number in a program's output, or else a bare
// number that is a word of its first line, as in "less 590". It returns "" if there is neither.
func findVersion(text string) string {
	for number := range strings.FieldsFuncSeq(text, func(c rune) bool { return c != '.' && (c < '0' || c > '9') }) {
		if found := parseVersion(strings.Trim(number, ".")); strings.Contains(found, ".") {
			return found
		}
	}
	first, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	for word := range strings.FieldsSeq(first) {
		if found := parseVersion(strings.TrimPrefix(word, "v")); found != "" {
			return found
		}
	}
	return ""
}
