//go:build real

// Package elasticclaw_test runs the adapter and the manual's commands with a real OpenClaw,
// beside stand-ins that play ElasticClaw's hub and bridge.
package elasticclaw_test

import (
	"crypto/sha256"
	"database/sql"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	_ "modernc.org/sqlite"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/elasticclaw"
	"github.com/clawguest/clawguest/report/elasticclaw/clawhub"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/cgroups"
	"github.com/clawguest/clawguest/testenv/gateway"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

const clawID = "claw-1"

// rig is one claw: its sandbox, and a hub with the adapter mounted.
type rig struct {
	*sandbox.Claw
	t    *testing.T
	claw *clawhub.Claw
	db   *sql.DB
	url  string
	// routes and adapter are replaced when the hub restarts.
	routes   atomic.Pointer[http.ServeMux]
	adapter  atomic.Pointer[elasticclaw.Adapter]
	attempts int
}

// newRig makes a sandbox whose image has OpenClaw and no clawguest.
func newRig(t *testing.T, release gateway.Release) *rig {
	db, err := sql.Open("sqlite", filepath.Join(t.TempDir(), "hub.db")+"?_txlock=immediate&_pragma=journal_mode(WAL)&_pragma=busy_timeout(5000)")
	testenv.Must(t, err)
	r := &rig{Claw: sandbox.WithOpenClaw(t, release), t: t, claw: &clawhub.Claw{}, db: db}
	r.claw.Update(func(c *elasticclaw.Claw) { c.Status = "starting" })
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) { r.routes.Load().ServeHTTP(w, request) }))
	r.url = server.URL
	r.mount("first secret")
	t.Cleanup(func() {
		testenv.Must(t, r.adapter.Load().Close())
		server.Close()
		testenv.Must(t, db.Close())
		t.Logf("the chat was:\n%s", strings.Join(r.claw.Chat(clawhub.User, clawhub.Agent, clawhub.Notice, clawhub.Prompt), "\n"))
		if t.Failed() {
			log := r.Read(".openclaw/gateway.log")
			t.Logf("the reports were:\n%s\nthe gateway's log ends:\n%s", r.Do("reports").Stdout, log[max(0, len(log)-4000):])
		}
	})
	r.Setenv("ELASTICCLAW_HUB_URL=" + r.url)
	r.PrepareLeak()
	r.Limit(cgroups.Limits{Memory: 2 << 30})
	r.DropRoot()
	r.claw.Sandbox.Exec = func(script string) (string, int) {
		cmd := r.Group.Enter(r.Exec(testenv.Program(t, "bash"), "-c", script))
		output, _ := cmd.CombinedOutput() // The exit code says how it went.
		return string(output), cmd.ProcessState.ExitCode()
	}
	return r
}

// mount starts the hub, or restarts it.
func (r *rig) mount(secret string) {
	if old := r.adapter.Load(); old != nil {
		testenv.Must(r.t, old.Close())
	}
	mux := http.NewServeMux()
	adapter, err := elasticclaw.Mount(r.t.Context(), mux, elasticclaw.Options{
		DB: r.db, HubURL: r.url, Secret: secret, Auth: clawhub.Auth, Claws: r.hub(), Workflows: r.hub(),
	})
	testenv.Must(r.t, err)
	mux.Handle("/claw/ws", serveBridge(r.claw, func() bool { return r.adapter.Load().Holds(clawID) }))
	mux.Handle("/files/", http.StripPrefix("/files/", http.FileServer(http.Dir(r.Path("published")))))
	r.adapter.Store(adapter)
	r.routes.Store(mux)
}

func (r *rig) hub() clawhub.Hub { return clawhub.Hub{clawID: r.claw} }

func (r *rig) commands() elasticclaw.Commands { return r.adapter.Load().Commands(clawID) }

// exec runs a script as the hub does: behind a second "bash -c" with no quotes, with
// the output merged, and waiting for every process that has the pipe open.
func (r *rig) exec(script string) (diagnostic string, ok bool) {
	r.t.Helper()
	out, err := r.Group.Enter(r.Exec(testenv.Program(r.t, "bash"), "-c", "bash -c "+script)).CombinedOutput()
	if strings.Contains(string(out), "cg1_") {
		r.t.Errorf("the guest's token is in the output: %s", out)
	}
	return clawhub.Clip(string(out)), err == nil
}

func (r *rig) mustExec(script string) string {
	r.t.Helper()
	output, ok := r.exec(script)
	if !ok {
		r.t.Fatalf("%s\nfailed: %s", script, output)
	}
	return output
}

// publish serves an archive of clawguest, and returns its address and SHA-256.
func (r *rig) publish() (url, sum string) {
	r.Shell(`mkdir -p published && tar -czf published/clawguest.tar.gz -C "$(dirname "$CLAWGUEST")" clawguest`).Wait().Want(0)
	archive, err := os.ReadFile(r.Path("published/clawguest.tar.gz"))
	testenv.Must(r.t, err)
	return r.url + "/files/clawguest.tar.gz", fmt.Sprintf("%x", sha256.Sum256(archive))
}

// bootstrap is one attempt of bootstrapDaytona, up to the bridge.
func (r *rig) bootstrap(repos ...string) (diagnostic string, ok bool) {
	r.t.Helper()
	// The hub's model step erases the fallbacks, and makes a new password.
	r.attempts++
	r.Home.Set(r.t, "agents.defaults.model", gateway.PrimaryModel)
	r.Home.Set(r.t, "gateway.auth.password", fmt.Sprint("password-of-attempt-", r.attempts))
	c := r.commands()
	for _, script := range []string{c.Install(r.publish()), c.ApplyPolicy(), c.StartGateway(), c.Gate(repos...)} {
		diagnostic, ok = r.exec(script)
		if !ok {
			return diagnostic, false
		}
	}
	return "", true
}

// launchBridge leaves the pid file that the hub's loop does.
func (r *rig) launchBridge() *sandbox.Process {
	bridge := r.Launch(r.Exec(testenv.Binary(r.t, "testenv/claw-bridge")))
	r.claw.Sandbox.Exec(fmt.Sprintf("mkdir -p ~/.openclaw/run && echo %d >~/.openclaw/run/claw-bridge.pid", bridge.PID))
	return bridge
}

func (r *rig) startBridge() *sandbox.Process {
	r.t.Helper()
	bridge := r.launchBridge()
	r.until("the bridge", func() bool {
		return r.claw.State().Connected && sandbox.ProcessOf(r.hubStatus(), "claw-bridge").PID == bridge.PID
	})
	return bridge
}

func (r *rig) until(what string, done func() bool) {
	r.t.Helper()
	testenv.Eventually(r.t, func() error {
		if !done() {
			return fmt.Errorf("waiting for %s", what)
		}
		return nil
	})
}

// awaitChat waits for a row of that role to hold text.
func (r *rig) awaitChat(role, text string) {
	r.t.Helper()
	r.until(fmt.Sprintf("%q in the chat", text), func() bool {
		return slices.ContainsFunc(r.claw.Chat(role), func(row string) bool { return strings.Contains(row, text) })
	})
}

func (r *rig) call(method, path string) (status int, body string) {
	r.t.Helper()
	request, err := http.NewRequest(method, r.url+elasticclaw.Route+"/"+clawID+path, nil)
	testenv.Must(r.t, err)
	request.Header.Set("Authorization", "Bearer "+clawhub.UserToken)
	response, err := http.DefaultClient.Do(request)
	testenv.Must(r.t, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	testenv.Must(r.t, err)
	return response.StatusCode, string(content)
}

func (r *rig) hubStatus() (doc report.Document) {
	r.t.Helper()
	_, body := r.call(http.MethodGet, "")
	testenv.Must(r.t, json.Unmarshal([]byte(body), &doc))
	return doc
}

func (r *rig) awaitHub(want sandbox.Condition) report.Document {
	r.t.Helper()
	var doc report.Document
	testenv.Eventually(r.t, func() error {
		doc = r.hubStatus()
		if !want(doc) {
			return fmt.Errorf("the hub holds %s, with %+v and %+v", doc.Status, doc.Conditions, doc.Warnings)
		}
		return nil
	})
	return doc
}
