//go:build real

package hub_test

import (
	"cmp"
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

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/pgserver"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

var released = flag.String("released", "", "a folder with the programs of the last release; make test-released sets it")

func releasedProgram(t *testing.T, name string) string {
	if *released == "" {
		t.Skip("there are no released programs; run make test-released")
	}
	return filepath.Join(*released, name)
}

// restartAs starts another release of the hub on the same data.
func restartAs(hub *sandbox.Hub, program string) {
	hub.Kill()
	hub.Home.Program = program
	hub.Start()
}

func releasedHub(t *testing.T, variables ...string) *sandbox.Hub {
	hub := sandbox.NewHub(t, variables...)
	hub.Home.Program = releasedProgram(t, "clawguest-hub")
	hub.Start()
	return hub
}

// liveThrough takes a sandbox through a gate, a command, a stray gate, a death, and a replacement.
func liveThrough(t *testing.T, hub *sandbox.Hub, scheme, program string) {
	s, other := guestOf(t, hub, scheme, scheme), guestOf(t, hub, scheme, scheme)
	s.Program, other.Program = cmp.Or(program, s.Program), cmp.Or(program, s.Program)
	s.Do("gate", "--repo", "acme/api").Want(1)
	agree(t, hub, s, sandbox.Has(report.WorkspaceIncomplete))
	runAgent(s)
	agree(t, hub, s, sandbox.Running)
	hub.Call(t, http.MethodPost, "/v1/guests/"+scheme+"/commands", `{"action": "restart"}`)
	agree(t, hub, s, sandbox.Runs(report.Agent, 1))
	s.Kill(sandbox.AgentPID(s.Status()), syscall.SIGKILL)
	agree(t, hub, s, killed)

	other.Do("gate").Want(0)
	agree(t, hub, other, sandbox.Is(report.StatusIdle, ""))
	agent := runAgent(s)
	agree(t, hub, s, sandbox.Running)

	replacement := guestOf(t, hub, scheme, scheme)
	replacement.Program = s.Program
	runAgent(replacement)
	agree(t, hub, replacement, sandbox.Running)
	s.Kill(agent, syscall.SIGKILL)
	s.Await(sandbox.Warns("hub_superseded"))
	agree(t, hub, replacement, sandbox.Running)
}

func TestReleasedGuestWithThisHub(t *testing.T) {
	hub := sandbox.StartHub(t)
	for _, scheme := range []string{"grpc", "http"} {
		liveThrough(t, hub, scheme, releasedProgram(t, "clawguest"))
	}
}

func TestReleasedHubWithThisGuest(t *testing.T) {
	hub := releasedHub(t)
	for _, scheme := range []string{"grpc", "http"} {
		liveThrough(t, hub, scheme, "")
	}
}

func TestReleasedDataOutlastsAnUpgradeUnderARun(t *testing.T) {
	hub := releasedHub(t)
	s, stray := guestOf(t, hub, "grpc", "c1"), guestOf(t, hub, "grpc", "c1")
	current := s.Program
	s.Program = releasedProgram(t, "clawguest")
	agent := runAgent(s)
	agree(t, hub, s, sandbox.Running)
	incarnation := s.Status().Incarnation
	stray.Do("gate").Want(0)
	agree(t, hub, stray, sandbox.Is(report.StatusIdle, ""))

	// The run that the gate hid gets its id back.
	restartAs(hub, testenv.Binary(t, "cmd/clawguest-hub"))
	agree(t, hub, s, sandbox.Running)

	// Commands of either release work beside a guest of the other.
	old := s.Program
	s.Program = current
	s.Do("gate", "--agent", "--repo", "acme/api").Want(1)
	s.Checkout("acme/api")
	s.Do("gate", "--agent", "--repo", "acme/api").Want(0)
	s.Do("doctor").Want(0, "older release")
	s.Do("stop").Want(0)
	if runAgent(s) == agent || s.Status().Incarnation != incarnation {
		t.Error("the agent outlived the stop, or the upgrade changed the incarnation")
	}
	s.Program = old
	s.Do("gate", "--agent", "--tool", "no-such-tool").Want(1)
	agree(t, hub, s, func(doc report.Document) bool { return doc.Status == report.StatusBootstrapFailed })
	s.Do("stop").Want(0)
	agree(t, hub, s, func(doc report.Document) bool {
		return doc.Status == report.StatusStopped && doc.Incarnation == incarnation
	})
}

func TestReleasedDataOpensInPlaceAndImportsWhole(t *testing.T) {
	var answer atomic.Int32
	answer.Store(http.StatusServiceUnavailable)
	url, next := listen(t, &answer)
	hub := releasedHub(t, "CLAWGUEST_WEBHOOK_URL="+url)
	liveThrough(t, hub, "grpc", "")
	dead := guestOf(t, hub, "http", "dead")
	dead.Program = releasedProgram(t, "clawguest")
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
	if incarnations = slices.Compact(slices.Sorted(slices.Values(incarnations))); len(incarnations) < 3 {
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
