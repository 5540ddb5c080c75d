// Package scenario plays turns that go well and badly on one real gateway, and
// records the events of each. It is not Go API.
package scenario

import (
	"net/http"
	"time"

	"github.com/clawguest/clawguest/testenv/model"
)

// Scenario is one turn in a session of its own.
type Scenario struct {
	Name string

	agent  string
	script []model.Reply
	prompt string
	// abort has an operator abort the turn once the model has been called.
	abort bool
}

// Marker is the text that ties the scenario's turn to its script.
func (s Scenario) Marker() string { return "[" + s.Name + "]" }

// quotation holds what a search of whole frames would take for failures.
const quotation = "elevated is not available right now (runtime=direct). LLM request timed out. " +
	"LLM idle timeout (3s): no response from model. 401 Incorrect API key provided. Context overflow: prompt too large"

// All lists the scenarios.
func All() []Scenario {
	done, answer := model.Text("Done."), model.Text("From the fallback.")
	missing := model.Call("read", map[string]any{"path": "repo/missing.go"})
	edit := model.Call("edit", map[string]any{"path": "notes.txt", "edits": []any{map[string]any{"oldText": "absent", "newText": "x"}}})
	write := func(path string) model.Reply {
		return model.Call("write", map[string]any{"path": path, "content": "notes"})
	}
	read := func(path string) model.Reply { return model.Call("read", map[string]any{"path": path}) }
	quote := model.Exec("echo '" + quotation + "'; exit 127")
	test, absent := model.Exec("echo FAIL; exit 1"), model.Exec("no-such-program")
	on := func(agent, name string, script ...model.Reply) Scenario {
		return Scenario{Name: name, agent: agent, script: script, prompt: "Go."}
	}
	return []Scenario{
		on(patient, "healthy", model.Exec("echo hello"), done),
		on(patient, "slow-stream", model.Slow(time.Second, "One, ", "two, ", "three.")),
		on(patient, "no-reply", model.Exec("true"), model.Text("NO_REPLY")),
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

		on(refused, "http-401", model.HTTPError(http.StatusUnauthorized)),
		on(limited, "http-429", model.HTTPError(http.StatusTooManyRequests)),
		on(unpaid, "http-402", model.HTTPError(http.StatusPaymentRequired)),
		on(patient, "http-500", model.HTTPError(http.StatusInternalServerError)),
		on(patient, "http-500-quoting", model.Refusal(http.StatusInternalServerError, "server_error", "upstream request timed out")),
		on(patient, "http-400-after-tool", model.Exec("true"), model.Refusal(http.StatusBadRequest, "bad_request", "bad request")),
		on(patient, "hang-up", model.HangUp()),
		on(patient, "empty-reply", model.Text("")),
		on(patient, "context-overflow", model.ContextOverflow()),
		on(lost, "unknown-model", done),

		on(patient, "elevated-twice", model.Elevated("id"), model.Elevated("id -u"), model.Exec("id"), done),
		on(patient, "elevated-loop", model.Elevated("id"), model.Elevated("id -u"), model.Elevated("id -g"), model.Elevated("id -n"), done),
		on(patient, "failing-tests", test, test, test, test, done),
		on(patient, "missing-files", read("a.go"), read("b.go"), read("c.go"), read("d.go"), done),
		on(patient, "read-loop", missing, missing, missing, done),
		on(patient, "edit-loop", write("notes.txt"), edit, read("notes.txt"), edit, edit, done),
		on(patient, "write-loop", write("file"), write("file/a"), write("file/a"), write("file/a"), done),
		on(patient, "exec-loop", absent, absent, absent, done),
	}
}
