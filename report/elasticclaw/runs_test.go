package elasticclaw_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/report/elasticclaw/clawhub"
)

func TestARunBesideTheAgentIsShownAndNeverActedOn(t *testing.T) {
	inRig(t, func(r *rig) {
		// A hub may well find a claw by a prefix of its id.
		r.claws["c1~2"] = r.Claw
		beside := &guest{rig: r, id: "c1~2", incarnation: "beside"}
		beside.send(report.Report{Kind: report.KindRunStarted, Run: &report.Run{AgentKind: report.AgentKindOpenClaw}})
		beside.ready()
		beside.send(failure(catalog.TurnTimedOut))
		if status, body := r.call(http.MethodPost, "/c1~2/retry", clawhub.UserToken); status != http.StatusConflict || !strings.Contains(body, "not the claw's agent") {
			r.t.Errorf("a retry gives %d %s", status, body)
		}
		beside.send(ending(report.Agent, report.ProcessRestarting, catalog.AgentOOMKilled))
		if r.adapter.Holds("c1") {
			r.t.Error("the claw's prompts are held")
		}
		beside.send(ending(report.Agent, report.ProcessStopped, catalog.AgentOOMKilled))
		r.restartHub()
		r.pass(pastEveryLimit)
		r.expect(clawhub.Notice)
		r.expect(clawhub.Prompt)
		r.expectStop()
		if diagnostic := r.State().Diagnostic; diagnostic != "" {
			r.t.Errorf("the claw's record says %q", diagnostic)
		}
	})
}

func TestARunBesideTheAgentHasItsClawsPermissions(t *testing.T) {
	inRig(t, func(r *rig) {
		for _, id := range []string{"c1~2", "c3~2"} {
			beside := &guest{rig: r, id: id, incarnation: "beside"}
			beside.send(failure(catalog.TurnTimedOut))
		}
		r.expectAnswers([]answer{
			{"GET /c1~2", clawhub.ViewerToken, http.StatusOK, `"id":"c1~2"`},
			{"GET /c1%7E2/incarnations", clawhub.ViewerToken, http.StatusOK, `"beside"`},
			{"GET /c3~2", clawhub.UserToken, http.StatusNotFound, ""},
			{"GET /v1/failures", clawhub.ViewerToken, http.StatusOK, `"total":1`},
			{"DELETE /c1~2", clawhub.ViewerToken, http.StatusForbidden, ""},
			{"DELETE /c1~2", clawhub.UserToken, http.StatusOK, ""},
			{"GET /c1", clawhub.UserToken, http.StatusOK, `"status":"running"`},
		})
	})
}

func TestAGatewayThatStartedSecondIsStillTheAgent(t *testing.T) {
	inRig(t, func(r *rig) {
		job := &guest{rig: r, id: "c1", incarnation: "job"}
		job.send(report.Report{Kind: report.KindRunStarted, Run: &report.Run{AgentKind: report.AgentKindCommand}})
		job.ready()
		r.guest = &guest{Claw: r.Claw, rig: r, id: "c1~2", incarnation: "gateway"}
		r.send(report.Report{Kind: report.KindRunStarted, Run: &report.Run{AgentKind: report.AgentKindOpenClaw}})
		r.ready()

		job.send(ending(report.Agent, report.ProcessStopped, catalog.AgentOOMKilled))
		r.restartHub()
		r.pass(pastEveryLimit)
		r.expect(clawhub.Notice)
		r.expectStop()

		r.dieInATurn()
		if !r.adapter.Holds("c1") {
			r.t.Error("prompts are not held while the gateway restarts")
		}
		r.ready()
		r.pass(10 * time.Second)
		r.expect(clawhub.Prompt, continuation)
		r.expectAnswers([]answer{{"POST /c1~2/retry", clawhub.UserToken, http.StatusConflict, "retried already"}})
	})
}

func TestASIGTERMInATurnDoesNotGiveTheSandboxUp(t *testing.T) {
	inRig(t, func(r *rig) {
		r.setTurn(true, true)
		r.setTurn(false, false, ending(report.Agent, report.ProcessStopped, catalog.TerminatedInTurn))
		r.pass(10 * time.Second)
		r.expect(clawhub.Notice)
		r.expectStop()
	})
}
