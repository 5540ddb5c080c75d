package receiver

import (
	"context"
	"slices"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/receiver/internal/live"
	"github.com/clawguest/clawguest/report/receiver/internal/record"
)

// Outcome says what became of one of a guest's sandboxes.
type Outcome struct {
	Incarnation
	// Replaced means that another sandbox has the id. Alive means that this one's run still sends heartbeats.
	Replaced bool `json:"replaced,omitempty"`
	Alive    bool `json:"alive,omitempty"`
	// Status is empty once the sandbox's reports have aged out. A sandbox that was
	// replaced with its run still open is offline, unless it is alive.
	Status report.Status `json:"status,omitempty"`
	// Failure is the highest one that was active at its end, or now.
	Failure *report.Failure `json:"failure"`
	// FirstCause is the first failure that ended the agent or a turn. If none did, it
	// is the first that kept the agent from starting, or else the first other that did not recover.
	FirstCause *report.Failure `json:"first_cause"`
	// Endings has the causes that the platform has given its latest runs, in the order in which it gave them.
	Endings []report.Failure `json:"endings,omitempty"`
	// LastSeen is when the sandbox was last heard, and Offline lists its latest silences, oldest first.
	LastSeen time.Time `json:"last_seen"`
	Offline  []Period  `json:"offline"`
	// Memory belongs to its latest death, loss or lack of memory. It is nil if there was none, or nothing was measured.
	Memory *Curve `json:"memory"`
	// PostMortemAt is when its latest sealed post-mortem arrived, if it has one.
	PostMortemAt time.Time `json:"postmortem_at,omitzero"`
	// PostMortemOf is the failure that it is of, which need not be the latest. It is nil if that report is not stored.
	// PostMortemSeq is the seq of that report, and PostMortemFile a name for the file that tells it from the others.
	PostMortemOf   *report.Failure `json:"postmortem_of,omitempty"`
	PostMortemSeq  uint64          `json:"postmortem_seq,omitempty"`
	PostMortemFile string          `json:"postmortem_file,omitempty"`
}

// Period is a time in which a sandbox was offline.
type Period struct {
	// From is when it was last heard. To is the zero time if it has not come back.
	From time.Time `json:"from"`
	To   time.Time `json:"to,omitzero"`
}

// Curve is the memory use that led to a failure.
type Curve struct {
	Class report.Class `json:"class"`
	At    time.Time    `json:"at"`
	// Samples has the oldest first.
	Samples []MemorySample `json:"samples"`
}

// Outcomes lists what became of each sandbox that has had a guest's id, the current one first.
func (r *Receiver) Outcomes(ctx context.Context, id string) ([]Outcome, error) {
	v, err := r.readOne(ctx, id)
	if err != nil {
		return nil, err
	}
	var outcomes []Outcome
	for _, sandbox := range slices.Backward(v.Sandboxes) {
		outcome := Outcome{Incarnation: incarnationOf(sandbox), LastSeen: sandbox.LastSeen, Offline: []Period{}, PostMortemAt: sandbox.SealedAt}
		outcome.Endings, outcome.Replaced = v.CausesOf(sandbox.Name), sandbox.Name != v.Owner().Name
		for _, period := range sandbox.Offline {
			outcome.Offline = append(outcome.Offline, Period{From: period.From, To: period.To})
		}
		if !sandbox.Dropped {
			if err := r.completeOutcome(ctx, v, &outcome); err != nil {
				return nil, err
			}
		}
		outcomes = append(outcomes, outcome)
	}
	return outcomes, nil
}

// completeOutcome adds what a sandbox's reports say.
func (r *Receiver) completeOutcome(ctx context.Context, v live.View, o *Outcome) error {
	failures, err := r.store.FailuresAndRecoveries(ctx, v.ID, o.Name)
	if err != nil {
		return err
	}
	if sandbox := v.Sandbox(o.Name); sandbox.SealedSeq != 0 {
		sealed := describeSealed(v.ID, sandbox, failures)
		o.PostMortemOf, o.PostMortemSeq, o.PostMortemFile = sealed.Of, sealed.Seq, sealed.Name
	}
	o.FirstCause = firstCause(v.WithCauses(o.Name, failures))
	curve, err := r.store.LatestCurve(ctx, v.ID, o.Name)
	if err != nil {
		return err
	}
	if curve != nil {
		o.Memory = &Curve{Class: curve.Class, At: curve.At, Samples: memorySamples(curve.Samples)}
	}
	if o.Name == v.Owner().Name {
		doc := v.Status()
		o.Status, o.Failure, o.LastSeen, o.Alive = doc.Status, doc.Failure, doc.LastSeen, v.Heard
		return nil
	}
	reports, _, err := r.store.EssentialReports(ctx, v.ID, o.Name)
	if sandbox := v.Sandbox(o.Name); len(reports) > 0 || sandbox.Placeholder {
		presence := report.Presence{Alive: v.Now.Before(sandbox.AliveUntil), LastSeen: o.LastSeen}
		doc := v.Complete(record.FoldOf(reports).Document(v.ID, presence), sandbox, reports)
		o.Status, o.Failure, o.Alive = doc.Status, doc.Failure, presence.Alive && !doc.Terminal
	}
	return err
}

func firstCause(reports []report.Report) (first *report.Failure) {
	for i, r := range reports {
		if r.Failure == nil || record.SeverityOf(r.Failure) == record.Minor && recovers(r.Failure, reports[i:]) {
			continue
		}
		if first == nil || record.SeverityOf(r.Failure) > record.SeverityOf(first) {
			first = r.Failure
		}
	}
	return first
}

func recovers(failure *report.Failure, later []report.Report) bool {
	return slices.ContainsFunc(later, func(r report.Report) bool {
		return r.Recovery != nil && r.Recovery.Class == failure.Class && r.Recovery.Subject == failure.Subject
	})
}
