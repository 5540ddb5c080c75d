package elasticclaw_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/report/elasticclaw"
	"github.com/clawguest/clawguest/report/elasticclaw/clawhub"
	"github.com/clawguest/clawguest/report/internal/testutil"
)

const noFallback = "model timeout: no fallback configured (model_timeout)"

func (g *guest) expectRecord(want string) {
	g.rig.t.Helper()
	if got := g.State().Diagnostic; got != want {
		g.rig.t.Fatalf("the claw's record says %q, want %q", got, want)
	}
}

func TestTheCauseOutlivesTheSandbox(t *testing.T) {
	inRig(t, func(r *rig) {
		r.send(failure(catalog.TurnTimedOut))
		r.expectRecord(noFallback)
		r.silent = true
		r.disconnect()
		r.pass(9 * time.Minute)
		r.expectRecord(noFallback)
		r.pass(2 * time.Minute)
		r.expectStop("provider lost: ", noFallback)
		r.expect(clawhub.Notice, "no fallback configured (model_timeout). Send a message", "lost. Before that: "+noFallback, "given up")

		r.guest = r.boot("c1", "two")
		r.pass(time.Minute)
		r.expect(clawhub.Notice, "", "", "", "A new sandbox is running")
		_, body := r.call(http.MethodGet, "/c1/incarnations", clawhub.ViewerToken)
		if !strings.Contains(body, `"status":"offline","failure":{"class":"model_timeout"`) {
			r.t.Errorf("the first sandbox's outcome is not in %s", body)
		}
	})
}

func TestTheCauseIsAddedToTheHubsOwnReason(t *testing.T) {
	inRig(t, func(r *rig) {
		r.send(failure(catalog.TurnTimedOut))
		r.silent = true
		r.Update(func(c *elasticclaw.Claw) { *c = elasticclaw.Claw{Status: "error", Diagnostic: "sandbox presumed dead"} })
		r.pass(time.Minute)
		r.restartHub()
		r.pass(time.Minute)
		r.expectRecord("sandbox presumed dead\n" + noFallback)
		r.expect(clawhub.Notice, "Send a message", "given up this sandbox. Before that: "+noFallback)
	})
}

func TestARecoveryClearsTheRecordAndSaysSo(t *testing.T) {
	inRig(t, func(r *rig) {
		r.send(failure(catalog.TurnTimedOut))
		r.restartHub()
		r.pass(time.Minute)
		r.send(catalog.Recovered(report.ModelTimeout, session))
		r.expectRecord("")
		r.expect(clawhub.Notice, "no fallback configured", "no failure is active")
	})
}

func TestAHealthyLifeHasNoLines(t *testing.T) {
	inRig(t, func(r *rig) {
		for range 3 {
			r.send(catalog.PolicyOverwritten.Raise(catalog.Facts{}))
			r.pass(20 * time.Second)
			r.send(catalog.Recovered(report.PolicyDrift, ""))
		}
		r.setStatus("deleted")
		r.send(process(report.Agent, report.ProcessStopped, 1))
		r.pass(pastEveryLimit)
		r.expect(clawhub.Notice)
		r.expectRecord("")
	})
}

func TestABootstrapIsToldOfOnlyIfItFailsForGood(t *testing.T) {
	inRig(t, func(r *rig) {
		r.guest = r.provision("c1", "two")
		r.send(catalog.RepoMissing.Raise(catalog.Facts{Subject: "repo acme/api", Name: "acme/api"}))
		r.pass(5 * time.Minute)
		r.expect(clawhub.Notice)
		r.setStatus("error")
		r.pass(5 * time.Second)
		r.expect(clawhub.Notice, "workspace incomplete: a repository is missing")
	})
}

func TestAReplacementThatDoesNotComeUpIsToldOf(t *testing.T) {
	for name, start := range map[string]func(*rig){
		"after its guest has reported":  func(r *rig) { r.guest = r.provision("c1", "two") },
		"before its guest has reported": func(r *rig) { r.silent = true; r.setStatus("provisioning") },
	} {
		t.Run(name, func(t *testing.T) {
			inRig(t, func(r *rig) {
				r.send(ending(report.Agent, report.ProcessStopped, catalog.AgentOOMKilled))
				r.pass(time.Minute)
				start(r)
				r.pass(15 * time.Minute)
				r.Update(func(c *elasticclaw.Claw) {
					c.Status, c.Diagnostic = "error", "Daytona bootstrap failed: restore checkpoint: TASK-TEXT"
				})
				r.pass(time.Minute)
				r.restartHub()
				r.pass(pastEveryLimit)
				r.expect(clawhub.Notice, "gets a new one", "No new sandbox came up. The hub could not restore its checkpoint.")
				if strings.Contains(r.Chat(clawhub.Notice)[1], "TASK-TEXT") {
					r.t.Error("the chat quotes a command's output")
				}
				r.guest = r.boot("c1", "three")
				r.expect(clawhub.Notice, "", "", "A new sandbox is running")
			})
		})
	}
}

func TestASandboxThatWasGivenUpSaysWhy(t *testing.T) {
	inRig(t, func(r *rig) {
		r.dieInATurn()
		r.ready()
		r.pass(10 * time.Second)
		r.send(ending(report.Agent, report.ProcessStopped, catalog.AgentOOMKilled))
		r.guest = r.provision("c1", "two")
		r.Update(func(c *elasticclaw.Claw) { c.Status, c.Diagnostic = "error", "no disk" })
		r.send(process(report.Agent, report.ProcessStopped, 1))
		r.pass(time.Minute)
		r.guest = r.boot("c1", "three")
		r.restartHub()

		_, body := r.call(http.MethodGet, "/c1/incarnations", clawhub.ViewerToken)
		var got struct {
			Incarnations []struct {
				Failure report.Failure
				GivenUp struct{ By, Reason string } `json:"given_up"`
			}
		}
		testutil.Must(r.t, json.Unmarshal([]byte(body), &got))
		want := []string{"||", "|hub|no disk", "oom_killed|adapter|" + r.StopReason()}
		var rows []string
		for _, o := range got.Incarnations {
			rows = append(rows, string(o.Failure.Class)+"|"+o.GivenUp.By+"|"+o.GivenUp.Reason)
		}
		if !slices.Equal(rows, want) {
			r.t.Errorf("the outcomes are %q, want %q", rows, want)
		}
	})
}

func TestTheSameCauseInANewSandboxIsRecorded(t *testing.T) {
	inRig(t, func(r *rig) {
		r.send(failure(catalog.TurnTimedOut))
		r.guest = r.provision("c1", "two")
		r.send(failure(catalog.TurnTimedOut))
		r.connect()
		r.expectRecord(noFallback)
	})
}

func TestAStreakOfFailedStartsIsOneLine(t *testing.T) {
	inRig(t, func(r *rig) {
		r.send(ending(report.Agent, report.ProcessRestarting, catalog.AgentOOMKilled))
		for range 4 {
			r.pass(10 * time.Second)
			r.send(ending(report.Agent, report.ProcessRestarting, catalog.StartExited))
		}
		r.expect(clawhub.Notice, "oom_killed")
	})
}

func TestASlowClawDelaysNoOther(t *testing.T) {
	inRig(t, func(r *rig) {
		r.Before = func(method string) error {
			if method == "Stop" {
				time.Sleep(90 * time.Second)
			}
			return nil
		}
		death := ending(report.Agent, report.ProcessStopped, catalog.AgentOOMKilled)
		r.send(death)
		r.expect(clawhub.Notice, "given up")
		r.other.send(death)
		r.other.expectStop("oom_killed")
		r.expectStop()
		r.pass(2 * time.Minute)
		r.expectStop("oom_killed")
	})
}

// Every cause, with text in each field that a guest controls.
func TestNoWordComesFromTheGuest(t *testing.T) {
	inRig(t, func(r *rig) {
		const canary = "TASK-TEXT"
		for i, cause := range append(catalog.Causes(), catalog.Cause{Class: canary}, catalog.Cause{Class: report.Killed, Reason: canary}) {
			r.guest = r.boot("c1", fmt.Sprint("sandbox-", i))
			raised := cause.Raise(catalog.Facts{Subject: canary, Name: canary, Other: canary, Evidence: report.Evidence{Signal: canary, Count: 3}})
			raised.Failure.Remedy, raised.Failure.Guidance = canary, canary
			r.send(raised)
			r.pass(65 * time.Second)
			r.send(ending(report.Agent, report.ProcessStopped, catalog.Cause{Class: cause.Class, Reason: cause.Reason, Sentence: raised.Failure.Message}))
			said := strings.Join(append(r.Chat(clawhub.Notice, clawhub.Prompt), r.State().Diagnostic), "\n")
			if strings.Contains(said, canary) || strings.ContainsAny(said, "{<") || strings.Contains(said, " --") {
				r.t.Fatalf("for %s %q the hub says:\n%s", cause.Class, cause.Reason, said[max(0, len(said)-600):])
			}
			if reason := r.StopReason(); reason != "" && !clawhub.Replaces(reason) {
				r.t.Errorf("the hub would not replace a claw stopped with %q", reason)
			}
		}
	})
}

func TestRoutesAreUnderTheHubsAuthentication(t *testing.T) {
	inRig(t, func(r *rig) {
		r.send(catalog.Checklist([]catalog.Finding{catalog.GateCPULow.Finding(catalog.Facts{Subject: "cpu"})}, nil)...)
		expect := func(method, path, token string, want int, part string) {
			r.t.Helper()
			if status, body := r.call(method, path, token); status != want || !strings.Contains(body, part) {
				r.t.Errorf("%s %s gives %d %s", method, path, status, body)
			}
		}
		for path, part := range map[string]string{
			"": `"status":"running"`, "/checks": `{"checks":[{"name":"cpu"`, "/warnings": `{"warnings":[{"code":"cpu_low"`,
			"/capabilities": `"elevated"`, "/incarnations": `"first_cause":null`,
		} {
			expect(http.MethodGet, "/c1"+path, clawhub.ViewerToken, http.StatusOK, part)
			expect(http.MethodGet, "/c1"+path, "wrong", http.StatusUnauthorized, "")
			expect(http.MethodGet, "/c3"+path, clawhub.UserToken, http.StatusNotFound, "")
		}
		expect(http.MethodPost, "/c1/retry", clawhub.UserToken, http.StatusConflict, "no turn has failed")
		r.send(failure(catalog.TurnErrorLoop))
		expect(http.MethodPost, "/c1/retry", clawhub.UserToken, http.StatusConflict, "no turn has failed")
		r.setTurn(true, true, failure(catalog.TurnTimedOut))
		expect(http.MethodPost, "/c1/retry", clawhub.UserToken, http.StatusConflict, "a turn is running")
		r.setTurn(false, false)
		expect(http.MethodPost, "/c1/retry", clawhub.ViewerToken, http.StatusForbidden, "")
		expect(http.MethodPost, "/c1/retry", clawhub.UserToken, http.StatusAccepted, `"state":"done"`)
		expect(http.MethodPost, "/c1/retry", clawhub.UserToken, http.StatusConflict, "retried already")
		r.expect(clawhub.Prompt, continuation)
	})
}
