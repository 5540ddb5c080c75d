package catalog

import (
	"slices"
	"strings"

	"github.com/clawguest/clawguest/report"
)

// Termination words a failure for a container's termination message. The first line is "CLASS: MESSAGE",
// followed by " [REASON]" if there is a reason. The second is the remedy.
func Termination(failure report.Failure) string {
	first := string(failure.Class) + ": " + strings.Join(strings.Fields(failure.Message), " ")
	if failure.Reason != "" {
		first += " [" + failure.Reason + "]"
	}
	return strings.TrimSuffix(first+"\n"+failure.Remedy, "\n") + "\n"
}

// ParseTermination reads the class and the reason from what [Termination] wrote. The agent can write that file
// too, so it returns only a class of this release's, and a reason that one of its causes has or else none.
func ParseTermination(message string) (class report.Class, reason string, ok bool) {
	first, _, _ := strings.Cut(message, "\n")
	name, rest, found := strings.Cut(strings.TrimSpace(first), ": ")
	info, known := report.Class(name).Info()
	if !found || !known || info.Class == report.GuestLost {
		return "", "", false
	}
	i := slices.IndexFunc(causes, func(c Cause) bool {
		return c.Class == info.Class && c.Reason != "" && strings.HasSuffix(rest, " ["+c.Reason+"]")
	})
	if i < 0 {
		return info.Class, "", true
	}
	return info.Class, causes[i].Reason, true
}
