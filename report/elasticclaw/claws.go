package elasticclaw

import (
	"context"
	"net/http"
	"time"
)

// Claws is what the adapter needs of the hub. Calls about different claws come side
// by side. A call may be slow, and one that fails is made again.
type Claws interface {
	// Claw describes a claw. It gives the zero value for one that does not exist.
	Claw(ctx context.Context, id string) (Claw, error)
	// Allow says whether the user behind a request may see the claw or, with act, prompt it, acknowledge its failure or forget it.
	Allow(request *http.Request, id string, act bool) bool
	// Record replaces the claw's diagnostic, and leaves its status alone.
	Record(ctx context.Context, id, diagnostic string) error
	// Notify shows a line in the claw's chat. The agent must not get it as a prompt.
	Notify(ctx context.Context, id, text string) error
	// Prompt queues a message for the agent. An error means that it was not queued.
	Prompt(ctx context.Context, id, text string) error
	// Stop takes the hub's usual path for a dead agent, which gives a workflow run a new sandbox.
	Stop(ctx context.Context, id, reason string) error
}

// Workflows is what the adapter needs of the hub to start a claw's agent and to repair its sandbox.
type Workflows interface {
	// Exec runs a bash script in the claw's sandbox. An error means that it did not run to its end.
	Exec(ctx context.Context, id, script string, timeout time.Duration) (output string, exitCode int, err error)
	// StartBridge starts the claw's bridge as the bootstrap does.
	StartBridge(ctx context.Context, id string) error
	// Access asks GitHub about each of the claw's repositories. It is called only after a failure.
	Access(ctx context.Context, id string) (Access, error)
	// Fail ends the claw's run, with no new sandbox.
	Fail(ctx context.Context, id, reason string) error
}

// Access is what the hub's credentials allow it.
type Access struct {
	// HasApp says that the hub or the claw's workspace has a GitHub App.
	HasApp bool
	// Refused lists the claw's repositories for which no App gets a token.
	Refused []string
}

// Claw is how the hub sees a claw.
type Claw struct {
	// Status is the hub's own word, such as "starting", "connected" or "error".
	Status string
	// Diagnostic is what the claw's record says of its failure.
	Diagnostic string
	// Connected says that its bridge is connected, and Busy that the hub awaits a reply from it.
	Connected, Busy bool
	// LastPrompt is the last message that the bridge was given. It is repeated if the
	// gateway died before storing it, and goes nowhere else.
	LastPrompt string
	// Resumed says that LastPrompt is one of the hub's own prompts to resume work, which later hubs send.
	Resumed bool
	// Task is the prompt of the workflow's present stage. An agent that may lack it is given it again.
	Task string
	// Repositories are the ones that the claw requires, as owner/name.
	Repositories []string
}

// starting reports whether the hub is still bringing the claw up, with attempts of its own.
func (c Claw) starting() bool {
	return c.Status == "pending" || c.Status == "provisioning" || c.Status == "starting"
}

// working reports whether the claw has a run that needs its agent.
func (c Claw) working() bool { return c.Status == "connected" || c.Status == "offline" }

// listening also takes in a claw that has done its work and watches a pull request. The hub never stops one.
func (c Claw) listening() bool { return c.working() || c.Status == "idle" }

func (c Claw) failed() bool { return c.Status == "error" }

// obstacle says why the hub cannot pass a prompt on now, and is empty if it can.
func (c Claw) obstacle() string {
	switch {
	case !c.listening():
		return "the claw takes no prompts"
	case !c.Connected:
		return "the bridge is not connected"
	case c.Busy:
		return "a turn is running"
	default:
		return ""
	}
}
