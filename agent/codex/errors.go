package codex

import (
	"cmp"

	"github.com/clawguest/clawguest/agent/claude"
	"github.com/clawguest/clawguest/agent/stream"
	"github.com/clawguest/clawguest/agent/turns"
	"github.com/clawguest/clawguest/report/catalog"
)

// modelError weighs what an event says of an error. A narrow word outranks the message, which
// outranks the status, since Codex gives one status and one broad word to several faults.
func (e *event) modelError() turns.ModelError {
	message := cmp.Or(e.details, e.message)
	fromText, status := messages.Read(message)
	if fromText.Class == "" && status == 0 {
		// Beneath harness-server, the message is all that is left of an error of Claude Code's.
		fromText, status = claude.ReadMessage(message)
	}
	status = stream.HTTPStatus(e.httpStatus, status)
	return turns.ModelError{Status: status, FromCode: cmp.Or(
		narrowWords[e.errorKind], fromText, turns.Answer{Status: status}.Cause(), broadWords[e.errorKind],
	)}
}

// narrowWords each have one meaning, whatever the status.
var narrowWords = map[string]catalog.Cause{
	"contextWindowExceeded": catalog.TurnOverflowed,
	"modelNotFound":         catalog.TurnModelUnknown,
	"sessionBudgetExceeded": catalog.TurnCostLimitSpent,
}

// broadWords decide only where there is no status, and the message is unknown.
var broadWords = map[string]catalog.Cause{
	"unauthorized":                   catalog.TurnUnauthorized,
	"usageLimitExceeded":             catalog.TurnUnpaid,
	"rateLimitExceeded":              catalog.TurnRateLimited,
	"internalServerError":            catalog.TurnProviderFailed,
	"serverOverloaded":               catalog.TurnProviderFailed,
	"badRequest":                     catalog.TurnProviderFailed,
	"httpConnectionFailed":           catalog.TurnProviderUnreachable,
	"responseStreamConnectionFailed": catalog.TurnProviderUnreachable,
}

// messages are all that exec says of an error.
var messages = stream.Messages{
	Preambles: []string{
		"error running remote compact task: ", "stream disconnected before completion: ",
		"unexpected status ", "exceeded retry limit, last status: ",
	},
	Openings: []stream.Opening{
		{Cause: catalog.TurnUnauthorized, Texts: []string{"missing environment variable", "your access token could not be refreshed"}},
		{Cause: catalog.TurnOverflowed, Texts: []string{"codex ran out of room"}},
		{Cause: catalog.TurnOutputLimit, Texts: []string{"incomplete response returned, reason: max_output_tokens"}},
		{Cause: catalog.TurnProviderFailed, Texts: []string{"we're currently experiencing", "selected model is at capacity"}},
		{Cause: catalog.TurnProviderUnreachable, Texts: []string{
			"error sending request", "stream closed", "transport error", "error while reading the server response",
		}},
	},
}
