package api

import (
	"net/http"
	"slices"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/receiver"
)

// guestView is all that the page shows of one guest.
type guestView struct {
	receiver.Standing
	// Run names the present run, whose commands are the only ones shown.
	Run string `json:"run"`
	// Actions is empty for a viewer.
	Actions   map[report.Action]actionState `json:"actions"`
	Commands  []receiver.Command            `json:"commands"`
	Memory    []receiver.MemorySample       `json:"memory"`
	Sandboxes []receiver.Outcome            `json:"sandboxes"`
	Timeline  []report.Report               `json:"timeline"`
	// More says that there are earlier reports than the timeline's.
	More bool `json:"more"`
	otherRuns
}

// shownCommands is how many recent commands the page shows.
const shownCommands = 3

func (a *API) viewGuest(w http.ResponseWriter, r *http.Request) error {
	limit, err := parseLimit(r)
	if err != nil {
		return err
	}
	return a.longPoll(w, r, a.Guests.Watch(r.PathValue("id")), func() (any, error) { return a.buildGuestView(r, limit) })
}

func (a *API) buildGuestView(r *http.Request, limit int) (view guestView, err error) {
	ctx := r.Context()
	detail, err := a.guestWithRetries(r)
	if err != nil {
		return view, err
	}
	view = guestView{Standing: detail.Standing, Run: detail.Run, Actions: map[report.Action]actionState{}, Memory: append([]receiver.MemorySample{}, detail.Memory...)}
	if a.role(r) == roleOperator {
		view.Actions, err = a.actionStates(ctx, detail)
		if err != nil {
			return view, err
		}
	}
	commands := slices.DeleteFunc(detail.Commands, func(c receiver.Command) bool { return c.Run != detail.Run || c.Run == "" })
	view.Commands = commands[:min(len(commands), shownCommands)]
	view.Sandboxes, err = a.Guests.Outcomes(ctx, detail.Guest.ID)
	if err != nil {
		return view, err
	}
	view.otherRuns, err = a.runsBeside(ctx, detail.Guest.ID)
	if err != nil {
		return view, err
	}
	view.Timeline, view.More, err = a.latestReports(ctx, detail, limit)
	return view, err
}
