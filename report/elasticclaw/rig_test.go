package elasticclaw_test

import (
	"bytes"
	"database/sql"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	_ "modernc.org/sqlite"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/report/elasticclaw"
	"github.com/clawguest/clawguest/report/elasticclaw/clawhub"
	"github.com/clawguest/clawguest/report/internal/testutil"
	"github.com/clawguest/clawguest/report/receiver"
	"github.com/clawguest/clawguest/report/wire"
)

const secret, metricsToken = "secret-0000", "metrics-0000"

// rig is a mounted adapter on a fake clock. test/elasticclaw has the same with real processes.
type rig struct {
	t       *testing.T
	db      *sql.DB
	mux     *http.ServeMux
	adapter *elasticclaw.Adapter
	claws   clawhub.Hub
	// The first guest, and another.
	*guest
	other *guest
}

// guest is a claw, and a guest that reports for it.
type guest struct {
	*clawhub.Claw
	rig         *rig
	id          string
	incarnation string
	seq         uint64
	silent      bool
	turn        *report.Turn
	agent       int
	// receipt is the hub's answer to the last delivery.
	receipt string
}

// inRig runs a test on two healthy, connected claws.
func inRig(t *testing.T, test func(r *rig)) {
	inEmptyRig(t, func(r *rig) {
		r.mount()
		r.guest, r.other = r.boot("c1", "one"), r.boot("c2", "one")
		test(r)
	})
}

// inEmptyRig leaves it to the test to mount the adapter.
func inEmptyRig(t *testing.T, test func(r *rig)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		db, err := sql.Open("sqlite", filepath.Join(t.TempDir(), "hub.db")+"?_txlock=immediate&_pragma=journal_mode(WAL)&_pragma=busy_timeout(30000)")
		testutil.Must(t, err)
		defer db.Close()
		db.SetMaxOpenConns(1) // a second would sleep on SQLite's lock, and seem to be done
		r := &rig{t: t, db: db, claws: clawhub.Hub{"c1": {}, "c2": {}}}
		defer func() { testutil.Must(t, r.adapter.Close()) }()
		test(r)
	})
}

func (r *rig) mount() {
	var err error
	r.mux = http.NewServeMux()
	r.adapter, err = elasticclaw.Mount(r.t.Context(), r.mux, elasticclaw.Options{
		DB: r.db, HubURL: "https://hub.example.com", Secret: secret, Auth: clawhub.Auth, Claws: r.claws, Workflows: r.claws,
		MetricsToken: metricsToken, Logger: slog.New(slog.DiscardHandler),
	})
	testutil.Must(r.t, err)
}

func (r *rig) restartHub() {
	testutil.Must(r.t, r.adapter.Close())
	r.mount()
}

// boot brings up a sandbox as the hub does: the guest first, and then the bridge.
func (r *rig) boot(id, incarnation string) *guest {
	g := r.provision(id, incarnation)
	g.connect()
	return g
}

func (r *rig) provision(id, incarnation string) *guest {
	g := &guest{Claw: r.claws[id], rig: r, id: id, incarnation: incarnation}
	g.Provision()
	g.send(report.Report{Kind: report.KindRunStarted, Run: &report.Run{}})
	g.ready()
	return g
}

func (g *guest) connect() {
	g.Update(func(c *elasticclaw.Claw) { c.Status, c.Connected = "connected", true })
	g.send(process("claw-bridge", report.ProcessRunning, 1000+int(g.seq)))
}

func (g *guest) disconnect() {
	g.Update(func(c *elasticclaw.Claw) { c.Status, c.Connected, c.Busy = "offline", false, false })
}

func (g *guest) setStatus(status string) { g.Update(func(c *elasticclaw.Claw) { c.Status = status }) }

// send delivers reports with a heartbeat, and lets the adapter act on them.
func (g *guest) send(reports ...report.Report) {
	t := g.rig.t
	t.Helper()
	delivery := &wire.Delivery{Incarnation: g.incarnation, After: g.seq, Runner: "runner", Heartbeat: wire.FromHeartbeat(report.Heartbeat{Turn: g.turn})}
	for _, r := range reports {
		g.seq++
		r.Seq, r.At = g.seq, time.Now()
		delivery.Reports = append(delivery.Reports, wire.FromReport(r))
	}
	body, err := wire.EncodeJSON(delivery)
	testutil.Must(t, err)
	request := httptest.NewRequest(http.MethodPost, elasticclaw.Route+wire.Path, bytes.NewReader(body))
	for name, value := range wire.Headers(g.id, receiver.Token(secret, wire.SandboxID(g.id))) {
		request.Header.Set(name, value)
	}
	response := httptest.NewRecorder()
	g.rig.mux.ServeHTTP(response, request)
	if response.Code != http.StatusOK {
		t.Fatalf("the uplink answers %d: %s", response.Code, response.Body)
	}
	g.receipt = response.Body.String()
	synctest.Wait()
}

// pastEveryLimit is longer than anything that the adapter waits for in a living claw.
const pastEveryLimit = 15 * time.Minute

// pass lets time go by, with heartbeats from the guests that are not silent.
func (r *rig) pass(d time.Duration) {
	for ; d > 0; d -= 5 * time.Second {
		time.Sleep(min(d, 5*time.Second))
		for _, g := range []*guest{r.guest, r.other} {
			if !g.silent {
				g.send()
			}
		}
	}
	synctest.Wait()
}

func process(name string, state report.ProcessState, pid int) report.Report {
	return report.Report{Kind: report.KindProcess, Process: &report.Process{Name: name, State: state, PID: pid}}
}

func ending(name string, state report.ProcessState, cause catalog.Cause) report.Report {
	r := cause.Raise(catalog.Facts{Subject: name, Name: name, Evidence: report.Evidence{LimitBytes: 1 << 30}})
	r.Process = process(name, state, 1).Process
	return r
}

const session = "session 1"

func failure(cause catalog.Cause) report.Report {
	return cause.Raise(catalog.Facts{Subject: session, Name: "read", Evidence: report.Evidence{Count: 3}})
}

func (g *guest) ready() {
	g.agent++
	g.send(process(report.Agent, report.ProcessRunning, g.agent))
}

// setTurn starts or ends a turn, which the hub awaits or knows nothing of.
func (g *guest) setTurn(running, awaited bool, reports ...report.Report) {
	g.Update(func(c *elasticclaw.Claw) { c.Busy = awaited })
	g.turn = nil
	if running {
		g.turn = &report.Turn{WaitingOn: report.WaitingOnTool, Since: time.Now(), Running: 1}
	}
	g.send(reports...)
}

// dieInATurn leaves the agent restarting after an OOM kill.
func (g *guest) dieInATurn() {
	g.setTurn(true, true)
	g.setTurn(false, false, ending(report.Agent, report.ProcessRestarting, catalog.AgentOOMKilled))
	g.send(failure(catalog.TurnInterruptedBy(report.OOMKilled)))
}

// expect wants just these rows of a role in the chat, each known by a part of its text.
func (g *guest) expect(role string, parts ...string) {
	t := g.rig.t
	t.Helper()
	rows := g.Chat(role)
	for i := range max(len(rows), len(parts)) {
		if i >= len(rows) || i >= len(parts) || !strings.Contains(rows[i], parts[i]) {
			t.Fatalf("the chat's %s rows are\n%s\nwant %q", role, strings.Join(rows, "\n"), parts)
		}
	}
}

// expectStop wants the claw stopped so that the hub replaces it. With no part it wants it not stopped.
func (g *guest) expectStop(parts ...string) {
	t, reason := g.rig.t, g.StopReason()
	t.Helper()
	right := (reason != "") == (len(parts) > 0) && (reason == "" || clawhub.Replaces(reason))
	for _, part := range parts {
		right = right && strings.Contains(reason, part)
	}
	if !right {
		t.Fatalf("the reason for a stop is %q, want %q", reason, parts)
	}
}

func (r *rig) call(method, path, token string) (status int, body string) {
	request, response := httptest.NewRequest(method, elasticclaw.Route+path, nil), httptest.NewRecorder()
	request.Header.Set("Authorization", "Bearer "+token)
	r.mux.ServeHTTP(response, request)
	return response.Code, response.Body.String()
}

// answer is what a route, such as "GET /c1", should give the caller with that token.
type answer struct {
	route, token string
	status       int
	text         string
}

// expectAnswers calls the routes in order.
func (r *rig) expectAnswers(answers []answer) {
	r.t.Helper()
	for _, want := range answers {
		method, path, _ := strings.Cut(want.route, " ")
		if status, body := r.call(method, path, want.token); status != want.status || !strings.Contains(body, want.text) {
			r.t.Errorf("%s gives %d %.200s, want %d with %s", want.route, status, body, want.status, want.text)
		}
	}
}
