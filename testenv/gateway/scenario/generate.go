package scenario

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/clawguest/clawguest/testenv/cli"
	"github.com/clawguest/clawguest/testenv/model"
)

// quietSubAgent marks the task of a sub-agent that ends without a word to its parent, whose script that would disturb.
const quietSubAgent = "[quiet-sub-agent]"

// spawnQuietSubAgent keeps the marker out of the parent's turn, where it would choose the sub-agent's script. Some releases
// quote a sub-agent's task to its parent unless it has a label, and 2026.9.6 always quotes the first 96 characters.
func spawnQuietSubAgent() model.Reply {
	return model.CallByCatalog("sessions_spawn", object{"task": strings.Repeat("Do a part. ", 20) + quietSubAgent, "label": "part"})
}

// stepReplies returns the replies with which OpenClaw takes one step of a generated turn.
func stepReplies(step cli.Step, turn string) []model.Reply {
	exec := func(format string) model.Reply { return model.Exec(fmt.Sprintf(format, step.Number)) }
	// Turns share the workspace, and OpenClaw ends one whose write changes nothing.
	file := fmt.Sprint(turn, "-", step.Number)
	return map[string][]model.Reply{
		"command":   {exec("echo work %d")},
		"edit":      {model.Call("write", object{"path": file, "content": "text"})},
		"long":      {exec("sleep 1; echo built %d")},
		"poll":      slices.Repeat([]model.Reply{exec("sleep 0.01; echo pending %d; exit 8")}, 6),
		"retry":     {model.HTTPError(500), exec("echo again %d")},
		"compact":   {model.ContextOverflow(), exec("echo compacted %d")},
		"sub-agent": {spawnQuietSubAgent()},

		"test":      {model.Exec("echo FAIL; exit 1")},
		"missing":   {model.Call("read", object{"path": "missing/" + file})},
		"git":       {exec("git -C /missing%d status")},
		"denied":    {model.Elevated("id " + file)},
		"malformed": {model.Call("no_such_tool", object{})},
	}[step.Kind]
}

// injectable are the scenarios whose scripts can follow any healthy step.
var injectable = []string{
	"http-401", "http-402", "http-429", "firewall-page", "litellm-budget", "content-filter", "output-limit",
	"elevated-loop", "read-loop", "exec-loop", "malformed-calls", "same-result",
}

// Generate returns the messy but healthy turn of a seed, and the same turn with a fault at a random place.
// A step that would end the turn on that release becomes a plain command.
func Generate(seed uint64, version string) (healthy, faulty Scenario) {
	steps, random := cli.Healthy(seed).Steps, rand.New(rand.NewPCG(seed, 1))
	for i, step := range steps {
		if step.Kind == "compact" && !getsPastOverflow(version) || step.Kind == "retry" && version == "2026.9.4" {
			steps[i].Kind = "command"
		}
	}
	generated := func(steps []cli.Step, like string) Scenario {
		name := fmt.Sprint("generated-", seed, "-", like)
		var replies []model.Reply
		for _, step := range steps {
			replies = append(replies, stepReplies(step, name)...)
		}
		replies = append(replies, Named(like)[0].script...)
		return Scenario{
			Name: name, Like: like,
			agent: patient, api: model.Chat, prompt: "Go.", script: []model.Reply{model.InOrder(replies...)},
		}
	}
	// The command before the fault keeps the slips that precede it out of a loop's count.
	before := append(slices.Clone(steps[:1+random.IntN(len(steps))]), cli.Step{Kind: "command", Number: 100})
	// The notice of a sub-agent's end may begin another turn, which would meet the fault again.
	before = slices.DeleteFunc(before, func(step cli.Step) bool { return step.Kind == "sub-agent" })
	return generated(steps, "healthy"), generated(before, injectable[random.IntN(len(injectable))])
}
