package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// The limits of a run's labels. A value can hold the name of any Kubernetes object.
const (
	MaxLabels          = 16
	MaxLabelKeyBytes   = 63
	MaxLabelValueBytes = 253
)

// ParseLabels reads labels that are each written as KEY=VALUE. Of two with one key, the later counts.
func ParseLabels(pairs []string) (map[string]string, error) {
	if len(pairs) == 0 {
		return nil, nil
	}
	labels := map[string]string{}
	for _, pair := range pairs {
		key, value, found := strings.Cut(pair, "=")
		if !found {
			return nil, fmt.Errorf("a label is KEY=VALUE, such as team=payments, not %.80q", pair)
		}
		labels[strings.TrimSpace(key)] = strings.TrimSpace(value)
	}
	return labels, CheckLabels(labels)
}

// CheckLabels says which limit the labels break, if any.
func CheckLabels(labels map[string]string) error {
	if len(labels) > MaxLabels {
		return fmt.Errorf("there may be %d labels, and there are %d", MaxLabels, len(labels))
	}
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		switch value := labels[key]; {
		case key == "" || len(key) > MaxLabelKeyBytes || strings.ContainsFunc(key, isNotForKey):
			return fmt.Errorf("a label's key is 1 to %d ASCII letters, digits and any of . _ - /, not %.80q", MaxLabelKeyBytes, key)
		case len(value) > MaxLabelValueBytes:
			return fmt.Errorf("a label's value may have %d bytes, and that of %s has %d", MaxLabelValueBytes, key, len(value))
		case !utf8.ValidString(value) || strings.ContainsFunc(value, func(r rune) bool { return !unicode.IsPrint(r) }):
			return fmt.Errorf("a label's value is printable text on one line, and that of %s is %q", key, value)
		}
	}
	return nil
}

func isNotForKey(r rune) bool {
	return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("._-/", r)
}
