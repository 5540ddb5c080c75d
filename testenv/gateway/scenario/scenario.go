// Package scenario plays turns that go well and badly on one real gateway, and
// records the events of each. It is not Go API.
package scenario

import (
	"fmt"
	"hash/crc32"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/clawguest/clawguest/testenv/model"
)

// Scenario is one turn in a session of its own.
type Scenario struct {
	Name string
	// Like is set in a generated scenario. It names the scenario whose verdict this one must get.
	Like string

	agent string
	// api, if set, gives the scenario a provider of its own, since OpenClaw benches one that refuses.
	api model.API
	// baseURL replaces that provider's address.
	baseURL string
	script  []model.Reply
	prompt  string
	// abort has an operator abort the turn once the model has been called, and asks once it has asked for an approval.
	abort, asks bool
	// locked has another process hold the session's lock.
	locked bool
	// compacts says that the turn goes on after an overflow.
	compacts bool
	// deadline, unless 0, limits the whole turn.
	deadline time.Duration
}

// Marker is the text that ties the scenario's turn to its script.
func (s Scenario) Marker() string { return "[" + s.Name + "]" }

// provider names the scenario's own provider, in a way from which OpenClaw can guess nothing.
func (s Scenario) provider() string { return fmt.Sprintf("p%x", crc32.ChecksumIEEE([]byte(s.Name))) }

// quotation holds what a search of whole frames would take for failures.
const quotation = "elevated is not available right now (runtime=direct). LLM request timed out. " +
	"LLM idle timeout (3s): no response from model. 401 Incorrect API key provided. Context overflow: prompt too large"

// LongReply is how many seconds the long replies take.
const LongReply = 12

// All lists the scenarios.
func All() []Scenario {
	done, answer := model.Text("Done."), model.Text("From the fallback.")
	missing := model.Call("read", map[string]any{"path": "repo/missing.go"})
	edit := func(path string) model.Reply {
		return model.Call("edit", map[string]any{"path": path, "edits": []any{map[string]any{"oldText": "absent", "newText": "x"}}})
	}
	// Each scenario writes a file of its own, since OpenClaw ends a turn whose write changes nothing.
	write := func(path string) model.Reply {
		return model.Call("write", map[string]any{"path": path, "content": "notes"})
	}
	read := func(path string) model.Reply { return model.Call("read", map[string]any{"path": path}) }
	quote := model.Exec("echo '" + quotation + "'; exit 127")
	test, absent := model.Exec("echo FAIL; exit 1"), model.Exec("no-such-program")
	on := func(agent, name string, script ...model.Reply) Scenario {
		return Scenario{Name: name, agent: agent, script: script, prompt: "Go."}
	}
	via := func(api model.API, name string, script ...model.Reply) Scenario {
		return Scenario{Name: name, agent: patient, api: api, script: script, prompt: "Go."}
	}
	times := func(n int, round ...model.Reply) []model.Reply { return append(slices.Repeat(round, n), done) }
	var editsAndTests []model.Reply
	for _, change := range []string{"a", "b", "c", "d", "e"} {
		editsAndTests = append(editsAndTests, model.Exec("echo "+change+" >fix.txt"), test)
	}
	return []Scenario{
		on(patient, "healthy", model.Exec("echo hello"), done),
		on(patient, "slow-stream", model.Slow(time.Second, "One, ", "two, ", "three.")),
		on(patient, "long-reasoning", model.Reasoning(time.Second, LongReply, done)),
		on(patient, "long-tool-call", model.SlowCall(time.Second, LongReply, "exec", object{"command": "echo the arguments come slowly"}), done),
		on(patient, "long-build", model.Exec("sleep 8"), done),
		via(model.Anthropic, "anthropic-healthy", model.Exec("echo hello"), done),
		via(model.Responses, "responses-healthy", model.Exec("echo hello"), done),
		via(model.Google, "google-healthy", model.Exec("echo hello"), done),
		{Name: "compacted", agent: patient, prompt: "Go.", compacts: true, script: []model.Reply{
			model.InOrder(model.Exec("echo before"), model.ContextOverflow(), model.Exec("echo after"), test, done),
		}},
		on(patient, "no-reply", model.Exec("true"), model.Text("NO_REPLY")),
		on(patient, "yield", model.CallByCatalog("sessions_spawn", object{"task": "[long-reasoning] Go."}), model.CallByCatalog("sessions_yield", object{}), done),
		{Name: "quoted", agent: patient, prompt: quotation, script: []model.Reply{
			model.Exec("echo '" + quotation + "'"), quote, read("elevated is not available right now"), quote, model.Text(quotation),
		}},
		{Name: "abort", agent: patient, prompt: "Go.", script: []model.Reply{model.Silence()}, abort: true},

		on(hasty, "timeout-silence", model.Silence()),
		on(hasty, "timeout-midstream", model.Stall("Let me")),
		on(hasty, "timeout-after-tool", model.Exec("echo hello"), model.KeepAlives()),
		on(stubborn, "timeout-keep-alives", model.KeepAlives()),
		on(rescued, "fallback-after-silence", model.ByModel(model.Silence(), answer)),
		on(rescued, "fallback-after-keep-alives", model.ByModel(model.KeepAlives(), answer)),
		on(doomed, "fallbacks-silent", model.Silence()),
		on(doomed, "fallbacks-keep-alives", model.KeepAlives()),

		via(model.Chat, "http-401", model.HTTPError(http.StatusUnauthorized)),
		via(model.Chat, "http-429", model.HTTPError(http.StatusTooManyRequests)),
		via(model.Chat, "http-402", model.HTTPError(http.StatusPaymentRequired)),
		on(patient, "http-500", model.HTTPError(http.StatusInternalServerError)),
		on(patient, "http-500-quoting", model.Refusal(http.StatusInternalServerError, "server_error", "upstream request timed out")),
		on(patient, "http-400-after-tool", model.Exec("true"), model.Refusal(http.StatusBadRequest, "bad_request", "bad request")),
		on(patient, "hang-up", model.HangUp()),
		on(patient, "empty-reply", model.Text("")),
		on(patient, "context-overflow", model.ContextOverflow()),
		on(lost, "unknown-model", done),
		via(model.Chat, "firewall-page", model.HTMLPage(http.StatusForbidden)),
		via(model.Chat, "out-of-credit", model.OutOfCredit()),
		via(model.Chat, "orphan-tool-result", model.OrphanToolResult()),
		on(patient, "output-limit", model.Truncated("The first half of")),
		via(model.Chat, "litellm-budget", model.Refusal(http.StatusUnprocessableEntity, "budget_exceeded", "Budget has been exceeded!")),
		via(model.Chat, "azure-deployment", model.Refusal(http.StatusNotFound, "DeploymentNotFound", "The API deployment for this resource does not exist.")),
		via(model.Chat, "openrouter-in-stream", model.Midway("Let me", func(r *model.Response) {
			r.Send(`data: {"error":{"code":402,"message":"Insufficient credits"},"choices":[{"index":0,"delta":{},"finish_reason":"error"}]}` + "\n\n")
		})),
		via(model.Chat, "content-filter", model.Filtered("The first half of")),
		via(model.Anthropic, "anthropic-refusal", model.Filtered("The first half of")),
		via(model.Google, "google-safety", model.Filtered("The first half of")),
		via(model.Anthropic, "anthropic-out-of-credit", model.OutOfCredit()),
		via(model.Anthropic, "anthropic-error-in-stream", model.Midway("Let me", model.Overloaded())),
		via(model.Google, "google-bad-key", model.BadKey()),
		via(model.Google, "google-500", model.HTTPError(http.StatusInternalServerError)),
		via(model.Responses, "responses-overflow", model.ContextOverflow()),
		// No label of a name may be this long, so the lookup fails without asking any server.
		{Name: "dns-failure", agent: patient, api: model.Chat, baseURL: "http://" + strings.Repeat("x", 64) + ".invalid/v1", prompt: "Go.", script: times(0)},

		{Name: "deadline", agent: patient, prompt: "Go.", deadline: 20 * time.Second, script: []model.Reply{model.Reasoning(time.Second, 9, model.Exec("date +%s"))}},
		{Name: "session-locked", agent: patient, prompt: "Go.", locked: true, script: times(0)},
		{Name: "approval", agent: asking, prompt: "Go.", asks: true, script: times(1, model.Exec("touch approved"))},

		on(patient, "elevated-twice", model.Elevated("id"), model.Elevated("id -u"), model.Exec("id"), done),
		on(patient, "elevated-loop", model.Elevated("id"), model.Elevated("id -u"), model.Elevated("id -g"), model.Elevated("id -n"), done),
		on(patient, "failing-tests", test, test, test, test, done),
		on(patient, "missing-files", read("a.go"), read("b.go"), read("c.go"), read("d.go"), done),
		on(patient, "read-loop", missing, missing, missing, done),
		on(patient, "edit-loop", write("a.txt"), edit("a.txt"), edit("a.txt"), edit("a.txt"), done),
		on(patient, "edits-with-a-read", write("b.txt"), edit("b.txt"), read("b.txt"), edit("b.txt"), edit("b.txt"), done),
		on(patient, "write-loop", write("file"), write("file/a"), write("file/a"), write("file/a"), done),
		on(patient, "exec-loop", absent, absent, absent, done),
		on(patient, "malformed-calls", times(3, model.Call("exec", object{}))...),
		on(patient, "unknown-tool", times(3, model.Call("no_such_tool", object{}))...),
		on(patient, "same-result", times(20, model.Exec("echo same"))...),
		on(patient, "refused-pushes", times(6, model.Exec("git -C repo push origin HEAD"))...),
		on(patient, "polling", times(6, model.Exec("sleep 0.1; echo pending; exit 8"))...),
		on(patient, "tests-between-edits", times(1, editsAndTests...)...),
	}
}

// Named returns the scenarios with those names, and panics at a name that none has.
func Named(names ...string) []Scenario {
	named := slices.DeleteFunc(All(), func(s Scenario) bool { return !slices.Contains(names, s.Name) })
	if len(named) < len(names) {
		panic(fmt.Sprintf("not all of %v are scenarios", names))
	}
	return named
}
