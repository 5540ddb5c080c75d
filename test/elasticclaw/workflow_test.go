//go:build real

package elasticclaw_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/clawguest/clawguest/report/elasticclaw"
	"github.com/clawguest/clawguest/report/elasticclaw/clawhub"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/gateway"
	"github.com/clawguest/clawguest/testenv/model"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

func TestWorkflow(t *testing.T) {
	gateway.EachRelease(t, func(t *testing.T, release gateway.Release) { runAWorkflow(t, release.Lean()) })
}

func runAWorkflow(t *testing.T, release gateway.Release) {
	r := newRig(t, release)
	r.startWorkflow()
	r.startBridge()

	// The first turn fails, the hub answers at once with its correction, and that fails too.
	r.Model.On("", model.HTTPError(http.StatusBadRequest))
	r.claw.BeginStage("Fix the widget.")
	r.until("the verdicts on two turns", func() bool { return strings.Count(strings.Join(r.claw.Chat(clawhub.Notice), ""), "(model_error)") == 2 })
	if !slices.ContainsFunc(r.Model.All(), func(request model.Request) bool {
		return strings.Contains(string(request.Body), clawhub.Correction) && strings.Contains(string(request.Body), "Fix the widget.")
	}) {
		t.Fatal("the correction never reached the model, or did so without the task")
	}

	r.Model.On("", model.Text("Here is my plan."))
	r.retry()
	r.awaitChat(clawhub.Agent, "Here is my plan.")
	if prompts := r.claw.Chat(clawhub.Prompt); len(prompts) != 3 || !strings.Contains(prompts[2], "Fix the widget.") {
		t.Errorf("the prompts are %q", prompts)
	}

	r.Model.On("", model.ByModel(model.Silence(), model.Text("Done.")))
	r.claw.Post(clawhub.User, "Go on.")
	r.awaitChat(clawhub.Notice, "A fallback model gave this turn's answer")
}

// startWorkflow fails a run on half a clone, and then starts one with a fallback.
func (r *rig) startWorkflow() {
	r.mustExec(r.commands().Install(r.publish()))
	r.claw.Update(func(c *elasticclaw.Claw) { c.Repositories = []string{"acme/api", "acme/web"} })
	r.claw.Sandbox.Access.HasApp = true
	r.Checkout("acme/api")
	r.mustExec("true; git init -q ~/.openclaw/workspace/web && git -C ~/.openclaw/workspace/web remote add origin https://github.com/acme/web.git")
	ctx, adapter := r.t.Context(), r.adapter.Load()
	start := func() error {
		return adapter.Start(ctx, clawID, elasticclaw.Models{Fallbacks: []string{gateway.FallbackModel}, Timeout: "8s"})
	}
	attempts, err := r.hub().Bootstrap(ctx, adapter, clawID, start)
	if attempts != 1 || err == nil || sandbox.AgentPID(r.Status()) != 0 {
		r.t.Fatalf("with half a clone, %d attempts end with %v", attempts, err)
	}
	r.awaitChat(clawhub.Notice, "repository acme/web is only partly cloned")

	r.mustExec("true; rm -rf ~/.openclaw/workspace/web")
	r.Checkout("acme/web")
	r.claw.Provision()
	testenv.Must(r.t, start())
}
