package turnwatch

import (
	"slices"
	"strings"
	"testing"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv/gateway/scenario"
)

const (
	noFallback   = "model_timeout: model timeout: no fallback configured"
	allFallbacks = "model_timeout: model timeout: all fallbacks failed"
)

// wanted is the start of the one report that each scenario must give, on every release.
var wanted = map[string]string{
	"healthy": "", "slow-stream": "", "no-reply": "", "quoted": "", "abort": "",
	"elevated-twice": "", "failing-tests": "", "missing-files": "",

	"timeout-silence": noFallback, "timeout-midstream": noFallback, "timeout-after-tool": noFallback, "timeout-keep-alives": noFallback,
	"fallbacks-silent": allFallbacks, "fallbacks-keep-alives": allFallbacks,
	"fallback-after-silence": "model_fallback", "fallback-after-keep-alives": "model_fallback",

	"http-401": "model_auth", "http-402": "model_auth", "http-429": "model_rate_limited", "context-overflow": "context_overflow",
	"http-400-after-tool": "model_error", "http-500": "model_error", "http-500-quoting": "model_error", "hang-up": "model_error", "empty-reply": "model_error", "unknown-model": "model_error",

	"elevated-loop": "tool_policy_loop",
	"read-loop":     "tool_error_loop", "edit-loop": "tool_error_loop", "write-loop": "tool_error_loop", "exec-loop": "tool_error_loop",
}

// said lists what the reports say of one session.
func said(reports []report.Report, subject string) (lines []string) {
	for _, r := range reports {
		switch {
		case r.Failure != nil && r.Failure.Subject == subject:
			lines = append(lines, string(r.Failure.Class)+": "+r.Failure.Message)
		case r.Notice != nil && r.Notice.Subject == subject:
			lines = append(lines, r.Notice.Code+": "+r.Notice.Message)
		}
	}
	return lines
}

func expectScenario(t *testing.T, name string, got []string) {
	t.Helper()
	want, known := wanted[name]
	if right := want == "" && len(got) == 0 || want != "" && len(got) == 1 && strings.HasPrefix(got[0], want); !known || !right {
		t.Errorf("%s gives %q, want %q", name, got, want)
	}
}

func TestEveryWantedScenarioExists(t *testing.T) {
	for name := range wanted {
		if !slices.ContainsFunc(scenario.All(), func(s scenario.Scenario) bool { return s.Name == name }) {
			t.Errorf("there is no scenario %s", name)
		}
	}
}
