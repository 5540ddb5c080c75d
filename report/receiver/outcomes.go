package receiver

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
)

// Outcome says what became of one of a guest's sandboxes.
type Outcome struct {
	Incarnation
	// Status is empty once the sandbox's reports have aged out. A sandbox that was
	// replaced with its run still open is offline.
	Status report.Status `json:"status,omitempty"`
	// Failure is the highest one in force at its end, or now.
	Failure *report.Failure `json:"failure"`
	// FirstCause is the first failure that ended the agent or a turn. If none did, it
	// is the first that kept the agent from starting, or else the first other that did not recover.
	FirstCause *report.Failure `json:"first_cause"`
	// LastSeen is when the sandbox was last heard, and Offline lists its latest silences, oldest first.
	LastSeen time.Time `json:"last_seen"`
	Offline  []Period  `json:"offline"`
	// Memory belongs to its latest death, loss or lack of memory. It is nil if there was none, or nothing was measured.
	Memory *Curve `json:"memory"`
	// PostMortemAt is when its latest sealed post-mortem arrived, if it has one.
	PostMortemAt time.Time `json:"postmortem_at,omitzero"`
}

// Outcomes lists what became of each sandbox that has had a guest's id, the current one first.
func (r *Receiver) Outcomes(ctx context.Context, id string) ([]Outcome, error) {
	s, err := r.readOne(ctx, id)
	if err != nil {
		return nil, err
	}
	var outcomes []Outcome
	for _, x := range slices.Backward(s.Sandboxes) {
		outcome := Outcome{Incarnation: x.Incarnation, LastSeen: x.LastSeen, Offline: append([]Period{}, x.Offline...), PostMortemAt: x.SealedAt}
		if !x.Dropped {
			if err := r.complete(ctx, s, &outcome); err != nil {
				return nil, err
			}
		}
		outcomes = append(outcomes, outcome)
	}
	return outcomes, nil
}

// complete adds what a sandbox's reports say.
func (r *Receiver) complete(ctx context.Context, s reading, o *Outcome) error {
	failures, err := r.reportsWhere(ctx, s.id, o.Name, failuresAndCures)
	if err != nil {
		return err
	}
	if o.Memory, err = r.curve(ctx, s.id, o.Name); err != nil {
		return fmt.Errorf("cannot read the memory curve of %q: %w", s.id, err)
	}
	if o.FirstCause = firstCause(failures); o.Name == s.holder().Name {
		doc := s.status()
		o.Status, o.Failure, o.LastSeen = doc.Status, doc.Failure, doc.LastSeen
		return nil
	}
	reports, err := r.reportsWhere(ctx, s.id, o.Name, essentialOnly)
	if err == nil && len(reports) == 0 {
		// Version 1 of the tables marked the holder's alone.
		reports, err = r.reportsWhere(ctx, s.id, o.Name, everyReport)
	}
	if len(reports) > 0 {
		doc := foldOf(reports).Document(s.id, report.Presence{LastSeen: o.LastSeen})
		o.Status, o.Failure = doc.Status, doc.Failure
	}
	return err
}

func firstCause(reports []report.Report) (first *report.Failure) {
	for i, r := range reports {
		if r.Failure == nil || gravity(r.Failure) == 0 && recovers(r.Failure, reports[i:]) {
			continue
		}
		if first == nil || gravity(r.Failure) > gravity(first) {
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

func gravity(failure *report.Failure) int {
	info, _ := failure.Class.Info()
	switch {
	case info.Status == report.StatusStopped, catalog.IsFailedTurn(failure.Class):
		return 2
	case info.Status == report.StatusWorkspaceIncomplete, info.Status == report.StatusBootstrapFailed:
		return 1
	default:
		return 0
	}
}
