package hub_test

import (
	"bytes"
	"net/http"
	"strings"
	"testing"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/wire"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

// postReports delivers a run's first reports over HTTP, and returns the hub's status code.
func postReports(t *testing.T, hub *sandbox.Hub, id, token string, reports ...report.Report) int {
	t.Helper()
	delivery := &wire.Delivery{Incarnation: "one", Runner: "runner", Heartbeat: &wire.Heartbeat{}}
	for i, r := range append([]report.Report{{Kind: report.KindRunStarted, Run: &report.Run{}}}, reports...) {
		r.Seq = uint64(i) + 1
		delivery.Reports = append(delivery.Reports, wire.FromReport(r))
	}
	body, err := wire.EncodeJSON(delivery)
	testenv.Must(t, err)
	request, err := http.NewRequest(http.MethodPost, hub.URL()+wire.Path, bytes.NewReader(body))
	testenv.Must(t, err)
	for name, value := range wire.Headers(id, token) {
		request.Header.Set(name, value)
	}
	response, err := http.DefaultClient.Do(request)
	testenv.Must(t, err)
	defer response.Body.Close()
	return response.StatusCode
}

func TestASandboxsTokenServesItsRunsAndTheWebhookNamesEach(t *testing.T) {
	t.Parallel()
	hub, next := hubWithWebhook(t)
	token := strings.TrimSpace(hub.Home.Do("token", "c1").Want(0).Stdout)
	hub.Home.Do("token", "c1~2").Want(0, token)
	death := report.Report{
		Kind: report.KindFailure, Failure: &report.Failure{Class: report.Killed, Subject: report.Agent},
		Process: &report.Process{Name: report.Agent, State: report.ProcessStopped},
	}
	for _, id := range []string{"c2~c1", "c10", "~c1"} {
		if status := postReports(t, hub, id, token, death); status != http.StatusUnauthorized {
			t.Errorf("the token of c1 gives %d for %s", status, id)
		}
	}
	for _, id := range []string{"c1~2", "c1"} {
		if status := postReports(t, hub, id, token, death); status != http.StatusOK {
			t.Fatalf("the token of c1 gives %d for %s", status, id)
		}
		expectEvent(t, next(), `"guest":"`+id+`"`, "guest.failed")
	}
}
