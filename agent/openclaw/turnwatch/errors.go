package turnwatch

import (
	"strconv"
	"strings"

	"github.com/clawguest/clawguest/agent/turns"
	"github.com/clawguest/clawguest/report/catalog"
)

// modelError translates OpenClaw's code and message for a failure. 2026.5.20 gives the
// code "timeout" to any transient error.
func modelError(kind, text string) turns.ModelError {
	return turns.ModelError{Status: leadingStatus(text), FromCode: causeOfKind(kind), FromText: causeOfText(text), MaybeTimeout: kind == "timeout"}
}

// rawModelError is modelError for a message that comes from the provider or the network.
func rawModelError(kind, text string) turns.ModelError {
	e := modelError(kind, text)
	e.Raw = text != ""
	return e
}

func causeOfKind(kind string) catalog.Cause {
	switch kind {
	case "auth", "auth_permanent":
		return catalog.TurnUnauthorized
	case "billing":
		return catalog.TurnUnpaid
	case "rate_limit":
		return catalog.TurnRateLimited
	case "context_overflow", "context_length":
		return catalog.TurnOverflowed
	case "server_error", "overloaded":
		return catalog.TurnProviderFailed
	case "tls_certificate":
		return catalog.TurnProviderUnreachable
	case "model_not_found":
		return catalog.TurnModelUnknown
	case "empty_response":
		return catalog.TurnEmpty
	default:
		return catalog.Cause{}
	}
}

// leadingStatus returns the HTTP error status in "500 …" or "HTTP 500: …", or 0.
func leadingStatus(text string) int {
	word, _, _ := strings.Cut(strings.TrimPrefix(text, "HTTP "), " ")
	status, err := strconv.Atoi(strings.TrimSuffix(word, ":"))
	if err != nil || status < 400 || status > 599 {
		return 0
	}
	return status
}

// errorPrefixes maps the start of an error message, in lower case, to its cause. The rest
// of a message is never searched, because it may quote another error.
var errorPrefixes = []struct {
	text  string
	cause *catalog.Cause
}{
	{"request timed out", &catalog.TurnCallTimedOut},
	{"llm request timed out", &catalog.TurnCallTimedOut},
	{"llm idle timeout", &catalog.TurnCallTimedOut},
	{"completions http stream opened but did not deliver", &catalog.TurnCallTimedOut},
	{"responses http stream opened but did not deliver", &catalog.TurnCallTimedOut},
	{"the model did not produce a response before", &catalog.TurnCallTimedOut},
	{"context overflow", &catalog.TurnOverflowed},
	{"authentication failed", &catalog.TurnUnauthorized},
	{"no api key found", &catalog.TurnUnauthorized},
	{"api rate limit reached", &catalog.TurnRateLimited},
	{"connection error", &catalog.TurnProviderUnreachable},
	{"llm request failed: network connection", &catalog.TurnProviderUnreachable},
	{"llm request failed: connection refused", &catalog.TurnProviderUnreachable},
	{"llm request failed: dns lookup", &catalog.TurnProviderUnreachable},
	{"getaddrinfo ", &catalog.TurnProviderUnreachable},
	{"unknown model", &catalog.TurnModelUnknown},
	{"agent couldn't generate a response", &catalog.TurnEmpty},
}

func causeOfText(text string) catalog.Cause {
	text = strings.ToLower(text)
	for _, wrapper := range []string{"⚠️ ", "agent failed before reply: ", "⚠️ "} {
		text = strings.TrimPrefix(text, wrapper)
	}
	for _, prefix := range errorPrefixes {
		if strings.HasPrefix(text, prefix.text) {
			return *prefix.cause
		}
	}
	return catalog.Cause{}
}
