package claude

import (
	"cmp"
	"regexp"

	"github.com/clawguest/clawguest/agent/stream"
	"github.com/clawguest/clawguest/agent/turns"
	"github.com/clawguest/clawguest/report/catalog"
)

// modelError weighs what an event says of an error. A narrow word outranks the message, which
// outranks the status, since Claude Code gives one status and one broad word to several faults.
func (e *event) modelError() turns.ModelError {
	fromText, status := ReadMessage(e.text)
	status = stream.HTTPStatus(e.httpStatus, status)
	if e.limitReached {
		fromText = catalog.TurnUsageLimit
	}
	return turns.ModelError{Status: status, FromCode: cmp.Or(
		resultSubtypes[e.subtype], errorDetails[e.errorDetail], terminalReasons[e.terminalReason], stopReasons[e.stopReason], narrowErrors[e.errorKind],
		fromText, turns.Answer{Status: status, Code: e.errorType}.Cause(), broadErrors[e.errorKind],
	)}
}

// namesNoCause marks a word of the tables below that is known, and says nothing of a cause.
var namesNoCause catalog.Cause

// The next three tables have every word of the Agent SDK's types SDKResultError, TerminalReason and SDKAssistantMessageError.
var resultSubtypes = map[string]catalog.Cause{
	"error_during_execution":              namesNoCause,
	"error_max_turns":                     catalog.TurnLimitSpent,
	"error_max_budget_usd":                catalog.TurnCostLimitSpent,
	"error_max_structured_output_retries": catalog.TurnMalformedOutput,
}

var terminalReasons = map[string]catalog.Cause{
	"prompt_too_long":                   catalog.TurnOverflowed,
	"blocking_limit":                    catalog.TurnOverflowed,
	"rapid_refill_breaker":              catalog.TurnContextThrashing,
	"image_error":                       catalog.TurnImageRejected,
	"max_turns":                         catalog.TurnLimitSpent,
	"budget_exhausted":                  catalog.TurnCostLimitSpent,
	"five_hour_line_reached":            catalog.TurnUsageLimit,
	"malformed_tool_use_exhausted":      catalog.TurnMalformedOutput,
	"structured_output_retry_exhausted": catalog.TurnMalformedOutput,
	"tool_deferred_unavailable":         catalog.TurnAgentError,
	"turn_setup_failed":                 catalog.TurnAgentError,
	// Other fields say what these were.
	"api_error": namesNoCause, "model_error": namesNoCause,
	// These are no errors.
	"completed": namesNoCause, "aborted_streaming": namesNoCause, "aborted_tools": namesNoCause, "stop_hook_prevented": namesNoCause,
	"hook_stopped": namesNoCause, "tool_deferred": namesNoCause, "background_requested": namesNoCause, "conversation_ended": namesNoCause,
}

// narrowErrors each have one meaning, whatever the status. broadErrors decide only where there is no status, and the message is unknown.
var (
	narrowErrors = map[string]catalog.Cause{
		"billing_error":          catalog.TurnUnpaid,
		"account_on_hold":        catalog.TurnAccountDisabled,
		"verification_required":  catalog.TurnAccountDisabled,
		"cloud_credential_error": catalog.TurnCloudCredentials,
		"model_not_found":        catalog.TurnModelUnknown,
		"max_output_tokens":      catalog.TurnOutputLimit,
	}
	broadErrors = map[string]catalog.Cause{
		"authentication_failed": catalog.TurnUnauthorized,
		"oauth_org_not_allowed": catalog.TurnUnauthorized,
		"rate_limit":            catalog.TurnRateLimited,
		"server_error":          catalog.TurnProviderFailed,
		"overloaded":            catalog.TurnProviderFailed,
		// Claude Code also gives this to errors of its own, for which the provider is not to blame.
		"invalid_request": catalog.TurnFailed,
		"unknown":         namesNoCause,
	}
)

// errorDetails has words of the member api_error, which the SDK's types do not list.
var errorDetails = map[string]catalog.Cause{
	"no_credential":         catalog.TurnUnauthorized,
	"request_timeout":       catalog.TurnCallTimedOut,
	"connection_failed":     catalog.TurnProviderUnreachable,
	"max_output_tokens":     catalog.TurnOutputLimit,
	"tool_history_mismatch": catalog.TurnHistoryRejected,
	"autocompact_thrashing": catalog.TurnContextThrashing,
}

// stopReasons has the provider's reasons for a reply that is not whole.
var stopReasons = map[string]catalog.Cause{
	"max_tokens":                    catalog.TurnOutputLimit,
	"refusal":                       catalog.TurnSafetyRefusal,
	"model_context_window_exceeded": catalog.TurnOverflowed,
}

var messages = stream.Messages{
	Preambles: []string{"failed to authenticate. ", "api error: ", "request rejected (", "repeated "},
	Openings: []stream.Opening{
		{Cause: catalog.TurnModelUnknown, Texts: []string{"there's an issue with the selected model"}},
		{Cause: catalog.TurnOutputLimit, Texts: []string{"claude's response exceeded"}},
		{Cause: catalog.TurnContextThrashing, Texts: []string{"autocompact is thrashing"}},
		{Cause: catalog.TurnAccountDisabled, Texts: []string{"your anthropic_api_key belongs to a disabled organization"}},
		{Cause: catalog.TurnSafetyRefusal, Texts: []string{"claude code is unable to respond to this request"}},
		{Cause: catalog.TurnLimitSpent, Texts: []string{"reached maximum number of turns"}},
		{Cause: catalog.TurnCostLimitSpent, Texts: []string{"reached maximum budget"}},
	},
}

// ReadMessage returns the cause and the HTTP status that one of Claude Code's error messages gives. Either may be zero.
func ReadMessage(message string) (cause catalog.Cause, status int) {
	if safeguards.MatchString(message) {
		return catalog.TurnSafetyRefusal, 0
	}
	return messages.Read(message)
}

// ReadError weighs an error that an adapter has passed on in another format, with the SDK's word for it if there is one.
func ReadError(kind, message string) turns.ModelError {
	return (&event{errorKind: kind, text: message}).modelError()
}

// safeguards matches a safety refusal, which begins with the model's name.
var safeguards = regexp.MustCompile(`^API Error: [\w .]{1,40}'s safeguards flagged`)
