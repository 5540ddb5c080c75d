package api

import "context"

// otherRuns are the runs that share a sandbox with the guest in a view.
type otherRuns struct {
	OtherRuns []row `json:"other_runs,omitempty"`
	// MoreRuns counts those that are not listed.
	MoreRuns int `json:"more_runs,omitempty"`
}

// shownRuns is how many of them the page shows.
const shownRuns = 16

func (a *API) runsBeside(ctx context.Context, id string) (otherRuns, error) {
	standings, more, err := a.Guests.Beside(ctx, id, shownRuns)
	runs := otherRuns{MoreRuns: more}
	for _, standing := range standings {
		runs.OtherRuns = append(runs.OtherRuns, newRow(standing))
	}
	return runs, err
}
