//go:build real

package hub_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/clawguest/clawguest/guest/journal"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv/cgroups"
	"github.com/clawguest/clawguest/testenv/gateway"
	"github.com/clawguest/clawguest/testenv/haproxy"
	"github.com/clawguest/clawguest/testenv/model"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

// TestPage follows a real OpenClaw guest, behind HAProxy and through a restart of the hub. Nothing reloads the page.
func TestPage(t *testing.T) {
	hub := sandbox.StartHub(t)
	proxy := startFaultyProxy(t, haproxy.Start(t, hub.Address))
	b := openBrowser(t, proxy.url)
	b.enter("#token", "wrong\r")
	b.sees("#sign-in-error", "not a token of this hub")
	b.checkLayout("sign-in")
	b.enter("#token", sandbox.OperatorToken+"\r")
	b.sees("#headline", "No guests yet")

	claw := sandbox.WithOpenClaw(t, gateway.Find(t, gateway.Versions()[0]).Lean())
	hub.Enrol(claw.Sandbox, "grpc", "fix-login")
	claw.Checkout("acme/api")
	claw.DropRoot()
	claw.Limit(cgroups.Limits{Memory: 2 << 30})
	run := claw.RunGateway("--repo", "acme/api", "--tool", "git", "--model-timeout", "3s", "--sidecar", "bridge=sleep 1000")
	claw.Model.On("[job]", model.Silence())
	client := claw.Home.Connect(t)
	client.Turn(t, client.NewSession(t), "[job]")

	b.sees("#headline", "1 of 1 guest needs attention")
	b.click(row("fix-login") + " a")
	b.sees(".verdict", "model timeout: no fallback configured", "Retry", "--fallback")
	b.sees(".facts", "OpenClaw "+gateway.Versions()[0])
	b.sees(".panels", "repo acme/api", "Elevated", "Browser", "File", "Process", "bridge", "2 GiB")
	b.checkLayout("guest")

	hub.Kill()
	b.sees("#lost", "Not live")
	b.sees("#retry-note", "the hub did not answer")
	hub.Start()
	b.sees("#link", "Live")

	claw.Model.On("[job]", model.Text("Back."))
	// The hub's answer to Retry is lost on the way.
	proxy.set(failCommands(true))
	b.click("#retry")
	b.sees("#commands", "Retry passed on")
	b.sees("#cause", "alive and ready")
	b.lacks(`#commands :is([data-tone="warn"], [data-tone="bad"])`, "")
	proxy.clearFault()

	b.confirm("#restart")
	b.sees("#commands", "Restart done")
	claw.Expect(sandbox.Runs(report.Agent, 1))
	b.confirm("#stop")
	b.sees("#commands", "Stop done")
	run.Wait()
	b.sees("#stop:disabled", "Stop")
	b.sees("#control-note", "clawguest run has exited")
}

func TestPageGivesAFirstCommandThatWorks(t *testing.T) {
	t.Parallel()
	// The hub makes its own secret, in a folder that is not the default and needs quoting.
	hub := sandbox.NewHub(t, "CLAWGUEST_HUB_SECRET=")
	hub.Flags = []string{"--data", "the hub's data"}
	hub.Start()
	b := signedIn(t, startFaultyProxy(t, hub.Address).url)
	b.sees("#rows pre", "clawguest run")
	b.checkLayout("empty")

	s := sandbox.New(t)
	s.Setenv("PATH=" + filepath.Dir(s.Program) + ":" + os.Getenv("PATH"))
	run := s.Shell(b.shown("#rows pre")[0])
	b.sees(row("c1"), "Running")
	s.Do("stop").Want(0)
	run.Wait()
}

func TestGuestTextStaysText(t *testing.T) {
	t.Parallel()
	const markup = `<img src=x onerror="document.title='hacked'">`
	hub := sandbox.StartHub(t)
	s := guestOf(t, hub, "grpc", "c1")
	s.Do("gate").Want(0)
	forger := journal.NewWriter(s.StateDir, journal.Options{Sandbox: journal.Sandbox(os.Getenv)})
	forger.Append(
		report.Report{Kind: report.KindFailure, Failure: &report.Failure{Class: markup, Reason: markup, Message: markup, Remedy: markup,
			Evidence: report.Evidence{PostMortem: &report.PostMortem{Largest: []report.ProcessSize{{Name: markup}}, Signatures: []string{markup}}}}},
		report.Report{Kind: report.KindChecks, Checks: []report.Check{{Name: markup, Result: markup}}, Capabilities: map[string]report.Capability{markup: {State: markup}}},
		report.Report{Kind: report.KindProcess, Process: &report.Process{Name: markup, State: markup}},
		report.Report{Kind: markup}, report.Report{Kind: report.KindFailure}, report.Report{Kind: report.KindCommand})
	forger.Close()
	s.Do("gate").Want(0)

	b := openBrowser(t, hub.URL())
	b.do(chromedp.Navigate(hub.URL() + "/#token=" + sandbox.OperatorToken))
	b.sees("tbody", markup)
	b.click("tbody a")
	b.sees("#cause", markup)
	b.sees("#post-mortem", markup)
	b.checkLayout("markup")
	if evaluate[int](b, `document.querySelectorAll("main img").length`) > 0 {
		t.Error("a guest's text became an element")
	}
}
