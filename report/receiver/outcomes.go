package receiver

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/clawguest/clawguest/internal/reporting/catalog"
	"github.com/clawguest/clawguest/report"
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
}

// Outcomes lists what became of each sandbox that has had a guest's id, the current one first.
func (r *Receiver) Outcomes(ctx context.Context, id string) ([]Outcome, error) {
	current, ok := r.Guest(id)
	if !ok {
		return nil, ErrUnknownGuest
	}
	var outcomes []Outcome
	for _, incarnation := range r.Incarnations(id) {
		reports, err := r.store.reports(ctx, id, incarnation.Name, 0, allReports)
		if err != nil {
			return nil, fmt.Errorf("cannot read the reports of %q: %w", id, err)
		}
		outcome, doc := Outcome{Incarnation: incarnation, FirstCause: firstCause(reports)}, current
		if incarnation.Name != current.Incarnation {
			var lastSeen time.Time
			if len(reports) > 0 {
				lastSeen = reports[len(reports)-1].At
			}
			essential, err := r.store.essentialReports(id, incarnation.Name)
			if err != nil {
				return nil, fmt.Errorf("cannot read the reports of %q: %w", id, err)
			}
			if len(essential) == 0 {
				essential = reports
			}
			doc = foldOf(essential).Document(id, report.Presence{LastSeen: lastSeen})
		}
		if len(reports) > 0 {
			outcome.Status, outcome.Failure = doc.Status, doc.Failure
		}
		outcomes = append(outcomes, outcome)
	}
	return outcomes, nil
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
