package cli

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/clawguest/clawguest/testenv/model"
)

// Step is one thing that a generated turn does. Two steps with the same Number make the same calls.
type Step struct {
	Kind   string
	Number int
}

// stepKinds has the replies of each kind of step.
var stepKinds = map[string]func(n int) []model.Reply{
	"command": func(n int) []model.Reply { return script(model.Exec(fmt.Sprint("echo work ", n))) },
	"edit":    func(n int) []model.Reply { return script(model.Write(fmt.Sprint("file", n), "text")) },
	"long":    func(n int) []model.Reply { return script(model.Exec(fmt.Sprint("sleep 1; echo ", LongCommand, n))) },
	"poll": func(n int) []model.Reply {
		return slices.Repeat(script(model.Exec(fmt.Sprint("sleep 0.01; echo pending ", n, "; exit 8"))), 6)
	},
	"retry": func(n int) []model.Reply {
		return script(model.HTTPError(500), model.Exec(fmt.Sprint("echo again ", n)))
	},
	"compact":   func(n int) []model.Reply { return script(fullContext(n)) },
	"sub-agent": func(n int) []model.Reply { return model.Delegate(fmt.Sprint("[sub] ", n)) },

	"test":    func(int) []model.Reply { return script(model.Exec("echo FAIL; exit 1")) },
	"missing": func(n int) []model.Reply { return script(model.Read(fmt.Sprint("/missing", n))) },
	"git": func(n int) []model.Reply {
		return script(model.Exec(fmt.Sprintf("mkdir d%d; git -C d%[1]d status", n)))
	},
	"denied":    func(n int) []model.Reply { return script(forbidden(n)) },
	"malformed": func(int) []model.Reply { return script(model.Call("no_such_tool", object{})) },

	"looping-sub-agent": func(n int) []model.Reply { return model.Delegate(fmt.Sprint("[sub-loop] ", n)) },
}

// LongCommand is in the command of the step "long".
const LongCommand = "built"

var (
	// Each of the progressing steps has a call that succeeds, and none of the slips has.
	progressing = []string{"command", "edit", "long", "retry", "compact", "sub-agent"}
	slips       = []string{"test", "missing", "git", "denied", "malformed", "poll"}
)

// Plan is a generated turn.
type Plan struct {
	Steps []Step
	// Ending is the name of the scenario whose replies follow the steps.
	Ending string
	// Fault is the one outcome that the turn must raise, or empty for none.
	Fault string
}

// Healthy generates a turn that is messy, and does its work.
func Healthy(seed uint64) Plan {
	random := rand.New(rand.NewPCG(seed, 0))
	plan, used := Plan{Ending: "answer"}, map[string]int{}
	add := func(kind string) {
		used[kind]++
		plan.Steps = append(plan.Steps, Step{kind, len(plan.Steps) + 1})
	}
	add("command")
	for round := range 2 + random.IntN(8) {
		for range random.IntN(3) {
			add(slips[random.IntN(len(slips))])
		}
		kind := progressing[random.IntN(len(progressing))]
		// Codex allows few sub-agents, and Claude Code gives up after three compactions that are close together.
		if (kind == "sub-agent" || kind == "compact") && used[kind] == 2 || round == 0 && kind == "compact" {
			kind = "command"
		}
		add(kind)
	}
	for range random.IntN(3) {
		add(slips[random.IntN(len(slips))])
	}
	return plan
}

// loopFaults are steps that make a loop when they come that many times.
var loopFaults = []struct {
	kind    string
	times   int
	outcome string
}{
	{"test", 5, "tool_error_loop/"}, {"missing", 5, "tool_error_loop/"}, {"command", 20, "tool_error_loop/no_progress"},
	{"malformed", 3, "tool_error_loop/malformed"}, {"denied", 3, "tool_policy_loop/denied"}, {"looping-sub-agent", 1, "tool_error_loop/"},
}

// faultyEndings are scenarios that fail at their first model call, in every form.
var faultyEndings = []string{"401", "402", "429", "500", "safety", "litellm-budget", "broken-history", "keep-alives"}

// Faulty returns the healthy turn of that seed, with one fault at a random place.
func Faulty(seed uint64, form Form) Plan {
	plan, random := Healthy(seed), rand.New(rand.NewPCG(seed, 1))
	at, fault := 1+random.IntN(len(plan.Steps)), random.IntN(len(loopFaults)+len(faultyEndings))
	if fault >= len(loopFaults) {
		plan.Steps, plan.Ending = plan.Steps[:at], faultyEndings[fault-len(loopFaults)]
		plan.Fault = Named(form, plan.Ending).Want
		return plan
	}
	loop := loopFaults[fault]
	if loop.kind == "looping-sub-agent" && !slices.Contains(subAgentForms, form) {
		loop = loopFaults[0]
	}
	// The command before the loop keeps the slips that precede it out of its count.
	injected := append([]Step{{"command", 100}}, slices.Repeat([]Step{{loop.kind, 101}}, loop.times)...)
	plan.Steps, plan.Fault = slices.Insert(plan.Steps, at, injected...), loop.outcome
	return plan
}

// Named returns the scenario of that name, which must be one of the form's.
func Named(form Form, name string) Scenario {
	all := Scenarios(form)
	return all[slices.IndexFunc(all, func(s Scenario) bool { return s.Name == name })]
}

// Scenario returns the plan as a scenario that the real program can play.
func (p Plan) Scenario(form Form) Scenario {
	var replies []model.Reply
	subAgents := 0
	for _, step := range p.Steps {
		replies = append(replies, stepKinds[step.Kind](step.Number)...)
		if step.Kind == "sub-agent" || step.Kind == "looping-sub-agent" {
			subAgents++
		}
	}
	ending := Named(form, p.Ending)
	return Scenario{
		Name: "generated", Want: ending.Want, Passing: p.Fault, Endless: ending.Endless, MoreEndings: map[Form]int{CodexAppServer: subAgents},
		Script: script(model.InOrder(append(replies, ending.Script...)...)), Prepare: prepareSteps,
		Requests: len(replies) + 1,
	}
}

func prepareSteps(a *Agent) {
	forbid(a)
	subAgent(model.Read("/missing"), model.Exec("echo part"), model.Text(model.DefaultText))(a)
	loop := fiveTimes(failingCommand)
	a.Model.On("[sub-loop]", loop[0], loop[1:]...)
}

// The scenario EveryStep has each kind of step once, with the number Placeholder, and a command that prints
// Separator and the step's kind before it. Generated turns are put together from the pieces of its recording.
const (
	EveryStep   = "every-step"
	Placeholder = 70707070707
	Separator   = "SEPARATOR"
)

func everyStep() []Scenario {
	var replies []model.Reply
	for _, kind := range slices.Concat(slips, progressing, []string{"looping-sub-agent"}) {
		replies = slices.Concat(replies, script(model.Exec("echo "+Separator+"-"+kind)), stepKinds[kind](Placeholder))
	}
	replies = append(replies, model.Exec("echo "+Separator+"-end"), model.Text(model.DefaultText))
	all := Scenario{
		Name: EveryStep, ReplayedInCI: true, Only: subAgentForms, Script: script(model.InOrder(replies...)), Passing: "tool_error_loop/", MoreEndings: map[Form]int{CodexAppServer: 2},
		Prepare: func(a *Agent) {
			prepareSteps(a)
			// Codex's log must have its place among the events.
			a.Launcher = []string{"sh", "-c", `exec "$@" 2>&1`, "sh"}
		},
	}
	// exec does not show the sub-agent's loop.
	exec := all
	exec.Only, exec.Passing = []Form{CodexExec}, ""
	return []Scenario{all, exec}
}
