package stream

import (
	"net/http"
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
	{catalog.TurnRateLimited, []string{"you've hit your", "rate limit"}},
	{catalog.TurnOverflowed, []string{"prompt is too long"}},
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
	for _, opening := range slices.Concat(m.Openings, commonOpenings) {
		if slices.ContainsFunc(opening.Texts, func(start string) bool { return strings.HasPrefix(text, start) }) {
			return opening.Cause, 0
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
