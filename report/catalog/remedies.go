package catalog

import (
	"cmp"
	"slices"
	"strings"

	"github.com/clawguest/clawguest/report"
)

// Remedies holds one agent's own versions of general causes, by the general cause's id.
// A version differs only in its remedy, and has an id of its own, by which a hub finds it.
type Remedies map[string]Cause

// For returns the agent's version of a cause, or the cause itself if the agent has none.
func (r Remedies) For(c Cause) Cause { return cmp.Or(r[c.ID], c) }

// ForAnyAgent returns the general cause that c is one agent's version of, or else c.
func ForAnyAgent(c Cause) Cause { return cmp.Or(generalCauses[c.ID], c) }

// generalCauses maps the id of each agent's version to the cause that it was made from.
var generalCauses = map[string]Cause{}

// remedy is an agent's own remedy for a general cause.
type remedy struct {
	general Cause
	text    string
}

// remedies registers an agent's versions. The id of each is the general cause's, followed by the agent's name.
func remedies(agent string, list []remedy) Remedies {
	versions := Remedies{}
	for _, r := range list {
		version := r.general
		version.ID, version.Remedy = r.general.ID+"_"+agent, r.text
		versions[r.general.ID] = cause(version)
		generalCauses[version.ID] = r.general
	}
	return versions
}

// Rewording replaces advice that does not fit some runs. It maps each such phrase to its replacement.
type Rewording map[string]string

var (
	// ForSealedRun is for a run that has --seal-to already.
	ForSealedRun = Rewording{"With --seal-to, the post-mortem": "The sealed post-mortem"}
	// ForStalledStream is for a stream's agent in a turn, which cannot be restarted while its reader waits.
	ForStalledStream = Rewording{"Restart the agent": "Stop the run and start a new one", "restart the agent": "stop the run and start a new one"}
)

// Apply rewords a remedy.
func (r Rewording) Apply(remedy string) string {
	for phrase, replacement := range r {
		remedy = strings.ReplaceAll(remedy, phrase, replacement)
	}
	return remedy
}

// rewordLike applies to remedy the rewordings that a guest has applied to its own.
func rewordLike(guests, remedy string) string {
	for _, rewording := range []Rewording{ForSealedRun, ForStalledStream} {
		for _, replacement := range rewording {
			if strings.Contains(guests, replacement) {
				remedy = rewording.Apply(remedy)
			}
		}
	}
	return remedy
}

// OfferWithdrawal adds `clawguest withdraw` to the remedy of a gate's failure that a mistyped name would give.
// Such a check can never pass, and so would stay in the status.
func OfferWithdrawal(failure *report.Failure) {
	if slices.Contains([]string{GateToolMissing.ID, GateEnvUnset.ID, RepoMissing.ID, FileMissing.ID}, failure.CauseID) {
		failure.Remedy += " If the name is mistyped, clear this with clawguest withdraw '" + strings.ReplaceAll(failure.Subject, "'", `'\''`) + "'."
	}
}
