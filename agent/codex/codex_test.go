package codex_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/clawguest/clawguest/agent/claude"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv/cli"
	"github.com/clawguest/clawguest/testenv/replay"
	"github.com/clawguest/clawguest/wrapper/finder"
)

func notification(method, thread, params string) string {
	return fmt.Sprintf(`{"method":%q,"params":{"threadId":%q,%s}}`, method, thread, params)
}

func started(thread string) string { return notification("turn/started", thread, `"turn":{}`) }

func completed(thread, turn string) string {
	return notification("turn/completed", thread, `"turn":{`+turn+`}`)
}

const (
	replied = `"status":"completed","items":[{"type":"agentMessage","text":"Done."}]`
	refused = `"status":"failed","error":{"message":"?","codexErrorInfo":"unauthorized"}`
)

func TestRecordings(t *testing.T) { replay.EachRecording(t, cli.Codex, replay.CheckVerdict) }

// Beneath Centaur's harness-server, all that is left of Claude Code's error is its text.
func TestClaudesErrorsAsCentaurPassesThemOn(t *testing.T) {
	replay.EachRecording(t, cli.Claude, func(t *testing.T, c replay.Case) {
		var result struct {
			IsError bool `json:"is_error"`
			Result  json.RawMessage
		}
		lines := slices.Collect(strings.Lines(c.Recording.Stdout))
		if c.Form != cli.ClaudeLongLived || json.Unmarshal([]byte(lines[len(lines)-1]), &result) != nil || !result.IsError || result.Result == nil {
			return
		}
		r := replay.New().Print(`{"method":"thread/started","params":{"thread":{"id":"a","cliVersion":"claude-code"}}}`, started("a"),
			completed("a", `"status":"failed","error":{"message":`+string(result.Result)+`,"codexErrorInfo":null}`))
		if run := r.Expect(t, c.Scenario.Outcome(c.Release)).Status().Run; run.AgentName != claude.Name || run.AgentVersion != "" {
			t.Errorf("the agent is %+v", run)
		}
	})
}

func TestThreadsAreJudgedApart(t *testing.T) {
	r := replay.New().Print(started("a"), started("b"))
	for range 3 {
		r.Wait(50 * time.Second).Print(notification("item/agentMessage/delta", "b", `"delta":"x"`))
	}
	r.Print(completed("b", replied)).Expect(t, "turn_stalled")
	r.Print(completed("a", refused), started("b"), completed("b", replied)).Expect(t, "model_auth")
	r.Print(`{"method":"thread/started","params":{"thread":{"id":"c"}}}`, started("c"), completed("c", replied)).Expect(t, "")
}

func TestACommandLeftRunningDoesNotHideAStall(t *testing.T) {
	r := replay.New().Print(started("a"), notification("item/started", "a", `"item":{"type":"commandExecution","id":"c"}`)).Wait(time.Hour).Expect(t, "")
	r.Print(notification("thread/tokenUsage/updated", "a", `"tokenUsage":{}`)).Wait(5*time.Minute).Expect(t, "").Wait(time.Minute).Expect(t, "turn_stalled")
}

func TestOnlyAnApprovalThatIsLeftWaitingIsAFailure(t *testing.T) {
	ask, answer := notification("item/commandExecution/requestApproval", "a", `"itemId":"c"`), notification("serverRequest/resolved", "a", `"requestId":1`)
	r := replay.New().Print(started("a"), notification("item/started", "a", `"item":{"type":"commandExecution","id":"c"}`))
	r.Print(ask).Wait(time.Second).Print(answer).Wait(time.Hour).Expect(t, "")
	r.Print(ask).Wait(time.Hour).Expect(t, "turn_stalled/approval").Print(answer).Expect(t, "")
}

func TestAWrappersOwnErrorWaitsToSeeWhetherItsAgentHasDied(t *testing.T) {
	brokeOff := func() *replay.Replay {
		return replay.New().Print(started("a"), notification("error", "a", `"willRetry":false,"error":{"message":"the program exited","codexErrorInfo":null}`)).Expect(t, "")
	}
	brokeOff().Wait(time.Second).Expect(t, "model_error/unclassified")
	r := brokeOff()
	if state := r.TurnsBefore(r.Clock.Add(time.Millisecond)); r.OpenTurns() != 0 || state != finder.TurnBrokenOff {
		t.Errorf("%d turns are open, and their state is %d", r.OpenTurns(), state)
	}
	r.AgentDied(&report.Failure{Class: report.OOMKilled}, r.Clock)
	r.Wait(time.Second).Expect(t, "turn_interrupted/oom_killed")
}

func TestADenialOnBothStreamsCountsOnce(t *testing.T) {
	denial := []string{
		`{"type":"item.completed","item":{"type":"command_execution","status":"failed","exit_code":null}}`,
		`2026-01-01T00:00:00Z ERROR codex_core::tools::router: error=exec_command failed: Rejected("no")`,
	}
	r := replay.New().Print(`{"type":"thread.started","thread_id":"a"}`, `{"type":"turn.started"}`)
	r.Print(denial...).Print(denial...).Print("quoted: "+denial[1]).Expect(t, "").Print(denial...).Expect(t, "tool_policy_loop")
}

func TestASubAgentsFailureEndsWithItsParentsGoodTurn(t *testing.T) {
	replay.New().Print(started("a"), `{"method":"thread/started","params":{"thread":{"id":"b","parentThreadId":"a"}}}`, started("b"), completed("b", refused)).
		Expect(t, "model_auth").Print(completed("a", replied)).Expect(t, "")
}

func TestACompactionNeedsNoReply(t *testing.T) {
	r := replay.New().Print(started("a"), notification("item/completed", "a", `"item":{"type":"contextCompaction"}`), completed("a", `"status":"completed"`))
	r.Wait(time.Hour).Expect(t, "")
	if r.OpenTurns() != 0 {
		t.Error("the turn has not ended")
	}
}

func TestCommandLines(t *testing.T) {
	replay.CheckCommands(t, map[string]string{
		"node /x/bin/codex.js -c a=b exec --json": "codex events",
		"codex exec": "codex",
		"/x/codex-x86_64-unknown-linux-musl app-server": "codex events long-lived",
		"/x/harness-server claude-code":                 "events long-lived",
		"harness-server nanocodex":                      "events", "harness-server validate-jsonrpc": "",

		"codex mcp-server": "", "codex-linux-sandbox exec": "", "codex exec --help": "",
	})
}

func TestAPieceOfAReplyIsProgressOnlyInItsOwnThread(t *testing.T) {
	piece := notification("item/agentMessage/delta", "a", `"delta":"x"`)
	r := replay.New().Print(started("a"))
	for range 3 {
		r.Wait(50*time.Second).Print(piece).Expect(t, "")
	}
	r.Print(started("b"))
	for range 3 {
		r.Wait(50 * time.Second).Print(piece)
	}
	r.Expect(t, "turn_stalled").Print(completed("b", replied)).Expect(t, "")
}

func TestACommandThatWasLeftRunningAndHasEndedDelaysNoStall(t *testing.T) {
	const command = `"item":{"type":"commandExecution","id":"c"}`
	replay.New().Print(started("a"), notification("item/started", "a", command), notification("thread/tokenUsage/updated", "a", `"tokenUsage":{}`),
		notification("item/completed", "a", command)).Wait(replay.Stall).Expect(t, "turn_stalled")
}

func TestATurnsEndCanNameTheErrorThatItBrokeOffWith(t *testing.T) {
	replay.New().Print(started("a"), notification("error", "a", `"error":{"message":"?"}`), completed("a", refused)).Expect(t, "model_auth")
}

func TestAnInterruptedTurnIsNotWhyTheAgentExited(t *testing.T) {
	r := replay.New().Print(started("a")).Wait(time.Hour).Expect(t, "turn_stalled").Print(completed("a", `"status":"interrupted"`))
	if cause := r.ExitCause(r.Clock); cause != nil {
		t.Errorf("the cause is %+v", cause)
	}
}

func TestOnlyTheSamePatchThatKeepsFailingIsALoop(t *testing.T) {
	for step, want := range []string{"tool_error_loop", ""} {
		r := replay.New().Print(started("a"))
		for i := range 3 {
			item := fmt.Sprintf(`"item":{"type":"fileChange","id":"c","changes":[%d],"status":"failed"}`, i*step)
			r.Print(notification("item/started", "a", item), notification("item/completed", "a", item))
		}
		r.Expect(t, want)
	}
}

func TestAUsageLimitHasItsResetTime(t *testing.T) {
	at := replay.New().Clock.Add(50 * time.Hour)
	const limit = `"status":"failed","error":{"codexErrorInfo":"usageLimitExceeded","message":"You’ve hit your usage limit. %s"}`
	for name, lines := range map[string][]string{
		"in words": {completed("a", fmt.Sprintf(limit, at.Local().Format("Try again at Jan 2th, 2006 3:04 PM.")))},
		"in a field": {
			fmt.Sprintf(`{"method":"account/rateLimits/updated","params":{"rateLimits":{"limitId":"codex","primary":{"usedPercent":40,"resetsAt":%d},`+
				`"secondary":{"usedPercent":100,"resetsAt":%d}}}}`, at.Unix()+9999, at.Unix()),
			completed("a", fmt.Sprintf(limit, "")),
		},
	} {
		f := replay.New().Print(started("a")).Print(lines...).Expect(t, "model_rate_limited/usage_limit").Status().Failure
		if !strings.Contains(f.Message, "resets 50h after") {
			t.Errorf("%s: the failure is %+v", name, f)
		}
	}
}

func TestTypedErrors(t *testing.T) {
	for kind, want := range map[string]string{
		"apiKeySpendLimitExceeded": "model_auth/spend_limit", "tooManyDenials": "tool_policy_loop/denial_limit",
		"inferenceHookDenied": "model_error/blocked", "activeTurnNotSteerable": "",
	} {
		r := replay.New().Print(started("a"), notification("error", "a", `"error":{"message":"?","codexErrorInfo":"`+kind+`"}`)).Wait(time.Second).Expect(t, want)
		if f := r.Status().Failure; f != nil && f.Retryable {
			t.Errorf("%s is retryable", kind)
		}
	}
}

func TestAnUnansweredElicitationIsAFailure(t *testing.T) {
	replay.New().Print(started("a"), notification("item/started", "a", `"item":{"type":"mcpToolCall","id":"c"}`),
		notification("mcpServer/elicitation/request", "a", `"mode":"form"`)).Wait(replay.Stall).Expect(t, "turn_stalled/approval")
}

func TestPatchesOfOneFileAreProgress(t *testing.T) {
	r := replay.New().Print(`{"type":"thread.started","thread_id":"a"}`, `{"type":"turn.started"}`)
	for i := range 30 {
		for _, item := range []string{
			`"type":"file_change","changes":[{"path":"a.go","kind":"update"}],"status":"completed"`,
			`"type":"command_execution","command":"make test","exit_code":1,"status":"failed"`,
		} {
			item = fmt.Sprintf(`"item":{"id":"item_%d",%s}}`, i, item)
			r.Print(`{"type":"item.started",`+item, `{"type":"item.completed",`+item).Expect(t, "")
		}
	}
}

func TestAnErrorOutsideATurnIsAFailureUntilAGoodTurn(t *testing.T) {
	outside := func(thread, turn, more string) string {
		return notification("error", thread, fmt.Sprintf(`"turnId":%q,"error":{"message":"no agent"%s`, turn, more))
	}
	failed := outside("codex", "turn", `},"willRetry":false`)
	// A resumed thread has no thread/started.
	replay.New().Print(failed, failed, failed).Wait(time.Second).Expect(t, "model_error/not_begun").Print(started("a"), completed("a", replied)).Expect(t, "")
	replay.New().Print(outside("a", "turn", `,"codexErrorInfo":"unauthorized"}`)).Wait(time.Second).Expect(t, "model_auth")

	r := replay.New().Print(notification("turn/started", "a", `"turn":{"id":"1"}`), completed("a", replied))
	r.Print(outside("a", "1", "}"), outside("a", "2", `},"willRetry":true`), outside("a", "3", `,"codexErrorInfo":"threadRollbackFailed"}`))
	r.Wait(time.Second).Expect(t, "").Print(outside("a", "turn", "}")).Wait(time.Second).Expect(t, "model_error/not_begun")
}
