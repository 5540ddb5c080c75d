package record

import (
	"slices"
	"time"

	"github.com/clawguest/clawguest/report"
)

// This file groups a guest's failures into incidents. docs/explanation/hub.md gives the rules with examples.

const (
	// loopGap is the longest time between two crashes of one loop. It is twice the longest back-off of Kubernetes.
	loopGap = 10 * time.Minute
	// maxKnown bounds each list of the failures that an incident has had.
	maxKnown = 16
)

// Mark is what an announcement says of the guest's latest incident. Package receiver's Incident explains the fields.
type Mark struct {
	ID     string `json:"id,omitempty"`
	Alerts int    `json:"alerts,omitempty"`
	Open   bool   `json:"open,omitempty"`
}

// Incident lasts from a guest's first failure until it is well again.
type Incident struct {
	Mark
	// Known names the failures, other than crashes, that need no further alert while they last.
	Known   []string `json:"known,omitempty"`
	Crashes Crashes  `json:"crashes,omitzero"`
}

// Crashes is the latest series of deaths of the agent or a sidecar. It outlives its incident, since the next crash may show it to be a loop.
type Crashes struct {
	Count int `json:"count"`
	// First and Last are by the guest's clock, so a backlog keeps its gaps.
	First      time.Time     `json:"first"`
	Last       time.Time     `json:"last"`
	LongestGap time.Duration `json:"longest_gap,omitempty"`
	// HeardAt is when the receiver learned of the last.
	HeardAt time.Time `json:"heard_at"`
	// Unsettled means that the agent has not stayed up since. Known names the causes until it has.
	Unsettled bool     `json:"unsettled,omitempty"`
	Known     []string `json:"known,omitempty"`
	// Cause is the latest crash of a loop that has not settled, and is otherwise nil.
	Cause *report.Failure `json:"cause,omitempty"`
	// AgentDown means that the agent has not been ready since it died.
	AgentDown bool `json:"agent_down,omitempty"`
	// SettlesAt is when the agent will have stayed up for long enough. It is zero while it is not up.
	SettlesAt time.Time `json:"settles_at,omitzero"`
}

// Follow takes in the guest's next status. To see the same status again changes nothing, unless the time to settle has come.
func (n *Incident) Follow(doc report.Document, now time.Time, settleAfter time.Duration) {
	crashes, failure := &n.Crashes, doc.Failure
	isUp := doc.Ready() || doc.Status == report.StatusIdle
	isAftermath := failure != nil && crashes.explains(doc)
	crashes.count(doc, now)
	// A sidecar that has stayed stopped is still no news once its crash has settled.
	known := slices.Concat(n.Known, crashes.Known)
	crashes.settle(isUp, now, settleAfter)
	if isUp {
		slices.Sort(known)
		n.Known = slices.DeleteFunc(slices.Compact(known), func(key string) bool {
			return !slices.ContainsFunc(doc.Conditions, func(f report.Failure) bool { return causeKey(doc, f) == key })
		})
		if len(n.Known) == 0 {
			n.Known = nil // As it is read from the database, so that no write follows.
		}
	}
	switch {
	case failure != nil:
		n.add(doc, isAftermath)
	case doc.Status == report.StatusStopped:
		*n = Incident{Mark: Mark{ID: n.ID, Alerts: n.Alerts}}
	case isUp && !crashes.Unsettled:
		n.Open, n.Known = false, nil
	}
}

// AddPast takes in the ending of a run that is no longer the latest. It says nothing of the agent that runs now.
func (n *Incident) AddPast(doc report.Document) {
	if doc.Failure == nil {
		return
	}
	if key := causeKey(doc, *doc.Failure); !slices.Contains(n.Known, key) {
		n.Known = AppendCapped(slices.Clone(n.Known), key, maxKnown)
		n.alert(doc)
	}
}

// add takes in the highest failure of a status, and raises an alert if that is news.
func (n *Incident) add(doc report.Document, isAftermath bool) {
	key, known := causeKey(doc, *doc.Failure), &n.Known
	if slices.Contains(n.Known, key) || slices.Contains(n.Crashes.Known, key) {
		return
	}
	if isCrash(doc) && phaseOf(doc, *doc.Failure) == "" && n.Crashes.Unsettled && !isAftermath {
		known = &n.Crashes.Known
	}
	*known = AppendCapped(slices.Clone(*known), key, maxKnown)
	if !isAftermath || !n.Open {
		n.alert(doc)
	}
}

func (n *Incident) alert(doc report.Document) {
	if !n.Open {
		// A guest that is forgotten and sends its reports again gets the same id, and so no second event.
		n.Mark = Mark{ID: digest(doc.ID, doc.Incarnation, FailureKey(*doc.Failure)), Open: true}
	}
	n.Alerts++
}

// causeKey names a failure without its time, so that a repeat has the same key.
func causeKey(doc report.Document, f report.Failure) string {
	if f.Source == report.SourcePlatform {
		// Each of the platform's endings is news, even where the guest has given the class.
		return digest(doc.Incarnation, FailureKey(f))
	}
	return digest(doc.Incarnation, f.Class, f.Subject, phaseOf(doc, f))
}

// phaseOf returns the status if it shows that the agent will not come back by itself, which is news whatever the cause.
func phaseOf(doc report.Document, f report.Failure) report.Status {
	if doc.Status == report.StatusOffline || doc.Status == report.StatusStopped || doc.Status == report.StatusBootstrapFailed && f.Subject == report.Agent {
		return doc.Status
	}
	return ""
}

// isCrash reports whether a status's highest failure is the death of the agent or of a sidecar.
func isCrash(doc report.Document) bool {
	f := doc.Failure
	if f == nil || doc.Status == report.StatusOffline || f.Class == report.Terminated {
		return false
	}
	info, _ := f.Class.Info()
	exitedAfterTurn := SeverityOf(f) == EndsWork && f.Evidence.ExitCode != nil
	return f.Class == report.SidecarStopped || !doc.Ready() && (info.Status == report.StatusStopped || f.Class == report.StartFailed || exitedAfterTurn)
}

// explains reports whether a status's highest failure only follows from a death that is known already.
func (c *Crashes) explains(doc report.Document) bool {
	if !c.Unsettled || phaseOf(doc, *doc.Failure) != "" {
		return false
	}
	class := doc.Failure.Class
	return class == report.TurnInterrupted || c.AgentDown && (class == report.SidecarStopped || class == report.StartFailed)
}

// count adds the crash that a status shows, unless it has been counted.
func (c *Crashes) count(doc report.Document, now time.Time) {
	if !isCrash(doc) {
		return
	}
	failure := *doc.Failure
	ofAgent := failure.Class != report.SidecarStopped
	if c.AgentDown || !ofAgent && c.Count > 0 && !failure.At.After(c.Last) {
		if failure.At.After(c.Last) {
			c.Last, c.HeardAt = failure.At, now
		}
		return
	}
	if gap := failure.At.Sub(c.Last).Abs(); c.Count > 0 && gap < loopGap {
		failure.Evidence.PostMortem = nil
		c.Cause, c.LongestGap = &failure, max(c.LongestGap, gap)
	} else {
		*c = Crashes{First: failure.At}
	}
	c.Count++
	c.Last, c.HeardAt, c.Unsettled, c.AgentDown, c.SettlesAt = failure.At, now, true, ofAgent, time.Time{}
}

// settle times how long the agent has been up. A loop needs more than twice its longest gap, or a slow one would seem to recover each time.
func (c *Crashes) settle(isUp bool, now time.Time, settleAfter time.Duration) {
	if c.AgentDown && now.Sub(c.HeardAt) >= loopGap {
		// A run that begins this long after a loop is no part of it.
		c.Cause = nil
	}
	switch {
	case !c.Unsettled:
	case !isUp:
		c.SettlesAt = time.Time{}
	case c.SettlesAt.IsZero() && c.Cause == nil:
		c.AgentDown, c.SettlesAt = false, now.Add(settleAfter)
	case c.SettlesAt.IsZero():
		c.AgentDown, c.SettlesAt = false, now.Add(2*(settleAfter+c.LongestGap))
	case !now.Before(c.SettlesAt):
		c.Unsettled, c.Known, c.Cause, c.SettlesAt = false, nil, nil, time.Time{}
	}
}

// Loop returns the latest crash if the guest, whose status is doc, is in a crash loop. Otherwise it returns nil.
func (r *Record) Loop(doc report.Document) *report.Failure {
	if doc.Terminal || doc.Status == report.StatusOffline {
		return nil
	}
	return r.Incident.Crashes.Cause
}
