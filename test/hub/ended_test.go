package hub_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

// killSandbox starts a run, and kills its guest and its agent as the end of a container would.
func killSandbox(t *testing.T, hub *sandbox.Hub, id string, flags ...string) {
	s := guestOf(t, hub, "grpc", id)
	run := s.Start(append(append([]string{"run"}, flags...), "--", "sleep", "1000")...)
	agent := sandbox.AgentPID(hub.Await(t, id, sandbox.Running))
	run.Signal(syscall.SIGKILL)
	_ = syscall.Kill(agent, syscall.SIGKILL) // It may have gone with its guest.
	run.Wait()
}

func TestThePlatformsWordReachesTheAPIAndTheWebhook(t *testing.T) {
	t.Parallel()
	var answer atomic.Int32
	answer.Store(http.StatusOK)
	url, next := listen(t, &answer)
	hub := sandbox.StartHub(t, "CLAWGUEST_WEBHOOK_URL="+url, "CLAWGUEST_HUB_PUBLIC_URL=https://hub.example.com/agents/")
	killSandbox(t, hub, "pod@1", "--label", "team=pay ments", "--label", "env=prod")

	for body, want := range map[string]string{
		``:                                       "send one such as",
		`{}`:                                     "one of oom_killed",
		`{"reason": "OOMKilled"}`:                "one of oom_killed",
		`{"reason": "exited", "exit_code": "1"}`: "exit_code",
		`{"reason": "exited", "exitCode": 1}`:    "unknown field",
	} {
		if status, text := hub.Call(t, "POST", "/v1/guests/pod@1/ended", body); status != http.StatusBadRequest || !strings.Contains(text, want) {
			t.Errorf("%s gives %d %s", body, status, text)
		}
	}
	const killed = `{"reason": "oom_killed", "exit_code": 137}`
	if status, text := hub.Call(t, "POST", "/v1/guests/absent/ended", killed); status != http.StatusNotFound {
		t.Errorf("an unknown guest gives %d %s", status, text)
	}
	for range 2 {
		var doc report.Document
		status, text := hub.Call(t, "POST", "/v1/guests/pod@1/ended", killed)
		testenv.Must(t, json.Unmarshal([]byte(text), &doc))
		if status != http.StatusOK || !doc.Terminal || !sandbox.Is(report.StatusStopped, report.OOMKilled)(doc) || doc.Failure.Source != "platform" {
			t.Fatalf("the answer is %d %s", status, text)
		}
	}
	event := next().body
	for strings.Contains(event, "guest_lost") { // The test may have been slower than the hub's patience.
		event = next().body
	}
	for _, want := range []string{
		`"class":"oom_killed","reason":"sandbox","source":"platform"`, `"labels":{"env":"prod","team":"pay ments"}`,
		`"url":"https://hub.example.com/agents/#guest=pod%401"`,
	} {
		if !strings.Contains(event, want) {
			t.Errorf("the event lacks %s: %s", want, event)
		}
	}

	for _, route := range []string{"/v1/guests", "/v1/fleet"} {
		for query, want := range map[string]string{
			"label=team=pay+ments&label=env%3Dprod": `"id":"pod@1"`,
			"label=team=pay":                        `"guests":[]`,
			"label=team":                            "KEY=VALUE",
			"label=env=a&label=env=prod":            "each key once",
		} {
			if _, text := hub.Call(t, "GET", route+"?"+query, ""); !strings.Contains(text, want) {
				t.Errorf("%s?%s gives %s", route, query, text)
			}
		}
	}
}

func TestAnEvictionIsAFailureAndTheDeletionOfAnIdlePodIsNot(t *testing.T) {
	t.Parallel()
	hub := sandbox.StartHub(t)
	for reason, want := range map[string]report.Class{"evicted": report.Terminated, "deleted": ""} {
		s := guestOf(t, hub, "grpc", reason)
		run := s.Start("run", "--deliver-timeout", "1h", "--", "sh", "-c", "trap 'exit 0' TERM; echo >up; sleep 1000 & wait")
		s.AwaitFile("up", "\n")
		hub.Await(t, reason, sandbox.Running)
		run.Signal(syscall.SIGTERM).Wait().Want(0)
		hub.Await(t, reason, func(doc report.Document) bool { return doc.Run.ExitCode != nil })
		hub.Call(t, "POST", "/v1/guests/"+reason+"/ended", `{"reason": "`+reason+`"}`)
		if doc := hub.Guest(t, reason); !sandbox.Is(report.StatusStopped, want)(doc) {
			t.Errorf("%s gives %s, with %+v", reason, doc.Status, doc.Failure)
		}
	}
}
