package record

import (
	"slices"
	"strings"

	"github.com/clawguest/clawguest/report"
)

// classPhrases has the page's names for the classes that it does not simply spell out.
var classPhrases = map[report.Class]string{
	report.OOMKilled:     "out of memory",
	report.ToolOOMKilled: "tool out of memory",
	report.PidsExhausted: "out of processes",
}

// HasWord reports whether a word of a search, after [Normalize], finds every guest of the group. It does if it is
// in the group's names, or begins a word by which the page calls the group. Those words are not stored, so they may change.
func (g Group) HasWord(word string) bool {
	phrases := classPhrases[report.Class(g.Class)]
	switch g.ShownAs() {
	case Died:
		phrases += " stopped by a failure"
	case string(report.StatusStopped):
		phrases += " stopped cleanly"
	}
	if g.Tier == TierAttention {
		phrases += " needs attention"
	}
	return strings.Contains(Normalize(strings.Join([]string{string(g.Status), g.ShownAs(), g.Class, g.Reason}, " ")), word) ||
		slices.ContainsFunc(strings.Fields(phrases), func(own string) bool { return strings.HasPrefix(own, word) })
}

// evidenceWords returns what the page shows of a failure beside its class, for a search.
func evidenceWords(f report.Failure) []string {
	words := []string{Label(f.Evidence.Signal), Label(f.Evidence.WaitingOn), Label(f.Evidence.Program)}
	if f.Source == report.SourcePlatform {
		words = append(words, "from the platform")
	}
	return slices.DeleteFunc(words, func(word string) bool { return word == "" })
}
