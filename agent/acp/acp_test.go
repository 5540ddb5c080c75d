package acp_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/clawguest/clawguest/agent/acp"
	"github.com/clawguest/clawguest/agent/stream"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv/replay"
)

const (
	refused = `{"code":-32000,"message":"Authentication required"}`
	// stalled is what a turn that is still open has become after an hour.
	stalled = "turn_stalled"
)

func lines(each ...string) []string { return each }

// check plays each conversation after the opening, and checks the failure that is active an hour later.
func check(t *testing.T, version int, cases conversations) {
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			r := connect(version).Converse(c.lines...).Wait(time.Hour).Expect(t, c.want)
			if c.want == "" && r.OpenTurns() > 0 {
				t.Error("a turn is open")
			}
		})
	}
}

// conversations has the lines and the outcome of each, by name.
type conversations map[string]struct {
	want  string
	lines []string
}

func TestTurnsInVersion1(t *testing.T) {
	check(t, 1, conversations{
		"an idle agent":             {"", nil},
		"a prompt and then nothing": {stalled, lines(prompt(1, "s"))},
		"a reply":                   {"", lines(prompt(1, "s"), say("s", "401 Unauthorized"), stop(1, "end_turn"))},
		"no reply and no model":     {"", lines(prompt(1, "s"), stop(1, "end_turn"))},
		"no reply from a model":     {"model_error/empty_reply", lines(prompt(1, "s"), fromAgent(`"id":1,"result":{"stopReason":"end_turn","usage":{"totalTokens":9}}`))},
		"a slash command": {"", lines(
			strings.Replace(prompt(1, "s"), "Go.", "/compact", 1), fromAgent(`"id":1,"result":{"stopReason":"end_turn","usage":{"totalTokens":9}}`))},
		"max_tokens":                 {"model_error/output_limit", lines(prompt(1, "s"), say("s", "a"), stop(1, "max_tokens"))},
		"max_turn_requests":          {"model_error/turn_limit", lines(prompt(1, "s"), stop(1, "max_turn_requests"))},
		"refusal":                    {"model_error/safety", lines(prompt(1, "s"), stop(1, "refusal"))},
		"cancelled":                  {"", lines(prompt(1, "s"), stop(1, "cancelled"))},
		"a new stop reason":          {"", lines(prompt(1, "s"), stop(1, "_paused"))},
		"it clears nothing":          {"model_auth", lines(prompt(1, "s"), fail(1, refused), prompt(2, "s"), stop(2, "_paused"))},
		"a good turn clears":         {"", lines(prompt(1, "s"), fail(1, refused), prompt(2, "s"), stop(2, "end_turn"))},
		"an error after a cancel":    {"", lines(prompt(1, "s"), cancel("s"), say("s", "a"), fail(1, `{"code":-32603,"message":"aborted"}`))},
		"no answer to a cancel":      {"", lines(prompt(1, "s"), cancel("s"))},
		"a cancelled request":        {"", lines(prompt(1, "s"), fromClient(`"method":"$/cancel_request","params":{"requestId":1}`), fail(1, `{"code":-32800}`))},
		"a closed session":           {"", lines(prompt(1, "s"), fromClient(`"id":2,"method":"session/close","params":{"sessionId":"s"}`))},
		"another session's cancel":   {stalled, lines(prompt(1, "s"), prompt(2, "t"), cancel("t"), stop(2, "cancelled"))},
		"a prompt after a cancel":    {stalled, lines(prompt(1, "s"), cancel("s"), prompt(2, "s"), stop(1, "cancelled"))},
		"a queued prompt":            {"model_auth", lines(prompt(1, "s"), prompt(2, "s"), stop(1, "end_turn"), fail(2, refused))},
		"a prompt that is refused":   {"", lines(prompt(1, "s"), prompt(2, "s"), fail(2, `{"code":-32602}`), stop(1, "end_turn"))},
		"a busy session hides none":  {stalled, lines(prompt(1, "s"), prompt(2, "t"), say("t", "a"), say("t", "b"), stop(2, "end_turn"))},
		"a good session hides none":  {"model_auth", lines(prompt(1, "s"), prompt(2, "t"), fail(1, refused), stop(2, "end_turn"))},
		"the client's ids collide":   {stalled, lines(prompt(1, "s"), ask(1, "s", "fs/read_text_file"), fromClient(`"id":1,"error":%s`, refused))},
		"an id of another type":      {stalled, lines(prompt(1, "s"), fromAgent(`"id":"1","result":{"stopReason":"end_turn"}`))},
		"another request's error":    {"", lines(fromClient(`"id":1,"method":"session/set_mode"`), fail(1, refused))},
		"history that is replayed":   {"", slices.Concat(lines(say("s", "a")), slices.Repeat(calls("s", "read", "failed", "a"), 9))},
		"lines that are not its own": {"", lines("> {broken", "< a log line", prompt(1, "s"), "> ", stop(1, "end_turn"))},
		"no session without a key":   {"model_auth/refused", lines(fromClient(`"id":1,"method":"session/new"`), fail(1, refused))},
		"a client that then logs in": {"", lines(fromClient(`"id":1,"method":"session/new"`), fail(1, refused), fromClient(`"id":2,"method":"authenticate"`))},
	})
}

func TestTurnsInVersion2(t *testing.T) {
	running, done := state("s", `"running"`), state("s", `"idle","stopReason":"end_turn"`)
	failed := `"idle","stopReason":"error","error":` + refused
	check(t, 2, conversations{
		"a prompt that is not taken":   {stalled, lines(prompt(1, "s"))},
		"a prompt that is only taken":  {stalled, lines(prompt(1, "s"), taken(1))},
		"a good turn":                  {"", lines(prompt(1, "s"), running, taken(1), running, say("s", "a"), done)},
		"an error":                     {"model_auth", lines(prompt(1, "s"), taken(1), running, state("s", failed))},
		"a good turn clears":           {"", lines(prompt(1, "s"), fail(1, refused), prompt(2, "s"), taken(2), running, done)},
		"an error with no details":     {"model_error/unclassified", lines(prompt(1, "s"), taken(1), running, state("s", `"idle","stopReason":"error"`))},
		"an error before it is taken":  {"model_auth", lines(prompt(1, "s"), fail(1, refused))},
		"a stop reason":                {"model_error/safety", lines(prompt(1, "s"), taken(1), running, state("s", `"idle","stopReason":"refusal"`))},
		"no stop reason":               {"", lines(prompt(1, "s"), taken(1), running, state("s", `"idle"`))},
		"a snapshot of an old error":   {"", lines(state("s", failed))},
		"a snapshot before the prompt": {stalled, lines(prompt(1, "s"), done, taken(1))},
		"a snapshot clears nothing":    {"model_auth", lines(prompt(1, "s"), fail(1, refused), done)},
		"work of the agent's own":      {stalled, lines(running)},
		"an unknown state":             {stalled, lines(running, state("s", `"_busy"`))},
		"a need for the user":          {"turn_stalled/approval", lines(running, state("s", `"requires_action"`))},
		"running after a cancel":       {"", lines(prompt(1, "s"), taken(1), running, cancel("s"), running, state("s", failed))},
		"new work after a cancel":      {stalled, lines(running, cancel("s"), state("s", `"idle","stopReason":"cancelled"`), running)},
		"a sub-agent that fails":       {"model_auth", lines(running, subAgent("s", "t", `{"state":"running"}`), state("t", failed))},
		"a sub-agent that ends": {"", lines(
			running, subAgent("s", "t", `{"state":"running"}`), state("t", `"running"`), subAgent("s", "t", `{"state":"idle","stopReason":"end_turn"}`), done)},
		"a sub-agent in history":   {"", lines(subAgent("s", "t", `{"state":"running"}`))},
		"a cancel ends sub-agents": {"", lines(running, subAgent("s", "t", `{"state":"running"}`), cancel("s"))},
	})
}

func TestLoops(t *testing.T) {
	turn := func(steps ...[]string) []string {
		return slices.Concat(lines(prompt(1, "s")), slices.Concat(steps...), lines(stop(1, "end_turn")))
	}
	failing := calls("s", "execute", "failed", "make")
	var different, denials, fixing []string
	for i := range 30 {
		different = append(different, calls("s", "execute", "failed", fmt.Sprint("make ", i))...)
		denials = append(denials, askPermission(i, "s", fmt.Sprint(i)), choose(i, "no"), update("s", "tool_call_update", fmt.Sprintf(`"toolCallId":"%d","status":"failed"`, i)))
		fixing = slices.Concat(fixing, failing, lines(update("s", "tool_call", `"toolCallId":"e","title":"main.go","kind":"edit","status":"completed"`)))
	}
	check(t, 1, conversations{
		"four failures":             {"", turn(slices.Repeat(failing, 4))},
		"five failures":             {"tool_error_loop", turn(slices.Repeat(failing, 5))},
		"three failed reads":        {"tool_error_loop", turn(slices.Repeat(calls("s", "read", "failed", "a"), 3))},
		"twenty equal results":      {"tool_error_loop/no_progress", turn(slices.Repeat(calls("s", "search", "completed", "a"), 20))},
		"polling":                   {"", turn(slices.Repeat(calls("s", "execute", "completed", "sleep 1; cat log"), 30))},
		"late arguments differ":     {"", turn(different)},
		"edits with no details":     {"", turn(fixing)},
		"one denial":                {"turn_incomplete/denied", turn(denials[:3])},
		"a denial and other work":   {"", turn(denials[:3], calls("s", "read", "completed", "a"))},
		"denials":                   {"tool_policy_loop/denied", turn(denials[:9])},
		"the agent stops a loop":    {"tool_error_loop/stopped", slices.Concat(lines(prompt(1, "s")), slices.Repeat(failing, 3), lines(stop(1, "max_turn_requests")))},
		"the agent stops real work": {"model_error/turn_limit", slices.Concat(lines(prompt(1, "s")), different, lines(stop(1, "max_turn_requests")))},
	})
}

func TestQuestionsToTheClient(t *testing.T) {
	const unanswered = "turn_stalled/approval"
	check(t, 1, conversations{
		"a permission":        {unanswered, lines(prompt(1, "s"), askPermission(1, "s", "c"))},
		"a file":              {unanswered, lines(prompt(1, "s"), ask(1, "s", "fs/read_text_file"))},
		"one of two":          {unanswered, lines(prompt(1, "s"), askPermission(1, "s", "c"), askPermission(2, "s", "d"), choose(2, "no"))},
		"then a silent model": {"turn_stalled/", lines(prompt(1, "s"), ask(1, "s", "elicitation/create"), choose(1, "yes"))},
		"one that is withdrawn": {"turn_stalled/", lines(
			prompt(1, "s"), ask(7, "s", "elicitation/create"), fromAgent(`"method":"$/cancel_request","params":{"requestId":7}`))},
	})
	for _, asked := range [][]string{{askPermission(1, "s", "c"), choose(1, "yes")}, {ask(1, "s", "terminal/wait_for_exit")}} {
		r := connect(1).Converse(prompt(1, "s")).Converse(asked...).Wait(time.Hour).Expect(t, "")
		if waiting := r.Waiting(); waiting.WaitingOn != report.WaitingOnTool {
			t.Errorf("after %s the turn waits on %+v", asked, waiting)
		}
	}
}

func TestErrors(t *testing.T) {
	const unclassified = "model_error/unclassified"
	for _, c := range []struct{ agent, failure, want string }{
		{"novel", `{"code":-32003,"message":"Quota exceeded"}`, "model_rate_limited/usage_limit"},
		{"novel", `{"code":-32602,"message":"no such session"}`, "model_error/agent_error"},
		{"novel", `{"code":-32800}`, "turn_stalled/ended_early"},
		{"novel", `{"code":-32603,"message":"Internal error","data":{"details":"429 Too Many Requests"}}`, "model_rate_limited"},
		{"novel", `{"code":-32603,"message":"Internal error: 529 {\"type\":\"error\",\"error\":{\"type\":\"overloaded_error\"}}"}`, "model_error/provider_error"},
		{"novel", `{"code":-32603,"message":"Internal error","data":"prompt is too long: 9 tokens"}`, "context_overflow"},
		{"novel", `{"code":-32603,"message":"Internal error"}`, unclassified},
		{"novel", `{"code":-32004,"message":"Overloaded"}`, unclassified},
		{"novel", `{"code":-32603,"message":"Connection to the database was lost"}`, unclassified},
		{"novel", `{"code":-32603,"message":"500 files could not be read"}`, unclassified},
		{"novel", `{"code":-32603,"message":"cannot parse \"rate limit\" in 401.txt"}`, unclassified},
		{"novel", `{"code":500,"message":"it broke"}`, unclassified},
		{"gemini-cli", `{"code":500,"message":"x is not a function"}`, unclassified},
		{"gemini-cli", `{"code":400,"message":"{\"error\":{\"code\":400,\"message\":\"API key not valid. Please pass one.\"}}"}`, "model_auth/refused"},
		{"OpenCode", `{"code":-32603,"message":"Internal error: invalid x-api-key","data":{"errorName":"APIError"}}`, "model_auth/refused"},
		{"OpenCode", `{"code":-32603,"message":"Internal error: This request would exceed your rate limit","data":{"errorName":"APIError"}}`, "model_rate_limited"},
		{"OpenCode", `{"code":-32603,"message":"Internal error: it broke","data":{"errorName":"UnknownError"}}`, unclassified},
		{"@agentclientprotocol/codex-acp", `{"code":-32003,"message":"Quota exceeded. Check your plan."}`, "model_auth/billing"},
		{"@agentclientprotocol/claude-agent-acp", `{"code":-32603,"message":"Internal error: x","data":{"errorKind":"billing_error"}}`, "model_auth/billing"},
		{"@agentclientprotocol/claude-agent-acp", `{"code":-32603,"message":"Internal error: Connection to the process closed"}`, unclassified},
		{"@agentclientprotocol/codex-acp", `{"code":1001,"message":"Connection to Codex was lost."}`, unclassified},
	} {
		t.Run(c.agent+c.failure, func(t *testing.T) {
			replay.New().Converse(opening(1, c.agent)...).Converse(prompt(1, "s"), fail(1, c.failure)).Wait(time.Second).Expect(t, c.want)
		})
	}
}

func TestAQuotaSaysWhenItResets(t *testing.T) {
	r := connect(1)
	r.Converse(prompt(1, "s"), fail(1, fmt.Sprintf(`{"code":-32003,"data":{"resetsAt":%q}}`, r.Clock.Add(time.Hour).Format(time.RFC3339))))
	if f := r.Status().Failure; f == nil || (time.Duration(f.Evidence.DurationMS)*time.Millisecond).Round(time.Minute) != time.Hour {
		t.Errorf("the failure is %+v", f)
	}
}

func TestOnlyTheProtocolsOwnMessagesAreRecognised(t *testing.T) {
	for _, other := range [][]string{
		{fromClient(`"id":0,"method":"initialize","params":{"protocolVersion":"2025-06-18"}`), fromAgent(`"id":0,"result":{"protocolVersion":"2025-06-18"}`)},
		{opening(1, "")[0], "< " + opening(1, "")[0][2:]},
		{say("s", "a")},
	} {
		if r := replay.New().Converse(other...).Converse(prompt(1, "s")).Wait(time.Hour); len(r.Reports()) > 0 {
			t.Errorf("%s gives %+v", other, r.Reports())
		}
	}
	// A client need not wait for the answer to initialize.
	replay.New().Converse(opening(1, "")[0], prompt(1, "s"), opening(1, "")[1]).Wait(time.Hour).Expect(t, stalled)
}

func TestWithoutTheInputATurnIsJudgedByItsEnd(t *testing.T) {
	r := replay.New().Converse(opening(1, "novel")[1], say("s", "history"), fail(1, `{"code":-32601}`), ask(1, "s", "fs/read_text_file")).Wait(time.Hour).Expect(t, "")
	r.Converse(fail(2, refused)).Expect(t, "model_auth").Converse(stop(3, "end_turn")).Expect(t, "").Converse(stop(4, "refusal")).Expect(t, "model_error/safety")
}

func TestOnlyAKnownNameIsReported(t *testing.T) {
	for own, want := range map[string]string{"OpenCode": "opencode", "@zed-industries/claude-code-acp": "claude-agent-acp", "my-project-agent": ""} {
		run := replay.New().Converse(opening(1, own)...).Reports()[0].Run
		if run.AgentKind != report.AgentKindStream || run.AgentName != want || run.AgentVersion != "3.2.1" {
			t.Errorf("%s is %+v", own, run)
		}
	}
}

func TestCommands(t *testing.T) {
	replay.CheckCommands(t, map[string]string{
		"node /usr/bin/claude-agent-acp": "events long-lived", "@agentclientprotocol/codex-acp@2.14.1": "events long-lived",
		"node --max-old-space-size=9 /usr/bin/gemini --acp": "gemini-cli events long-lived", "opencode acp": "opencode events long-lived",
		"gemini -p hello": "", "opencode run acp": "", "ls acp": "", "codex-acp --version": "",
	})
}

var ending = stream.Ending{Failure: report.Failure{Class: report.Killed}, Text: "It died."}

func TestFinalEvents(t *testing.T) {
	const failure = `{"code":-32603,"data":{"class":"killed","reason":""},"message":"It died."}`
	answer := func(id string) string { return `{"error":` + failure + `,"id":` + id + `,"jsonrpc":"2.0"}` }
	unread := ending
	unread.Input = [][]byte{[]byte(opening(1, "")[0][2:]), []byte(cancel("s")[2:])}
	for name, c := range map[string]struct {
		events []any
		want   string
	}{
		"open prompts": {connect(1).Converse(prompt(1, "s"), prompt(2, "t"), strings.Replace(prompt(3, "u"), "3", `"a\"b"`, 1), stop(2, "end_turn")).FinalEvents(ending),
			answer("1") + "," + answer(`"a\"b"`)},
		"a cancelled prompt":  {connect(1).Converse(prompt(1, "s"), cancel("s")).FinalEvents(ending), answer("1")},
		"the agent's request": {connect(1).Converse(prompt(1, "s"), stop(1, "end_turn"), ask(5, "s", "fs/read_text_file")).FinalEvents(ending), ""},
		"no agent":            {replay.New().FinalEvents(unread), answer("0")},
		"a plain command":     {replay.New().Converse(prompt(1, "s")).FinalEvents(ending), ""},
		"a prompt that was taken": {connect(2).Converse(prompt(1, "s"), taken(1), prompt(2, "t")).FinalEvents(ending), answer("2") +
			`,{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"s","update":{"error":` + failure + `,"sessionUpdate":"state_update","state":"idle","stopReason":"error"}}}`},
	} {
		if got, _ := json.Marshal(append([]any{}, c.events...)); string(got) != "["+c.want+"]" {
			t.Errorf("%s: the events are %s", name, got)
		}
	}
}

func TestOnlyAnErrorWithNoCauseIsAmended(t *testing.T) {
	for line, want := range map[string]string{
		fail(1, `{"code":-32603,"message":"The process exited."}`):        "error.message",
		state("s", `"idle","stopReason":"error","error":{"code":-32603}`): "params.update.error.message",
		fail(1, refused): "", stop(1, "end_turn"): "",
	} {
		if got := strings.Join(acp.Format{}.ErrorPath([]byte(line[2:])), "."); got != want {
			t.Errorf("the path in %s is %q", line, got)
		}
	}
}
