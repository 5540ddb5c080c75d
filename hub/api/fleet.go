package api

import (
	"context"
	"net/http"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/receiver"
)

// fleetView is the page's list of guests. Its fields mean what those of [receiver.Fleet] do.
type fleetView struct {
	Total        int              `json:"total"`
	TotalTrouble int              `json:"total_trouble"`
	Unconfirmed  int              `json:"unconfirmed"`
	Trouble      int              `json:"trouble"`
	Statuses     []statusCount    `json:"statuses"`
	Causes       []receiver.Cause `json:"causes"`
	Matched      int              `json:"matched"`
	Guests       []row            `json:"guests"`
	// Enrol is given to the operator while there are no guests.
	Enrol *Enrolment `json:"enrol,omitempty"`
}

// Enrolment says how to get a token that this very hub accepts.
type Enrolment struct {
	// TokenCommand prints the token of the id that is appended to it, in a shell on the hub's machine.
	TokenCommand string `json:"token_command"`
	// SecretVariable names the variable that it needs, if the hub's secret is in its environment.
	SecretVariable string `json:"secret_variable,omitempty"`
}

type statusCount struct {
	Status string `json:"status"`
	Count  int    `json:"count"`
}

type row struct {
	ID          string          `json:"id"`
	Incarnation string          `json:"incarnation"`
	Status      report.Status   `json:"status"`
	Terminal    bool            `json:"terminal"`
	Failure     *report.Failure `json:"failure"`
	LastSeen    time.Time       `json:"last_seen"`
	// Warnings counts them, and Warning is the first.
	Warnings int               `json:"warnings"`
	Warning  *report.Note      `json:"warning"`
	Turn     *report.Turn      `json:"turn"`
	Memory   *report.Memory    `json:"memory,omitempty"`
	Labels   map[string]string `json:"labels,omitempty"`
	// Unprompted is from [report.Run].
	Unprompted bool `json:"unprompted,omitempty"`
	receiver.Triage
}

func newRow(s receiver.Standing) row {
	doc := s.Guest
	r := row{
		ID: doc.ID, Incarnation: doc.Incarnation, Status: doc.Status, Terminal: doc.Terminal, LastSeen: doc.LastSeen,
		Warnings: len(doc.Warnings), Turn: doc.Turn, Memory: doc.Memory, Labels: doc.Labels, Triage: s.Triage,
		Unprompted: doc.Run != nil && doc.Run.Unprompted,
	}
	if doc.Failure != nil {
		r.Failure = new(*doc.Failure)
		r.Failure.Evidence.PostMortem = nil
	}
	if len(doc.Warnings) > 0 {
		r.Warning = &doc.Warnings[0]
	}
	return r
}

// statusOrder orders the counts.
var statusOrder = []report.Status{
	report.StatusOffline, receiver.Died, report.StatusWorkspaceIncomplete, report.StatusBootstrapFailed, report.StatusModelTimeout,
	report.StatusDegraded, report.StatusStarting, report.StatusRunning, report.StatusIdle, report.StatusStopped,
}

func (a *API) viewFleet(w http.ResponseWriter, r *http.Request) error {
	limit, err := parseLimit(r)
	if err != nil {
		return err
	}
	values := r.URL.Query()
	query := receiver.Query{Text: values.Get("q"), Show: values.Get("show"), Class: report.Class(values.Get("class")), Limit: limit}
	labels, err := parseLabels(r)
	if err != nil {
		return err
	}
	if values.Has("reason") {
		query.Reason = new(values.Get("reason"))
	}
	return a.longPoll(w, r, a.Guests.Watch(""), func() (any, error) { return a.buildFleetView(r.Context(), labels, query, a.role(r)) })
}

func (a *API) buildFleetView(ctx context.Context, labels map[string]string, query receiver.Query, role string) (fleetView, error) {
	fleet, err := a.Guests.FleetWithLabels(ctx, labels, query)
	view := fleetView{
		Total: fleet.Total, TotalTrouble: fleet.TotalAttention, Unconfirmed: fleet.Unconfirmed, Trouble: fleet.Attention,
		Statuses: []statusCount{}, Causes: fleet.Causes, Matched: fleet.Matched, Guests: []row{},
	}
	for _, status := range statusOrder {
		if count := fleet.Statuses[string(status)]; count > 0 {
			view.Statuses = append(view.Statuses, statusCount{string(status), count})
		}
	}
	for _, standing := range fleet.Guests {
		view.Guests = append(view.Guests, newRow(standing))
	}
	if fleet.Total == 0 && role == roleOperator {
		view.Enrol = &a.Enrolment
	}
	return view, err
}
