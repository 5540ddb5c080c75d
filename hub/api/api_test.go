package api_test

import (
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/clawguest/clawguest/hub/api"
	"github.com/clawguest/clawguest/hub/clawapi"
	"github.com/clawguest/clawguest/hub/datadir"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/receiver"
	"github.com/clawguest/clawguest/report/retry"
	"github.com/clawguest/clawguest/report/wire"
	"github.com/clawguest/clawguest/testenv"
)

const token = "operator-token-0000"

var (
	started = report.Report{Kind: report.KindRunStarted, Run: &report.Run{}}
	ready   = report.Report{Kind: report.KindProcess, Process: &report.Process{Name: report.Agent, State: report.ProcessRunning}}
	ended   = report.Report{Kind: report.KindRunEnded, Run: &report.Run{}}
)

func failure(class report.Class, age time.Duration) report.Report {
	return report.Report{Kind: report.KindFailure, Failure: &report.Failure{Class: class, At: time.Now().Add(-age)}}
}

// fixture is the API on a real receiver.
type fixture struct {
	t   *testing.T
	api *api.API
	mux *http.ServeMux
	seq map[[2]string]uint64 // by guest and incarnation
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	db, err := datadir.Dir(t.TempDir()).Database(t.Context(), "test.db")
	testenv.Must(t, err)
	t.Cleanup(func() { db.Close() })
	log := slog.New(slog.DiscardHandler)
	guests, err := receiver.New(t.Context(), receiver.Options{
		DB: db, Authenticate: receiver.TokenAuthenticator("secret"), Logger: log, OfflineAfter: time.Hour, Burst: 10_000,
	})
	testenv.Must(t, err)
	t.Cleanup(func() { guests.Close() })
	_, err = db.Exec(retry.Schema("retries"))
	testenv.Must(t, err)
	retries, err := retry.New(t.Context(), db, "retries", time.Hour)
	testenv.Must(t, err)

	f := &fixture{t, &api.API{Guests: guests, Token: token, Retries: retries, Log: log}, http.NewServeMux(), map[[2]string]uint64{}}
	f.api.Mount(f.mux)
	return f
}

// deliver sends reports as a connected guest does.
func (f *fixture) deliver(id, incarnation string, reports ...report.Report) {
	f.t.Helper()
	key := [2]string{id, incarnation}
	delivery := &wire.Delivery{Incarnation: incarnation, After: f.seq[key], Runner: "runner", Heartbeat: &wire.Heartbeat{}}
	for _, r := range reports {
		f.seq[key]++
		r.Seq = f.seq[key]
		delivery.Reports = append(delivery.Reports, wire.FromReport(r))
	}
	receipt, err := f.api.Guests.Deliver(id, delivery)
	testenv.Must(f.t, err)
	equal(f.t, "the acknowledged seq", receipt.GetAcked(), f.seq[key])
}

// storedCommands counts those that the receiver has for c1.
func (f *fixture) storedCommands() int {
	f.t.Helper()
	detail, err := f.api.Guests.Inspect(f.t.Context(), "c1")
	testenv.Must(f.t, err)
	return len(detail.Commands)
}

// call makes a request such as "GET /v1/guests" as the operator. Headers are names and values.
func (f *fixture) call(route, body string, headers ...string) *httptest.ResponseRecorder {
	method, path, _ := strings.Cut(route, " ")
	request, response := httptest.NewRequest(method, path, strings.NewReader(body)), httptest.NewRecorder()
	request.Header.Set("Authorization", "Bearer "+token)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	f.mux.ServeHTTP(response, request)
	return response
}

func (f *fixture) expect(route, body string, status int, text string) {
	f.t.Helper()
	if got := f.call(route, body); got.Code != status || !strings.Contains(got.Body.String(), text) {
		f.t.Errorf("%s %.80s gives %d %s, want %d with %q", route, body, got.Code, got.Body, status, text)
	}
}

func get[T any](f *fixture, path string) (value T) {
	f.t.Helper()
	response := f.call("GET "+path, "")
	if response.Code != http.StatusOK {
		f.t.Fatalf("%s gives %d %s", path, response.Code, response.Body)
	}
	testenv.Must(f.t, json.Unmarshal(response.Body.Bytes(), &value))
	return value
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func ids(docs []report.Document) (ids []string) {
	for _, doc := range docs {
		ids = append(ids, doc.ID)
	}
	return ids
}

const postCommand = "POST /v1/guests/c1/commands"

func TestEveryRouteNeedsTheOperatorToken(t *testing.T) {
	f := newFixture(t)
	f.deliver("c1", "one", started, ready)
	for _, route := range []string{
		"GET /v1/guests", "GET /v1/fleet", "GET /v1/guests/c1", "GET /v1/guests/unknown", "GET /v1/guests/c1/reports",
		"GET /v1/guests/c1/incarnations", "GET /v1/guests/c1/commands", "GET /v1/guests/c1/view", postCommand,
		"GET /metrics", "GET /v1/failures", "GET /v1/guests/c1/postmortem", "POST /v1/guests/c1/acknowledge", "DELETE /v1/guests/c1",
	} {
		for _, header := range []string{"", "Bearer ", token, "Basic " + token, "Bearer " + token + "0", "Bearer " + receiver.Token("secret", "c1")} {
			got := f.call(route, `{"action": "stop"}`, "Authorization", header)
			if got.Code != http.StatusUnauthorized || got.Header().Get("WWW-Authenticate") != "Bearer" {
				t.Errorf("%s with %q gives %d %v", route, header, got.Code, got.Header())
			}
		}
	}
	equal(t, "a cross-site command", f.call(postCommand, `{"action": "stop"}`, "Sec-Fetch-Site", "cross-site").Code, http.StatusForbidden)
	equal(t, "the number of commands", f.storedCommands(), 0)

	got := f.call("GET /v1/guests/c1", "", "Authorization", "bearer "+token)
	equal(t, "a lower-case scheme", got.Code, http.StatusOK)
	equal(t, "Cache-Control", got.Header().Get("Cache-Control"), "no-store")
}

func TestBadRequestsNameTheProblem(t *testing.T) {
	f := newFixture(t)
	f.deliver("c1", "one", started, ready)
	f.expect("GET /v1/guests?limit=0", "", http.StatusBadRequest, "limit")
	f.expect("GET /v1/fleet?limit=ten", "", http.StatusBadRequest, "ten")
	f.expect("GET /v1/guests/c1/reports?after=-1", "", http.StatusBadRequest, "after")
	f.expect("GET /v1/guests/c1/reports?incarnation=two", "", http.StatusNotFound, "two")
	for _, path := range []string{"", "/reports", "/incarnations", "/commands", "/view"} {
		f.expect("GET /v1/guests/c2"+path, "", http.StatusNotFound, "c2")
	}
	f.expect(postCommand, "", http.StatusBadRequest, "body")
	f.expect(postCommand, `{"action": "exec"}`, http.StatusBadRequest, "exec")
	f.expect(postCommand, `{"action": "stop", "force": true}`, http.StatusBadRequest, "force")
	f.expect(postCommand, strings.Repeat(" ", 5000)+`{"action": "stop"}`, http.StatusBadRequest, "too large")
	f.expect(postCommand, `{"action": "stop", "incarnation": "two"}`, http.StatusConflict, "replaced")
	equal(t, "the number of commands", f.storedCommands(), 0)
}

func TestGuestsArePaginated(t *testing.T) {
	f := newFixture(t)
	for _, id := range []string{"c", "a", "b"} {
		f.deliver(id, "one", started)
	}
	type page struct {
		Guests []report.Document
		Next   string
	}
	first := get[page](f, "/v1/guests?limit=2")
	second := get[page](f, "/v1/guests?limit=2&cursor="+url.QueryEscape(first.Next))
	equal(t, "the pages", [][]string{ids(first.Guests), ids(second.Guests)}, [][]string{{"a", "b"}, {"c"}})
	equal(t, "the last cursor", second.Next, "")
}

func TestReportsAreNotCutAtAPage(t *testing.T) {
	f := newFixture(t)
	for range 11 {
		reports := make([]report.Report, 100)
		for i := range reports {
			reports[i] = ready
		}
		f.deliver("c1", "one", reports...)
	}
	f.deliver("c1", "two", started)
	for query, want := range map[string]int{"": 1, "?incarnation=one": 1100, "?incarnation=one&after=1098": 2} {
		equal(t, "the lines of "+query, strings.Count(f.call("GET /v1/guests/c1/reports"+query, "").Body.String(), "\n"), want)
	}
}

type fleet struct {
	Revision string
	View     struct {
		Total, Trouble, Matched int
		TotalTrouble            int                   `json:"total_trouble"`
		Rows                    []struct{ ID string } `json:"guests"`
	}
}

func (f fleet) order() (order string) {
	for _, row := range f.View.Rows {
		order += " " + row.ID
	}
	return strings.TrimSpace(order)
}

func TestFleetPutsTheNewestFailureFirstAndFilters(t *testing.T) {
	f := newFixture(t)
	f.deliver("booting", "one", started)
	f.deliver("able", "one", started, ready)
	f.deliver("earlier", "one", started, ready, failure(report.ModelTimeout, time.Hour))
	f.deliver("later", "one", started, ready, failure(report.DiskFull, time.Minute))
	for query, want := range map[string]string{
		"": "later earlier booting able", "show=trouble": "later earlier", "show=running": "able",
		"q=Model+timeout": "earlier", "q=disk_full+later": "later", "q=disk_full+earlier": "", "limit=1": "later",
	} {
		got := get[fleet](f, "/v1/fleet?"+query)
		equal(t, "the rows of "+query, got.order(), want)
		equal(t, "the counts of "+query, [2]int{got.View.Total, got.View.TotalTrouble}, [2]int{4, 2})
	}
	equal(t, "the matches beyond the limit", get[fleet](f, "/v1/fleet?limit=1").View.Matched, 4)

	f.deliver("later", "one", report.Report{Kind: report.KindRecovered, Recovery: &report.Recovery{Class: report.DiskFull}})
	equal(t, "the rows after a recovery", get[fleet](f, "/v1/fleet").order(), "earlier booting able later")
}

func TestLongPollWaitsForAChange(t *testing.T) {
	f := newFixture(t)
	f.deliver("c1", "one", started, ready)
	revision := get[fleet](f, "/v1/fleet").Revision
	responses := make(chan *httptest.ResponseRecorder, 1)
	began := time.Now()
	go func() { responses <- f.call("GET /v1/fleet?after="+revision, "") }()
	select {
	case <-responses:
		if time.Since(began) < time.Second {
			t.Fatal("the poll returned with nothing changed")
		}
		return // The machine stalled for the whole timeout.
	case <-time.After(50 * time.Millisecond):
	}
	f.deliver("c1", "one", failure(report.DiskFull, 0))
	if body := (<-responses).Body.String(); !strings.Contains(body, "disk_full") || strings.Contains(body, revision) {
		t.Errorf("the poll returned %s", body)
	}
}

type guestView struct {
	View struct {
		Actions map[string]struct {
			Enabled     bool
			Reason, Via string
		}
		Timeline []report.Report
		More     bool
	}
}

func (f *fixture) expectEnabled(want string) {
	f.t.Helper()
	var enabled []string
	actions := get[guestView](f, "/v1/guests/c1/view").View.Actions
	for _, action := range []string{"retry", "restart", "stop"} {
		if state := actions[action]; state.Enabled {
			enabled = append(enabled, action)
		} else if state.Reason == "" {
			f.t.Errorf("%s is disabled with no reason", action)
		}
	}
	equal(f.t, "the enabled actions", strings.Join(enabled, " "), want)
}

func TestActionsFollowTheGuestsState(t *testing.T) {
	f := newFixture(t)
	f.deliver("c1", "one", started, ready)
	f.expectEnabled("restart stop")
	f.deliver("c1", "one", failure(report.ModelTimeout, 0))
	f.expectEnabled("retry restart stop")

	for range 2 {
		f.expect(postCommand, `{"action": "restart", "incarnation": "one"}`, http.StatusAccepted, `"pending"`)
	}
	equal(t, "the commands after a double click", f.storedCommands(), 1)
	f.expectEnabled("retry stop")

	f.deliver("c1", "one", ended)
	f.expectEnabled("")
	f.expect(postCommand, `{"action": "stop"}`, http.StatusConflict, "exited")
}

func TestTimelineGoesBackThroughIncarnations(t *testing.T) {
	f := newFixture(t)
	f.deliver("c1", "one", started, ready, ended)
	f.deliver("c1", "two", started)
	view := get[guestView](f, "/v1/guests/c1/view?limit=3").View
	var got []string
	for _, r := range view.Timeline {
		got = append(got, r.Incarnation+" "+string(r.Kind))
	}
	equal(t, "the timeline", got, []string{"two run_started", "one run_ended", "one process"})
	equal(t, "more, with one left", view.More, true)
	equal(t, "more, with none left", get[guestView](f, "/v1/guests/c1/view?limit=4").View.More, false)
}

func TestElasticClawGetsOnePromptForEachFailure(t *testing.T) {
	f := newFixture(t)
	var prompts atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		prompts.Add(1)
		_, _ = io.WriteString(w, "{}")
	}))
	defer server.Close()
	target, err := url.Parse(server.URL)
	testenv.Must(t, err)
	f.api.ElasticClaw = &clawapi.Client{Hub: target, Token: "user-token"}

	const body = `{"action": "retry"}`
	f.deliver("c1", "one", started, ready)
	f.expect(postCommand, body, http.StatusConflict, "no turn has failed")
	for _, age := range []time.Duration{time.Hour, time.Minute} {
		f.deliver("c1", "one", failure(report.ModelTimeout, age))
		equal(t, "the retry's route", get[guestView](f, "/v1/guests/c1/view").View.Actions["retry"].Via, "ElasticClaw")
		f.expect(postCommand, body, http.StatusAccepted, `"done"`)
		f.expect(postCommand, body, http.StatusConflict, "retried")
		f.expectEnabled("restart stop")
	}
	equal(t, "the prompts", prompts.Load(), 2)
	equal(t, "the commands sent to the guest", f.storedCommands(), 0)
	equal(t, "the commands listed", len(get[struct{ Commands []receiver.Command }](f, "/v1/guests/c1/commands").Commands), 2)
}

func TestARunBesideTheFirstIsAGuestOfItsOwnInEveryRoute(t *testing.T) {
	f := newFixture(t)
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the claw is prompted") }))
	defer server.Close()
	target, err := url.Parse(server.URL)
	testenv.Must(t, err)
	f.api.ElasticClaw = &clawapi.Client{Hub: target, Token: "user-token"}
	f.deliver("c1", "one", started, ready)
	f.deliver("c1~2", "beside", started, ready, failure(report.ModelTimeout, 0))

	for _, id := range []string{"c1~2", "c1%7E2"} {
		for route, text := range map[string]string{"": `"id":"c1~2"`, "/reports": "model_timeout", "/incarnations": "beside", "/view": `"retry":{"enabled":true}`} {
			f.expect("GET /v1/guests/"+id+route, "", http.StatusOK, text)
		}
	}
	f.expect("GET /v1/guests/c1~2/postmortem", "", http.StatusNotFound, "no sealed post-mortem")
	f.expect("GET /v1/guests?cursor=c1", "", http.StatusOK, `"id":"c1~2"`)
	f.expect("GET /v1/fleet?q=c1", "", http.StatusOK, `"matched":2`)
	f.expect("GET /v1/fleet?q=c1~2", "", http.StatusOK, `"matched":1`)
	f.expect("POST /v1/guests/c1~2/commands", `{"action": "retry"}`, http.StatusAccepted, `"pending"`)
	f.expect("GET /v1/guests/c1~2/commands", "", http.StatusOK, `"retry"`)
	equal(t, "the commands of the first run", f.storedCommands(), 0)
	f.expect("POST /v1/guests/c1~2/acknowledge", "", http.StatusOK, "")
	f.expect("DELETE /v1/guests/c1~2", "", http.StatusOK, "")
	f.expect("GET /v1/guests/c1~2", "", http.StatusNotFound, "")
	f.expect("GET /v1/guests/c1", "", http.StatusOK, `"status":"running"`)
}
