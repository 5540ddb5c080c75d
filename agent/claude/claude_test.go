package claude_test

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
	"github.com/clawguest/clawguest/testenv/replay"
)

const (
	turnStart = `{"type":"system","subtype":"init","session_id":"s"}`
	turnEnd   = `{"type":"result","subtype":"success","num_turns":1,"result":"Done."}`
)

func bashCall(command, result string, isError bool) []string {
	return toolCall("Bash", command, result, isError)
}

func toolCall(tool, command, result string, isError bool) []string {
	return []string{
		fmt.Sprintf(`{"type":"assistant","message":{"content":[{"type":"tool_use","id":"c","name":%q,"input":{"command":%q}}]}}`, tool, command),
		fmt.Sprintf(`{"type":"user","message":{"content":[{"type":"tool_result","tool_use_id":"c","content":%q,"is_error":%t}]}}`, result, isError),
	}
}

func TestRecordings(t *testing.T) { replay.EachRecording(t, cli.Claude, replay.CheckVerdict) }

func TestOnlyAReplyThatIsStreamedCanBeSaidToHaveStalled(t *testing.T) {
	replay.New().Print(turnStart).Wait(time.Hour).Expect(t, "turn_stalled/").Print(turnEnd).Expect(t, "")

	r := replay.New().Print(turnStart)
	for range 10 {
		r.Wait(50*time.Second).Print(`{"type":"stream_event","event":{"type":"content_block_delta"}}`).Expect(t, "")
	}
	r.Wait(50*time.Second).Print(`{"type":"stream_event","event":{"type":"ping"}}`, `{"type":"keep_alive"}`).Wait(50*time.Second).Expect(t, "turn_stalled/")
}

func TestEachRetryShowsAtOnce(t *testing.T) {
	r := replay.New().Print(turnStart)
	for attempt := 1; attempt <= 3; attempt++ {
		r.Wait(25 * time.Second).Print(fmt.Sprintf(`{"type":"system","subtype":"api_retry","attempt":%d,"retry_delay_ms":512.5,"error_status":null,"error":"unknown"}`, attempt))
		if turn := r.Waiting(); turn.Attempt != attempt || turn.Reason != "no_answer" || len(r.Expect(t, "").Status().Warnings) != 1 {
			t.Errorf("at attempt %d the turn is %+v", attempt, turn)
		}
	}
	r.Wait(25*time.Second).Expect(t, "model_error/no_answer").Print(turnEnd).Expect(t, "")
}

func TestALoopThatTheAgentGotOutOfIsNotWhyItStopped(t *testing.T) {
	loop := slices.Repeat(bashCall("make", "Exit code 2", true), 5)
	for want, after := range map[string][]string{"tool_error_loop": nil, "": bashCall("make -B", "", false)} {
		r := replay.New().Print(turnStart).Print(loop...).Print(after...).Print(turnEnd)
		if cause := r.ExitCause(r.Clock); !cli.Matches(cause, want) {
			t.Errorf("the cause is %+v, want %q", cause, want)
		}
	}
}

func TestAHugeLineCostsNoMemory(t *testing.T) {
	r, piece := replay.New().Print(turnStart), bytes.Repeat([]byte(`x\n`), 20_000)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	r.ReadStdout([]byte(`{"result":"Credit balance is too low`), r.Clock)
	for range 500 {
		r.ReadStdout(piece, r.Clock)
	}
	r.Print(`","is_error":true,"type":"result"}`).Expect(t, "model_auth/billing")
	runtime.ReadMemStats(&after)
	if after.TotalAlloc-before.TotalAlloc > 1<<20 {
		t.Errorf("a line of 30 MB took %d bytes", after.TotalAlloc-before.TotalAlloc)
	}
}

func TestASubAgentsFailureIsNotTheTurns(t *testing.T) {
	replay.New().Print(turnStart, `{"type":"assistant","parent_tool_use_id":"c","error":"rate_limit"}`, `{"type":"result","parent_tool_use_id":"c","is_error":true}`).
		Expect(t, "").Print(turnEnd).Expect(t, "")
}

func TestTurnsThatNeedNoReply(t *testing.T) {
	for _, end := range []string{
		`{"type":"result","subtype":"success","num_turns":0,"result":""}`,
		`{"type":"result","subtype":"success","num_turns":2,"result":"","structured_output":{}}`,
		`{"type":"result","subtype":"success","num_turns":2,"result":"","terminal_reason":"hook_stopped"}`,
	} {
		r := replay.New().Print(turnStart, end).Wait(time.Hour).Expect(t, "")
		if r.OpenTurns() != 0 {
			t.Errorf("%s does not end the turn", end)
		}
	}
}

func TestCommandLines(t *testing.T) {
	replay.CheckCommands(t, map[string]string{
		"claude -p --output-format stream-json -- --help":                      "claude-code events",
		"/x/claude.exe --output-format=stream-json --input-format stream-json": "claude-code events long-lived",
		"claude --output-format stream-json --include-partial-messages":        "claude-code events",
		"node --no-warnings /x/@anthropic-ai/claude-code/cli.js -p":            "claude-code",
		"/x/claude/versions/2.1.358 --output-format json":                      "claude-code",

		"claude mcp serve": "", "claude --version": "", "sh wrapper claude -p --output-format stream-json": "", "sh -c claude": "", "node": "",
	})
}

func TestTheStatusNamesTheProgramAndItsRelease(t *testing.T) {
	run := replay.New().Print(`{"type":"system","subtype":"init","session_id":"s","claude_code_version":"2.1.358"}`).Status().Run
	if run.AgentName != "claude-code" || run.AgentVersion != "2.1.358" {
		t.Errorf("the agent is %+v", run)
	}
}

func TestASecondInitBeginsATurnOnlyInAnotherSession(t *testing.T) {
	for init, want := range map[string]string{turnStart: "", strings.Replace(turnStart, `"s"`, `"other"`, 1): "turn_stalled"} {
		// A new turn has forgotten the running call, so its silence is a stall.
		replay.New().Print(turnStart, bashCall("make", "", false)[0], init).Wait(time.Hour).Expect(t, want)
	}
}

func TestWhatOnlyTheResultShows(t *testing.T) {
	for members, want := range map[string]string{
		`"permission_denials":[]`:    "",
		`"permission_denials":[{}]`:  "turn_incomplete/denied",
		`"stop_reason":"refusal"`:    "model_error/safety",
		`"stop_reason":"end_turn"`:   "",
		`"stop_reason":"max_tokens"`: "model_error/output_limit",
	} {
		replay.New().Print(turnStart).Print(bashCall("make", "No.", true)...).Print(strings.Replace(turnEnd, "{", "{"+members+",", 1)).Expect(t, want)
	}
}

func TestAFallbackThatAnsweredIsANotice(t *testing.T) {
	r := replay.New().Print(turnStart, `{"type":"system","subtype":"model_fallback"}`, turnEnd).Expect(t, "")
	if !slices.ContainsFunc(r.Reports(), func(r report.Report) bool { return r.Notice != nil && r.Notice.Code == "model_fallback" }) {
		t.Errorf("the reports are %+v", r.Reports())
	}
}

func TestWhichErrorsOfAToolMakeALoop(t *testing.T) {
	missing := toolCall("Read", "a", "File does not exist.", true)
	for name, test := range map[string]struct {
		round func(n string) []string
		want  string
	}{
		"one error, with one search between": {func(string) []string { return slices.Concat(missing, toolCall("Glob", "", "", false)) }, "tool_error_loop"},
		"one error, with edits between":      {func(n string) []string { return slices.Concat(missing, toolCall("Write", n, "", false)) }, ""},
		"different missing files":            {func(n string) []string { return toolCall("Read", n, "File does not exist.", true) }, ""},
		"calls dropped beside another": {func(string) []string {
			return toolCall("Read", "", "<tool_use_error>Cancelled: parallel tool call", true)
		}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			r := replay.New().Print(turnStart)
			for n := range 4 {
				r.Print(test.round(fmt.Sprint("file", n))...)
			}
			r.Expect(t, test.want)
		})
	}
}

func TestCodexsLogMeansNothingHere(t *testing.T) {
	refusal := "2026-01-01T00:00:00Z ERROR codex_core::tools::router: error=unsupported call"
	r := replay.New()
	// The log's last line is still unfinished when the format is recognised.
	r.ReadStderr([]byte(strings.Repeat(refusal+"\n", 3)+refusal), r.Clock)
	r.Print(turnStart).Expect(t, "").Print(refusal, refusal, refusal).Expect(t, "")
}

// recorded returns the lines of a scenario's recording, from the newest release.
func recorded(t *testing.T, form cli.Form, name string) []string {
	return strings.Split(strings.TrimSpace(cli.LoadRecordings(t, cli.Newest()[0], form)[name].Stdout), "\n")
}

func TestASubAgentsCommandMayTakeAnyTime(t *testing.T) {
	for _, form := range cli.Newest()[0].Forms() {
		lines := recorded(t, form, "background-sub-agent")
		ends := slices.IndexFunc(lines, func(line string) bool { return strings.Contains(line, "Bash completed") })
		r := replay.New().Print(lines[:ends]...).Wait(time.Hour).Expect(t, "")
		if turn := r.Waiting(); turn.WaitingOn != report.WaitingOnTool || turn.Running != 1 {
			t.Errorf("%s: the turn is %+v", form.Name, turn)
		}
		r.Print(lines[ends:]...).Wait(time.Hour).Expect(t, "")
	}
}

func TestASubAgentsRetryShowsAsTheTurns(t *testing.T) {
	r := replay.New().Print(turnStart, toolCall("Agent", "", "", false)[0], `{"type":"system","subtype":"task_started","task_id":"a","tool_use_id":"c","task_type":"local_agent"}`,
		`{"type":"tool_progress","tool_use_id":"agent_1","parent_tool_use_id":"c","subagent_retry":{"agent_id":"a","attempt":2,"error_status":429,"error_category":"rate_limit"}}`)
	if turn := r.Waiting(); turn.Attempt != 2 || turn.Class != report.ModelRateLimited || turn.Running != 1 {
		t.Errorf("the turn is %+v", turn)
	}
	r.Wait(replay.Stall).Expect(t, "model_rate_limited")
}

func TestASubAgentWithNoTaskEndsWithItsCall(t *testing.T) {
	skill := toolCall("Skill", "", "", false)
	r := replay.New().Print(turnStart, skill[0], `{"type":"assistant","parent_tool_use_id":"c","message":{"content":[]}}`)
	r.Wait(time.Hour).Expect(t, "turn_stalled").Print(skill[1]).Expect(t, "").Print(turnEnd)
	if r.OpenTurns() != 0 {
		t.Errorf("%d turns are open", r.OpenTurns())
	}
}

func TestAQuestionThatNobodyCanAnswerLeavesNoTurnIncomplete(t *testing.T) {
	for tool, want := range map[string]string{"ExitPlanMode": "", "AskUserQuestion": "", "WebFetch": "turn_incomplete/denied"} {
		call := toolCall(tool, "", "No.", true)
		replay.New().Print(turnStart, call[0], `{"type":"system","subtype":"permission_denied","tool_use_id":"c"}`, call[1],
			strings.Replace(turnEnd, "{", `{"permission_denials":[{}],`, 1)).Expect(t, want)
	}
}

func TestTypedErrors(t *testing.T) {
	for kind, want := range map[string]string{
		"cloud_credential_error": "model_auth/cloud_credentials", "account_on_hold": "model_auth/account_disabled",
		"invalid_request": "model_error/unclassified", "server_error": "model_error/provider_error",
	} {
		replay.New().Print(turnStart, `{"type":"assistant","error":"`+kind+`"}`, `{"type":"result","is_error":true,"result":"?"}`).Expect(t, want)
	}
}

func TestAUsageLimitHasItsResetTime(t *testing.T) {
	r := replay.New().Print(turnStart)
	r.Print(fmt.Sprintf(`{"type":"rate_limit_event","rate_limit_info":{"status":"rejected","resetsAt":%d}}`, r.Clock.Add(2*time.Hour).Unix()),
		`{"type":"result","is_error":true,"api_error_status":429,"result":"You've hit your limit · resets 3am"}`)
	if f := r.Expect(t, "model_rate_limited/usage_limit").Status().Failure; !strings.Contains(f.Message, "resets 2h after") {
		t.Errorf("the failure is %+v", f)
	}
}

func TestKeepingNotesIsNoWork(t *testing.T) {
	notes, denied := toolCall("TodoWrite", "a", "Saved.", false), bashCall("make", "This command requires approval", true)
	replay.New().Print(turnStart).Print(notes...).Print(denied...).Print(turnEnd).Expect(t, "turn_incomplete/denied")
	replay.New().Print(turnStart).Print(notes...).Print(turnEnd).Expect(t, "")
	replay.New().Print(turnStart).Print(slices.Repeat(notes, 21)...).Expect(t, "tool_error_loop/no_progress")
}
