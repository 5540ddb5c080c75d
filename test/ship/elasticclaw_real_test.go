//go:build real

package ship_test

import (
	"database/sql"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	_ "modernc.org/sqlite"

	"github.com/clawguest/clawguest/examples/elasticclaw"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/gateway"
	"github.com/clawguest/clawguest/testenv/model"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

// chat collects what the hub is asked to do.
type chat chan string

func (c chat) Notify(_, text string) { c <- "notify " + text }
func (c chat) Stop(_, reason string) { c <- "stop " + reason }

func (c chat) await(t *testing.T, start string) {
	t.Helper()
	for line := ""; !strings.HasPrefix(line, start); {
		select {
		case line = <-c:
			if strings.HasPrefix(line, "stop ") && !strings.HasPrefix(line, start) {
				t.Fatalf("the hub was asked to %s", line)
			}
		case <-time.After(testenv.Patience):
			t.Fatalf("the hub was never asked to %s", start)
		}
	}
}

// daytona stands for bootstrapDaytona, in one sandbox.
type daytona struct {
	*sandbox.Claw
	t        *testing.T
	guest    elasticclaw.Guest
	attempts int
}

// exec runs a script as the hub does: behind a second "bash -c" with no quotes, with
// the output merged, and waiting for every holder of the pipe.
func (d *daytona) exec(script string) (diagnostic string, ok bool) {
	cmd := d.Exec(testenv.Program(d.t, "bash"), "-c", "bash -c "+script)
	out, err := cmd.CombinedOutput()
	if strings.Contains(string(out), "cg1_") {
		d.t.Errorf("the guest's token is in the output: %s", out)
	}
	lines := strings.Split(strings.TrimSpace(string(out[max(0, len(out)-1200):])), "\n")
	return strings.Join(lines[:min(len(lines), 4)], "\n"), err == nil
}

func (d *daytona) attempt() (diagnostic string, ok bool) {
	// The hub's model step erases the fallbacks, and makes a new password.
	d.attempts++
	d.Home.Set(d.t, "agents.defaults.model", gateway.PrimaryModel)
	d.Home.Set(d.t, "gateway.auth.password", fmt.Sprint("password-of-attempt-", d.attempts))
	for _, script := range []string{d.guest.ApplyPolicy(gateway.FallbackModel), d.guest.StartGateway(), d.guest.Gate("acme/api", "acme/web")} {
		if diagnostic, ok = d.exec(script); !ok {
			return diagnostic, false
		}
	}
	d.Launch(d.Exec(d.Path("claw-bridge")))
	return "", true
}

func TestRealElasticClawBootstrap(t *testing.T) {
	gateway.EachRelease(t, func(t *testing.T, release gateway.Release) {
		db, err := sql.Open("sqlite", filepath.Join(t.TempDir(), "hub.db")+"?_pragma=journal_mode(WAL)")
		testenv.Must(t, err)
		defer db.Close()
		mux, news := http.NewServeMux(), make(chat, 100)
		guests, err := elasticclaw.Mount(t.Context(), mux, db, "secret", news)
		testenv.Must(t, err)
		hub := httptest.NewServer(mux)
		defer hub.Close()
		defer guests.Close()

		d := &daytona{Claw: sandbox.WithOpenClaw(t, release), t: t, guest: elasticclaw.Guest{HubURL: hub.URL, Secret: "secret", ClawID: "claw-1"}}
		d.Setenv("PATH=" + filepath.Dir(d.Program) + ":" + release.Path())
		d.Write("claw-bridge", "#!/bin/sh\necho $$ >>bridges\nwhile :; do sleep 1; done\n")
		d.Checkout("acme/api")
		d.DropRoot()

		for range 3 {
			if diagnostic, ok := d.attempt(); ok || !strings.HasPrefix(diagnostic, "workspace incomplete: repository acme/web is missing") {
				t.Fatalf("attempt %d ends with %q", d.attempts, diagnostic)
			}
		}
		if doc, _ := guests.Guest("claw-1"); d.Read("bridges") != "" || doc.Status != report.StatusWorkspaceIncomplete {
			t.Fatalf("a bridge was started, or the hub holds the status %s", doc.Status)
		}
		news.await(t, "notify workspace_incomplete")

		d.Checkout("acme/web")
		if diagnostic, ok := d.attempt(); !ok {
			t.Fatal(diagnostic)
		}
		d.Await(sandbox.Runs("claw-bridge", 0))
		d.Await(sandbox.Running)
		if starts := slices.DeleteFunc(d.Reports(), func(r report.Report) bool { return r.Kind != report.KindRunStarted }); len(starts) != 1 {
			t.Errorf("four attempts made %d runs", len(starts))
		}
		d.AwaitFile(".openclaw/gateway.log", "gateway")

		// The guest has followed the gateway to its last password, and the gate to its repositories.
		d.Model.On("[job]", model.HTTPError(http.StatusUnauthorized))
		var client *gateway.Client
		testenv.Eventually(t, func() error {
			// Each new password makes the gateway restart within its process, some seconds later.
			client = d.Home.Connect(t)
			time.Sleep(10 * time.Second)
			return client.Call("health", map[string]any{}, nil)
		})
		client.Turn(t, client.NewSession(t), "[job]")
		news.await(t, "notify degraded (model_auth)")
		if !strings.Contains(d.Model.Requests("[job]")[0].System(), "Repository acme/web is at") {
			t.Error("the agent's note lacks the gate's repositories")
		}

		d.Kill(sandbox.AgentPID(d.Status()), syscall.SIGKILL)
		news.await(t, "notify starting (killed)")
		if diagnostic, ok := d.exec(d.guest.Stop()); !ok {
			t.Fatal(diagnostic)
		}
		if doc, _ := guests.Guest("claw-1"); !doc.Terminal {
			t.Errorf("after the teardown the hub holds the status %s", doc.Status)
		}
	})
}
