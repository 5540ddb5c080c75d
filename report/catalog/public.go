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

// Public describes a failure for a hub, with no text from the guest in it. The failure only
// chooses one of this release's sentences by its id, and gives its numbers. If that sentence
// needs a name, or a number that is missing, the class's own is used instead.
// known is false for a class that this release does not know.
func Public(failure report.Failure) (public Cause, known bool) {
	info, known := failure.Class.Info()
	cause, facts := causeOf(failure), Facts{Evidence: failure.Evidence}
	if facts.Program != report.Agent {
		facts.Program = ""
	}
	if failure.Class == report.SidecarStopped {
		cause.Sentence = strings.ReplaceAll(cause.Sentence, "{name}", "a process that the agent needs")
	}
	fill := func(sentence, otherwise string) string {
		sentence = anonymous.Replace(sentence)
		if sentence == "" || slices.ContainsFunc(blanks(sentence), facts.lacks) {
			return otherwise
		}
		return facts.fill(sentence)
	}
	remedy := rewordLike(failure.Remedy, fill(cause.Remedy, info.Remedy))
	return Cause{
		ID: cause.ID, Class: info.Class, Reason: cause.Reason,
		Sentence: fill(cause.Sentence, info.Summary), Remedy: remedy, Guidance: fill(cause.Guidance, ""),
	}, known
}

// causeOf returns the entry that a failure was made from. Where that cannot be known, it
// returns only what is true of any failure with that class and reason.
func causeOf(failure report.Failure) Cause {
	var candidates []Cause
	for _, c := range causes {
		if c.Class != failure.Class || c.Reason != failure.Reason {
			continue
		}
		if c.ID == failure.CauseID {
			return c
		}
		if ForAnyAgent(c) == c {
			candidates = append(candidates, c)
		}
	}
	if len(candidates) == 0 {
		return Cause{}
	}
	// An id that this release does not know names a cause that is none of the candidates.
	if len(candidates) == 1 && failure.CauseID == "" {
		return candidates[0]
	}
	general := Cause{Reason: failure.Reason}
	if general.Reason != "" {
		info, _ := failure.Class.Info()
		general.Sentence = info.Summary + ": " + strings.ReplaceAll(general.Reason, "_", " ")
	}
	return general
}

// blanks returns the names of the blanks in a sentence.
func blanks(sentence string) (names []string) {
	for _, rest := range strings.Split(sentence, "{")[1:] {
		name, _, _ := strings.Cut(rest, "}")
		names = append(names, name)
	}
	return names
}

// lacks reports whether a blank has no value that a hub may repeat.
func (f *Facts) lacks(blank string) bool {
	switch blank {
	case "name", "other":
		return true
	case "command":
		return false
	case "signal":
		return !slices.Contains(strings.Fields(signals), f.Signal)
	default:
		value := f.value(blank)
		return value == (&Facts{}).value(blank) || strings.HasPrefix(value, "-")
	}
}
