package stream

import (
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/clawguest/clawguest/agent/turns"
	"github.com/clawguest/clawguest/report/catalog"
)

// Messages describes how a program words its errors, for those that have no typed field. All texts are in lower case.
type Messages struct {
	// Preambles may stand, in this order, before what a message says.
	Preambles []string
	Openings  []Opening
}

// Opening lists how the messages for one cause begin.
type Opening struct {
	Cause catalog.Cause
	Texts []string
}

// commonOpenings are the words of providers and of networks, which any program may pass on.
var commonOpenings = []Opening{
	{catalog.TurnUnauthorized, []string{"invalid api key", "not logged in", "oauth token"}},
	{catalog.TurnUnpaid, []string{"credit balance is too low", "quota exceeded", "you exceeded your current quota"}},
	{catalog.TurnSpendLimit, []string{"you have reached your specified", "budget has been exceeded", "exceededbudget", "you've hit your monthly spend"}},
	{catalog.TurnAccountDisabled, []string{"this organization has been disabled"}},
	{catalog.TurnUsageLimit, []string{"you've hit your"}},
	{catalog.TurnRateLimited, []string{"rate limit"}},
	{catalog.TurnModelUnknown, []string{"the api deployment for this resource does not exist"}},
	{catalog.TurnOverflowed, []string{"prompt is too long", "litellm.contextwindowexceedederror", "this model's maximum context length", "this endpoint's maximum context length"}},
	{catalog.TurnCallTimedOut, []string{"request timed out", "idle timeout", "stream idle timeout"}},
	{catalog.TurnProviderFailed, []string{"overloaded", "the server had an error", "an error occurred while processing"}},
	{catalog.TurnProviderUnreachable, []string{"unable to connect", "connection ", "can't reach"}},
}

// historyPhrases are the providers' words for tool calls and results that do not match.
var historyPhrases = []string{
	"unexpected `tool_use_id`", "orphaned tool_result", "due to tool use concurrency",
	"role 'tool' must be a response", "no tool call found", "no tool output found",
}

// Read returns the cause that an error's message names, and the HTTP status that it starts with.
// Either may be zero. It must be given only what the program itself marks as the turn's error.
func (m Messages) Read(message string) (cause catalog.Cause, status int) {
	text := strings.ReplaceAll(strings.ToLower(message), "’", "'")
	for _, preamble := range m.Preambles {
		text = strings.TrimPrefix(text, preamble)
	}
	if cause := causeOfOpening(text, slices.Concat(m.Openings, commonOpenings)); cause.Class != "" {
		return cause, 0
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

func causeOfOpening(text string, openings []Opening) catalog.Cause {
	for _, opening := range openings {
		if slices.ContainsFunc(opening.Texts, func(start string) bool { return strings.HasPrefix(text, start) }) {
			return opening.Cause
		}
	}
	return catalog.Cause{}
}

// bodyField matches a member of an error's body that may name its cause. The body may be cut short, so it cannot be
// parsed. What a message quotes cannot match, since its quotes are escaped.
var bodyField = regexp.MustCompile(`[{,]\s*"(message|code|type)":\s*"([^"]*)`)

// exactCauses are those that say more than any status.
var exactCauses = []catalog.Cause{
	catalog.TurnUnpaid, catalog.TurnSpendLimit, catalog.TurnUsageLimit, catalog.TurnAccountDisabled,
	catalog.TurnOverflowed, catalog.TurnModelUnknown, catalog.TurnSafetyRefusal,
}

// exactCause returns the one of exactCauses that a provider's message or the body of its error names, or the zero value.
func exactCause(text string) catalog.Cause {
	named := []catalog.Cause{causeOfOpening(text, commonOpenings)}
	if strings.HasPrefix(text, "{") {
		for _, field := range bodyField.FindAllStringSubmatch(text, -1) {
			named = append(named, causeOfOpening(field[2], commonOpenings), turns.Answer{Code: field[2]}.Cause())
		}
	}
	if i := slices.IndexFunc(named, func(c catalog.Cause) bool { return slices.Contains(exactCauses, c) }); i >= 0 {
		return named[i]
	}
	return catalog.Cause{}
}

// causeOfAnswer returns what a provider's answer shows beyond its status, or the zero value.
func causeOfAnswer(text string, status int) catalog.Cause {
	holds := func(phrase string) bool { return strings.Contains(text, phrase) }
	switch exact := exactCause(text); {
	case strings.HasPrefix(text, "<!doctype html"), strings.HasPrefix(text, "<html"):
		return turns.Answer{Status: status, HTML: true}.Cause()
	case exact.Class != "" && status < http.StatusInternalServerError:
		return exact
	case status != 0 && status != http.StatusBadRequest && status != http.StatusNotFound:
		return catalog.Cause{}
	case slices.ContainsFunc(historyPhrases, holds):
		return catalog.TurnHistoryRejected
	case holds("model_not_found"), holds("model") && (holds("does not exist") || holds("not found")):
		return catalog.TurnModelUnknown
	case holds("context_length_exceeded"):
		return catalog.TurnOverflowed
	case status == 0 && strings.HasPrefix(text, "{") && holds(`"error"`):
		// The program has passed on the body of an error as it came, without the status.
		return catalog.TurnProviderFailed
	default:
		return catalog.Cause{}
	}
}

// HTTPStatus returns the number from a typed field if that can be an HTTP status, and otherwise the one from a message.
func HTTPStatus(typed, fromMessage int) int {
	if typed >= 100 && typed <= 599 {
		return typed
	}
	return fromMessage
}
