package turnwatch

import (
	"slices"
	"strings"
	"testing"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv/gateway/scenario"
)

const (
	noFallback   = "model_timeout/no_fallback"
	allFallbacks = "model_timeout/fallbacks_failed"
)

// wanted is the start of the one report that each scenario must give, on every release.
var wanted = map[string]string{
	"healthy": "", "slow-stream": "", "no-reply": "", "quoted": "", "abort": "", "yield": "", "compacted": "",
	"anthropic-healthy": "", "responses-healthy": "", "google-healthy": "",
	"long-reasoning": "", "long-tool-call": "", "long-build": "",
	"elevated-twice": "", "failing-tests": "", "missing-files": "", "polling": "", "edits-with-a-read": "", "tests-between-edits": "",

	"timeout-silence": noFallback, "timeout-midstream": noFallback, "timeout-after-tool": noFallback, "timeout-keep-alives": noFallback,
	"fallbacks-silent": allFallbacks, "fallbacks-keep-alives": allFallbacks,
	"fallback-after-silence": "model_fallback", "fallback-after-keep-alives": "model_fallback",

	"http-401": "model_auth/refused", "google-bad-key": "model_auth/refused",
	"http-402": "model_auth/billing", "out-of-credit": "model_auth/billing", "anthropic-out-of-credit": "model_auth/billing",
	"http-429":         "model_rate_limited",
	"context-overflow": "context_overflow", "responses-overflow": "context_overflow",

	"http-400-after-tool": "model_error", "http-500": "model_error/provider_error", "http-500-quoting": "model_error/provider_error",
	"google-500": "model_error/provider_error: model provider answered with HTTP 500", "anthropic-error-in-stream": "model_error/provider_error",
	"hang-up": "model_error", "dns-failure": "model_error/unreachable", "firewall-page": "model_error/intercepted",
	"orphan-tool-result": "model_error/history_rejected", "output-limit": "model_error/output_limit",
	"litellm-budget": "model_auth/spend_limit", "azure-deployment": "model_error/unknown_model", "openrouter-in-stream": "model_auth/billing",
	"content-filter": "model_error/safety", "anthropic-refusal": "model_error/safety", "google-safety": "model_error/safety",
	"empty-reply": "model_error", "unknown-model": "model_error",

	"deadline": "turn_stalled/deadline", "session-locked": "turn_stalled/no_model_call", "approval": "turn_stalled/approval",

	"elevated-loop": "tool_policy_loop",
	"read-loop":     "tool_error_loop", "edit-loop": "tool_error_loop", "write-loop": "tool_error_loop", "exec-loop": "tool_error_loop",
	"malformed-calls": "tool_error_loop", "unknown-tool": "tool_error_loop",
	"same-result": "tool_error_loop/no_progress", "refused-pushes": "tool_error_loop/: agent's exec calls met the same error 5 times",
}

// exceptions has what a scenario must give on a release, or a monthly line, where its turn goes another way.
var exceptions = map[string]map[string]string{
	// After the timeout, these ask for a last reply in a call with no tools, which the scripted model answers.
	"2026.8":   {"timeout-after-tool": ""},
	"2026.9.4": {"timeout-after-tool": ""},
}

// said lists what the reports say of one session.
func said(reports []report.Report, subject string) (lines []string) {
	for _, r := range reports {
		switch {
		case r.Failure != nil && r.Failure.Subject == subject:
			lines = append(lines, string(r.Failure.Class)+"/"+r.Failure.Reason+": "+r.Failure.Message)
		case r.Notice != nil && r.Notice.Subject == subject:
			lines = append(lines, r.Notice.Code+": "+r.Notice.Message)
		}
	}
	return lines
}

// gives reports whether the reports of a session are just the one that starts with want, or none for "".
func gives(got []string, want string) bool {
	return want == "" && len(got) == 0 || want != "" && len(got) == 1 && strings.HasPrefix(got[0], want)
}

func expectScenario(t *testing.T, release, name string, got []string) (right bool) {
	t.Helper()
	want, known := wanted[name]
	for _, key := range []string{release[:strings.LastIndex(release, ".")], release} {
		if other, differs := exceptions[key][name]; differs {
			want = other
		}
	}
	right = known && gives(got, want)
	if !right {
		t.Errorf("%s gives %q, want %q", name, got, want)
	}
	return right
}

func TestEveryWantedScenarioExists(t *testing.T) {
	for name := range wanted {
		if !slices.ContainsFunc(scenario.All(), func(s scenario.Scenario) bool { return s.Name == name }) {
			t.Errorf("there is no scenario %s", name)
		}
	}
}
