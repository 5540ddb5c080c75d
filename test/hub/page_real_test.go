//go:build real

package hub_test

import (
	"os"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/clawguest/clawguest/internal/reporting/journal"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv/cgroups"
	"github.com/clawguest/clawguest/testenv/gateway"
	"github.com/clawguest/clawguest/testenv/model"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

func TestRealPage(t *testing.T) {
	hub := sandbox.StartHub(t)
	b := openBrowser(t, hub)
	b.enter("#token", "wrong\r")
	b.sees("#sign-in-error", "not this hub's operator token")
	b.enter("#token", sandbox.OperatorToken+"\r")
	b.sees("#headline", "No guests yet")

	claw := sandbox.WithOpenClaw(t, gateway.Find(t, gateway.Versions()[0]))
	hub.Enrol(claw.Sandbox, "grpc", "fix-login")
	claw.Checkout("acme/api")
	claw.DropRoot()
	claw.Limit(cgroups.Limits{Memory: 2 << 30})
	run := claw.RunGateway("--repo", "acme/api", "--tool", "git", "--model-timeout", "3s", "--sidecar", "bridge=sleep 1000")
	guestOf(t, hub, "http", "add-metrics").Start("run", "--", "sleep", "1000")
	guestOf(t, hub, "grpc", "bump-deps").Do("gate", "--repo", "acme/web").Want(1)
	hog := guestOf(t, hub, "grpc", "run-e2e-suite")
	hog.Limit(cgroups.Limits{Memory: 256 << 20})
	hog.Start("run", "--", sandbox.Victim(t), "hog").Wait()
	claw.Model.On("[job]", model.Silence())
	client := claw.Home.Connect(t)
	client.Turn(t, client.NewSession(t), "[job]")

	// Nothing below reloads the page.
	b.sees("#headline", "3 of 4 guests need attention")
	b.sees("tbody tr:last-child", "add-metrics")
	b.look("fleet")
	b.enter("#filter", "timeout")
	b.sees("tbody tr:only-child", "fix-login")
	b.click("tbody a")

	b.sees(".verdict", "model timeout: no fallback configured", "Retry", "--fallback")
	b.sees(".panels", "repo acme/api", "Elevated", "Browser", "File", "Process", "bridge", "2 GiB")
	b.look("guest")
	claw.Model.On("[job]", model.Text("Back."))
	b.click("#retry")
	b.sees("#commands", "Retry done")
	b.sees("#cause", "alive and ready")

	b.click("#restart")
	b.click("#confirm-yes")
	b.sees("#commands", "Restart done")
	claw.Await(sandbox.Runs(report.Agent, 1))
	b.click("#stop")
	b.click("#confirm-yes")
	run.Wait()
	b.sees("#stop:disabled", "Stop")
	b.sees("#control-note", "clawguest run has exited")

	hub.Kill()
	b.sees("#lost", "Lost the hub")
	hub.Start()
	b.sees("#link", "Live")
}

func TestRealGuestTextStaysText(t *testing.T) {
	const markup = `<img src=x onerror="document.title='hacked'">`
	hub := sandbox.StartHub(t)
	s := guestOf(t, hub, "grpc", "c1")
	s.Do("gate").Want(0)
	forger := journal.NewWriter(s.StateDir, journal.Options{Sandbox: journal.Sandbox(os.Getenv)})
	forger.Append(
		report.Report{Kind: report.KindFailure, Failure: &report.Failure{Class: markup, Reason: markup, Message: markup, Remedy: markup}},
		report.Report{Kind: report.KindChecks, Checks: []report.Check{{Name: markup, Result: markup}}, Capabilities: map[string]report.Capability{markup: {State: markup}}},
		report.Report{Kind: report.KindProcess, Process: &report.Process{Name: markup, State: markup}},
		report.Report{Kind: markup}, report.Report{Kind: report.KindFailure}, report.Report{Kind: report.KindCommand})
	forger.Close()
	s.Do("gate").Want(0)

	b := openBrowser(t, hub)
	b.do(chromedp.Navigate(hub.URL() + "/#token=" + sandbox.OperatorToken))
	b.sees("tbody", markup)
	b.click("tbody a")
	b.sees("#cause", markup)
	b.look("markup")
	if evaluate[int](b, `document.querySelectorAll("main img").length`) > 0 {
		t.Error("a guest's text became an element")
	}
}
