package api

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strconv"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/operator"
	"github.com/clawguest/clawguest/report/receiver"
)

func (a *API) listGuests(w http.ResponseWriter, r *http.Request) error {
	limit, err := parseLimit(r)
	if err != nil {
		return err
	}
	labels, err := parseLabels(r)
	if err != nil {
		return err
	}
	docs, next, err := a.Guests.PageWithLabels(r.Context(), labels, r.URL.Query().Get("cursor"), limit)
	if err != nil {
		return err
	}
	return operator.WriteJSON(w, http.StatusOK, map[string]any{"guests": docs, "next": next})
}

// endRun takes the platform's word on how a run ended, and answers with the guest's status after that.
func (a *API) endRun(w http.ResponseWriter, r *http.Request) error {
	var ending receiver.Ending
	if err := operator.ReadJSON(r, &ending, `{"reason": "oom_killed", "exit_code": 137}`); err != nil {
		return err
	}
	id := r.PathValue("id")
	changed, err := a.Guests.End(r.Context(), id, ending)
	if err != nil {
		return err
	}
	if changed {
		a.Log.Info("told of an ending", "guest", id, "reason", ending.Reason, "from", r.RemoteAddr)
	}
	detail, err := a.guest(r)
	if err != nil {
		return err
	}
	return operator.WriteJSON(w, http.StatusOK, detail.Guest)
}

func (a *API) listIncarnations(w http.ResponseWriter, r *http.Request) error {
	outcomes, err := a.Guests.Outcomes(r.Context(), r.PathValue("id"))
	if err != nil {
		return err
	}
	return operator.WriteJSON(w, http.StatusOK, map[string]any{"incarnations": outcomes})
}

// listReports writes one incarnation's reports as JSON lines. It does not paginate, so a
// reader cannot mistake a page for the whole. Retention bounds their number.
func (a *API) listReports(w http.ResponseWriter, r *http.Request) error {
	detail, err := a.guest(r)
	if err != nil {
		return err
	}
	doc, query := detail.Guest, r.URL.Query()
	after, err := strconv.ParseUint(cmp.Or(query.Get("after"), "0"), 10, 64)
	if err != nil {
		return operator.Errorf(http.StatusBadRequest, "after must be a report's seq, not %.40q", query.Get("after"))
	}
	name := cmp.Or(query.Get("incarnation"), doc.Incarnation)
	if !slices.ContainsFunc(detail.Incarnations, func(i receiver.Incarnation) bool { return i.Name == name }) {
		return operator.Errorf(http.StatusNotFound, "%q has no incarnation %.128q", doc.ID, name)
	}
	reports, err := a.reportsAfter(r.Context(), doc.ID, name, after)
	if err != nil {
		return err
	}
	var lines bytes.Buffer
	for _, entry := range reports {
		if err := json.NewEncoder(&lines).Encode(entry); err != nil {
			return err
		}
	}
	w.Header().Set("Content-Type", "application/x-ndjson")
	_, _ = lines.WriteTo(w) // A write fails only if the client has gone.
	return nil
}

func (a *API) reportsAfter(ctx context.Context, id, incarnation string, after uint64) ([]report.Report, error) {
	var all []report.Report
	for {
		page, err := a.Guests.Reports(ctx, id, incarnation, after, maxLimit)
		all = append(all, page...)
		if err != nil || len(page) < maxLimit {
			return all, err
		}
		after = page[len(page)-1].Seq
	}
}
