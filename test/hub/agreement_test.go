package hub_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

// These tests hold the hub and the sandbox to one truth, with real processes.
// The simulation in test/simulation tries the same mechanisms in combination.

var killed = sandbox.Is(report.StatusStopped, report.Killed)

func runAgent(s *sandbox.Sandbox, flags ...string) (agent int) {
	s.T.Helper()
	s.Do(slices.Concat([]string{"run", "--detach"}, flags, []string{"--", "sleep", "1000"})...).Want(0)
	return sandbox.AgentPID(s.Await(sandbox.Running))
}

// agree waits until the hub shows the sandbox's own incarnation, and both meet the condition.
func agree(t *testing.T, hub *sandbox.Hub, s *sandbox.Sandbox, want sandbox.Condition) {
	t.Helper()
	local := s.Await(want)
	hub.Await(t, local.ID, func(doc report.Document) bool { return want(doc) && doc.Incarnation == s.Status().Incarnation })
}

// hubWithWebhook returns a function that gives the next event's body.
func hubWithWebhook(t *testing.T, flags ...string) (hub *sandbox.Hub, next func() string) {
	var answer atomic.Int32
	answer.Store(http.StatusOK)
	url, nextCall := listen(t, &answer)
	hub = sandbox.NewHub(t, "CLAWGUEST_WEBHOOK_URL="+url)
	hub.Flags = flags
	hub.Start()
	return hub, func() string { return nextCall().body }
}

func expectEvent(t *testing.T, body string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(body, text) {
			t.Fatalf("the event lacks %s: %s", text, body)
		}
	}
}

func TestAHubAddedAfterALocalTrialSeesTheFirstRun(t *testing.T) {
	t.Parallel()
	hub, s := sandbox.StartHub(t), sandbox.New(t)
	s.Do("gate").Want(0)
	hub.Enrol(s, "grpc", "c1")
	runAgent(s)
	agree(t, hub, s, sandbox.Running)
}

func TestAGateWithAnotherIDIsNotFiledUnderTheRun(t *testing.T) {
	t.Parallel()
	hub := sandbox.StartHub(t)
	s := guestOf(t, hub, "http", "c1")
	runAgent(s)
	hub.Enrol(s, "http", "c2")
	s.Do("gate", "--repo", "acme/api").Want(1, "a run with another id")
	hub.Await(t, "c2", sandbox.Has(report.WorkspaceIncomplete))
	agree(t, hub, s, sandbox.Running)
	s.ExpectRaised()
}

func TestADeathWhileTheHubIsAwayArrivesUnaided(t *testing.T) {
	t.Parallel()
	hub := sandbox.StartHub(t)
	s := guestOf(t, hub, "grpc", "c1")
	agent := runAgent(s)
	agree(t, hub, s, sandbox.Running)
	hub.Kill()
	s.Kill(agent, syscall.SIGKILL)
	s.AwaitFile(".clawguest/guest.log", "trying the hub for up to 10m")
	hub.Start()
	agree(t, hub, s, killed)
	s.AwaitFile(".clawguest/guest.log", "the hub has every report")
}

func TestAGuestThatStaysToDeliverKeepsOutNoNewRun(t *testing.T) {
	t.Parallel()
	hub := sandbox.StartHub(t)
	s := guestOf(t, hub, "http", "c1")
	runAgent(s)
	hub.Kill()
	s.Do("stop").Want(0, "cannot deliver")
	runAgent(s)
	hub.Start()
	agree(t, hub, s, sandbox.Running)
}

func TestTheLastWordOfAForegroundRun(t *testing.T) {
	t.Parallel()
	hub := sandbox.StartHub(t)
	waits, leaves := guestOf(t, hub, "grpc", "c1"), guestOf(t, hub, "grpc", "c2")
	hub.Kill()
	run := waits.Start("run", "--deliver-timeout", "1h", "--", "sh", "-c", "kill -9 $$")
	leaves.Do("run", "--", "sh", "-c", "kill -9 $$").Want(137, "cannot deliver")
	waits.AwaitFile(".clawguest/guest.log", "trying the hub")
	hub.Start()
	run.Wait().Want(137)
	agree(t, hub, waits, killed)

	leaves.Do("stop").Want(0, "nothing is running")
	if doc := hub.Guest(t, "c2"); !killed(doc) {
		t.Errorf("after stop the hub says %s", doc.Status)
	}
}

func TestOnlyANewerRunTakesTheIDFromALiveOne(t *testing.T) {
	t.Parallel()
	hub := sandbox.StartHub(t)
	first, second := guestOf(t, hub, "grpc", "c1"), guestOf(t, hub, "http", "c1")
	second.Setenv("DAYTONA_SANDBOX_ID=replacement")
	agent := runAgent(first)
	agree(t, hub, first, sandbox.Running)
	second.Do("gate", "--repo", "acme/api").Want(1)
	if doc := hub.Guest(t, "c1"); !sandbox.Running(doc) {
		t.Fatalf("after a gate from another home the hub says %s", doc.Status)
	}

	runAgent(second)
	agree(t, hub, second, sandbox.Running)
	first.Kill(agent, syscall.SIGKILL)
	first.Await(sandbox.Warns("hub_superseded"))
	first.Do("stop").Want(0)
	agree(t, hub, second, sandbox.Running)

	runAgent(first)
	agree(t, hub, first, sandbox.Running)
}

func TestAFolderRolledBackBetweenRuns(t *testing.T) {
	t.Parallel()
	hub := sandbox.StartHub(t)
	s := guestOf(t, hub, "grpc", "c1")
	s.Do("gate").Want(0)
	s.Shell("cp -r .clawguest saved").Wait().Want(0)
	s.Do("run", "--", "true").Want(0)
	s.Shell("cp saved/* .clawguest").Wait().Want(0)

	// The journal grows past the hub's cursor before the hub can be asked.
	hub.Kill()
	s.Do("run", "--", "sh", "-c", "kill -9 $$").Want(137)
	s.Do("gate").Want(0)
	hub.Start()
	s.Do("stop").Want(0)
	agree(t, hub, s, killed)
}

func TestABacklogIsNoSignOfLife(t *testing.T) {
	t.Parallel()
	hub := sandbox.StartHub(t)
	s := guestOf(t, hub, "grpc", "c1")
	hub.Kill()
	run := s.Start("run", "--", "sleep", "1000")
	s.Await(sandbox.Running)
	run.Signal(syscall.SIGKILL).Wait()
	hub.Start()
	s.Do("gate").Want(0)
	if doc := hub.Guest(t, "c1"); doc.Status != report.StatusOffline {
		t.Errorf("the hub says %s", doc.Status)
	}
}

func TestADeathAndARestartWhileTheHubIsAwayAreAnnounced(t *testing.T) {
	t.Parallel()
	hub, next := hubWithWebhook(t, "--settle-after", "1s")
	s := guestOf(t, hub, "grpc", "c1")
	agent := runAgent(s, "--restart", "on-failure", "--restart-delay", "1ms")
	agree(t, hub, s, sandbox.Running)
	hub.Kill()
	s.Kill(agent, syscall.SIGKILL)
	s.Await(sandbox.Runs(report.Agent, 1))
	hub.Start()
	expectEvent(t, next(), `"guest.failed"`, `"class":"killed"`, `"past":true`)
	expectEvent(t, next(), `"guest.recovered"`)
}

func TestCommandsAtOnceAndARunAmongThemLoseNoReport(t *testing.T) {
	t.Parallel()
	hub := sandbox.StartHub(t)
	s := guestOf(t, hub, "grpc", "c1")
	var gates []*sandbox.Process
	for i := range 25 {
		gates = append(gates, s.Start("gate", "--tool", fmt.Sprint("missing-", i)))
	}
	run := s.Start("run", "--detach", "--", "sleep", "1000")
	for _, gate := range gates {
		gate.Wait().Want(1)
	}
	run.Wait().Want(0)
	s.Do("stop").Want(0)
	doc := s.Status()
	agree(t, hub, s, func(other report.Document) bool { return other.Status == doc.Status })
	missing := map[string]bool{}
	for _, r := range hub.Reports(t, "c1") {
		if r.Failure != nil {
			missing[r.Failure.Subject] = true
		}
	}
	if local, atHub := len(s.Reports()), len(hub.Reports(t, "c1")); doc.ID != "c1" || local != atHub || len(missing) != len(gates) {
		t.Errorf("the hub has %d of the %d reports of %s, with %d failures", atHub, local, doc.ID, len(missing))
	}
}
