package api_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/wire"
	"github.com/clawguest/clawguest/testenv"
)

func TestAViewerOnlyReads(t *testing.T) {
	f := newFixture(t)
	f.api.ViewerToken, f.api.Enrolment.TokenCommand = "viewer-token-0000", "clawguest-hub token --data /hub"
	asViewer := func(route string) (int, string) {
		got := f.call(route, `{"action": "stop"}`, "Authorization", "Bearer "+f.api.ViewerToken)
		return got.Code, got.Body.String()
	}
	f.expect("GET /v1/fleet", "", http.StatusOK, "--data /hub")
	if _, body := asViewer("GET /v1/fleet"); strings.Contains(body, "/hub") || !strings.Contains(body, `"role":"viewer"`) {
		t.Errorf("a viewer's empty fleet is %s", body)
	}
	f.deliver("c1", "one", started, ready, failure(report.DiskFull, 0))
	for _, route := range []string{postCommand, "POST /v1/guests/c1/acknowledge", "DELETE /v1/guests/c1"} {
		status, _ := asViewer(route)
		equal(t, route, status, http.StatusForbidden)
	}
	if status, body := asViewer("GET /v1/guests/c1/view"); status != http.StatusOK || !strings.Contains(body, `"actions":{}`) {
		t.Errorf("a viewer's view is %d %s", status, body)
	}
}

func TestFailuresAreCountedAcknowledgedAndForgotten(t *testing.T) {
	f := newFixture(t)
	f.deliver("c1", "one", started, ready, failure(report.DiskFull, 2*time.Hour), failure(report.ModelTimeout, 0))
	f.expect("GET /v1/failures", "", http.StatusOK, `"total":2`)
	f.expect("GET /v1/failures?since="+time.Now().Add(-time.Hour).In(time.FixedZone("", 3600)).Format(time.RFC3339), "", http.StatusOK, `"total":1`)
	f.expect("GET /v1/failures?since=2999-01-01T00:00:00Z", "", http.StatusOK, `"failures":[]`)
	f.expect("GET /v1/failures?since=yesterday", "", http.StatusBadRequest, "yesterday")

	f.expect("POST /v1/guests/c1/acknowledge", `{"failure_key": "another"}`, http.StatusConflict, "another failure")
	equal(t, "the guests in trouble", get[fleet](f, "/v1/fleet").View.Trouble, 1)
	f.expect("POST /v1/guests/c1/acknowledge", "", http.StatusOK, "")
	equal(t, "the guests in trouble", get[fleet](f, "/v1/fleet").View.Trouble, 0)

	f.expect("DELETE /v1/guests/c1", "", http.StatusOK, "")
	for _, route := range []string{"DELETE /v1/guests/c1", "GET /v1/guests/c1", "POST /v1/guests/c1/acknowledge", "GET /v1/guests/%00", "DELETE /v1/guests/%ff"} {
		f.expect(route, "", http.StatusNotFound, "has reported")
	}
}

func TestASealedPostMortemIsOfferedAndShownNowhere(t *testing.T) {
	f := newFixture(t)
	f.deliver("c1", "one", started, ready, failure(report.Crashed, 0))
	f.expect("GET /v1/guests/c1/postmortem", "", http.StatusNotFound, "--seal-to")
	_, err := f.api.Guests.Deliver("c1", &wire.Delivery{Incarnation: "one", SealedPostmortem: &wire.SealedPostMortem{Seq: 3, AgeFile: []byte("SEALED")}})
	testenv.Must(t, err)
	equal(t, "the file", f.call("GET /v1/guests/c1/postmortem?incarnation=one", "").Body.String(), "SEALED")
	f.expect("GET /v1/guests/c1/postmortem?incarnation=two", "", http.StatusNotFound, "")
	if view := f.call("GET /v1/guests/c1/view", "").Body.String(); !strings.Contains(view, "postmortem_at") || strings.Contains(view, "SEALED") {
		t.Errorf("the view is %s", view)
	}
}

func TestStopWorksWhileSidecarsLingerAndBelongsToItsRun(t *testing.T) {
	f := newFixture(t)
	f.deliver("c1", "one", started, report.Report{Kind: report.KindProcess, Process: &report.Process{Name: report.Agent, State: report.ProcessStopped}})
	f.expectEnabled("stop")
	f.expect(postCommand, `{"action": "stop", "id": "mine"}`, http.StatusAccepted, `"id":"mine"`)
	f.expect(postCommand, `{"action": "restart", "id": "mine"}`, http.StatusBadRequest, "belongs to a stop")
	f.expect("GET /v1/guests/c1/view", "", http.StatusOK, `"id":"mine"`)
	_, err := f.api.Guests.Deliver("c1", &wire.Delivery{Incarnation: "two", Runner: "next", Heartbeat: &wire.Heartbeat{}})
	testenv.Must(t, err)
	f.expect("GET /v1/guests/c1/view", "", http.StatusOK, `"commands":[]`)
	f.expect("GET /v1/guests/c1/commands", "", http.StatusOK, `"state":"expired"`)
}
