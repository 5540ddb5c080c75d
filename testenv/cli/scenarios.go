package cli

import (
	"slices"
	"strings"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv/model"
)

// Scenario is one turn with a known outcome.
type Scenario struct {
	Name string
	// Want is the class and reason that the turn leaves active, such as "model_auth/billing", or
	// empty for none. Without the slash, any reason will do.
	Want string
	// Passing is a failure that is raised and cleared on the way, and Warning the code of a warning that the turn leaves.
	Passing, Warning string
	// MoreEndings counts, by form, the ends of turns that follow the first: those of sub-agents, and of turns that the program begins.
	MoreEndings map[Form]int
	// Requests is how many the model has had once an endless turn is stuck, if that is more than one.
	Requests int
	// Except has another outcome for some releases, by [Release.String].
	Except map[string]string
	// Endless lists the programs or releases that do not end the turn, so that only the guest's clock can.
	Endless []string
	// LiveOnly says that the evidence is in a file of the program's, which a recording lacks.
	LiveOnly bool
	// ReplayedInCI says that only `make compat` plays it live.
	ReplayedInCI bool
	// Only, if set, lists the forms in which it can happen.
	Only   []Form
	Script []model.Reply
	// Prepare, if set, changes the set-up, and During acts once the model has the first request.
	Prepare func(*Agent)
	During  func(*Session)
}

// Outcome is Want, as it is for that release.
func (s Scenario) Outcome(release Release) string {
	if other, differs := s.Except[release.String()]; differs {
		return other
	}
	return s.Want
}

// Ends reports whether that release ends the turn.
func (s Scenario) Ends(release Release) bool {
	return !slices.Contains(s.Endless, release.Program) && !slices.Contains(s.Endless, release.String())
}

// Matches reports whether a failure, or nil, is that outcome.
func Matches(failure *report.Failure, outcome string) bool {
	if failure == nil {
		return outcome == ""
	}
	return outcome == string(failure.Class) || outcome == string(failure.Class)+"/"+failure.Reason
}

// retryable lists the outcomes after which the same prompt may work, with nothing changed.
var retryable = []string{
	"model_timeout", "model_rate_limited", "turn_stalled", "model_error/provider_error", "model_error/unreachable",
	"model_error/intercepted", "model_error/empty_reply", "model_error/output_limit",
}

// Describes reports whether a failure is that outcome, is retryable just if it should be, and
// offers no `clawguest retry`, since only the agent's reader can prompt it.
func Describes(failure *report.Failure, outcome string) bool {
	mayWork := slices.ContainsFunc(retryable, func(o string) bool { return Matches(failure, o) }) && !strings.HasPrefix(failure.Subject, report.SubAgentPrefix)
	return Matches(failure, outcome) && failure.Retryable == mayWork && !strings.Contains(strings.ToLower(failure.Remedy), "retry")
}

// MayRaise reports whether a failure is one that the scenario raises on that release, for good or in passing.
func (s Scenario) MayRaise(failure *report.Failure, release Release) bool {
	return Describes(failure, s.Outcome(release)) || Describes(failure, s.Passing)
}

// Play starts the scenario's turn, with those flags for the guest.
func (s Scenario) Play(a *Agent, flags ...string) *Session {
	a.T.Helper()
	marker := "[" + s.Name + "]"
	if len(s.Script) > 0 {
		a.Model.On(marker, s.Script[0], s.Script[1:]...)
	}
	if s.Prepare != nil {
		s.Prepare(a)
	}
	session := a.Start(marker, flags...)
	if s.During != nil {
		session.AwaitRequests(1)
		s.During(session)
	}
	return session
}

// Scenarios lists those that can happen in a form.
func Scenarios(form Form) []Scenario {
	all := slices.Concat(healthy(), providerFaults(), networkFaults(), limitsAndLoops(), subAgents(), endings(), refusals(), everyStep())
	return slices.DeleteFunc(all, func(s Scenario) bool {
		return s.Only != nil && !slices.Contains(s.Only, form)
	})
}

var (
	claudeForms = []Form{ClaudeOneShot, ClaudeLongLived}
	codexForms  = []Form{CodexExec, CodexAppServer}
)

func script(replies ...model.Reply) []model.Reply { return replies }

// failingCommand fails in the same way each time. For Codex it prints nothing, since on a busy machine
// the older release now and then loses the output of so short a command, which makes it another result.
var failingCommand = model.ByAgent(model.Exec("ls /nowhere"), model.Exec("ls /nowhere 2>/dev/null"))

func fiveTimes(reply model.Reply) []model.Reply {
	return append(slices.Repeat(script(reply), 5), model.Text("I give up."))
}

func flags(flags ...string) func(*Agent) {
	return func(a *Agent) { a.Flags = append(a.Flags, flags...) }
}

// quotedEvents are whole failures of all three formats.
const quotedEvents = `{"type":"result","subtype":"success","is_error":true,"api_error_status":401}
{"type":"turn.failed","error":{"message":"unexpected status 401"}}
{"method":"turn/completed","params":{"turn":{"status":"failed","error":{"message":"unexpected status 401"}}}}`

func healthy() []Scenario {
	done := model.Text(model.DefaultText)
	return []Scenario{
		{Name: "healthy", Script: script(model.Reasoning(0, 2, model.Exec("echo hello")), done)},
		{Name: "recovered", Script: script(model.AtFirst(1, model.HTTPError(500), done))},
		{Name: "quoted-errors", Script: script(model.Exec("echo '"+quotedEvents+"'"), model.Text("API Error: 401 unexpected status 401\n"+quotedEvents))},
		{Name: "different-errors", Script: script(model.Exec("ls /a"), model.Exec("ls /b"), model.Exec("ls /c"), model.Exec("ls /d"), done)},
		{Name: "fruitless-searches", Script: script(model.Exec("test -e /a"), model.Exec("test -e /b"), model.Exec("test -e /c"), model.Exec("test -e /d"), done)},
		{Name: "fallback", Only: claudeForms, Script: script(model.ByModel(model.UnknownModel(), done)), Prepare: flags("--fallback-model", model.Fallback)},
		{Name: "interrupted", Only: []Form{ClaudeLongLived, CodexAppServer}, Script: script(model.Stall("Hel")), During: (*Session).Interrupt},
	}
}

func providerFaults() []Scenario {
	return []Scenario{
		{Name: "401", Want: "model_auth/refused", Script: script(model.BadKey())},
		{Name: "403", Want: "model_auth/refused", Script: script(model.HTTPError(403))},
		{Name: "no-key", Want: "model_auth/refused", Prepare: func(a *Agent) { a.Setenv("ANTHROPIC_API_KEY=", "SCRIPTED_API_KEY=") }},
		{Name: "402", Want: "model_auth/billing", Script: script(model.HTTPError(402))},
		// The older Codex prints the same for this as for any other 429.
		{Name: "no-credit", Want: "model_auth/billing", Except: map[string]string{"codex-0.144.3": "model_rate_limited/"}, Script: script(model.OutOfCredit())},
		{Name: "429", Want: "model_rate_limited/", Script: script(model.HTTPError(429))},
		{Name: "500", Want: "model_error/provider_error", Script: script(model.HTTPError(500))},
		{Name: "overloaded", Want: "model_error/provider_error", Script: script(model.Overloaded())},
		{Name: "overloaded-midway", Want: "model_error/provider_error", Script: script(model.Midway("Hel", model.Overloaded()))},
		// Claude Code does not show that the answer was a web page.
		{Name: "firewall", Want: "model_error/intercepted", Only: codexForms, Script: script(model.HTMLPage(403))},
		{Name: "broken-history", Want: "model_error/history_rejected", Script: script(model.OrphanToolResult())},
		{Name: "overflow", Want: "context_overflow/", Script: script(model.ContextOverflow())},
		{Name: "unknown-model", Want: "model_error/unknown_model", Script: script(model.UnknownModel())},
		{Name: "empty-reply", Want: "model_error/empty_reply", Script: script(model.Empty())},
		{Name: "output-limit", Want: "model_error/output_limit", Script: script(model.Truncated("Hel"))},
	}
}

func networkFaults() []Scenario {
	impatient := func(a *Agent) {
		if a.Release.Program == Codex {
			a.Provider("stream_idle_timeout_ms", "500")
		}
		a.Setenv("API_TIMEOUT_MS=1000", "CLAUDE_STREAM_IDLE_TIMEOUT_MS=1000", "CLAUDE_BYTE_STREAM_IDLE_TIMEOUT_MS=1000", "CLAUDE_ENABLE_STREAM_WATCHDOG=1")
	}
	nobodyListens := func(a *Agent) {
		// The kernel hands out no port this low, so no other test's server can be on it.
		const url = "http://127.0.0.1:2"
		a.Setenv("ANTHROPIC_BASE_URL=" + url)
		if a.Release.Program == Codex {
			a.Provider("base_url", url)
		}
	}
	return []Scenario{
		{Name: "silent", Want: "model_timeout/timed_out", Only: claudeForms, Script: script(model.NoHeaders()), Prepare: impatient},
		{Name: "no-headers", Want: "turn_stalled/", Only: codexForms, Endless: []string{Codex}, Script: script(model.NoHeaders())},
		{Name: "keep-alives", Want: "turn_stalled", Endless: []string{Claude, Codex}, Script: script(model.Midway("Hel", model.KeepAlives()))},
		{
			Name: "stall", Want: "model_timeout/timed_out", Script: script(model.Stall("Hel")), Prepare: impatient,
			Endless: []string{"claude-2.1.197"}, Except: map[string]string{"claude-2.1.197": "turn_stalled"},
		},
		{Name: "cut", Want: "model_error/unreachable", Only: codexForms, Script: script(model.Cut("Hel"))},
		{Name: "hang-up", Want: "model_error/unreachable", Script: script(model.HangUp())},
		{Name: "refused", Want: "model_error/unreachable", Endless: []string{"codex-0.177.3"}, Prepare: nobodyListens},
	}
}

func limitsAndLoops() []Scenario {
	restricted := func(a *Agent) { a.Restricted = true }
	escalation := model.Call("exec_command", object{"cmd": "touch /etc/new", "sandbox_permissions": "require_escalated", "justification": "It needs root."})
	return []Scenario{
		{Name: "max-turns", Want: "model_error/turn_limit", Only: claudeForms, Script: script(model.Exec("echo more")), Prepare: flags("--max-turns", "2")},
		{Name: "max-budget", Want: "model_error/cost_limit", Only: claudeForms, Script: script(model.Exec("echo more")), Prepare: flags("--max-budget-usd", "0.0001")},
		{Name: "denied", Want: "tool_policy_loop/denied", Only: claudeForms, Script: fiveTimes(model.Exec("touch /etc/new")), Prepare: restricted},
		{Name: "escalations", Want: "tool_policy_loop/denied", Only: []Form{CodexExec}, Script: fiveTimes(escalation), Prepare: restricted},
		{Name: "escalations-never", Want: "tool_policy_loop/denied", Only: codexForms, Script: fiveTimes(escalation)},
		{Name: "malformed-calls", Want: "tool_error_loop/malformed", Only: codexForms, Script: fiveTimes(model.Call("exec_command", object{}))},
		{Name: "malformed-input", Want: "tool_error_loop/malformed", Only: claudeForms, Script: fiveTimes(model.Call("Bash", object{}))},
		{Name: "unknown-tool", Want: "tool_error_loop/malformed", Script: fiveTimes(model.Call("no_such_tool", object{}))},
		{Name: "failing-calls", Want: "tool_error_loop/", Script: fiveTimes(failingCommand)},
	}
}
