package elasticclaw_test

import (
	"net/http"
	"testing"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/report/elasticclaw/clawhub"
)

func TestHistoryAcknowledgingAndForgetting(t *testing.T) {
	inRig(t, func(r *rig) {
		r.send(failure(catalog.TurnTimedOut))
		r.other.send(failure(catalog.TurnTimedOut))
		// No user may see a claw that the hub does not have.
		stranger := &guest{rig: r, id: "c3", incarnation: "one"}
		stranger.send(failure(catalog.TurnTimedOut))
		r.expectAnswers([]answer{
			{"GET /v1/failures", clawhub.ViewerToken, http.StatusOK, `"class":"model_timeout"`},
			{"GET /v1/failures", clawhub.ViewerToken, http.StatusOK, `"total":2`},
			{"GET /v1/failures?since=today", clawhub.ViewerToken, http.StatusBadRequest, "today"},
			{"GET /v1/failures", "", http.StatusUnauthorized, ""},
			{"GET /v1/metrics", clawhub.UserToken, http.StatusUnauthorized, "MetricsToken"},
			{"GET /v1/metrics", metricsToken, http.StatusOK, `clawguest_failures_total{class="model_timeout"} 3`},
			{"GET /c1/postmortem", clawhub.UserToken, http.StatusNotFound, "post-mortem"},
			{"POST /c1/acknowledge", clawhub.ViewerToken, http.StatusForbidden, ""},
			{"GET /c1/triage", clawhub.ViewerToken, http.StatusOK, `"attention":true`},
			{"POST /c1/acknowledge", clawhub.UserToken, http.StatusOK, ""},
			{"GET /c1/triage", clawhub.ViewerToken, http.StatusOK, `"attention":false`},
			{"DELETE /c1", clawhub.ViewerToken, http.StatusForbidden, ""},
			{"DELETE /c1", clawhub.UserToken, http.StatusOK, ""},
			{"GET /c1", clawhub.UserToken, http.StatusNotFound, ""},
			{"GET /v1/failures", clawhub.UserToken, http.StatusOK, `"total":1`},
		})
	})
}

func TestAForgottenClawLosesItsEnding(t *testing.T) {
	inRig(t, func(r *rig) {
		r.send(ending(report.Agent, report.ProcessStopped, catalog.AgentOOMKilled))
		r.expectAnswers([]answer{
			{"GET /c1/incarnations", clawhub.UserToken, http.StatusOK, `"by":"adapter"`},
			{"DELETE /c1", clawhub.UserToken, http.StatusOK, ""},
		})
		r.provision("c1", "one")
		r.expectAnswers([]answer{{"GET /c1/incarnations", clawhub.UserToken, http.StatusOK, `"given_up":null`}})
	})
}
