package receiver_test

import (
	"cmp"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/report/internal/testutil"
	"github.com/clawguest/clawguest/report/receiver"
	"github.com/clawguest/clawguest/report/wire"
)

const secret = "secret-0000"

func sqliteDatabase(t testing.TB) *sql.DB {
	db, err := sql.Open("sqlite", filepath.Join(t.TempDir(), "hub.db")+"?_pragma=journal_mode(WAL)&_pragma=busy_timeout(60000)")
	testutil.Must(t, err)
	t.Cleanup(func() { db.Close() })
	return db
}

// open starts a receiver, which is closed when the test ends.
func open(t testing.TB, db *sql.DB, options receiver.Options) *receiver.Receiver {
	t.Helper()
	options.DB, options.Authenticate = db, receiver.TokenAuthenticator(secret)
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	r := start(t, options)
	t.Cleanup(func() { r.Close() })
	return r
}

func statusOf(t testing.TB, r *receiver.Receiver, id string) report.Document {
	t.Helper()
	doc, err := r.Status(t.Context(), id)
	testutil.Must(t, err)
	return doc
}

func commandsOf(t testing.TB, r *receiver.Receiver, id string) []receiver.Command {
	t.Helper()
	detail, err := r.Inspect(t.Context(), id)
	testutil.Must(t, err)
	return detail.Commands
}

// batch numbers reports from after, as a run that is alive would send them.
func batch(after uint64, reports ...report.Report) *wire.Delivery {
	delivery := &wire.Delivery{Incarnation: "one", After: after, Runner: "runner", Heartbeat: &wire.Heartbeat{}}
	for i, r := range reports {
		r.Seq = after + uint64(i) + 1
		delivery.Reports = append(delivery.Reports, wire.FromReport(r))
	}
	return delivery
}

func deliver(t testing.TB, r *receiver.Receiver, id string, delivery *wire.Delivery) *wire.Receipt {
	t.Helper()
	receipt, err := r.Deliver(id, delivery)
	testutil.Must(t, err)
	return receipt
}

var (
	started  = report.Report{Kind: report.KindRunStarted, Run: &report.Run{}}
	ready    = report.Report{Kind: report.KindProcess, Process: &report.Process{Name: report.Agent, State: report.ProcessRunning}}
	timedOut = catalog.TurnTimedOut.Raise(catalog.Facts{Subject: "session 1"})
	notice   = catalog.TurnFellBackUnnamed.Notice(catalog.Facts{})
)

func expectStatus(t *testing.T, r *receiver.Receiver, status report.Status, class report.Class) {
	t.Helper()
	testutil.Eventually(t, func() error {
		doc := statusOf(t, r, "c1")
		if doc.Status != status || (doc.Failure == nil) != (class == "") || class != "" && doc.Failure.Class != class {
			return fmt.Errorf("the status is %s %+v", doc.Status, doc.Failure)
		}
		return nil
	})
}

func TestOrderIsNotTheClocks(t *testing.T) {
	r := open(t, database(t), receiver.Options{})
	failure, recovery := timedOut, catalog.Recovered(report.ModelTimeout, "session 1")
	failure.At, recovery.At = time.Now().AddDate(10, 0, 0), time.Unix(1, 0)
	deliver(t, r, "c1", batch(0, started, ready, failure, recovery))
	expectStatus(t, r, report.StatusRunning, "")
}

func TestAnUnknownClassIsKeptAndShown(t *testing.T) {
	r := open(t, database(t), receiver.Options{})
	novel := &report.Failure{Class: "gpu_lost", Message: "@everyone TASK-TEXT"}
	deliver(t, r, "c1", batch(0, started, ready, report.Report{Kind: "novel_kind"}, report.Report{Kind: report.KindFailure, Failure: novel}))
	expectStatus(t, r, report.StatusDegraded, "gpu_lost")

	doc := statusOf(t, r, "c1")
	for _, class := range []report.Class{"gpu_lost", report.OOMKilled} {
		doc.Failure.Class = class
		if summary := receiver.Summary(doc); strings.Contains(summary, "TASK-TEXT") || strings.Contains(summary, "gpu") {
			t.Errorf("the summary repeats the guest: %s", summary)
		}
	}
}

func TestNothingIsAcknowledgedUnlessStored(t *testing.T) {
	db := database(t)
	r := open(t, db, receiver.Options{})
	deliver(t, r, "c1", batch(0, started, ready))
	_, err := db.Exec(`ALTER TABLE clawguest_failures RENAME TO away`)
	testutil.Must(t, err)
	if receipt, err := r.Deliver("c1", batch(2, timedOut)); err == nil {
		t.Fatalf("a failed write gives the receipt %v", receipt)
	}
	expectStatus(t, r, report.StatusRunning, "")
	_, err = db.Exec(`ALTER TABLE away RENAME TO clawguest_failures`)
	testutil.Must(t, err)
	deliver(t, r, "c1", batch(2, timedOut))
	expectStatus(t, r, report.StatusModelTimeout, report.ModelTimeout)
}

func TestARestartGivesGuestsGrace(t *testing.T) {
	db := database(t)
	r := open(t, db, receiver.Options{})
	deliver(t, r, "c1", batch(0, started, ready, timedOut))
	r.Close()

	r = open(t, db, receiver.Options{OfflineAfter: time.Nanosecond, Grace: time.Hour})
	if doc := statusOf(t, r, "c1"); doc.Status != report.StatusModelTimeout {
		t.Errorf("within the grace the status is %s", doc.Status)
	}
	r.Close()
	expectStatus(t, open(t, db, receiver.Options{OfflineAfter: time.Nanosecond, Grace: time.Millisecond}), report.StatusOffline, report.ModelTimeout)
}

func TestChangesAreAnnouncedInOrder(t *testing.T) {
	changes := make(chan string, 10)
	r := open(t, database(t), receiver.Options{OfflineAfter: 2 * time.Second, OnChange: func(c receiver.Change) {
		changes <- string(c.Was) + ">" + string(c.Now.Status)
	}})
	for i, next := range []report.Report{started, ready, notice, timedOut} {
		deliver(t, r, "c1", batch(uint64(i), next))
	}
	for _, want := range []string{">starting", "starting>running", "running>model_timeout", "model_timeout>offline"} {
		if got := <-changes; got != want {
			t.Fatalf("announced %s, want %s", got, want)
		}
	}
}

func TestRetentionKeepsTheStatus(t *testing.T) {
	db := database(t)
	r := open(t, db, receiver.Options{KeepReports: 32})
	deliver(t, r, "c1", batch(0, started, ready, timedOut))
	for after := uint64(3); after < 300; after += 3 {
		deliver(t, r, "c1", batch(after, notice, notice, notice))
	}
	r.Close()
	r = open(t, db, receiver.Options{})
	expectStatus(t, r, report.StatusModelTimeout, report.ModelTimeout)
	if kept, _ := r.Reports(t.Context(), "c1", "", 0, 1000); len(kept) < 32 || len(kept) > 45 {
		t.Errorf("%d reports are kept", len(kept))
	}
	r.Close()

	r = open(t, db, receiver.Options{KeepFor: time.Millisecond, Grace: time.Millisecond, OfflineAfter: time.Millisecond})
	testutil.Eventually(t, func() error {
		if _, err := r.Status(t.Context(), "c1"); !errors.Is(err, receiver.ErrUnknownGuest) {
			return errors.New("the silent guest is still on record")
		}
		return nil
	})
}

func TestAFloodOfFactsCannotHideADeath(t *testing.T) {
	r := open(t, database(t), receiver.Options{MaxFacts: 10})
	reports := []report.Report{started, ready}
	for i := range 50 {
		reports = append(reports, catalog.ProcessAdopted.Warn(catalog.Facts{Subject: fmt.Sprint(i)}))
	}
	death := catalog.AgentOOMKilled.Raise(catalog.Facts{Subject: report.Agent})
	death.Process = &report.Process{Name: report.Agent, State: report.ProcessStopped}
	if receipt := deliver(t, r, "c1", batch(0, append(reports, death)...)); len(receipt.Refusals) != 42 || receipt.Acked != 53 {
		t.Errorf("the receipt has %d refusals, and acknowledges %d", len(receipt.Refusals), receipt.Acked)
	}
	expectStatus(t, r, report.StatusStopped, report.OOMKilled)
}

func TestAnUndeliveredCommandExpires(t *testing.T) {
	r := open(t, database(t), receiver.Options{CommandTTL: time.Nanosecond})
	deliver(t, r, "c1", batch(0, started, ready))
	if _, err := r.Ask(t.Context(), "c1", receiver.Request{Action: "exec"}); !errors.Is(err, receiver.ErrInvalid) {
		t.Errorf("an unknown action gives %v", err)
	}
	_, err := r.Ask(t.Context(), "c1", receiver.Request{Action: report.ActionStop})
	testutil.Must(t, err)
	if receipt := deliver(t, r, "c1", batch(2)); len(receipt.Commands) > 0 || commandsOf(t, r, "c1")[0].State != receiver.CommandExpired {
		t.Errorf("the receipt is %v, and the commands %+v", receipt, commandsOf(t, r, "c1"))
	}
}

func TestGuestsComeInPages(t *testing.T) {
	r := open(t, database(t), receiver.Options{})
	for _, id := range strings.Split("edcba", "") {
		deliver(t, r, id, batch(0, started))
	}
	var ids string
	for cursor, first := "", true; first || cursor != ""; first = false {
		page, next, err := r.Page(t.Context(), cursor, 2)
		testutil.Must(t, err)
		cursor = next
		for _, doc := range page {
			ids += doc.ID
		}
	}
	if ids != "abcde" {
		t.Errorf("the pages hold %s", ids)
	}
}

func post(r *receiver.Receiver, id, body string) *httptest.ResponseRecorder {
	request := httptest.NewRequest(http.MethodPost, wire.Path, strings.NewReader(body))
	for name, value := range wire.Headers(id, receiver.Token(secret, "c1")) {
		request.Header.Set(name, value)
	}
	answer := httptest.NewRecorder()
	r.ServeHTTP(answer, request)
	return answer
}

func TestRefusals(t *testing.T) {
	r := open(t, database(t), receiver.Options{})
	for _, c := range []struct {
		id, body string
		status   int
	}{
		{"c1", `{"incarnation": "a", "from_a_newer_guest": 1}`, http.StatusOK},
		{"c2", `{"incarnation": "a"}`, http.StatusUnauthorized},
		{"c1", `{`, http.StatusBadRequest},
		{"c1", `{}`, http.StatusBadRequest},
		{"c1", `{"incarnation": "a", "reports": [{"seq": 2}, {"seq": 1}]}`, http.StatusBadRequest},
		{"c1", strings.Repeat(" ", wire.MaxDeliveryBytes+1), http.StatusRequestEntityTooLarge},
	} {
		if answer := post(r, c.id, c.body); answer.Code != c.status {
			t.Errorf("%.60s as %s gives %d %s, want %d", c.body, c.id, answer.Code, answer.Body, c.status)
		}
	}
}

func FuzzDelivery(f *testing.F) {
	seed, err := wire.EncodeJSON(batch(0, started, ready, timedOut, notice))
	testutil.Must(f, err)
	f.Add(string(seed))
	f.Add(`{"incarnation": "b", "reports": [{"seq": 1, "kind": "failure"}, {"seq": 9, "kind": "command", "at": "9999-12-31T23:59:59Z"}]}`)
	r := open(f, database(f), receiver.Options{})
	f.Fuzz(func(t *testing.T, body string) {
		if strings.Contains(strings.ToLower(body), "wait") {
			return
		}
		if answer := post(r, "c1", body); answer.Code >= http.StatusInternalServerError {
			t.Fatalf("the answer is %d %s", answer.Code, answer.Body)
		}
		if _, err := r.Reports(t.Context(), "c1", "", 0, 1000); err != nil && !errors.Is(err, receiver.ErrUnknownGuest) {
			t.Fatal(err)
		}
	})
}

func TestASummaryHasTheReasonAndTheNumbers(t *testing.T) {
	for want, failure := range map[string]report.Failure{
		"model timeout: no fallback configured. Retry": *timedOut.Failure,
		"at the sandbox's 1 GiB memory limit":          catalog.AgentOOMKilled.Failure(catalog.Facts{Evidence: report.Evidence{LimitBytes: 1 << 30}}),
		"the agent was killed for lack of memory":      catalog.AgentOOMKilled.Failure(catalog.Facts{}),
		"answered with HTTP 503":                       catalog.TurnProviderStatus.Failure(catalog.Facts{Evidence: report.Evidence{HTTPStatus: 503}}),
		"a required file is missing":                   catalog.FileMissing.Failure(catalog.Facts{Name: "TASK.md"}),
		"a repository is missing. Put it in":           catalog.RepoMissing.Failure(catalog.Facts{Name: "acme/api", Other: "api"}),
	} {
		if got := receiver.Summary(report.Document{Status: failure.Status, Failure: &failure}); !strings.Contains(got, want) {
			t.Errorf("the summary is %q, want %q in it", got, want)
		}
	}
}

func TestEachSandboxKeepsItsOutcomeAndFirstCause(t *testing.T) {
	r := open(t, database(t), receiver.Options{KeepReports: 4})
	killed := catalog.AgentKilled.Raise(catalog.Facts{Subject: report.Agent})
	blip := catalog.SidecarGone.Raise(catalog.Facts{Subject: "bridge"})
	deliver(t, r, "c1", batch(0, started, ready, catalog.PolicyOverwritten.Raise(catalog.Facts{}), catalog.Recovered(report.PolicyDrift, ""),
		killed, ready, blip, notice, notice, notice, notice, notice, notice))
	replacement := batch(0, started, ready)
	replacement.Incarnation = "two"
	deliver(t, r, "c1", replacement)

	outcomes, err := r.Outcomes(t.Context(), "c1")
	testutil.Must(t, err)
	now, was := outcomes[0], outcomes[1]
	if now.Status != report.StatusRunning || now.FirstCause != nil ||
		was.Status != report.StatusOffline || was.Failure.Class != report.SidecarStopped || was.FirstCause.Class != report.Killed {
		t.Errorf("the outcomes are %+v", outcomes)
	}
}

func TestARefusedTokenIsLoggedOnce(t *testing.T) {
	var log strings.Builder
	r := open(t, database(t), receiver.Options{Logger: slog.New(slog.NewTextHandler(&log, nil))})
	for range 3 {
		if err := r.Admit(t.Context(), "c1", "cg1_stale"); !errors.Is(err, receiver.ErrUnauthorized) {
			t.Fatal(err)
		}
	}
	if strings.Count(log.String(), "guest=c1") != 1 || strings.Contains(log.String(), "cg1_") {
		t.Errorf("the log is %q", log.String())
	}
}

func TestAPreviousSecretsTokensCountUnlessItIsEmpty(t *testing.T) {
	for _, c := range []struct {
		previous, madeFrom string
		want               bool
	}{{"old", "new", true}, {"old", "old", true}, {"old", "other", false}, {"", "old", false}, {"", "", false}} {
		got, err := receiver.RotatingAuthenticator("new", c.previous)(t.Context(), "c1", receiver.Token(c.madeFrom, "c1"))
		if got != c.want || err != nil {
			t.Errorf("%+v gives %v, %v", c, got, err)
		}
	}
}
