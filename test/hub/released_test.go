//go:build real && released

package hub_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"filippo.io/age"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/pgserver"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

var released = flag.String("released", "", "a folder with the programs of a release; make test-released sets it")

func releasedProgram(t *testing.T, name string) string {
	if *released == "" {
		t.Skip("there are no released programs; run make test-released")
	}
	return filepath.Join(*released, name)
}

func releasedHub(t *testing.T, variables ...string) *sandbox.Hub {
	hub := sandbox.NewHub(t, variables...)
	hub.Home.Program = releasedProgram(t, "clawguest-hub")
	hub.Start()
	return hub
}

// releasedGuest is a sandbox with the released program.
func releasedGuest(t *testing.T, hub *sandbox.Hub, scheme, id string) *sandbox.Sandbox {
	s := guestOf(t, hub, scheme, id)
	s.Program = releasedProgram(t, "clawguest")
	return s
}

// restartAgent gives the command at the hub, and waits for its outcome.
func restartAgent(t *testing.T, hub *sandbox.Hub, s *sandbox.Sandbox) {
	t.Helper()
	doc := s.Status()
	route := "/v1/guests/" + doc.ID + "/commands"
	testenv.Eventually(t, func() error {
		// A hub that has just started takes no command until it has heard the guest.
		if status, answer := hub.Call(t, http.MethodPost, route, `{"action": "restart"}`); status != http.StatusAccepted {
			return fmt.Errorf("a restart gives %d %s", status, answer)
		}
		return nil
	})
	agree(t, hub, s, sandbox.Runs(report.Agent, doc.Processes[0].Restarts+1))
	awaitAnswer(t, hub, route, http.StatusOK, `"state":"done"`)
}

// liveAndDie takes a released guest through a gate that fails, a run, a command and a death.
func liveAndDie(t *testing.T, hub *sandbox.Hub, scheme string) *sandbox.Sandbox {
	s := releasedGuest(t, hub, scheme, scheme)
	s.Do("gate", "--repo", "acme/api").Want(1)
	agree(t, hub, s, sandbox.Has(report.WorkspaceIncomplete))
	runAgent(s)
	agree(t, hub, s, sandbox.Running)
	restartAgent(t, hub, s)
	s.Kill(sandbox.AgentPID(s.Status()), syscall.SIGKILL)
	agree(t, hub, s, killed)
	return s
}

func TestReleasedGuestWithThisHub(t *testing.T) {
	hub := sandbox.StartHub(t)
	for _, scheme := range []string{"grpc", "http"} {
		s := liveAndDie(t, hub, scheme)
		stray := releasedGuest(t, hub, scheme, scheme)
		stray.Do("gate").Want(0)
		agree(t, hub, stray, sandbox.Is(report.StatusIdle, ""))
		agent := runAgent(s)
		agree(t, hub, s, sandbox.Running)
		s.Do("doctor").Want(0)

		replacement := releasedGuest(t, hub, scheme, scheme)
		runAgent(replacement)
		agree(t, hub, replacement, sandbox.Running)
		s.Kill(agent, syscall.SIGKILL)
		s.Await(sandbox.Warns("hub_superseded"))
		agree(t, hub, replacement, sandbox.Running)
	}
}

func TestReleasedGuestOutlastsAnUpgradeOfItsHub(t *testing.T) {
	hub := releasedHub(t)
	s := releasedGuest(t, hub, "grpc", "c1")
	identity, err := age.GenerateX25519Identity()
	testenv.Must(t, err)
	runAgent(s, "--seal-to", identity.Recipient().String())
	agree(t, hub, s, sandbox.Running)

	hub.Kill()
	hub.Home.Program = testenv.Binary(t, "cmd/clawguest-hub")
	hub.Start()
	restartAgent(t, hub, s)
	s.Kill(sandbox.AgentPID(s.Status()), syscall.SIGKILL)
	agree(t, hub, s, killed)
	awaitAnswer(t, hub, "/v1/guests/c1/postmortem", http.StatusOK, "age-encryption.org")
}

func TestReleasedReplicaWorksBesideThisOne(t *testing.T) {
	database := pgserver.Start(t, "fsync=off").Database(t)
	old := sandbox.NewHub(t)
	old.Home.Program, old.Flags = releasedProgram(t, "clawguest-hub"), []string{"--database", database}
	old.Start()
	liveAndDie(t, old, "http")
	ofOld := releasedGuest(t, old, "grpc", "of-old")
	runAgent(ofOld)

	upgraded := sandbox.StartReplicas(t, database, 1)[0]
	ofUpgraded := releasedGuest(t, upgraded, "grpc", "of-upgraded")
	runAgent(ofUpgraded)
	// Each replica commands the other's guest, and learns of its heartbeats.
	for hub, s := range map[*sandbox.Hub]*sandbox.Sandbox{upgraded: ofOld, old: ofUpgraded} {
		restartAgent(t, hub, s)
		later := time.Now().Add(time.Second)
		hub.Await(t, s.Status().ID, func(doc report.Document) bool { return doc.LastSeen.After(later) })
	}
	for _, route := range []string{"", "/reports", "/incarnations", "/commands"} {
		testenv.Eventually(t, func() error {
			_, want := old.Call(t, http.MethodGet, "/v1/guests/http"+route, "")
			_, got := upgraded.Call(t, http.MethodGet, "/v1/guests/http"+route, "")
			if got != want {
				return fmt.Errorf("the upgraded replica gives %s, and the released one %s", got, want)
			}
			return nil
		})
	}
}

// The tests above are for the last release. This one runs with every release.
func TestReleasedDataOpensInPlaceAndImportsWhole(t *testing.T) {
	var answer atomic.Int32
	answer.Store(http.StatusServiceUnavailable)
	url, next := listen(t, &answer)
	hub := releasedHub(t, "CLAWGUEST_WEBHOOK_URL="+url)
	liveAndDie(t, hub, "grpc")
	for range 2 {
		replacement := releasedGuest(t, hub, "grpc", "grpc")
		replacement.Do("gate").Want(0)
		agree(t, hub, replacement, sandbox.Is(report.StatusIdle, ""))
	}
	dead := releasedGuest(t, hub, "http", "dead")
	dead.Kill(runAgent(dead), syscall.SIGKILL)
	dead.Await(killed)
	awaitAnswer(t, hub, "/v1/guests/dead/reports", http.StatusOK, "run_ended")
	waiting := next()
	for !strings.Contains(waiting.body, `"guest":"dead"`) {
		waiting = next()
	}

	_, view := hub.Call(t, http.MethodGet, "/v1/guests/grpc/view", "")
	var incarnations []string
	for _, match := range regexp.MustCompile(`"incarnation":"(\w+)"`).FindAllStringSubmatch(view, -1) {
		incarnations = append(incarnations, match[1])
	}
	incarnations = slices.Compact(slices.Sorted(slices.Values(incarnations)))
	if len(incarnations) < 3 {
		t.Fatalf("the released hub knows the sandboxes %v", incarnations)
	}
	// stored has all that the API gives of the past, apart from the fields that are new.
	stored := func(hub *sandbox.Hub) (all string) {
		_, all = hub.Call(t, http.MethodGet, "/v1/guests/dead/reports", "")
		for _, name := range incarnations {
			_, reports := hub.Call(t, http.MethodGet, "/v1/guests/grpc/reports?incarnation="+name, "")
			all += reports
		}
		var list struct {
			Commands []struct{ ID, Action, State, Message string }
		}
		_, commands := hub.Call(t, http.MethodGet, "/v1/guests/grpc/commands", "")
		testenv.Must(t, json.Unmarshal([]byte(commands), &list))
		return all + fmt.Sprint(list, hub.Guest(t, "dead").Failure.Message)
	}
	released := stored(hub)
	hub.Kill()

	database, program := pgserver.Start(t, "fsync=off").Database(t), testenv.Binary(t, "cmd/clawguest-hub")
	before := hub.Home.Read("data/guests.db") + hub.Home.Read("data/hub.db")
	hub.Home.Program = program
	hub.Home.Do("import", "--data", "data", "--database", database).Want(0, "guests imported: 2")
	hub.Home.Do("import", "--data", "data", "--database", database).Want(0, "guests imported: 2", "events imported: 0")
	if hub.Home.Read("data/guests.db")+hub.Home.Read("data/hub.db") != before {
		t.Error("the import has changed the folder")
	}
	answer.Store(http.StatusOK)
	for _, open := range []func() *sandbox.Hub{
		func() *sandbox.Hub { hub.Start(); return hub },
		func() *sandbox.Hub { return sandbox.StartReplicas(t, database, 1, "CLAWGUEST_WEBHOOK_URL="+url)[0] },
	} {
		upgraded := open()
		got := stored(upgraded)
		for line := range strings.Lines(released) {
			if !strings.Contains(got, line) {
				t.Errorf("the upgraded hub lacks %s", line)
			}
		}
		for sent := false; !sent; {
			sent = next().header.Get("Webhook-Id") == waiting.header.Get("Webhook-Id")
		}
		awaitAnswer(t, upgraded, "/v1/fleet?show=died", http.StatusOK, `"id":"dead"`)
		awaitAnswer(t, upgraded, "/metrics", http.StatusOK, "clawguest_webhook_backlog 0")
		upgraded.Kill()
	}
}
