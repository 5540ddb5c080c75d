package stream

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/clawguest/clawguest/agent/turns"
	"github.com/clawguest/clawguest/report/catalog"
)

// modelError weighs what an event says of an error. A narrow word outranks the message, which
// outranks the status, since both programs give one status and one broad word to several faults.
func (e *event) modelError() turns.ModelError {
	fromText, status := readMessage(cmp.Or(e.details, e.text))
	if e.httpStatus >= 100 && e.httpStatus <= 599 {
		status = e.httpStatus
	}
	return turns.ModelError{Status: status, FromCode: cmp.Or(
		narrowWords[e.subtype], narrowWords[e.errorDetail], narrowWords[e.ending], narrowWords[e.errorKind],
		fromText, turns.Answer{Status: status, Code: e.errorType}.Cause(), broadWords[e.errorKind],
	)}
}

// narrowWords each have one meaning, whatever the status.
var narrowWords = map[string]catalog.Cause{
	// Claude Code
	"error_max_turns": catalog.TurnLimitSpent, "error_max_budget_usd": catalog.TurnCostLimitSpent,
	"prompt_too_long": catalog.TurnOverflowed, "blocking_limit": catalog.TurnOverflowed,
	"billing_error": catalog.TurnUnpaid, "no_credential": catalog.TurnUnauthorized,
	"request_timeout": catalog.TurnCallTimedOut, "connection_failed": catalog.TurnProviderUnreachable,
	"model_not_found": catalog.TurnModelUnknown, "max_output_tokens": catalog.TurnOutputLimit,
	"tool_history_mismatch": catalog.TurnHistoryRejected,
	// Codex
	"contextWindowExceeded": catalog.TurnOverflowed, "modelNotFound": catalog.TurnModelUnknown,
	"sessionBudgetExceeded": catalog.TurnCostLimitSpent,
}

// broadWords decide only where there is no status, and the message is unknown.
var broadWords = map[string]catalog.Cause{
	// Claude Code
	"authentication_failed": catalog.TurnUnauthorized, "oauth_org_not_allowed": catalog.TurnUnauthorized, "rate_limit": catalog.TurnRateLimited,
	"server_error": catalog.TurnProviderFailed, "overloaded": catalog.TurnProviderFailed, "invalid_request": catalog.TurnProviderFailed,
	// Codex
	"unauthorized": catalog.TurnUnauthorized, "usageLimitExceeded": catalog.TurnUnpaid, "rateLimitExceeded": catalog.TurnRateLimited,
	"internalServerError": catalog.TurnProviderFailed, "serverOverloaded": catalog.TurnProviderFailed, "badRequest": catalog.TurnProviderFailed,
	"httpConnectionFailed": catalog.TurnProviderUnreachable, "responseStreamConnectionFailed": catalog.TurnProviderUnreachable,
}

// preambles may stand, in this order, before what a message says.
var preambles = []string{
	"failed to authenticate. ", "api error: ", "error running remote compact task: ", "stream disconnected before completion: ",
	"unexpected status ", "exceeded retry limit, last status: ", "request rejected (", "repeated ",
}

// openings map the start of a message, in lower case, to its cause. codex exec has nothing but
// messages, and nor has Claude Code beneath Centaur's harness-server.
var openings = []struct {
	cause catalog.Cause
	texts []string
}{
	{catalog.TurnUnauthorized, []string{"invalid api key", "not logged in", "oauth token", "missing environment variable", "your access token could not be refreshed"}},
	{catalog.TurnUnpaid, []string{"credit balance is too low", "quota exceeded", "you exceeded your current quota"}},
	{catalog.TurnRateLimited, []string{"you've hit your", "rate limit"}},
	{catalog.TurnOverflowed, []string{"prompt is too long", "codex ran out of room"}},
	{catalog.TurnModelUnknown, []string{"there's an issue with the selected model"}},
	{catalog.TurnOutputLimit, []string{"claude's response exceeded", "incomplete response returned, reason: max_output_tokens"}},
	{catalog.TurnLimitSpent, []string{"reached maximum number of turns"}},
	{catalog.TurnCostLimitSpent, []string{"reached maximum budget"}},
	{catalog.TurnCallTimedOut, []string{"request timed out", "idle timeout", "stream idle timeout"}},
	{catalog.TurnProviderFailed, []string{"we're currently experiencing", "selected model is at capacity", "overloaded", "the server had an error", "an error occurred while processing"}},
	{catalog.TurnProviderUnreachable, []string{
		"unable to connect", "connection ", "can't reach", "error sending request", "stream closed", "transport error", "error while reading the server response",
	}},
}

// historyPhrases are the providers' words for tool calls and results that do not match.
var historyPhrases = []string{"unexpected `tool_use_id`", "orphaned tool_result", "due to tool use concurrency", "role 'tool' must be a response", "no tool call found", "no tool output found"}

// readMessage returns the cause that an error's message names, and the HTTP status that it
// starts with. It must be given only what the agent itself marks as the turn's error.
func readMessage(message string) (cause catalog.Cause, status int) {
	text := strings.ReplaceAll(strings.ToLower(message), "’", "'")
	for _, preamble := range preambles {
		text = strings.TrimPrefix(text, preamble)
	}
	for _, opening := range openings {
		if slices.ContainsFunc(opening.texts, func(start string) bool { return strings.HasPrefix(text, start) }) {
			return opening.cause, 0
		}
	}
	if end := strings.IndexAny(text+" ", " ):"); end == 3 {
		if n, _ := strconv.Atoi(text[:end]); n >= 300 && n <= 599 {
			status, text = n, text[end:]
		}
	}
	// The rest is the provider's answer, after the name of the status and before the URL.
	text = strings.TrimPrefix(text, " "+strings.ToLower(http.StatusText(status))+": ")
	text, _, _ = strings.Cut(text, ", url: ")
	return causeOfAnswer(strings.TrimSpace(text), status), status
}

// causeOfAnswer returns what a provider's answer shows beyond its status, or the zero value.
func causeOfAnswer(text string, status int) catalog.Cause {
	holds := func(phrase string) bool { return strings.Contains(text, phrase) }
	switch {
	case strings.HasPrefix(text, "<!doctype html"), strings.HasPrefix(text, "<html"):
		return turns.Answer{Status: status, HTML: true}.Cause()
	case status != 0 && status != http.StatusBadRequest && status != http.StatusNotFound:
		return catalog.Cause{}
	case slices.ContainsFunc(historyPhrases, holds):
		return catalog.TurnHistoryRejected
	case holds("model_not_found"), holds("model") && (holds("does not exist") || holds("not found")):
		return catalog.TurnModelUnknown
	case holds("context_length_exceeded"):
		return catalog.TurnOverflowed
	case status == 0 && strings.HasPrefix(text, "{") && holds(`"error"`):
		// Codex passes on the body of a 400 as it came, without the status.
		return catalog.TurnProviderFailed
	default:
		return catalog.Cause{}
	}
}
