package clawhub

import (
	"context"
	"errors"
	"time"

	"github.com/clawguest/clawguest/report/elasticclaw"
)

// Correction is what the hub answers, once and at once, to a first reply that is no plan, even if it is the bridge's error.
const Correction = "[hub] Send your plan before you start."

// Sandbox is how the hub reaches a claw's sandbox, and what GitHub tells it. A nil function fails.
type Sandbox struct {
	Exec        func(script string) (output string, exitCode int)
	StartBridge func()
	Access      elasticclaw.Access
}

var errNoSandbox = errors.New("the sandbox cannot be reached")

// BeginStage queues a workflow's first prompt. The hub then expects a plan.
func (c *Claw) BeginStage(task string) {
	c.Update(func(claw *elasticclaw.Claw) { claw.Task, c.wantsPlan = task, true })
	c.Post(Prompt, task)
}

// Reply ends the turn that the hub awaits.
func (c *Claw) Reply(text string, isPlan bool) {
	c.Post(Agent, text)
	var correct bool
	c.Update(func(*elasticclaw.Claw) { correct, c.wantsPlan = c.wantsPlan && !isPlan, false })
	if correct {
		c.Post(Prompt, Correction)
	}
	c.Update(func(claw *elasticclaw.Claw) { claw.Busy = false })
}

// Provision begins a sandbox. The hub erases the diagnostic, keeps the rest, and will not repeat the stage's prompt.
func (c *Claw) Provision() {
	c.Update(func(claw *elasticclaw.Claw) {
		claw.Status, claw.Diagnostic, claw.Connected, claw.Busy = "starting", "", false, false
	})
}

// Bootstrap makes the hub's three attempts in one sandbox, and then stops the claw. It returns how many it made.
func (h Hub) Bootstrap(ctx context.Context, adapter *elasticclaw.Adapter, id string, attempt func() error) (attempts int, err error) {
	for attempts = 1; ; attempts++ {
		err = attempt()
		if err == nil || adapter.BootstrapFailed(ctx, id, err) {
			return attempts, err
		}
		if attempts == 3 {
			return attempts, errors.Join(err, h.Stop(ctx, id, "Daytona bootstrap failed: "+err.Error()))
		}
	}
}

// Exec implements [elasticclaw.Workflows].
func (h Hub) Exec(_ context.Context, id, script string, _ time.Duration) (string, int, error) {
	if h[id].Sandbox.Exec == nil {
		return "", 0, errNoSandbox
	}
	output, exitCode := h[id].Sandbox.Exec(script)
	return output, exitCode, nil
}

// StartBridge implements [elasticclaw.Workflows].
func (h Hub) StartBridge(_ context.Context, id string) error {
	if h[id].Sandbox.StartBridge == nil {
		return errNoSandbox
	}
	h[id].Sandbox.StartBridge()
	return nil
}

// Access implements [elasticclaw.Workflows].
func (h Hub) Access(_ context.Context, id string) (elasticclaw.Access, error) {
	return h[id].Sandbox.Access, nil
}

// Fail implements [elasticclaw.Workflows]. It leaves no [Claw.StopReason], which would bring a new sandbox.
func (h Hub) Fail(_ context.Context, id, reason string) error {
	return h.do(id, "Fail", func(c *Claw) {
		c.Update(func(claw *elasticclaw.Claw) { claw.Status, claw.Diagnostic = "error", reason })
	})
}
