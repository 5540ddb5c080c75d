package claude

import (
	"cmp"

	"github.com/clawguest/clawguest/agent/stream"
	"github.com/clawguest/clawguest/agent/turns"
	"github.com/clawguest/clawguest/report/catalog"
)

// modelError weighs what an event says of an error. A narrow word outranks the message, which
// outranks the status, since Claude Code gives one status and one broad word to several faults.
func (e *event) modelError() turns.ModelError {
	fromText, status := ReadMessage(e.text)
	status = stream.HTTPStatus(e.httpStatus, status)
	return turns.ModelError{Status: status, FromCode: cmp.Or(
		narrowWords[e.subtype], narrowWords[e.errorDetail], narrowWords[e.terminalReason], narrowWords[e.errorKind],
		fromText, turns.Answer{Status: status, Code: e.errorType}.Cause(), broadWords[e.errorKind],
	)}
}

// narrowWords each have one meaning, whatever the status.
var narrowWords = map[string]catalog.Cause{
	"error_max_turns":       catalog.TurnLimitSpent,
	"error_max_budget_usd":  catalog.TurnCostLimitSpent,
	"prompt_too_long":       catalog.TurnOverflowed,
	"blocking_limit":        catalog.TurnOverflowed,
	"billing_error":         catalog.TurnUnpaid,
	"no_credential":         catalog.TurnUnauthorized,
	"request_timeout":       catalog.TurnCallTimedOut,
	"connection_failed":     catalog.TurnProviderUnreachable,
	"model_not_found":       catalog.TurnModelUnknown,
	"max_output_tokens":     catalog.TurnOutputLimit,
	"tool_history_mismatch": catalog.TurnHistoryRejected,
}

// broadWords decide only where there is no status, and the message is unknown.
var broadWords = map[string]catalog.Cause{
	"authentication_failed": catalog.TurnUnauthorized,
	"oauth_org_not_allowed": catalog.TurnUnauthorized,
	"rate_limit":            catalog.TurnRateLimited,
	"server_error":          catalog.TurnProviderFailed,
	"overloaded":            catalog.TurnProviderFailed,
	"invalid_request":       catalog.TurnProviderFailed,
}

var messages = stream.Messages{
	Preambles: []string{"failed to authenticate. ", "api error: ", "request rejected (", "repeated "},
	Openings: []stream.Opening{
		{Cause: catalog.TurnModelUnknown, Texts: []string{"there's an issue with the selected model"}},
		{Cause: catalog.TurnOutputLimit, Texts: []string{"claude's response exceeded"}},
		{Cause: catalog.TurnLimitSpent, Texts: []string{"reached maximum number of turns"}},
		{Cause: catalog.TurnCostLimitSpent, Texts: []string{"reached maximum budget"}},
	},
}

// ReadMessage returns the cause and the HTTP status that one of Claude Code's error messages gives. Either may be zero.
func ReadMessage(message string) (cause catalog.Cause, status int) { return messages.Read(message) }
