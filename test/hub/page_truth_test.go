//go:build real

package hub_test

import (
	"fmt"
	"net/http"
	"testing"

	"filippo.io/age"
	"golang.org/x/sys/unix"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

// scene is a hub behind a proxy, which the steps of a test share.
type scene struct {
	hub   *sandbox.Hub
	proxy *faultyProxy
}

func TestPageSaysOnlyWhatIsSo(t *testing.T) {
	t.Parallel()
	hub := sandbox.NewHub(t)
	hub.Flags = []string{"--settle-after", "1h"}
	hub.Start()
	s := scene{hub, startFaultyProxy(t, hub.Address)}
	b := signedIn(t, s.proxy.url)
	b.step("a restart into a dead agent", s.restartFails)
	b.step("Forget of a failure unseen", s.forgetIsRefused)
	b.step("Stop of a run unseen", s.stopIsRefused)
	b.step("a message and a new failure", s.messagesGo)
	b.step("a lost answer", s.answerIsLost)
	b.step("two sandboxes with one id", s.twinsLive)
	b.step("a crash loop", s.agentKeepsCrashing)
	b.step("a hub that cannot store", s.hubCannotStore)
}

// exit runs an agent that exits with that code, and waits for the hub to have the end of the run.
func (s scene) exit(t *testing.T, guest *sandbox.Sandbox, code string) {
	guest.Do("run", "--", "sh", "-c", "exit "+code)
	last := guest.Status()
	s.hub.Await(t, last.ID, func(doc report.Document) bool {
		return doc.Terminal && doc.Failure != nil && doc.Failure.At.Equal(last.Failure.At)
	})
}

func (s scene) restartFails(t *testing.T, b *browser) {
	// The first agent lasts until the file go appears, and the next exits at once.
	const script = `[ -e go ] && exit 3; trap 'echo stopping >state' TERM; echo started >state; until [ -e go ]; do sleep 0.05; done`
	guest := guestOf(t, s.hub, "grpc", "restarted")
	guest.Start("run", "--stop-timeout", "10m", "--linger", "10m", "--sidecar", "bridge=sleep 1000", "--", "sh", "-c", script)
	guest.AwaitFile("state", "started")
	s.hub.Await(t, "restarted", sandbox.Running)
	b.open("restarted")
	b.confirm("#restart")
	guest.AwaitFile("state", "stopping")
	b.sees("#commands", "Restart under way")
	func() {
		// The hub is paused for the new agent's whole life, which on a busy machine could outlast its trial.
		s.hub.Process.Signal(unix.SIGSTOP)
		defer s.hub.Process.Signal(unix.SIGCONT)
		guest.Write("go", "")
		guest.Await(sandbox.Has(report.Exited))
	}()
	b.sees("#commands", "Restart failed", "code 3")
	b.lacks("#commands", "done")

	t.Log("an agent that was given its prompt on its command line cannot be restarted")
	startScripted(t, s.hub, "one-shot", report.Run{AgentKind: report.AgentKindStream, NoRestart: true}, report.Heartbeat{})
	b.open("one-shot")
	b.sees("#stop:enabled", "Stop")
	b.sees("#restart:disabled", "Restart")
	b.sees("#control-note", "No restart")
}

func (s scene) forgetIsRefused(t *testing.T, b *browser) {
	guest := guestOf(t, s.hub, "grpc", "c12")
	s.exit(t, guest, "3")
	b.open("c12")
	b.click("#forget")
	s.exit(t, guest, "4")
	b.sees("#cause", "code 4")
	b.sees("#confirm", "Forget c12?", "code 3")
	b.checkLayout("dialog")
	b.click("#confirm-yes")
	b.sees("#triage", "was not forgotten")
	b.sees("#link", "Live")
	b.sees(".verdict", "was not forgotten", "code 4")

	b.confirm("#forget")
	b.sees("#detail", "no guest of this name", "c12 forgotten")
	t.Log("the word that it is forgotten goes when it comes back")
	s.exit(t, guest, "5")
	b.sees("#cause", "code 5")
	b.lacks("#triage li", "")
}

func (s scene) stopIsRefused(t *testing.T, b *browser) {
	guest, first := running(t, s.hub, "rerun")
	b.open("rerun")
	b.click("#stop")
	guest.Do("stop").Want(0)
	first.Wait()
	b.sees("#cause", "ended with no failure")
	guest.Start("run", "--", "sleep", "1000")
	b.sees("#cause", "alive and ready")
	b.sees("#stop:enabled", "Stop")
	b.click("#confirm-yes")
	b.sees("#commands", "Stop not accepted")
	b.sees("#link", "Live")
	b.sees("#commands", "Stop not accepted", "a new run has begun")
	guest.Expect(sandbox.Running)

	t.Log("the refusal does not stay under a later failure")
	killProcess(guest, report.Agent)
	b.sees("#cause", "SIGKILL")
	b.lacks("#commands li", "")
}

func (s scene) messagesGo(t *testing.T, b *browser) {
	guest := guestOf(t, s.hub, "grpc", "again")
	s.exit(t, guest, "3")
	b.open("again")
	b.click("#acknowledge")
	b.sees(".verdict .state", "acknowledged")
	b.sees("#triage", "again acknowledged")
	s.exit(t, guest, "4")
	b.sees("#cause", "code 4")
	b.lacks("#triage li", "")

	t.Log("the same holds in the list")
	b.click("#back")
	b.click(row("again") + " input")
	b.click("#acknowledge")
	b.sees(row("again"), "acknowledged")
	b.sees("#triage", "again acknowledged")
	s.exit(t, guest, "5")
	b.sees(row("again"), "code 5")
	b.lacks("#triage li", "")

	t.Log("a command that was done does not stay under a later death")
	restarted, _ := running(t, s.hub, "overtaken")
	b.open("overtaken")
	b.confirm("#restart")
	b.sees("#commands", "Restart done")
	restarted.Kill(sandbox.AgentPID(restarted.Await(sandbox.Runs(report.Agent, 1))), unix.SIGKILL)
	b.sees("#cause", "SIGKILL")
	b.lacks("#commands li", "")
}

func (s scene) answerIsLost(t *testing.T, b *browser) {
	defer s.proxy.clearFault()
	for _, id := range []string{"lost-1", "lost-2"} {
		s.exit(t, guestOf(t, s.hub, "grpc", id), "3")
	}
	b.search("lost-")
	loseAnswers := func(press func(string), button, done string) {
		b.until(`document.querySelectorAll("tbody tr").length === 2`)
		b.click("thead input")
		// The hub makes each change, and the page hears neither that nor what has become of the guest.
		s.proxy.set(failing(func(r *http.Request) bool { return r.URL.Path != "/v1/fleet" }, true))
		press(button)
		b.sees("#triage", "Not known yet whether 2 guests were "+done)
		s.proxy.set(failCommands(true))
		b.sees("#triage", "2 guests "+done)
		b.lacks("#triage", " of 2")
	}
	loseAnswers(b.click, "#acknowledge", "acknowledged")
	loseAnswers(b.confirm, "#forget", "forgotten")
}

func (s scene) twinsLive(t *testing.T, b *browser) {
	// Two real guests on one machine would share out the id, as twin and twin~2.
	older := startScripted(t, s.hub, "twin", report.Run{}, report.Heartbeat{})
	b.open("twin")
	b.sees("#cause", "alive and ready")
	startScripted(t, s.hub, "twin", report.Run{}, report.Heartbeat{})
	b.sees("#earlier-sandboxes", "replaced, and still running", "CLAWGUEST_ID")
	b.sees("#also", "still running")
	b.lacks("#earlier-sandboxes", "Post-mortem")
	b.lacks("#timeline", "Went offline")
	b.checkLayout("twins")
	older.add(t, failed(catalog.AgentKilled, 0)...)
	b.sees("#earlier-sandboxes", "SIGKILL", "Start the agent again")
}

func (s scene) agentKeepsCrashing(t *testing.T, b *browser) {
	key, err := age.GenerateX25519Identity()
	testenv.Must(t, err)
	// Each start of the agent waits for a file, and exits with the next code from 11 up.
	const script = `echo >>starts; code=$((10 + $(wc -l <starts))); until [ -e exit-$code ]; do sleep 0.05; done; exit $code`
	const lastSealed = 16
	for id, last := range map[string]int{"crash-once": 11, "crash-often": 18} {
		guest := guestOf(t, s.hub, "grpc", id)
		guest.Start("run", "--restart", "on-failure", "--restart-limit", "20", "--restart-delay", "1ms", "--seal-to", key.Recipient().String(), "--", "sh", "-c", script)
		b.open(id)
		for code := 11; code <= last; code++ {
			s.hub.Await(t, id, sandbox.Runs(report.Agent, code-11))
			guest.Write(fmt.Sprint("exit-", code), "")
			b.sees(".sealed", fmt.Sprint("code ", min(code, lastSealed)))
		}
		s.hub.Await(t, id, sandbox.Runs(report.Agent, last-10))
	}
	b.click(".brand")
	b.search("crash-")
	b.sees(row("crash-often"), "Crash loop", "code 18", "8 crashes", "running again for now")
	b.sees(row("crash-once"), "Running")
	b.sees("#chips", "All 2", "Needs attention 1")
	b.checkLayout("loop-row")

	b.open("crash-often")
	b.sees(".verdict", "Crash loop", "code 18", "8 crashes")
	b.lacks("#remedy", "--seal-to")
	t.Log("only six crashes in an hour are sealed, and the offer says which it is of")
	b.sees(".sealed", "an earlier failure", "code 16")
	b.checkLayout("loop")
	b.click("#acknowledge")
	b.sees(".verdict .state", "Crash loop", "acknowledged")
	often := b.shown(".sealed pre")[0]
	b.open("crash-once")
	b.sees(".sealed", "this failure", "code 11")
	b.lacks(".sealed pre", often)
}

func (s scene) hubCannotStore(t *testing.T, b *browser) {
	guest, _ := running(t, s.hub, "unstored", "--linger", "10m", "--sidecar", "bridge=sleep 1000")
	b.open("unstored")
	b.sees("#stop:enabled", "Stop")
	var before unix.Rlimit
	testenv.Must(t, unix.Prlimit(s.hub.Process.PID, unix.RLIMIT_FSIZE, nil, &before))
	testenv.Must(t, unix.Prlimit(s.hub.Process.PID, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: 1, Max: before.Max}, nil))
	killProcess(guest, report.Agent)
	b.sees("#lost", "Not live", "the hub cannot store")
	b.sees("#stop:disabled", "Stop")
	b.click("#back")
	b.sees(row("unstored"), "unstored")
	b.sees("#link", "Not live")
	b.lacks(row("unstored"), "Check that the sandbox")
	b.checkLayout("cannot-store")
	b.open("unheard")
	b.sees("#detail", "no guest of this name")
	b.sees("#lost", "the hub cannot store")
	b.click("#back")

	testenv.Must(t, unix.Prlimit(s.hub.Process.PID, unix.RLIMIT_FSIZE, &before, nil))
	b.sees(row("unstored"), "SIGKILL")
	b.sees("#link", "Live")
	b.lacks("#lost", "")
}
