package version

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// Compare orders two versions as [cmp.Compare] does. A version is dotted numbers, with
// an optional "v" before them and an optional suffix after a dash. A missing number
// counts as zero, so "22" equals "22.0" and "" precedes every release.
//
// A numeric suffix marks a correction, which follows its release. Any other marks a
// pre-release, which precedes it: 2026.7.1-beta.2, 2026.7.1, 2026.7.1-2.
func Compare(a, b string) int {
	numbersA, suffixA := split(a)
	numbersB, suffixB := split(b)
	length := max(len(numbersA), len(numbersB))
	pad := func(numbers []int) []int { return append(numbers, make([]int, length-len(numbers))...) }
	return cmp.Or(slices.Compare(pad(numbersA), pad(numbersB)), slices.Compare(suffixA, suffixB))
}

// split returns a version's numbers, and a sort key for its suffix. What is not a number counts as zero.
func split(version string) (numbers, suffixKey []int) {
	release, suffix, _ := strings.Cut(strings.TrimPrefix(version, "v"), "-")
	for part := range strings.SplitSeq(release, ".") {
		number, _ := strconv.Atoi(part)
		numbers = append(numbers, number)
	}
	if correction, err := strconv.Atoi(cmp.Or(suffix, "0")); err == nil {
		return numbers, []int{0, correction}
	}
	stage, count, _ := strings.Cut(suffix, ".")
	number, _ := strconv.Atoi(count)
	return numbers, []int{-1, slices.Index([]string{"alpha", "beta", "rc"}, stage), number}
}
