//go:build real

package hub_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/clawguest/clawguest/guest/journal"
	"github.com/clawguest/clawguest/guest/uplink"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/report/receiver"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

// scriptedGuest is the real journal and uplink with no agent, since 200 processes would swamp a test machine.
type scriptedGuest struct {
	journal   *journal.Writer
	link      *uplink.Uplink
	heartbeat report.Heartbeat
	// hangUp ends the heartbeats.
	hangUp func()
}

func (g *scriptedGuest) Heartbeat() report.Heartbeat { return g.heartbeat }

func (g *scriptedGuest) Execute(context.Context, report.Action) (bool, string) { return false, "" }

// add reports. Once its run has ended the guest falls silent, as a real one does by exiting.
func (g *scriptedGuest) add(t *testing.T, reports ...report.Report) {
	g.journal.Append(reports...)
	g.link.Wake()
	if reports[len(reports)-1].Kind == report.KindRunEnded {
		testenv.Eventually(t, func() error { return g.link.Flush(t.Context()) })
		g.hangUp()
	}
}

func agentIs(state report.ProcessState) report.Report {
	return report.Report{Kind: report.KindProcess, Process: &report.Process{Name: report.Agent, State: state, PID: 41}}
}

func startScripted(t *testing.T, hub *sandbox.Hub, id string, run report.Run, heartbeat report.Heartbeat, then ...report.Report) *scriptedGuest {
	g := &scriptedGuest{journal: journal.NewWriter(t.TempDir(), journal.Options{ID: id, Sandbox: id}), heartbeat: heartbeat}
	var err error
	g.link, err = uplink.New(uplink.Options{Source: g.journal, Target: uplink.Target{Address: hub.URL(), ID: id, Token: receiver.Token(sandbox.HubSecret, id)}})
	testenv.Must(t, err)
	ctx, cancel := context.WithCancel(context.Background())
	var linked sync.WaitGroup
	linked.Go(func() { g.link.Run(ctx, g) })
	g.hangUp = func() {
		cancel()
		linked.Wait()
	}
	t.Cleanup(func() {
		g.hangUp()
		g.journal.Close()
	})
	g.add(t, append([]report.Report{{Kind: report.KindRunStarted, Run: &run}, agentIs(report.ProcessRunning)}, then...)...)
	return g
}

// failed is what a guest reports of a failure that long ago.
func failed(cause catalog.Cause, ago time.Duration) []report.Report {
	r := cause.Raise(catalog.Facts{Subject: report.Agent, Evidence: report.Evidence{Signal: "SIGKILL", LimitBytes: 2 << 30, UptimeMS: 754_000}})
	r.Failure.At = time.Now().Add(-ago)
	if r.Failure.Status != report.StatusStopped {
		return []report.Report{r}
	}
	r.Process = agentIs(report.ProcessStopped).Process
	return []report.Report{r, {Kind: report.KindRunEnded, Run: &report.Run{}}}
}

// startNight starts 200 guests: 12 out of memory, 5 killed, 8 limited by their provider, 20 that stopped cleanly and 155 at work.
func startNight(t *testing.T, hub *sandbox.Hub) map[string]*scriptedGuest {
	jobs := []string{"fix-login", "bump-deps", "add-metrics", "run-e2e-suite", "migrate-billing-to-the-new-ledger", "triage-issues", "port-to-arm"}
	guests := map[string]*scriptedGuest{}
	for i := range 200 {
		id, run := fmt.Sprintf("%s-%d", jobs[i%len(jobs)], i), report.Run{AgentKind: report.AgentKindOpenClaw, OpenClawVersion: "2026.9.6"}
		heartbeat := report.Heartbeat{Memory: &report.Memory{UsedBytes: int64(300+i*37%1200) << 20, LimitBytes: 2 << 30}}
		var then []report.Report
		switch {
		case i < 12:
			then = failed(catalog.AgentOOMKilled, time.Duration(4+i*i*4)*time.Minute)
		case i < 17:
			then = failed(catalog.AgentKilled, time.Duration((i-12)*130+9)*time.Minute)
		case i == 17:
			id, run = "review-pr", report.Run{AgentKind: report.AgentKindStream, AgentName: "claude-code", AgentVersion: "2.1.0"}
			fallthrough
		case i < 25:
			then = failed(catalog.TurnRateLimited, time.Duration((i-17)*7+2)*time.Minute)
		case i < 45:
			then = []report.Report{agentIs(report.ProcessStopped), {Kind: report.KindRunEnded, Run: &report.Run{}}}
		case i == 45:
			id, heartbeat.Turn = "retrying", &report.Turn{WaitingOn: report.WaitingOnModel, Since: time.Now(), Attempt: 3, Class: report.ModelRateLimited, HTTPStatus: 429}
		case i == 46:
			id, heartbeat.Turn = "asking", &report.Turn{WaitingOn: report.WaitingOnApproval, Since: time.Now()}
		case i == 47:
			id = "fix-login"
		case i == 48:
			id, heartbeat.Turn = "locked", &report.Turn{WaitingOn: report.WaitingOnLock, Since: time.Now()}
		}
		guests[id] = startScripted(t, hub, id, run, heartbeat, then...)
	}
	return guests
}

func TestPageTriagesANight(t *testing.T) {
	hub := sandbox.StartHub(t)
	guests := startNight(t, hub)
	b := signedIn(t, hub.URL())
	b.sees("#headline", "25 of 200 guests need attention")
	b.sees("#chips", "Stopped by a failure 17", "Stopped cleanly 20")
	b.sees(".causes button", "Out of memory", "12")
	b.sees("#failures-over-time", "25 failures")
	b.checkLayout("fleet")

	for _, step := range []func(*browser, map[string]*scriptedGuest){readsOnAPhone, keepsItsPlace, searches, showsTurns, acknowledgesAndForgets, onlyReadsForAViewer} {
		b.click(".brand")
		b.sees(".more", "Showing 100")
		step(b, guests)
	}
}

func readsOnAPhone(b *browser, _ map[string]*scriptedGuest) {
	b.do(chromedp.EmulateViewport(320, 800))
	b.until(`document.querySelector(".guests .name").offsetWidth > 200`)
	b.sees(".guests .when", "failed", "ago")
	b.do(chromedp.EmulateViewport(1200, 800))
}

func keepsItsPlace(b *browser, _ map[string]*scriptedGuest) {
	b.enter("#filter", "running")
	b.sees(".more", "Showing 100 of 155")
	b.click(".more button")
	b.sees("tbody tr:nth-child(150)", "Running")
	b.run(`document.querySelector("tbody tr:nth-child(150) a").focus()`)
	top, name := evaluate[int](b, `Math.round(scrollY)`), b.shown("tbody tr:nth-child(150) a")[0]
	isInPlace := func() {
		b.t.Helper()
		b.until(`Math.round(scrollY) === %d && document.activeElement.textContent === %q && document.querySelector("#filter").value === "running"`, top, name)
	}
	for _, goBack := range []string{`history.back()`, `document.querySelector("#back").click()`} {
		b.do(chromedp.KeyEvent("\r"))
		b.sees("#detail h1", name)
		b.do(chromedp.Reload())
		b.sees("#detail h1", name)
		b.run(goBack)
		isInPlace()
	}
	b.do(chromedp.Reload())
	isInPlace()
}

func searches(b *browser, _ map[string]*scriptedGuest) {
	b.enter("#filter", "memory")
	b.sees("#chips", "All 12", "Needs attention 12")
	b.lacks("#rows", "SIGKILL")
	b.sees("#headline", "25 of 200")
	b.enter("#filter", "fix-login")
	b.sees(row("fix-login")+":first-child", "Running")
	b.enter("#filter", "nothing like it")
	b.click(`[data-do="unfilter"]`)
	b.sees("#chips", "All 200")
	for words, matches := range map[string]int{"Out of memory": 12, "Stopped cleanly": 20, "Stopped by a failure": 17, "Model rate limited": 8} {
		b.search(words)
		b.sees("#chips", fmt.Sprint("All ", matches))
	}
	b.search("sigkill")
	b.sees(row("fix-login-14"), "SIGKILL")
}

func showsTurns(b *browser, _ map[string]*scriptedGuest) {
	b.enter("#filter", "retrying")
	b.sees(row("retrying"), "retrying the model after 3 failed calls", "HTTP 429")
	b.open("retrying")
	b.sees("#turn", "retrying the model after 3 failed calls", "rate limited")
	b.open("asking")
	b.sees("#turn", "waiting on an approval")
	b.open("locked")
	b.sees("#turn", "waiting on a lock")
	b.open("review-pr")
	b.sees(".facts", "Claude Code 2.1.0")
	b.sees("#retry:disabled", "Retry")
	b.sees("#retry-note", "stdin")
	b.lacks("#remedy", "--fallback")
}

func acknowledgesAndForgets(b *browser, guests map[string]*scriptedGuest) {
	b.click(`.causes [value="model_rate_limited"]`)
	b.sees("#failures-over-time", "25 failures, 8 model rate limited")
	b.until(`document.querySelectorAll("tbody tr").length === 8`)
	b.click("thead input")
	b.sees("#selection", "8 selected")
	b.checkLayout("selected")
	// A row that fails anew is no longer the one that was ticked.
	guests["review-pr"].add(b.t, failed(catalog.TurnRateLimited, 0)...)
	b.sees("#selection", "7 selected")
	b.click("#acknowledge")
	b.sees("#triage", "7 guests acknowledged")
	b.sees("#headline", "18 of 200")

	b.click("tbody tr:only-child a")
	b.click("#acknowledge")
	b.sees(".verdict .state", "acknowledged")
	guests["review-pr"].add(b.t, failed(catalog.AgentKilled, 0)...)
	b.sees("#acknowledge", "Acknowledge")
	b.confirm("#forget")
	b.sees("#detail", "no guest of this name")

	b.click(".brand")
	b.click(`.chip[value="stopped"]`)
	b.until(`document.querySelectorAll("tbody tr").length === 20`)
	b.click("thead input")
	b.confirm("#forget")
	b.sees("#triage", "20 guests forgotten")
	b.sees("#headline", "17 of 179")

	b.t.Log("the plot loses a forgotten guest's failure in the same moment as the list loses the guest")
	b.click(".brand")
	b.sees("#failures-over-time", "24 failures")
	b.click(row("fix-login-14") + " input")
	b.confirm("#forget")
	b.sees("#headline", "16 of 178")
	b.lacks("#failures-over-time", "24 failures")
	b.sees("#failures-over-time", "23 failures")
}

func onlyReadsForAViewer(b *browser, _ map[string]*scriptedGuest) {
	const actions = `[data-do="command"], [data-do="select"], #acknowledge, #forget`
	b.click("#sign-out")
	b.enter("#token", sandbox.ViewerToken+"\r")
	b.sees("#role", "Read-only")
	b.lacks(actions, "")
	b.checkLayout("viewer")
	b.click("tbody a")
	b.sees("#cause", "memory limit")
	b.lacks(actions, "")
}
