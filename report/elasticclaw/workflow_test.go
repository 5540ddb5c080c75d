package elasticclaw_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/report/elasticclaw"
	"github.com/clawguest/clawguest/report/elasticclaw/clawhub"
	"github.com/clawguest/clawguest/report/internal/testutil"
)

const task = "Fix the widget."

// deliver passes the next prompt to the bridge unless the adapter holds it, and returns it.
func (r *rig) deliver() string {
	if r.adapter.Holds(r.id) {
		return ""
	}
	return r.NextPrompt()
}

// beginTask has the agent start on a workflow's first stage.
func (r *rig) beginTask() {
	r.BeginStage(task)
	r.deliver()
	r.setTurn(true, true)
}

// bridgeRestarts lets the hub restart the bridge, and counts the times.
func (r *rig) bridgeRestarts() *atomic.Int32 {
	count, claw := &atomic.Int32{}, r.Claw
	claw.Sandbox.Exec = func(string) (string, int) { claw.SetConnected(false); return "", 0 }
	claw.Sandbox.StartBridge = func() { count.Add(1); claw.SetConnected(true) }
	return count
}

func TestAPromptWaitsForAFailedTurnToWindUp(t *testing.T) {
	inRig(t, func(r *rig) {
		r.beginTask()
		r.pass(2 * time.Minute)
		r.Reply("⚠️ claw-bridge error: LLM request timed out.", false)
		if r.deliver() != "" {
			r.t.Fatal("the correction was sent before the guest said how the turn ended")
		}
		r.setTurn(false, false, failure(catalog.TurnTimedOut))
		r.pass(3 * time.Second)
		if r.deliver() != "" {
			r.t.Fatal("the correction was sent while the gateway wound the turn up")
		}
		r.pass(3 * time.Second)
		if got := r.deliver(); got != clawhub.Correction {
			r.t.Fatalf("the bridge got %q", got)
		}

		// The correction times out too, and it does not say what the task is.
		r.setTurn(true, true)
		r.setTurn(false, false, failure(catalog.TurnTimedOut))
		r.expectAnswers([]answer{
			{"GET /c1/panel", clawhub.UserToken, http.StatusOK, `"retry":{"enabled":true`},
			{"GET /c1/panel", clawhub.ViewerToken, http.StatusOK, `"retry":{"enabled":false,"reason":"you may not act`},
			{"GET /c1/panel", "", http.StatusUnauthorized, ""},
			{"GET /c3/panel", clawhub.UserToken, http.StatusNotFound, ""},
			{"POST /c1/retry", clawhub.UserToken, http.StatusAccepted, ""},
			{"GET /c1/panel", clawhub.UserToken, http.StatusOK, "retried already"},
		})
		r.expect(clawhub.Prompt, task, clawhub.Correction, task)

		// A retry that changed nothing does not bar another for good.
		r.pass(time.Minute)
		r.expectAnswers([]answer{{"POST /c1/retry", clawhub.UserToken, http.StatusAccepted, ""}, {"POST /c1/retry", clawhub.UserToken, http.StatusConflict, ""}})
	})
}

func TestASubAgentsTurnHoldsAPromptOnlyBriefly(t *testing.T) {
	inRig(t, func(r *rig) {
		r.setTurn(true, false)
		r.Post(clawhub.User, "How is it going?")
		r.deliver()
		r.pass(5 * time.Second)
		if r.deliver() == "" {
			r.t.Error("the prompt is still held")
		}
	})
}

func TestALostPromptIsFreedAndSentAgain(t *testing.T) {
	inRig(t, func(r *rig) {
		restarts := r.bridgeRestarts()
		r.BeginStage(task)
		r.deliver()
		r.pass(55 * time.Second)
		r.restartHub()
		r.pass(35 * time.Second)
		if r.State().Busy || restarts.Load() != 1 {
			r.t.Fatalf("after 90 s and %d restarts the claw is %+v", restarts.Load(), r.State())
		}
		r.expect(clawhub.Prompt, task, "this was the request:\n\n"+task)
		r.deliver()
		r.setTurn(true, true)
		r.setTurn(false, false)
		r.pass(pastEveryLimit)
		r.expect(clawhub.Prompt, task, continuation)
		r.expect(clawhub.Notice, "did not reach the agent")
		r.expectStop()
	})
}

func TestALostPromptRestartsTheAgentIfTheBridgeCannotBeReached(t *testing.T) {
	inRig(t, func(r *rig) {
		r.BeginStage(task)
		r.deliver()
		r.pass(55 * time.Second)
		if !strings.Contains(r.receipt, "restart") {
			r.t.Fatalf("the guest is told %s", r.receipt)
		}
	})
}

func TestWorkThatLooksLikeALostPromptIsLeftAlone(t *testing.T) {
	for name, work := range map[string]func(*rig){
		"a long turn":          func(r *rig) { r.setTurn(true, true) },
		"turns that go unseen": func(r *rig) { r.setTurn(false, true, catalog.TurnsUnseen.Warn(catalog.Facts{})) },
		"a silent guest":       func(r *rig) { r.setTurn(true, true); r.silent = true },
		"turns too short to be seen": func(r *rig) {
			for i := range 20 {
				r.Update(func(c *elasticclaw.Claw) { c.Busy, c.LastPrompt = true, fmt.Sprint("Question ", i) })
				r.pass(10 * time.Second)
			}
			r.setTurn(false, false)
		},
	} {
		t.Run(name, func(t *testing.T) {
			inRig(t, func(r *rig) {
				restarts := r.bridgeRestarts()
				work(r)
				r.pass(5 * time.Minute)
				r.expect(clawhub.Prompt)
				r.expectStop()
				if restarts.Load() != 0 {
					r.t.Error("the bridge was restarted")
				}
			})
		})
	}
}

func TestAFailedContinuationKeepsTheSandbox(t *testing.T) {
	for class, fail := range map[report.Class]func(*rig){
		report.ModelTimeout:    func(r *rig) { r.setTurn(true, true); r.setTurn(false, false, failure(catalog.TurnTimedOut)) },
		report.TurnInterrupted: func(r *rig) { r.dieInATurn(); r.ready() },
	} {
		t.Run(string(class), func(t *testing.T) {
			inRig(t, func(r *rig) {
				r.dieInATurn()
				r.ready()
				r.pass(10 * time.Second)
				fail(r)
				r.pass(pastEveryLimit)
				r.expectStop()
				r.expect(clawhub.Prompt, continuation)
				if lines := r.Chat(clawhub.Notice); !strings.Contains(lines[len(lines)-1], "("+string(class)+"). Send a message") {
					r.t.Errorf("the chat's lines are %q", lines)
				}
				r.expectAnswers([]answer{{"POST /c1/retry", clawhub.UserToken, http.StatusAccepted, ""}})
			})
		})
	}
}

func TestAContinuationDoesNotWaitForeverForADeadGuest(t *testing.T) {
	inRig(t, func(r *rig) {
		r.dieInATurn()
		r.silent = true
		r.pass(8 * time.Minute)
		r.expect(clawhub.Prompt, continuation)
		r.expectStop()
	})
}

func TestADeadBridgeIsRestarted(t *testing.T) {
	inRig(t, func(r *rig) {
		restarts := r.bridgeRestarts()
		r.disconnect()
		r.send(ending("claw-bridge", report.ProcessStopped, catalog.SidecarGone))
		r.pass(pastEveryLimit)
		r.expectStop()
		if restarts.Load() != 1 {
			r.t.Errorf("the bridge was restarted %d times", restarts.Load())
		}
	})
}

func TestTheHubsOwnResumePromptIsTheContinuation(t *testing.T) {
	inRig(t, func(r *rig) {
		r.dieInATurn()
		r.ready()
		r.Update(func(c *elasticclaw.Claw) { c.LastPrompt, c.Resumed = "[hub] Resume.", true })
		r.setTurn(true, true)
		r.pass(time.Minute)
		r.setTurn(false, false, continued)
		r.pass(pastEveryLimit)
		r.expect(clawhub.Prompt)

		// That prompt does not answer for the next incident.
		r.dieInATurn()
		r.ready()
		r.pass(10 * time.Second)
		r.expect(clawhub.Prompt, continuation)
	})
}

func TestAReplacementGetsTheTaskAndTheRecordKeepsTheCause(t *testing.T) {
	inRig(t, func(r *rig) {
		r.beginTask()
		r.send(ending(report.Agent, report.ProcessStopped, catalog.AgentOOMKilled))
		r.guest = r.provision("c1", "two")
		r.restartHub()
		r.connect()
		r.pass(pastEveryLimit)
		r.expect(clawhub.Prompt, task, "present stage:\n\n"+task)
		r.expect(clawhub.Notice, "given up", "will give its agent the task")
		r.expectRecord("An earlier sandbox was given up: agent was killed at the sandbox's 1 GiB memory limit (oom_killed)")

		r.Update(func(c *elasticclaw.Claw) { c.Status, c.Diagnostic = "error", "no status updates" })
		r.pass(time.Minute)
		if got := r.State().Diagnostic; !strings.HasPrefix(got, "no status updates\n") || !strings.Contains(got, "oom_killed") {
			r.t.Errorf("the run ends with %q", got)
		}
	})
}

func TestAReplacementOfASandboxThatHadNoTaskIsLeftToTheHub(t *testing.T) {
	inRig(t, func(r *rig) {
		r.guest = r.provision("c1", "two")
		r.connect()
		r.beginTask()
		r.setTurn(false, false)
		r.pass(pastEveryLimit)
		r.expect(clawhub.Prompt, task)
	})
}

func TestAFallbacksAnswerIsMarkedOnce(t *testing.T) {
	inRig(t, func(r *rig) {
		r.send(catalog.TurnFellBack.Notice(catalog.Facts{Subject: report.SubAgentPrefix + "1"}))
		r.pass(time.Second)
		r.expect(clawhub.Notice)
		r.send(catalog.TurnFellBack.Notice(catalog.Facts{Subject: session, Name: "a/b", Other: "a/c"}))
		r.restartHub()
		r.pass(time.Minute)
		r.expect(clawhub.Notice, "A fallback model gave this turn's answer")
		r.expectAnswers([]answer{{"GET /c1/panel", clawhub.ViewerToken, http.StatusOK, "fell_back_at"}})
	})
}

func TestAWorkerOutlastsADatabaseThatCannotBeRead(t *testing.T) {
	inRig(t, func(r *rig) {
		r.silent, r.other.silent = true, true
		r.disconnect()
		r.pass(5 * time.Minute)
		r.restartHub()
		var tables string
		testutil.Must(r.t, r.db.QueryRow(`SELECT group_concat(name, ' ') FROM sqlite_master WHERE type = 'table' AND name LIKE 'clawguest%'`).Scan(&tables))
		for _, rename := range []string{"ALTER TABLE %[1]s RENAME TO away_%[1]s", "ALTER TABLE away_%[1]s RENAME TO %[1]s"} {
			for table := range strings.FieldsSeq(tables) {
				_, err := r.db.Exec(fmt.Sprintf(rename, table))
				testutil.Must(r.t, err)
			}
			r.pass(20 * time.Second)
		}
		r.pass(11 * time.Minute)
		r.expectStop("provider lost")
	})
}

// bootstrap runs the hub's attempts for a claw whose guest has not reported. hubErr is that of the hub's
// own steps, and checks has the gate's reason for each repository that fails. It returns the scripts that ran.
func (r *rig) bootstrap(models elasticclaw.Models, hubErr error, checks map[string]string) (attempts int, scripts string) {
	r.Provision()
	r.Update(func(c *elasticclaw.Claw) { c.Repositories = []string{"acme/api", "acme/web"} })
	r.Sandbox.Exec = func(script string) (string, int) {
		scripts += script + "\n"
		list := []report.Check{{Name: "disk", Result: report.Pass}}
		for repo, reason := range checks {
			list = append(list, report.Check{Name: "repo " + repo, Result: report.Fail, Reason: reason, Message: "TASK-TEXT"})
		}
		verdict, _ := json.Marshal(map[string]any{"checks": list})
		return "a line of the wrapper's\n" + string(verdict) + "\n", min(len(checks), 1)
	}
	attempts, _ = r.claws.Bootstrap(r.t.Context(), r.adapter, "c1", func() error {
		if hubErr != nil {
			return hubErr
		}
		return r.adapter.Start(r.t.Context(), "c1", models)
	})
	time.Sleep(time.Minute)
	synctest.Wait()
	return attempts, scripts
}

func beforeAnyGuest(t *testing.T, test func(*rig)) {
	inEmptyRig(t, func(r *rig) {
		r.mount()
		r.guest = &guest{Claw: r.claws["c1"], rig: r, id: "c1", incarnation: "one"}
		test(r)
	})
}

func TestARunThatCannotStartFailsOnceWithItsCause(t *testing.T) {
	app := elasticclaw.Access{HasApp: true}
	both := map[string]string{"acme/api": "missing", "acme/web": "missing"}
	for name, test := range map[string]struct {
		access elasticclaw.Access
		models elasticclaw.Models
		hubErr error
		checks map[string]string
		want   string
	}{
		"no App": {checks: both, want: "each of the repositories acme/api, acme/web cannot be cloned, because the hub has no GitHub credentials"},
		"no such repository": {access: elasticclaw.Access{HasApp: true, Refused: []string{"acme/web"}}, checks: both,
			hubErr: errors.New("verify gh auth failed (exit 1): TASK-TEXT"), want: "incomplete: repository acme/web cannot be reached: GitHub gives"},
		"a rejected token": {access: app, hubErr: errors.New("verify gh auth failed"), checks: map[string]string{"acme/api": "credentials_rejected"}, want: "acme/api cannot be cloned, because GitHub rejects"},
		"a cut clone":      {access: app, hubErr: errors.New("clone repos failed"), checks: map[string]string{"acme/web": "network"}, want: "acme/web cannot be reached from the sandbox"},
		"half a clone":     {access: app, checks: map[string]string{"acme/web": "no_commit"}, want: "acme/web is only partly cloned"},
		"a guest's words":  {access: app, checks: map[string]string{"TASK-TEXT": "missing", "acme/web": "TASK-TEXT"}, want: "incomplete: repository acme/web has no usable checkout"},
		"a bare number":    {models: elasticclaw.Models{Timeout: "300"}, want: `is not a time of a second or more`},
		"two in one":       {models: elasticclaw.Models{Fallbacks: []string{"a/b, a/c"}}, want: `is not a model's name`},
	} {
		t.Run(name, func(t *testing.T) {
			beforeAnyGuest(t, func(r *rig) {
				r.Sandbox.Access = test.access
				attempts, scripts := r.bootstrap(test.models, test.hubErr, test.checks)
				r.expect(clawhub.Notice, test.want)
				r.expectStop()
				record := r.State().Diagnostic
				if attempts != 1 || strings.Contains(scripts, "clawguest run") || !strings.Contains(record, test.want) || strings.Contains(record+r.Chat(clawhub.Notice)[0], "TASK-TEXT") {
					r.t.Errorf("after %d attempts the record is %q, and the scripts were\n%s", attempts, record, scripts)
				}
				r.expectAnswers([]answer{{"GET /c1/panel", clawhub.UserToken, http.StatusOK, test.want}})
			})
		})
	}
}

func TestAnotherFailureOfTheBootstrapBlamesNoRepositoryAndNoPassingCondition(t *testing.T) {
	for hubErr, want := range map[string]string{"install openclaw failed: TASK-TEXT": "could not install OpenClaw", "clone repos: timeout": "could not clone the repositories"} {
		t.Run(hubErr, func(t *testing.T) {
			beforeAnyGuest(t, func(r *rig) {
				r.Sandbox.Access.HasApp = true
				if strings.HasPrefix(hubErr, "clone") {
					r.guest = r.provision("c1", "one")
					r.send(catalog.PolicyOverwritten.Raise(catalog.Facts{}))
				}
				attempts, _ := r.bootstrap(elasticclaw.Models{}, errors.New(hubErr), nil)
				r.expect(clawhub.Notice, want)
				_, outcomes := r.call(http.MethodGet, "/c1/incarnations", clawhub.UserToken)
				if all := r.Chat(clawhub.Notice)[0] + r.State().Diagnostic; attempts != 3 || strings.Contains(all, "policy_drift") || strings.Contains(outcomes, `"first_cause":{`) {
					r.t.Errorf("after %d attempts the hub says %s, and has %s", attempts, all, outcomes)
				}
				r.expectAnswers([]answer{{"GET /c1/panel", clawhub.UserToken, http.StatusOK, `"status":"bootstrap_failed"`}})
			})
		})
	}
}

func TestAWorkflowChoosesItsModels(t *testing.T) {
	beforeAnyGuest(t, func(r *rig) {
		attempts, scripts := r.bootstrap(elasticclaw.Models{Fallbacks: []string{"a/b", "a/c"}, Timeout: "5m"}, nil, nil)
		if attempts != 1 || !strings.Contains(scripts, "--model-timeout 300s --fallback a/b --fallback a/c") || !strings.Contains(scripts, "clawguest run") {
			r.t.Errorf("%d attempts ran\n%s", attempts, scripts)
		}
		// A claw of another provider has no guest, and so no panel.
		r.claws["c2"].Update(func(c *elasticclaw.Claw) { c.Status, c.Diagnostic = "error", "no status updates" })
		r.expectAnswers([]answer{{"GET /c2/panel", clawhub.UserToken, http.StatusNotFound, ""}})
		r.expect(clawhub.Notice)
	})
}
