package api

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/operator"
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
	// Guests has each as a row. It ends early if those are large.
	Guests []json.RawMessage `json:"guests"`
	// History is given for a request with a span, so that the page shows it at the same moment as the rest.
	History *receiver.Trend `json:"history,omitempty"`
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
	span, err := time.ParseDuration(cmp.Or(values.Get("span"), "0"))
	if err != nil || span < 0 {
		return operator.Errorf(http.StatusBadRequest, "span must be a length of time such as 12h")
	}
	return a.longPoll(w, r, a.Guests.Watch(""), func() (any, error) {
		view, err := a.buildFleetView(r.Context(), labels, query, a.role(r))
		if err == nil && span > 0 {
			view.History = new(receiver.Trend)
			*view.History, err = a.Guests.Trend(r.Context(), time.Now().Add(-span))
		}
		return view, err
	})
}

func (a *API) buildFleetView(ctx context.Context, labels map[string]string, query receiver.Query, role string) (fleetView, error) {
	rows, size := []json.RawMessage{}, 0
	var encodingErr error
	fleet, err := a.Guests.VisitFleet(ctx, labels, query, func(s receiver.Standing) bool {
		var encoded []byte
		encoded, encodingErr = json.Marshal(newRow(s))
		rows, size = append(rows, encoded), size+len(encoded)
		return encodingErr == nil && size < maxListBytes
	})
	view := fleetView{
		Total: fleet.Total, TotalTrouble: fleet.TotalAttention, Unconfirmed: fleet.Unconfirmed, Trouble: fleet.Attention,
		Statuses: []statusCount{}, Causes: fleet.Causes, Matched: fleet.Matched, Guests: rows,
	}
	for _, status := range statusOrder {
		if count := fleet.Statuses[string(status)]; count > 0 {
			view.Statuses = append(view.Statuses, statusCount{string(status), count})
		}
	}
	if fleet.Total == 0 && role == roleOperator {
		view.Enrol = &a.Enrolment
	}
	return view, cmp.Or(err, encodingErr)
}
