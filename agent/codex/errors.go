package codex

import (
	"cmp"
	"fmt"
	"regexp"
	"time"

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

// failedCall describes an error that will be retried.
func (e *event) failedCall() turns.CallFailed {
	failure, attempt := e.modelError(), 0
	_, _ = fmt.Sscanf(e.message, "Reconnecting... %3d/", &attempt) // Some retries have no number.
	return turns.CallFailed{Cause: failure.FromCode, Status: failure.Status, Attempt: attempt}
}

// narrowWords, broadWords and requestErrors have every word of app-server's type CodexErrorInfo between them.

// narrowWords each have one meaning, whatever the status.
var narrowWords = map[string]catalog.Cause{
	"contextWindowExceeded":          catalog.TurnOverflowed,
	"modelNotFound":                  catalog.TurnModelUnknown,
	"sessionBudgetExceeded":          catalog.TurnCostLimitSpent,
	"apiKeySpendLimitExceeded":       catalog.TurnSpendLimit,
	"projectSpendLimitExceeded":      catalog.TurnSpendLimit,
	"organizationSpendLimitExceeded": catalog.TurnSpendLimit,
	"cyberPolicy":                    catalog.TurnSafetyRefusal,
	"bioPolicy":                      catalog.TurnSafetyRefusal,
	"misalignmentPolicyViolation":    catalog.TurnSafetyRefusal,
	"inferenceHookDenied":            catalog.TurnCallBlocked,
	"tooManyDenials":                 catalog.TurnDenialLimit,
	"sandboxError":                   catalog.TurnSandboxFailed,
	"flexUnavailable":                catalog.TurnProviderFailed,
	"policyCapacityUnavailable":      catalog.TurnProviderFailed,
}

// broadWords decide only where there is no status, and the message is unknown.
var broadWords = map[string]catalog.Cause{
	"unauthorized": catalog.TurnUnauthorized,
	// A lack of credit has this word too, and is known by its message.
	"usageLimitExceeded":             catalog.TurnUsageLimit,
	"rateLimitExceeded":              catalog.TurnRateLimited,
	"internalServerError":            catalog.TurnProviderFailed,
	"serverOverloaded":               catalog.TurnProviderFailed,
	"badRequest":                     catalog.TurnProviderFailed,
	"httpConnectionFailed":           catalog.TurnProviderUnreachable,
	"responseStreamConnectionFailed": catalog.TurnProviderUnreachable,
	// These say nothing of a cause.
	"responseStreamDisconnected": {}, "responseTooManyFailedAttempts": {}, "other": {},
}

// requestErrors turn down a request of the reader's, and the turn goes on.
var requestErrors = []string{"threadRollbackFailed", "activeTurnNotSteerable"}

// tryAgainAt matches the time in the message about a usage limit. It is local, and has no date if that is today's.
var tryAgainAt = regexp.MustCompile(`[Tt]ry again at (?:(\w+ \d+)\w\w, (\d+) )?(\d+:\d+ [AP]M)`)

// resetTime returns the time that a message gives for the end of a usage limit, or zero.
func resetTime(message string, today time.Time) time.Time {
	match := tryAgainAt.FindStringSubmatch(message)
	if match == nil {
		return time.Time{}
	}
	date := match[1] + " " + match[2]
	if match[1] == "" {
		date = today.Local().Format("Jan 2 2006")
	}
	at, _ := time.ParseInLocation("Jan 2 2006 3:04 PM", date+" "+match[3], time.Local) // It is zero on an error.
	return at
}

// messages are all that exec says of an error.
var messages = stream.Messages{
	Preambles: []string{
		"error running remote compact task: ", "stream disconnected before completion: ",
		"unexpected status ", "exceeded retry limit, last status: ",
	},
	Openings: []stream.Opening{
		{Cause: catalog.TurnUnauthorized, Texts: []string{"missing environment variable", "your access token could not be refreshed"}},
		{Cause: catalog.TurnUnpaid, Texts: []string{"your workspace is out of credits", "to use codex with your chatgpt plan"}},
		{Cause: catalog.TurnSpendLimit, Texts: []string{
			"you hit your spend cap", "your api key has reached its spend limit", "your api project has reached its spend limit",
			"your api organization has reached its spend limit",
		}},
		{Cause: catalog.TurnSafetyRefusal, Texts: []string{
			"incomplete response returned, reason: content_filter", "this request has been flagged for possible", "this content was flagged for possible",
			"misalignment policy violation",
		}},
		{Cause: catalog.TurnDenialLimit, Texts: []string{"automatic approval review rejected too many"}},
		{Cause: catalog.TurnOverflowed, Texts: []string{"codex ran out of room"}},
		{Cause: catalog.TurnOutputLimit, Texts: []string{"incomplete response returned, reason: max_output_tokens"}},
		{Cause: catalog.TurnProviderFailed, Texts: []string{"we're currently experiencing", "selected model is at capacity", "flex capacity unavailable"}},
		{Cause: catalog.TurnProviderUnreachable, Texts: []string{
			"error sending request", "stream closed", "transport error", "error while reading the server response",
		}},
	},
}
