package stream

import (
	"bytes"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv/cli"
)

func notification(method, thread, params string) string {
	return fmt.Sprintf(`{"method":%q,"params":{"threadId":%q,%s}}`, method, thread, params)
}

func started(thread string) string { return notification("turn/started", thread, `"turn":{}`) }

func completed(thread, turn string) string {
	return notification("turn/completed", thread, `"turn":{`+turn+`}`)
}

const (
	replied    = `"status":"completed","items":[{"type":"agentMessage","text":"Done."}]`
	refused    = `"status":"failed","error":{"message":"?","codexErrorInfo":"unauthorized"}`
	claudeInit = `{"type":"system","subtype":"init","session_id":"s"}`
	claudeEnd  = `{"type":"result","subtype":"success","num_turns":1,"result":"Done."}`
)

func claudeCall(command, result string, isError bool) []string {
	return []string{
		fmt.Sprintf(`{"type":"assistant","message":{"content":[{"type":"tool_use","id":"c","name":"Bash","input":{"command":%q}}]}}`, command),
		fmt.Sprintf(`{"type":"user","message":{"content":[{"type":"tool_result","tool_use_id":"c","content":%q,"is_error":%t}]}}`, result, isError),
	}
}

func TestOnlyAReplyThatIsStreamedCanBeSaidToHaveStalled(t *testing.T) {
	newReplay().print(claudeInit).wait(time.Hour).expect(t, "turn_stalled/no_output").print(claudeEnd).expect(t, "")

	r := newReplay().print(claudeInit)
	for range 10 {
		r.wait(50*time.Second).print(`{"type":"stream_event","event":{"type":"content_block_delta"}}`).expect(t, "")
	}
	r.wait(50*time.Second).print(`{"type":"stream_event","event":{"type":"ping"}}`, `{"type":"keep_alive"}`).wait(50*time.Second).expect(t, "turn_stalled/")
}

func TestEachRetryShowsAtOnce(t *testing.T) {
	r := newReplay().print(claudeInit)
	for attempt := 1; attempt <= 3; attempt++ {
		r.wait(25 * time.Second).print(fmt.Sprintf(`{"type":"system","subtype":"api_retry","attempt":%d,"retry_delay_ms":512.5,"error_status":null,"error":"unknown"}`, attempt))
		if turn := r.judge.Waiting(); turn.Attempt != attempt || turn.Reason != "no_answer" || len(r.expect(t, "").status().Warnings) != 1 {
			t.Errorf("at attempt %d the turn is %+v", attempt, turn)
		}
	}
	r.wait(25*time.Second).expect(t, "model_error/no_answer").print(claudeEnd).expect(t, "")
}

func TestThreadsAreJudgedApart(t *testing.T) {
	r := newReplay().print(started("a"), started("b"))
	for range 3 {
		r.wait(50 * time.Second).print(notification("item/agentMessage/delta", "b", `"delta":"x"`))
	}
	r.print(completed("b", replied)).expect(t, "turn_stalled")
	r.print(completed("a", refused), started("b"), completed("b", replied)).expect(t, "model_auth")
	r.print(`{"method":"thread/started","params":{"thread":{"id":"c"}}}`, started("c"), completed("c", replied)).expect(t, "")
}

func TestASubAgentsFailureIsNotTheTurns(t *testing.T) {
	newReplay().print(claudeInit, `{"type":"assistant","parent_tool_use_id":"c","error":"rate_limit"}`, `{"type":"result","parent_tool_use_id":"c","is_error":true}`).
		expect(t, "").print(claudeEnd).expect(t, "")
	newReplay().print(started("a"), `{"method":"thread/started","params":{"thread":{"id":"b","parentThreadId":"a"}}}`, started("b"), completed("b", refused)).
		expect(t, "model_auth").print(completed("a", replied)).expect(t, "")
}

func TestACommandLeftRunningDoesNotHideAStall(t *testing.T) {
	r := newReplay().print(started("a"), notification("item/started", "a", `"item":{"type":"commandExecution","id":"c"}`)).wait(time.Hour).expect(t, "")
	r.print(notification("thread/tokenUsage/updated", "a", `"tokenUsage":{}`)).wait(maxPoll).expect(t, "").wait(time.Minute).expect(t, "turn_stalled")
}

func TestOnlyAnApprovalThatIsLeftWaitingIsAFailure(t *testing.T) {
	ask, answer := notification("item/commandExecution/requestApproval", "a", `"itemId":"c"`), notification("serverRequest/resolved", "a", `"requestId":1`)
	r := newReplay().print(started("a"), notification("item/started", "a", `"item":{"type":"commandExecution","id":"c"}`))
	r.print(ask).wait(time.Second).print(answer).wait(time.Hour).expect(t, "")
	r.print(ask).wait(time.Hour).expect(t, "turn_stalled/approval").print(answer).expect(t, "")
}

func TestTurnsThatNeedNoReply(t *testing.T) {
	for _, lines := range [][]string{
		{claudeInit, `{"type":"result","subtype":"success","num_turns":0,"result":""}`},
		{claudeInit, `{"type":"result","subtype":"success","num_turns":2,"result":"","structured_output":{}}`},
		{claudeInit, `{"type":"result","subtype":"success","num_turns":2,"result":"","terminal_reason":"hook_stopped"}`},
		{started("a"), notification("item/completed", "a", `"item":{"type":"contextCompaction"}`), completed("a", `"status":"completed"`)},
	} {
		if r := newReplay().print(lines...).wait(time.Hour).expect(t, ""); r.open != 0 {
			t.Errorf("%s does not end the turn", lines[len(lines)-1])
		}
	}
}

func TestAWrappersOwnErrorWaitsForNewsOfADeath(t *testing.T) {
	brokeOff := func() *replay {
		return newReplay().print(started("a"), notification("error", "a", `"willRetry":false,"error":{"message":"the program exited","codexErrorInfo":null}`)).expect(t, "")
	}
	brokeOff().wait(time.Second).expect(t, "model_error/unclassified")
	r := brokeOff()
	if r.open != 0 || !r.brokeOffAt.Equal(r.clock) {
		t.Errorf("%d turns are open, and one broke off at %s", r.open, r.brokeOffAt)
	}
	r.agentDied(&report.Failure{Class: report.OOMKilled}, r.clock)
	r.wait(time.Second).expect(t, "turn_interrupted/oom_killed")
}

func TestALoopThatTheAgentGotOutOfIsNotWhyItStopped(t *testing.T) {
	loop := slices.Repeat(claudeCall("make", "Exit code 2", true), 5)
	for want, after := range map[string][]string{"tool_error_loop": nil, "": claudeCall("make -B", "", false)} {
		r := newReplay().print(claudeInit).print(loop...).print(after...).print(claudeEnd)
		if cause := r.exitCause(r.clock); !cli.Matches(cause, want) {
			t.Errorf("the cause is %+v, want %q", cause, want)
		}
	}
}

func TestADenialOnBothStreamsCountsOnce(t *testing.T) {
	denial := []string{
		`{"type":"item.completed","item":{"type":"command_execution","status":"failed","exit_code":null}}`,
		`2026-01-01T00:00:00Z ERROR codex_core::tools::router: error=exec_command failed: Rejected("no")`,
	}
	r := newReplay().print(`{"type":"thread.started","thread_id":"a"}`, `{"type":"turn.started"}`)
	r.print(denial...).print(denial...).print("quoted: "+denial[1]).expect(t, "").print(denial...).expect(t, "tool_policy_loop")
}

func TestAHugeLineCostsNoMemory(t *testing.T) {
	r, piece := newReplay().print(claudeInit), bytes.Repeat([]byte(`x\n`), 20_000)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	r.readStdout([]byte(`{"result":"Credit balance is too low`), epoch)
	for range 500 {
		r.readStdout(piece, epoch)
	}
	r.print(`","is_error":true,"type":"result"}`).expect(t, "model_auth/billing")
	if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > 1<<20 {
		t.Errorf("a line of 30 MB took %d bytes", after.TotalAlloc-before.TotalAlloc)
	}
}

func TestAFloodOfTurnsIsBounded(t *testing.T) {
	r := newReplay()
	for i := range 2000 {
		r.print(started(fmt.Sprint("open", i)), started("a"), completed("a", refused))
	}
	if len(r.reports) > maxReports || len(r.threads) > maxThreads {
		t.Errorf("%d reports and %d threads are kept", len(r.reports), len(r.threads))
	}
	r.expect(t, "model_auth")
}

func TestInvocations(t *testing.T) {
	for command, want := range map[string]string{
		"claude -p --output-format stream-json -- --help":                      "claude-code events",
		"/x/claude.exe --output-format=stream-json --input-format stream-json": "claude-code events long-lived",
		"node --no-warnings /x/@anthropic-ai/claude-code/cli.js -p":            "claude-code",
		"node /x/bin/codex.js -c a=b exec --json":                              "codex events",
		"/x/codex-x86_64-unknown-linux-musl app-server":                        "codex events long-lived",
		"claude mcp serve": "", "claude --version": "", "codex mcp-server": "", "codex-linux-sandbox exec": "",
		"sh wrapper claude -p --output-format stream-json": "", "sh -c claude": "", "node": "",
	} {
		in := parseInvocation(strings.Fields(command))
		if got := in.name + map[bool]string{true: " events"}[in.events] + map[bool]string{true: " long-lived"}[in.longLived]; got != want {
			t.Errorf("%s is %q, want %q", command, got, want)
		}
	}
}
