package cli

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/clawguest/clawguest/testenv/model"
)

// This file has the scenarios in which a turn is judged on more than its last model call.

// subAgentForms are those that print what a sub-agent does.
var subAgentForms = []Form{ClaudeOneShot, ClaudeLongLived, CodexAppServer}

// subAgent scripts the turns whose prompt is [sub].
func subAgent(replies ...model.Reply) func(*Agent) {
	return func(a *Agent) { a.Model.On("[sub]", replies[0], replies[1:]...) }
}

func subAgents() []Scenario {
	done := model.Text(model.DefaultText)
	delegates, spawns := append(model.Delegate("[sub]"), done), script(model.Spawn("[sub]"), done)
	// The pause lets the parent answer first.
	slowly := model.Exec("sleep 2")
	ownEnding := map[Form]int{CodexAppServer: 1}
	followUp := map[Form]int{ClaudeOneShot: 1, ClaudeLongLived: 1, CodexAppServer: 1}
	return []Scenario{
		{Name: "sub-agent", Script: delegates, Prepare: subAgent(model.Exec("echo hello"), done), MoreEndings: ownEnding},
		{Name: "background-sub-agent", Only: subAgentForms, Script: spawns, Prepare: subAgent(slowly, done), MoreEndings: followUp},
		{
			Name: "background-command", Only: claudeForms, MoreEndings: followUp,
			Script: script(model.Call("Bash", object{"command": "sleep 2", "run_in_background": true}), done),
		},
		{
			Name: "stopped-sub-agent", Only: claudeForms, Prepare: subAgent(model.Exec("sleep 1000")), Script: script(spawns[0], stopLastTask, done),
		},
		{
			Name: "silent-sub-agent", Want: "turn_stalled", Only: subAgentForms, Endless: []string{Claude, Codex},
			Script: delegates, Prepare: subAgent(model.NoHeaders()), Requests: 2,
		},
		{
			Name: "silent-background-sub-agent", Want: "turn_stalled", Only: subAgentForms, Endless: []string{Claude, Codex},
			Script: spawns, Prepare: subAgent(slowly, model.NoHeaders()), Requests: 4,
		},
		{
			Name: "looping-sub-agent", Passing: "tool_error_loop/", Only: subAgentForms, MoreEndings: ownEnding,
			Script: delegates, Prepare: subAgent(fiveTimes(failingCommand)...),
		},
		{
			Name: "unpaid-sub-agent", Want: "model_auth/billing", Only: subAgentForms, MoreEndings: followUp,
			Script: spawns, Prepare: subAgent(slowly, model.HTTPError(402)),
		},
		{Name: "unpaid-awaited-sub-agent", Passing: "model_auth/billing", Only: codexForms, Script: delegates, Prepare: subAgent(model.HTTPError(402)), MoreEndings: ownEnding},
		{
			Name: "abandoned-sub-agent", Want: "turn_incomplete/sub_agent_stopped", Only: []Form{ClaudeOneShot}, Script: spawns,
			Prepare: func(a *Agent) {
				subAgent(model.Exec("sleep 1000"))(a)
				a.Setenv("CLAUDE_CODE_PRINT_BG_WAIT_CEILING_MS=1000")
			},
		},
	}
}

// stopLastTask has Claude Code stop the sub-agent that its last call started.
func stopLastTask(r *model.Response) {
	_, rest, _ := strings.Cut(r.Request.ToolResults[0], "agentId: ")
	id, _, _ := strings.Cut(rest, " ")
	model.Call("TaskStop", object{"task_id": id})(r)
}

// forbidden is a command that the agent's permissions deny, after forbid.
func forbidden(n any) model.Reply {
	command := fmt.Sprint("touch /etc/new", n)
	return model.ByAgent(model.Exec(command), model.Call("exec_command", object{"cmd": command, "sandbox_permissions": "require_escalated", "justification": "It needs root."}))
}

func forbid(a *Agent) {
	if a.Release.Program == Claude {
		a.Flags = append(a.Flags, "--disallowedTools=Bash(touch:*)")
	}
}

// fullContext runs a command, and reports a context so full that the agent then compacts it.
func fullContext(n any) model.Reply {
	command := model.Exec(fmt.Sprint("echo read ", n))
	return model.ByAgent(model.WithInputTokens(970_000, command), model.WithInputTokens(260_000, command))
}

// fourRounds is a script of four rounds and a reply.
func fourRounds(round func(n int) []model.Reply) []model.Reply {
	return slices.Concat(round(1), round(2), round(3), round(4), script(model.Text(model.DefaultText)))
}

// withoutNamespaces starts the program where bubblewrap cannot work: in a user namespace that may hold no other, with no capabilities.
var withoutNamespaces = []string{
	"unshare", "-Uc", "--keep-caps", "sh", "-c", `echo 0 >/proc/sys/user/max_user_namespaces && exec setpriv --inh-caps=-all --ambient-caps=-all "$@"`, "sh",
}

func endings() []Scenario {
	done := model.Text(model.DefaultText)
	work := func(n int) model.Reply { return model.Exec(fmt.Sprint("echo work ", n)) }
	sandboxed := func(a *Agent) {
		a.Restricted, a.Flags = true, append(a.Flags, "-c", "sandbox_mode=workspace-write", "-c", "approval_policy=never")
	}
	return []Scenario{
		{Name: "answer", Script: script(done)},
		{Name: "all-denied", Want: "turn_incomplete/denied", Script: script(forbidden(1), forbidden(2), done), Prepare: forbid},
		{Name: "denied-then-done", Script: script(forbidden(1), forbidden(2), work(1), done), Prepare: forbid},
		{
			Name: "edit-denied", Want: "turn_incomplete/edits_denied", Only: claudeForms,
			Script: script(model.Exec("ls"), model.Write("new.txt", "a"), done), Prepare: func(a *Agent) { a.Restricted = true },
		},
		{
			Name: "broken-sandbox", Want: "turn_incomplete/sandbox", Only: codexForms, Script: script(work(1), work(2), done),
			Prepare: func(a *Agent) {
				sandboxed(a)
				a.Launcher = withoutNamespaces
			},
		},
		{
			// Codex prints nothing of a command that fails with these words, which bubblewrap says where AppArmor restricts it.
			Name: "silently-broken-sandbox", Want: "turn_incomplete/sandbox", Only: codexForms, Script: script(work(1), work(2), done), LiveOnly: true,
			Prepare: func(a *Agent) {
				sandboxed(a)
				const bwrap = "#!/bin/sh\n[ \"$1\" = --help ] && exec echo --argv0 --perms --as-pid-1 --ro-bind-fd\necho 'bwrap: setting up uid map: Permission denied' >&2\nexit 1\n"
				dir := filepath.Dir(a.Write("bin/bwrap", bwrap))
				a.Write("work/.keep", "")
				a.Launcher = []string{"sh", "-c", `cd work && PATH=$0:$PATH exec "$@"`, dir}
			},
		},
		{Name: "quoted-sandbox", Only: codexForms, Script: script(model.Exec("echo 'bwrap: No permissions'; exit 1"), done)},

		{Name: "missing-files", Script: fourRounds(func(n int) []model.Reply { return script(model.Read(fmt.Sprint("/missing", n))) })},
		{Name: "plain-directories", Script: fourRounds(func(n int) []model.Reply {
			return script(model.Exec(fmt.Sprintf("mkdir a%d; git -C a%[1]d status", n)), model.Exec(fmt.Sprintf("mkdir b%d; git -C b%[1]d status", n)))
		})},
		{Name: "loop-then-progress", Passing: "tool_error_loop/", Script: append(slices.Repeat(script(failingCommand), 5), work(1), done)},
		{
			Name: "compactions", Only: codexForms, Warning: "context_thrashing",
			// The older release compacts only after every second of these.
			Script: script(model.InOrder(append(slices.Repeat(script(fullContext(1), fullContext(2), fullContext(3)), 4), done)...)),
		},
		{
			Name: "thrashing", Want: "context_overflow/thrashing", Only: claudeForms,
			// The older release does not compact a session of this size.
			Except: map[string]string{"claude-2.1.197": ""},
			Script: script(model.InOrder(work(1), fullContext(1), fullContext(2), fullContext(3), fullContext(4), fullContext(5), done)),
		},
	}
}

// refusals are errors in the words of the providers and proxies that send them.
func refusals() []Scenario {
	const budget = "Budget has been exceeded! Current cost: 10.5, Max budget: 10.0"
	list := []Scenario{
		{Name: "safety", Want: "model_error/safety", Script: script(model.Filtered("Hel"))},
		{
			Name: "spend-limit", Want: "model_auth/spend_limit", Only: claudeForms,
			Script: script(model.Refusal(400, "invalid_request_error", "You have reached your specified API usage limits. You will regain access on 2030-01-01 at 00:00 UTC.")),
		},
		{
			Name: "disabled-organisation", Want: "model_auth/account_disabled", Only: claudeForms,
			Script: script(model.Refusal(400, "invalid_request_error", "This organization has been disabled.")),
		},
		{
			Name: "plan-limit", Want: "model_rate_limited/usage_limit", Only: codexForms,
			Script: script(model.Raw(429, "application/json", `{"error":{"type":"usage_limit_reached","message":"Limit reached","plan_type":"plus","resets_at":4000000000}}`)),
		},
		{
			Name: "project-spend-limit", Want: "model_auth/spend_limit", Only: codexForms, Except: map[string]string{"codex-0.144.3": "model_rate_limited/"},
			Script: script(model.Refusal(429, "project_spend_limit_exceeded", "Your project has reached its spend limit.")),
		},
		{Name: "cyber-policy", Want: "model_error/safety", Only: codexForms, Script: script(model.Refusal(400, "cyber_policy", ""))},
		{
			Name: "litellm-budget", Want: "model_auth/spend_limit",
			Script: script(model.Raw(422, "application/json", `{"error":{"message":"`+budget+`","type":"budget_exceeded","param":null,"code":"422"}}`)),
		},
		{
			Name: "litellm-overflow", Want: "context_overflow/",
			Script: script(model.Raw(400, "application/json", `{"error":{"message":"litellm.ContextWindowExceededError: litellm.BadRequestError: too many tokens","type":null,"param":null,"code":"400"}}`)),
		},
		{
			Name: "azure-deployment", Want: "model_error/unknown_model", Only: codexForms,
			Script: script(model.Refusal(404, "DeploymentNotFound", "The API deployment for this resource does not exist.")),
		},
	}
	for i := range list {
		list[i].ReplayedInCI = true
	}
	return list
}
