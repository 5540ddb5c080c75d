package catalog

import (
	"slices"
	"strings"

	"github.com/clawguest/clawguest/report"
)

// anonymous rewords a sentence without the names in it.
var anonymous = strings.NewReplacer(
	"repository {name}", "a repository", "repositories {name} and {other}", "two repositories", "file {name}", "a required file",
	"tool {name}", "a required tool", "the required {other}", "required", "variable {name}", "a required variable",
	"sidecar {name}", "a sidecar", "config {name}", "config", "agent's {name} calls", "agent's tool calls", "Your {name} calls", "Your tool calls",
)

// signals are the names that a hub repeats, since the evidence's is the guest's own text.
const signals = `SIGHUP SIGINT SIGQUIT SIGILL SIGTRAP SIGABRT SIGBUS SIGFPE SIGKILL SIGUSR1 SIGSEGV SIGUSR2
	SIGPIPE SIGALRM SIGTERM SIGXCPU SIGXFSZ SIGSYS`

// Public words a failure for a hub, with no text from the guest in it. The failure
// only chooses one of this release's sentences, and gives its numbers. Where the
// sentence needs a name, or a number that is missing, the class's own stands in.
// known is false for a class that this release does not know.
func Public(failure report.Failure) (public Cause, known bool) {
	info, known := failure.Class.Info()
	cause, facts := causeOf(failure), Facts{Evidence: failure.Evidence}
	if failure.Class == report.SidecarStopped {
		cause.Sentence = strings.ReplaceAll(cause.Sentence, "{name}", "a process that the agent needs")
	}
	fill := func(sentence, otherwise string) string {
		sentence = anonymous.Replace(sentence)
		if _, blanks := split(sentence); sentence == "" || slices.ContainsFunc(blanks, facts.lacks) {
			return otherwise
		}
		return facts.fill(sentence)
	}
	return Cause{
		Class: info.Class, Reason: cause.Reason,
		Sentence: fill(cause.Sentence, info.Summary), Remedy: fill(cause.Remedy, info.Remedy), Guidance: fill(cause.Guidance, ""),
	}, known
}

// causeOf finds the entry that a failure was made from, or gives the zero value. Where
// several share a reason, the message's wording tells which.
func causeOf(failure report.Failure) Cause {
	candidates := slices.DeleteFunc(Causes(), func(c Cause) bool { return c.Class != failure.Class || c.Reason != failure.Reason })
	if len(candidates) > 1 {
		candidates = slices.DeleteFunc(candidates, func(c Cause) bool { return !fits(failure.Message, c.Sentence) })
	}
	// A cause that is reworded for another kind of agent may differ only in its remedy.
	if i := slices.IndexFunc(candidates, func(c Cause) bool { return c.Remedy != "" && fits(failure.Remedy, c.Remedy) }); i >= 0 {
		return candidates[i]
	}
	if len(candidates) == 0 {
		return Cause{}
	}
	return candidates[0]
}

// fits reports whether message could be sentence with its blanks filled.
func fits(message, sentence string) (found bool) {
	pieces, _ := split(sentence)
	for _, piece := range pieces {
		if _, message, found = strings.Cut(message, piece); !found {
			return false
		}
	}
	return true
}

// split gives a sentence's fixed pieces, and the names of the blanks between them.
func split(sentence string) (pieces, blanks []string) {
	for {
		piece, rest, found := strings.Cut(sentence, "{")
		if pieces = append(pieces, piece); !found {
			return pieces, blanks
		}
		var blank string
		blank, sentence, _ = strings.Cut(rest, "}")
		blanks = append(blanks, blank)
	}
}

// lacks reports whether a blank has no value that a hub may repeat.
func (f *Facts) lacks(blank string) bool {
	switch blank {
	case "name", "other":
		return true
	case "signal":
		return !slices.Contains(strings.Fields(signals), f.Signal)
	default:
		value := f.value(blank)
		return value == (&Facts{}).value(blank) || strings.HasPrefix(value, "-")
	}
}
