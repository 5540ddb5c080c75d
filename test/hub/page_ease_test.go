//go:build real

package hub_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

func TestPageStaysOutOfTheWay(t *testing.T) {
	t.Parallel()
	// This is what `openssl rand -base64` may give.
	const viewerToken = "a+viewer/token+for+tests+00=="
	hub := sandbox.StartHub(t, "CLAWGUEST_VIEWER_TOKEN="+viewerToken)
	causes := []catalog.Cause{
		catalog.AgentOOMKilled, catalog.AgentKilled, catalog.TurnRateLimited, catalog.TurnUnpaid, catalog.TurnOverflowed,
		catalog.TurnTimedOut, catalog.TurnEmpty, catalog.TurnDeadline, catalog.TurnDeniedLoop, catalog.TurnMalformedLoop,
	}
	for i := range 2 * len(causes) {
		startScripted(t, hub, fmt.Sprint("job-", i), report.Run{}, report.Heartbeat{}, failed(causes[i/2], 0)...)
	}
	s := scene{hub: hub}
	b := signedIn(t, hub.URL())
	b.sees("#headline", "20 of 20")
	b.step("many causes", foldsCauses)
	b.step("the selection bar", reachesTheSelection)
	b.step("a mistyped check", s.checkIsMistyped)
	b.step("codes in the timeline", s.timelineHasWords)
	b.step("a stuck run", s.runIsStuck)
	b.step("a token with a plus", func(_ *testing.T, b *browser) {
		b.do(chromedp.Navigate(hub.URL() + "/#token=" + viewerToken))
		b.sees("#role", "Read-only")
		b.until(`location.hash === ""`)
	})
}

func foldsCauses(_ *testing.T, b *browser) {
	b.sees(".causes .unfold", "Show 3 more causes")
	b.click(".causes .unfold")
	b.click(`.causes button:nth-child(10)`)
	b.click(".causes .unfold")
	b.sees(".causes .unfold", "Show 3 more causes")
	b.until(`document.querySelectorAll("tbody tr").length === 2`)
	b.hasInSight(`.causes [aria-pressed="true"]`)
	b.checkLayout("causes")
	b.click(`#chips [data-do="cause"]`)
	b.until(`document.querySelectorAll("tbody tr").length === 20`)

	b.do(chromedp.EmulateViewport(320, 800))
	b.sees(".causes .unfold", "Show 7 more causes")
	b.run(`scrollTo(0, 0)`)
	b.hasInSight("tbody .name a")
}

func reachesTheSelection(_ *testing.T, b *browser) {
	b.sees("tbody tr:nth-child(20)", "job-")
	b.run(`document.querySelector("tbody tr:nth-child(14) input").focus()`)
	id := b.shown("tbody tr:nth-child(15) a")[0]
	b.press("ArrowDown", "")
	b.do(chromedp.KeyEvent(" "))
	b.sees("#selection", "1 selected", "Enter comes here")

	b.do(chromedp.EmulateViewport(320, 800))
	b.hasInSight("#acknowledge")
	b.run(`scrollTo(0, document.body.scrollHeight)`)
	b.hasInSight("tbody tr:last-child")

	b.press("Enter", "\r")
	b.until(`document.activeElement.id === "acknowledge"`)
	b.press("Enter", "\r")
	b.sees("#triage", id+" acknowledged")
	b.press("Escape", "")
	b.until(`document.activeElement.matches("tbody a")`)
	b.click("#selection .close")
	b.lacks("#triage li", "")
}

func (s scene) checkIsMistyped(t *testing.T, b *browser) {
	guest := guestOf(t, s.hub, "grpc", "mistyped")
	guest.Do("gate", "--tool", "g'ti").Want(1)
	b.open("mistyped")
	b.sees("#readiness", "clawguest withdraw")
	b.lacks(".plot", "")
	b.checkLayout("mistyped")
	guest.Setenv("PATH=" + filepath.Dir(guest.Program) + ":" + os.Getenv("PATH"))
	guest.Shell(b.shown(".withdrawal pre")[0]).Wait().Want(0)
	b.sees("#cause", "no check has failed")
	b.sees("#timeline", "1 check withdrawn")
	b.lacks(".withdrawal", "")

	t.Log("a run that its gate refuses has no plot of one dot")
	guest.Do("run", "--repo", "acme/absent", "--", "true").Want(125)
	b.sees("#timeline", "Run ended")
	b.lacks(".plot", "")
	b.checkLayout("refused")

	t.Log("there is nothing to restart while the gate waits")
	guest.Start("run", "--repo", "acme/late", "--wait", "10m", "--", "sleep", "1000")
	b.sees("#cause", "waiting for repo acme/late")
	b.sees("#stop:enabled", "Stop")
	b.sees("#restart:disabled", "Restart")
}

func (s scene) timelineHasWords(t *testing.T, b *browser) {
	session := catalog.Facts{Subject: "session 3f9a", Name: "model_error/no_answer", Evidence: report.Evidence{Count: 2}}
	startScripted(t, s.hub, "worded", report.Run{AgentKind: report.AgentKindStream, AgentName: "claude-code", Unprompted: true}, report.Heartbeat{},
		catalog.TurnCallFailed.Warn(session), catalog.TurnCallFailed.Clear(session.Subject),
		catalog.TurnRateLimited.Raise(session), catalog.Recovered(report.ModelRateLimited, session.Subject))
	b.search("worded")
	b.sees(row("worded"), "No prompt yet")
	b.open("worded")
	b.sees("#cause", "no prompt yet")
	b.sees("#timeline", "failed with “model error: no answer”", "Recovered from: model provider is limiting requests")
	b.lacks("#timeline", "_")
	b.lacks("#timeline", "session 3f9a")
	b.checkLayout("unprompted")
}

func (s scene) runIsStuck(t *testing.T, b *browser) {
	guest := guestOf(t, s.hub, "grpc", "stuck")
	guest.Start("run", "--stall-after", "1s", "--label", "team=payments", "--", "flock", "lock", "flock", "lock", "true")
	b.search("stuck")
	b.sees(row("stuck"), "waiting for a file lock", "--kill-stalled")
	b.checkLayout("stuck-row")
	b.open("stuck")
	b.sees(".verdict", "waiting for a file lock", "waiting on lock")
	b.checkLayout("stuck")
}
