package version

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Range is a set of versions, written as in the engines of an npm package: ">=22.19 <23 || ^24.15".
// The zero Range holds every version.
type Range struct {
	// spans are the alternatives.
	spans []span
}

// span holds the versions from one up to, and not including, another. An empty bound is none.
type span struct{ from, below string }

// ParseRange reads comparisons, ^ and ~, wildcards such as 22.x, and "a - b". It takes no pre-releases.
func ParseRange(text string) (Range, error) {
	var r Range
	for alternative := range strings.SplitSeq(text, "||") {
		terms := strings.Fields(alternative)
		if len(terms) == 3 && terms[1] == "-" {
			terms = []string{">=" + terms[0], "<=" + terms[2]}
		}
		var all span
		for len(terms) > 0 {
			term := terms[0]
			// An operator may stand apart from its version.
			terms = terms[1:]
			if strings.Trim(term, operators) == "" && len(terms) > 0 {
				term, terms = term+terms[0], terms[1:]
			}
			one, ok := parseTerm(term)
			if !ok {
				return Range{}, fmt.Errorf("cannot read %q in a range of versions", term)
			}
			all = all.within(one)
		}
		r.spans = append(r.spans, all)
	}
	return r, nil
}

const operators = "<>=^~"

func parseTerm(term string) (s span, ok bool) {
	rest := strings.TrimLeft(term, operators)
	var numbers []int
	for part := range strings.SplitSeq(strings.TrimPrefix(rest, "v"), ".") {
		if part == "x" || part == "X" || part == "*" {
			break
		}
		number, err := strconv.ParseUint(part, 10, 30)
		if err != nil {
			return span{}, false
		}
		numbers = append(numbers, int(number))
	}
	if len(numbers) == 0 {
		return span{}, true
	}
	// after is the first version that does not begin with that many of the numbers.
	after := func(count int) string {
		next := slices.Clone(numbers[:min(count, len(numbers))])
		next[len(next)-1]++
		return dotted(next)
	}
	first, past := dotted(numbers), after(len(numbers))
	nonZero := slices.IndexFunc(numbers, func(n int) bool { return n != 0 })
	s, ok = map[string]span{
		"": {first, past}, "=": {first, past}, ">=": {from: first}, ">": {from: past}, "<": {below: first}, "<=": {below: past},
		"~": {first, after(2)}, "^": {first, after(cmp.Or(nonZero+1, len(numbers)))},
	}[term[:len(term)-len(rest)]]
	return s, ok
}

func dotted(numbers []int) string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(numbers), "[]"), " ", ".")
}

// within narrows s to what other holds too.
func (s span) within(other span) span {
	if Compare(other.from, s.from) > 0 {
		s.from = other.from
	}
	if other.below != "" && (s.below == "" || Compare(other.below, s.below) < 0) {
		s.below = other.below
	}
	return s
}

// Holds reports whether the version is in the range.
func (r Range) Holds(version string) bool {
	return len(r.spans) == 0 || slices.ContainsFunc(r.spans, func(s span) bool {
		return Compare(version, s.from) >= 0 && (s.below == "" || Compare(version, s.below) < 0)
	})
}

// Least is the lowest version in the range, or "0".
func (r Range) Least() string {
	if len(r.spans) == 0 {
		return "0"
	}
	return cmp.Or(slices.MinFunc(r.spans, func(a, b span) int { return Compare(a.from, b.from) }).from, "0")
}

// String gives the range in words, which a chat does not take for markup.
func (r Range) String() string {
	var alternatives []string
	for _, s := range r.spans {
		if from := cmp.Or(s.from, "0"); s.below == "" {
			alternatives = append(alternatives, from+" and up")
		} else {
			alternatives = append(alternatives, from+" to below "+s.below)
		}
	}
	return strings.Join(alternatives, ", or ")
}
