//go:build real

package elasticclaw_test

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/report/elasticclaw"
	"github.com/clawguest/clawguest/report/elasticclaw/clawhub"
	"github.com/clawguest/clawguest/report/receiver"
	"github.com/clawguest/clawguest/report/wire"
	"github.com/clawguest/clawguest/testenv"
)

var screenshots = flag.String("screenshots", "", "a folder to save pictures of the panel in")

// hubPage has the guide's script and tag. Like the hub's UI, it chooses its theme by a class.
const hubPage = `<!doctype html><meta charset="utf-8">
<style>body { color: oklch(0.15 0 0); font-family: sans-serif } .dark { color: oklch(0.98 0 0); background: #0a0a0a }</style>
<script type="module" async src="/api/guests/v1/ui/panel.js"></script><clawguest-panel></clawguest-panel>`

const panelRoot = `document.querySelector("clawguest-panel").shadowRoot`

// panelTab is a real Chromium that shows the panel.
type panelTab struct {
	t   *testing.T
	ctx context.Context
}

func openPanel(t *testing.T, url string) panelTab {
	home := testenv.ScratchHome(t)
	ctx, closeProgram := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(testenv.Program(t, "chromium")), chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.WSURLReadTimeout(testenv.Patience),
		chromedp.UserDataDir(home), chromedp.Env("HOME="+home, testenv.Tag(home)))...)
	t.Cleanup(closeProgram)
	ctx, closeTab := chromedp.NewContext(ctx, chromedp.WithErrorf(func(string, ...any) {}))
	t.Cleanup(closeTab)
	testenv.Must(t, chromedp.Listen(ctx, func(event any) {
		if thrown, ok := event.(*runtime.EventExceptionThrown); ok {
			t.Errorf("the page threw %v", thrown.ExceptionDetails)
		}
	}))
	testenv.Must(t, chromedp.Do(ctx, chromedp.EmulateViewport(1000, 600), chromedp.Navigate(url)))
	return panelTab{t, ctx}
}

// until runs a script until its last expression is true.
func (p panelTab) until(format string, args ...any) {
	p.t.Helper()
	script := fmt.Sprintf(format, args...)
	testenv.Eventually(p.t, func() error {
		done, err := chromedp.Run(p.ctx, chromedp.Evaluate[bool](script))
		if err == nil && !done {
			shown, _ := chromedp.Run(p.ctx, chromedp.Evaluate[string](panelRoot+`?.lastChild.innerText ?? ""`))
			err = fmt.Errorf("not so: %s, in:\n%s", script, shown)
		}
		return err
	})
}

func (p panelTab) show(claw, token string) {
	p.until(`sessionStorage.setItem("ec_hub_token", %q); document.querySelector("clawguest-panel").setAttribute("claw", %q); true`, token, claw)
}

func (p panelTab) sees(selector string, texts ...string) {
	p.t.Helper()
	for _, text := range texts {
		p.until(`Boolean(%s?.querySelector(%q)?.innerText.includes(%q))`, panelRoot, selector, text)
	}
}

func (p panelTab) photograph(name string) {
	if *screenshots == "" {
		return
	}
	picture, err := chromedp.Run(p.ctx, chromedp.CaptureScreenshot())
	testenv.Must(p.t, errors.Join(err, os.WriteFile(filepath.Join(*screenshots, name+".png"), picture, 0o644)))
}

// sendReports starts a run whose agent is ready, and adds those reports. With no heartbeat the guest is offline.
func sendReports(t *testing.T, hub http.Handler, id string, heartbeat *wire.Heartbeat, reports ...report.Report) {
	delivery := &wire.Delivery{Incarnation: "one", Runner: "runner", Heartbeat: heartbeat}
	for i, r := range append([]report.Report{
		{Kind: report.KindRunStarted, Run: &report.Run{}},
		{Kind: report.KindProcess, Process: &report.Process{Name: report.Agent, State: report.ProcessRunning, PID: 1}},
	}, reports...) {
		r.Seq, r.At = uint64(i+1), time.Now()
		delivery.Reports = append(delivery.Reports, wire.FromReport(r))
	}
	body, err := wire.EncodeJSON(delivery)
	testenv.Must(t, err)
	request, response := httptest.NewRequest(http.MethodPost, elasticclaw.Route+wire.Path, bytes.NewReader(body)), httptest.NewRecorder()
	for name, value := range wire.Headers(id, receiver.Token("secret", id)) {
		request.Header.Set(name, value)
	}
	hub.ServeHTTP(response, request)
	if response.Code != http.StatusOK {
		t.Errorf("the uplink answers %d: %s", response.Code, response.Body)
	}
}

func TestThePanel(t *testing.T) {
	db, err := sql.Open("sqlite", filepath.Join(t.TempDir(), "hub.db")+"?_txlock=immediate&_pragma=journal_mode(WAL)&_pragma=busy_timeout(30000)")
	testenv.Must(t, err)
	defer db.Close()
	claws, mux := clawhub.Hub{"slow": {}, "away": {}, "unprepared": {}, "incomplete": {}, "unwatched": {}}, http.NewServeMux()
	adapter, err := elasticclaw.Mount(t.Context(), mux, elasticclaw.Options{DB: db, HubURL: "https://hub.example.com", Secret: "secret", Auth: clawhub.Auth, Claws: claws, Workflows: claws})
	testenv.Must(t, err)
	defer adapter.Close()
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, hubPage) })
	server := httptest.NewServer(mux)
	defer server.Close()
	tab := openPanel(t, server.URL)

	// A guest repeats its reports, as it would after a lost receipt, and so stays online.
	const markup = `<img src=x onerror="throw 1">`
	claws["slow"].SetConnected(true)
	claws["away"].SetConnected(false)
	ctx, stopGuest := context.WithCancel(t.Context())
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		for ; ctx.Err() == nil; time.Sleep(500 * time.Millisecond) {
			sendReports(t, mux, "slow", wire.FromHeartbeat(report.Heartbeat{}), catalog.TurnTimedOut.Raise(catalog.Facts{Subject: "session 1"}), report.Report{
				Kind: report.KindChecks, Checks: []report.Check{{Name: "repo acme/api", Result: report.Pass, Message: markup}},
				Capabilities: map[string]report.Capability{"file": {State: report.Available}},
			})
		}
	}()
	defer func() { stopGuest(); <-stopped }()
	sendReports(t, mux, "away", nil)
	for id, cause := range map[string]string{"unprepared": "install openclaw failed", "incomplete": "verify gh auth failed"} {
		claws[id].Provision()
		claws[id].Update(func(c *elasticclaw.Claw) { c.Repositories = []string{"acme/web"} })
		claws[id].Sandbox.Access = elasticclaw.Access{HasApp: true, Refused: []string{"acme/web"}}
		if _, err := claws.Bootstrap(t.Context(), adapter, id, func() error { return errors.New(cause) }); err == nil {
			t.Fatal("the bootstrap passed")
		}
	}

	tab.show("slow", "wrong")
	tab.sees(".trouble", "Sign in")
	for _, want := range [][4]string{
		{"away", "Offline", "has been lost", "Check the sandbox"},
		{"unprepared", "Bootstrap failed", "could not install OpenClaw", "bootstrap_diagnostic"},
		{"incomplete", "Workspace incomplete", "repository acme/web", "GitHub App is installed"},
		{"slow", "Model timeout", "no fallback configured", "Press Retry"},
	} {
		tab.show(want[0], clawhub.ViewerToken)
		tab.sees(".status", want[1])
		tab.sees("#cause", want[2])
		tab.sees("#remedy", want[3])
		tab.until(`%s.querySelector("#retry").disabled`, panelRoot)
		tab.photograph(want[0])
	}
	tab.sees("#retry-note", "you may not act")

	tab.until(`%s.querySelector("summary").click(); true`, panelRoot)
	tab.sees("#readiness", "repo acme/api", markup)
	tab.sees("#capabilities", "Elevated", "Browser", "File available", "Process")
	for _, theme := range [][2]string{{"dark", "rgb(24, 28, 35)"}, {"light", "rgb(255, 255, 255)"}} {
		tab.until(`document.body.className = %q; getComputedStyle(%s.querySelector(".verdict")).backgroundColor === %q`, theme[0], panelRoot, theme[1])
		tab.photograph(theme[0])
	}
	testenv.Must(t, chromedp.Do(tab.ctx, chromedp.EmulateViewport(320, 700)))
	tab.until(`document.documentElement.scrollWidth <= 320 && %s.querySelector("#more").open`, panelRoot)
	tab.photograph("narrow")

	tab.show("slow", clawhub.UserToken)
	tab.until(`[%s.querySelector("#retry")].some(button => button && !button.disabled && (button.click(), button.click(), true))`, panelRoot)
	tab.sees("#retry-note", "retried already")
	if prompts := claws["slow"].Chat(clawhub.Prompt); len(prompts) != 1 || !strings.Contains(prompts[0], continuing) {
		t.Errorf("two clicks sent %q", prompts)
	}

	tab.show("unwatched", clawhub.UserToken)
	tab.until(`%s.lastChild.innerText === ""`, panelRoot)
	server.Close()
	tab.sees(".trouble", "does not answer")
}
