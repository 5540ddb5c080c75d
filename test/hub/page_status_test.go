//go:build real

package hub_test

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"filippo.io/age"
	cdpbrowser "github.com/chromedp/cdproto/browser"
	"github.com/chromedp/chromedp"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/cgroups"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

const sleeper = "#!/bin/sh\nexec sleep 1000\n"

// running starts a guest whose agent only sleeps, and waits for the hub to know.
func running(t *testing.T, hub *sandbox.Hub, id string, flags ...string) (*sandbox.Sandbox, *sandbox.Process) {
	s := guestOf(t, hub, "grpc", id)
	run := s.Start(slices.Concat([]string{"run"}, flags, []string{"--", s.Write("agent", sleeper)})...)
	incarnation := s.Await(sandbox.Running).Incarnation
	hub.Await(t, id, func(doc report.Document) bool { return doc.Incarnation == incarnation && sandbox.Running(doc) })
	return s, run
}

func killProcess(s *sandbox.Sandbox, name string) {
	s.Kill(sandbox.ProcessOf(s.Await(sandbox.Runs(name, 0)), name).PID, syscall.SIGKILL)
}

func TestPageShowsNothingStaleAsFresh(t *testing.T) {
	t.Parallel()
	hub := sandbox.StartHub(t)
	proxy := startFaultyProxy(t, hub.Address)
	doomed, _ := running(t, hub, "doomed")
	_, quiet := running(t, hub, "quiet")
	b := signedIn(t, proxy.url)

	t.Log("Back does not bring back the old list")
	b.sees(row("doomed"), "Running")
	b.click(row("doomed") + " a")
	killProcess(doomed, report.Agent)
	b.sees("#cause", "SIGKILL")
	release := make(chan struct{})
	proxy.set(func(w http.ResponseWriter, r *http.Request, hub http.Handler) {
		select {
		case <-release:
			hub.ServeHTTP(w, r)
		case <-r.Context().Done():
		}
	})
	b.run(`history.back()`)
	b.sees("#filter", "")
	b.lacks("#rows", "Running")
	b.lacks("#link", "Live")
	close(release)
	b.sees(row("doomed"), "Stopped")

	t.Log("a proxy's error is not the hub's, whatever it looks like")
	b.open("doomed")
	for _, status := range []int{http.StatusNotFound, http.StatusUnauthorized, http.StatusOK} {
		proxy.set(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { answerJSON(w, status) })
		b.run(`document.dispatchEvent(new Event("visibilitychange"))`) // asks at once
		b.sees("#lost", "Not live", fmt.Sprint("HTTP ", status))
		b.sees("#cause", "SIGKILL")
	}
	b.checkLayout("lost")
	proxy.clearFault()
	b.click("#back")
	b.sees(row("quiet"), "Running")
	b.sees("#link", "Live")

	t.Log("clicks do not keep a hung hub live")
	hub.Process.Signal(syscall.SIGSTOP)
	testenv.Eventually(t, func() error {
		b.click(".chip")
		if len(b.shown("#lost")) == 0 {
			return errors.New("the page has not noticed")
		}
		return nil
	})
	b.sees("#link", "Not live")

	t.Log("after a restart of the hub, a guest is unconfirmed until it speaks")
	quiet.Signal(syscall.SIGSTOP)
	hub.Kill()
	hub.Start()
	b.sees(row("quiet"), "unconfirmed")
	b.sees("#headline", "1 guest not heard from")
	b.lacks(row("quiet")+` [data-tone="good"]`, "")
	b.lacks(row("doomed"), "unconfirmed")
	b.checkLayout("unconfirmed")
	b.open("quiet")
	b.sees(".verdict", "unconfirmed", "when last heard from")
	quiet.Signal(syscall.SIGCONT)
	b.sees("#cause", "the agent is alive and ready")
	b.lacks(".verdict", "unconfirmed")
}

func TestPageFollowsACommandToItsOutcome(t *testing.T) {
	t.Parallel()
	hub := sandbox.StartHub(t)
	proxy := startFaultyProxy(t, hub.Address)
	s, run := running(t, hub, "c1", "--linger", "10m", "--sidecar", "bridge=sleep 1000")
	b := signedIn(t, proxy.url)
	b.open("c1")
	b.sees(".facts", "A plain command")

	t.Log("a command whose answer is lost is neither refused nor repeated")
	proxy.set(failCommands(true))
	b.confirm("#restart")
	b.sees("#commands", "Restart done")
	s.Expect(sandbox.Runs(report.Agent, 1))
	b.until(`document.querySelectorAll("#commands li").length === 1`)
	if timeline := b.shown("#timeline")[0]; strings.Count(timeline, "Agent restarting") != 1 || !strings.Contains(timeline, "after 1 restart\n") {
		t.Errorf("one restart gives the timeline:\n%s", timeline)
	}

	t.Log("a command that is itself lost is said to be")
	proxy.set(failCommands(false))
	b.confirm("#stop")
	b.sees("#commands", "Stop not accepted", "the hub has no record")
	proxy.clearFault()

	t.Log("a restart that fails is not done")
	testenv.Must(t, os.Remove(s.Path("agent")))
	b.confirm("#restart")
	b.sees("#commands li", "Restart failed", "was not found")

	t.Log("Stop ends --linger, and belongs to that run")
	b.confirm("#stop")
	b.sees("#commands li", "Stop done")
	run.Wait()
	running(t, hub, "c1")
	b.sees("#cause", "alive and ready")
	b.lacks("#commands li", "")
	b.sees("#earlier-sandboxes", "was not found")
	b.sees("#earlier-sandboxes .remedy", "PATH")

	t.Log("signing out in another tab takes the dialog away")
	b.click("#stop")
	b.sees("#confirm", "Stop c1?")
	b.newTab().click("#sign-out")
	b.sees("#sign-in", "Sign in")
	b.lacks("#confirm", "")
}

func TestPageTellsWhatBecameOfASandbox(t *testing.T) {
	t.Parallel()
	hub := sandbox.StartHub(t)
	replaced, replacedRun := running(t, hub, "replaced")
	lingering, lingeringRun := running(t, hub, "lingering", "--linger", "10m", "--sidecar", "bridge=sleep 1000")
	bridge := hub.Home.Write("bridge", sleeper)
	degraded, degradedRun := running(t, hub, "degraded", "--sidecar", "bridge="+bridge)
	_, pausedRun := running(t, hub, "paused")
	killProcess(lingering, report.Agent)
	hub.Await(t, "lingering", sandbox.Has(report.Killed))
	// With its program gone, the sidecar cannot recover.
	testenv.Must(t, os.Remove(bridge))
	killProcess(degraded, "bridge")
	hub.Await(t, "degraded", sandbox.Has(report.SidecarStopped))
	b := signedIn(t, hub.URL())
	b.open("lingering")
	b.sees(`#processes [data-key="bridge"]:has([data-tone="good"])`, "running")
	b.sees("#stop:enabled", "Stop")

	// These fall silent together, so that the test waits for the hub once.
	agent := sandbox.AgentPID(replaced.Status())
	for _, run := range []*sandbox.Process{replacedRun, lingeringRun, degradedRun} {
		run.Signal(syscall.SIGKILL).Wait()
	}
	replaced.Kill(agent, syscall.SIGKILL)
	pausedRun.Signal(syscall.SIGSTOP)
	guestOf(t, hub, "grpc", "waiting").Start("run", "--repo", "acme/late", "--wait", "10m", "--", "sleep", "1000")

	b.sees(`#processes [data-key="bridge"]`, "was running")
	b.lacks(`#processes [data-tone="good"]`, "")
	b.click("#back")
	b.sees(row("degraded"), "Offline", "the guest went silent", "Check that the sandbox is running", "bridge")
	b.sees(row("waiting"), "Starting", "waiting for repo acme/late")
	b.sees(row("paused"), "Offline")
	b.open("waiting")
	b.sees("#cause", "waiting for repo acme/late")

	pausedRun.Signal(syscall.SIGCONT)
	b.open("paused")
	b.sees("#timeline", "Offline", "until it came back")

	hub.Await(t, "replaced", sandbox.Has(report.GuestLost))
	running(t, hub, "replaced")
	b.open("replaced")
	b.sees("#earlier-sandboxes", "went silent")
	b.sees(".timeline .divider + li", "Went offline")
	b.checkLayout("replaced")
}

func TestPageKeepsThePostMortem(t *testing.T) {
	t.Parallel()
	hub := sandbox.StartHub(t)
	key, err := age.GenerateX25519Identity()
	testenv.Must(t, err)
	s := guestOf(t, hub, "grpc", "run-e2e-suite")
	s.Limit(cgroups.Limits{Memory: 256 << 20})
	script := `echo "Error: Cannot find module 'left-pad'"; exec "$0" hold=40 await=go hog`
	run := s.Start("run", "--linger", "10m", "--sidecar", "bridge=sleep 1000", "--seal-to", key.Recipient().String(), "--log", "agent.log", "--", "sh", "-c", script, sandbox.Victim(t))
	proxy := startFaultyProxy(t, hub.Address)
	b := signedIn(t, proxy.url)
	b.open("run-e2e-suite")
	b.sees("#memory", "of 256 MiB")
	hub.Await(t, "run-e2e-suite", func(doc report.Document) bool { return doc.Memory != nil && doc.Memory.UsedBytes > 40<<20 })
	s.Write("go", "")
	t.Log("the heartbeats after the kill do not take the peak off the plot")
	b.sees("#cause", "memory limit")
	b.until(`parseInt(document.querySelector("#memory header span").textContent) < 40`)
	b.sees("#memory", "peak 256 MiB")
	s.Do("stop").Want(0)
	run.Wait()

	hub.Kill()
	hub.Start()
	b.do(chromedp.Reload())
	b.sees("#post-mortem", "Out of memory", "peak 256 MiB", "limit 256 MiB", "Largest processes", "agent", "missing module", "age --decrypt")
	b.checkLayout("post-mortem")

	t.Log("it stays with the sandbox when that is replaced, and the page's command opens the file")
	running(t, hub, "run-e2e-suite")
	b.click("#earlier-sandboxes summary")
	b.sees("#earlier-sandboxes", "memory limit", "peak 256 MiB")
	b.checkLayout("earlier")
	operator := sandbox.New(t)
	operator.Write("KEY_FILE", key.String())
	_, err = chromedp.CallBrowser(b.ctx, cdpbrowser.SetDownloadBehavior, cdpbrowser.SetDownloadBehaviorParams{Behavior: "allow", DownloadPath: operator.Dir})
	testenv.Must(t, err)
	proxy.set(failing(func(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, "/postmortem") }, false))
	b.click(".sealed button")
	b.sees(".sealed li", "Cannot download it", "HTTP 504")
	b.hasInSight(".sealed li")
	proxy.clearFault()
	b.click(".sealed button")
	b.sees(".sealed li", "Downloaded")
	command := b.shown(".sealed pre")[0]
	operator.AwaitFile(command[strings.LastIndex(command, " ")+1:], "age-encryption.org")
	testenv.Program(t, "age")
	operator.Shell(command).Wait().Want(0, "left-pad")
}
