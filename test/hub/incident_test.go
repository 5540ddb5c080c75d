package hub_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"filippo.io/age"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/receiver"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

type guestView struct {
	receiver.Standing
	Sandboxes []receiver.Outcome
	Actions   map[report.Action]struct{ Enabled bool }
}

// awaitView returns the page's view of c1, once it has the text.
func awaitView(t *testing.T, hub *sandbox.Hub, text string) guestView {
	t.Helper()
	var answer struct{ View guestView }
	testenv.Eventually(t, func() error {
		status, body := hub.Call(t, http.MethodGet, "/v1/guests/c1/view", "")
		if status != http.StatusOK || !strings.Contains(body, text) {
			return fmt.Errorf("the view lacks %s: %d %s", text, status, body)
		}
		return json.Unmarshal([]byte(body), &answer)
	})
	return answer.View
}

func TestACrashLoopIsOneIncident(t *testing.T) {
	t.Parallel()
	hub, next := hubWithWebhook(t, "--settle-after", "1h")
	key, err := age.GenerateX25519Identity()
	testenv.Must(t, err)
	s := guestOf(t, hub, "grpc", "c1")
	s.Start("run", "--restart", "on-failure", "--restart-delay", "1ms", "--restart-limit", "9", "--seal-to", key.Recipient().String(), "--",
		"sh", "-c", "echo >>lives; [ $(wc -l <lives) -gt 3 ] && exec sleep 1000; exit 3")
	agent := sandbox.AgentPID(s.Await(sandbox.Runs(report.Agent, 3)))
	hub.Await(t, "c1", sandbox.Runs(report.Agent, 3))

	view := awaitView(t, hub, `"postmortem_of"`)
	if view.Guest.Status != report.StatusRunning || !view.Attention || view.CrashLoop == nil || view.CrashLoop.Crashes != 3 {
		t.Fatalf("the guest is %s, with %+v and the loop %+v", view.Guest.Status, view.Triage, view.CrashLoop)
	}
	first := next()
	expectEvent(t, first, `"guest.failed"`, `"class":"exited"`, `"terminal":false`)
	if remedies := first + view.CrashLoop.Failure.Remedy; strings.Contains(remedies, "--seal-to") || strings.Count(remedies, "The sealed post-mortem") != 3 {
		t.Errorf("a run with --seal-to gives %s", remedies)
	}
	if name := view.Sandboxes[0].PostMortemFile; !strings.Contains(name, "-exited-") {
		t.Errorf("the post-mortem is called %s", name)
	}
	if status, answer := hub.Call(t, http.MethodGet, "/v1/guests/c1/postmortem?seq=1", ""); status != http.StatusConflict {
		t.Errorf("the post-mortem of another report gives %d %s", status, answer)
	}

	// One guest's events come in order, so there was none between these.
	s.Kill(agent, syscall.SIGKILL)
	expectEvent(t, next(), `"guest.failed"`, `"class":"killed"`)
	if status, answer := hub.Call(t, http.MethodDelete, "/v1/guests/c1?state_key="+view.StateKey, ""); status != http.StatusConflict {
		t.Errorf("to forget a guest that has failed anew gives %d %s", status, answer)
	}
	s.Await(sandbox.Runs(report.Agent, 4))
	s.Do("stop").Want(0)
	_, incident, _ := strings.Cut(first, `"incident"`)
	incident, _, _ = strings.Cut(incident, ",")
	expectEvent(t, next(), `"guest.stopped"`, `"incident"`+incident+",")
}

func TestARestartOfAnAgentThatExitsAtOnceFailsEverywhere(t *testing.T) {
	t.Parallel()
	hub := sandbox.StartHub(t)
	s := guestOf(t, hub, "grpc", "c1")
	start := func() *sandbox.Process {
		s.Write("agent.sh", "echo started >started; exec sleep 1000")
		s.Write("started", "")
		run := s.Start("run", "--deliver-timeout", "5m", "--", "sh", "agent.sh")
		s.AwaitFile("started", "started")
		s.Write("agent.sh", "exit 3")
		hub.Await(t, "c1", sandbox.Running)
		return run
	}
	// A machine can be so busy that even this agent lasts through its trial, so each is tried until it fails.
	testenv.Eventually(t, func() error {
		run := start()
		if !awaitView(t, hub, `"link":"connected"`).Actions[report.ActionRestart].Enabled {
			t.Error("a command that runs cannot be restarted")
		}
		hub.Call(t, http.MethodPost, "/v1/guests/c1/commands", `{"action": "restart"}`)
		run.Wait().Want(3)
		if _, answer := hub.Call(t, http.MethodGet, "/v1/guests/c1/commands", ""); !strings.Contains(answer, `"state":"failed","message":"agent exited with code 3`) {
			return fmt.Errorf("the commands are %s", answer)
		}
		return nil
	})
	testenv.Eventually(t, func() error {
		run := start()
		result := s.Do("restart")
		run.Wait().Want(3)
		if result.Stdout != "" {
			return fmt.Errorf("clawguest restart says %s", result.Stdout)
		}
		result.Want(1, "exited with code 3")
		return nil
	})
}

func TestRestartIsOfferedOnlyWhereItCanWork(t *testing.T) {
	t.Parallel()
	hub := sandbox.StartHub(t)
	for reason, args := range map[string][]string{
		"no agent has been started yet": {"--file", "absent", "--wait", "1h", "--", "sleep", "1000"},
		"the same prompt again":         {"--kind", "stream", "--", "sleep", "1000"},
	} {
		s := guestOf(t, hub, "grpc", "c1")
		run := s.Start(append([]string{"run"}, args...)...)
		if awaitView(t, hub, reason).Actions[report.ActionRestart].Enabled {
			t.Errorf("restart is offered, though %s", reason)
		}
		s.Do("restart").Want(1, "restart")
		s.Do("stop").Want(0)
		run.Wait()
	}
}

func TestAMistypedCheckSaysHowToWithdrawIt(t *testing.T) {
	t.Parallel()
	s := sandbox.New(t)
	s.Do("gate", "--tool", "gti").Want(1)
	s.Do("status").Want(0, "clawguest withdraw 'tool gti'")
	s.Do("withdraw", "tool gti").Want(0)
	s.Expect(sandbox.Is(report.StatusIdle, ""))
}

func TestAStalledStreamIsNotToldToRestart(t *testing.T) {
	t.Parallel()
	hub, next := hubWithWebhook(t)
	s := guestOf(t, hub, "grpc", "c1")
	s.Start("run", "--kind", "stream", "--stall-after", "1s", "--", "sh", "-c",
		`echo '{"type":"thread.started","thread_id":"t"}'; echo '{"type":"turn.started"}'; exec sleep 1000`)
	remedies := s.Await(sandbox.Has(report.TurnStalled)).Failure.Remedy + next()
	if strings.Contains(remedies, "estart the agent") || strings.Count(remedies, "top the run and start a new one") != 3 {
		t.Errorf("the guest and the webhook say %s", remedies)
	}
}
