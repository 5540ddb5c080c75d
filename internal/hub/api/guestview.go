package api

import (
	"context"
	"net/http"
	"slices"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/receiver"
)

// guestView is all that the page shows of one guest.
type guestView struct {
	Guest    report.Document               `json:"guest"`
	Actions  map[report.Action]actionState `json:"actions"`
	Commands []receiver.Command            `json:"commands"`
	Memory   []receiver.MemorySample       `json:"memory"`
	Timeline []report.Report               `json:"timeline"`
	// More says that there are earlier reports than the timeline's.
	More bool `json:"more"`
}

// shownCommands is how many recent commands the page shows.
const shownCommands = 3

func (a *API) viewGuest(w http.ResponseWriter, r *http.Request) error {
	limit, err := parseLimit(r)
	if err != nil {
		return err
	}
	return a.longPoll(w, r, a.Guests.Watch(r.PathValue("id")), func() (any, error) {
		doc, err := a.guest(r)
		if err != nil {
			return nil, err
		}
		return a.buildGuestView(r.Context(), doc, limit)
	})
}

func (a *API) buildGuestView(ctx context.Context, doc report.Document, limit int) (guestView, error) {
	commands, err := a.commands(ctx, doc.ID)
	if err != nil {
		return guestView{}, err
	}
	states, err := a.actionStates(ctx, doc, commands)
	if err != nil {
		return guestView{}, err
	}
	timeline, err := a.latestReports(ctx, doc.ID, limit+1)
	return guestView{
		Guest: doc, Actions: states, Commands: commands[:min(len(commands), shownCommands)],
		Memory:   append([]receiver.MemorySample{}, a.Guests.Memory(doc.ID)...),
		Timeline: timeline[:min(len(timeline), limit)], More: len(timeline) > limit,
	}, err
}

// latestReports returns a guest's last n reports, newest first, including those of
// earlier incarnations if needed.
func (a *API) latestReports(ctx context.Context, id string, n int) ([]report.Report, error) {
	latest := []report.Report{}
	for _, incarnation := range a.Guests.Incarnations(id) {
		wanted := n - len(latest)
		if wanted <= 0 {
			break
		}
		after := incarnation.Seq - min(incarnation.Seq, uint64(wanted))
		reports, err := a.reportsAfter(ctx, id, incarnation.Name, after)
		if err == nil && len(reports) < wanted && after > 0 {
			// There are gaps in seq.
			reports, err = a.reportsAfter(ctx, id, incarnation.Name, 0)
		}
		if err != nil {
			return nil, err
		}
		slices.Reverse(reports)
		latest = append(latest, reports...)
	}
	return latest[:min(len(latest), n)], nil
}
