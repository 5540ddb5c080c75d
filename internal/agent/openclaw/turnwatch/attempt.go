package turnwatch

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"

	"github.com/clawguest/clawguest/internal/agent/openclaw/wsclient"
	"github.com/clawguest/clawguest/internal/reporting/catalog"
	"github.com/clawguest/clawguest/report"
)

// attempt gathers the evidence on one try of one model. Several events describe a
// failure, each release in its own way, and some of them wrongly.
type attempt struct {
	// spoke says that the model streamed text, and stopped that it came to its end.
	spoke, stopped  bool
	failed, aborted bool
	// exhausted says that no fallback is left to follow it.
	exhausted bool

	// status is the HTTP status that the provider's error starts with.
	status int
	// byKind and byText are the first causes that a typed field and an error's opening named.
	byKind, byText catalog.Cause
	// calledTimeout says that a typed field said "timeout". 2026.5.20 says so of any
	// passing fault, so it counts only if the provider's own error was never seen.
	calledTimeout, sawRaw bool
}

func (a *attempt) clean() bool { return !a.failed && !a.aborted && !a.calledTimeout }

// answered reports whether the attempt plainly went well, so that no other will follow.
func (a *attempt) answered() bool { return a.clean() && a.spoke && a.stopped }

// fail takes in OpenClaw's word and sentence for a failure.
func (a *attempt) fail(kind, text string) {
	a.failed = true
	a.calledTimeout = a.calledTimeout || kind == "timeout"
	a.byKind = cmp.Or(a.byKind, causeOfKind(kind))
	a.status = cmp.Or(a.status, leadingStatus(text))
	// OpenClaw rewords an error that it takes for a timeout as if it were one.
	if cause := causeOfText(text); !a.sawRaw || cause != catalog.TurnTimedOut {
		a.byText = cmp.Or(a.byText, cause)
	}
}

// failRaw takes in an error as the provider or the network gave it.
func (a *attempt) failRaw(kind, text string) {
	if text != "" && (a.byText == catalog.TurnTimedOut && !a.sawRaw || a.byText == catalog.Cause{}) {
		a.byText = causeOfText(text)
	}
	a.sawRaw = a.sawRaw || text != ""
	a.fail(kind, text)
}

// abort takes in a model call that was cut off, by a watchdog or by someone.
func (a *attempt) abort(text string) {
	if a.aborted = true; causeOfText(text) == catalog.TurnTimedOut {
		a.failRaw("", text)
	}
}

// close takes in the event that ends the attempt.
func (a *attempt) close(ending wsclient.Ending) {
	a.aborted = a.aborted || ending.Aborted
	a.stopped = a.stopped || ending.StopReason == "stop"
	if ending.TimeoutPhase != "" || ending.StopReason == "timeout" {
		a.fail("timeout", "")
	}
	if ending.Error != "" && !a.aborted {
		a.fail(ending.Kind, ending.Error)
	}
}

// cause weighs the evidence. An attempt that was aborted for no known reason has not failed.
func (a *attempt) cause() (cause catalog.Cause, failed bool) {
	if a.byText.Class == report.ContextOverflow {
		return a.byText, true
	}
	if a.byKind == catalog.TurnProviderFailed && a.status != 0 {
		return causeOfStatus(a.status), true
	}
	if cause = cmp.Or(a.byKind, causeOfStatus(a.status), a.byText); cause.Class != "" {
		return cause, true
	}
	switch {
	case a.calledTimeout && a.sawRaw:
		return catalog.TurnProviderFailed, true
	case a.calledTimeout:
		return catalog.TurnTimedOut, true
	default:
		return catalog.TurnFailed, a.failed && !a.aborted
	}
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

func causeOfStatus(status int) catalog.Cause {
	switch status {
	case 0:
		return catalog.Cause{}
	case http.StatusUnauthorized, http.StatusForbidden:
		return catalog.TurnUnauthorized
	case http.StatusPaymentRequired:
		return catalog.TurnUnpaid
	case http.StatusTooManyRequests:
		return catalog.TurnRateLimited
	case http.StatusRequestTimeout:
		return catalog.TurnTimedOut
	default:
		return catalog.TurnProviderStatus
	}
}

// leadingStatus reads "500 …" and "HTTP 500: …".
func leadingStatus(text string) int {
	word, _, _ := strings.Cut(strings.TrimPrefix(text, "HTTP "), " ")
	status, err := strconv.Atoi(strings.TrimSuffix(word, ":"))
	if err != nil || status < 400 || status > 599 {
		return 0
	}
	return status
}

// openings are the starts of error fields, in lower case, that name a cause. Nothing
// is looked for further in, where an error may be quoting something.
var openings = []struct {
	text  string
	cause *catalog.Cause
}{
	{"request timed out", &catalog.TurnTimedOut},
	{"llm request timed out", &catalog.TurnTimedOut},
	{"llm idle timeout", &catalog.TurnTimedOut},
	{"completions http stream opened but did not deliver", &catalog.TurnTimedOut},
	{"responses http stream opened but did not deliver", &catalog.TurnTimedOut},
	{"the model did not produce a response before", &catalog.TurnTimedOut},
	{"context overflow", &catalog.TurnOverflowed},
	{"authentication failed", &catalog.TurnUnauthorized},
	{"no api key found", &catalog.TurnUnauthorized},
	{"api rate limit reached", &catalog.TurnRateLimited},
	{"connection error", &catalog.TurnProviderUnreachable},
	{"llm request failed: network connection", &catalog.TurnProviderUnreachable},
	{"llm request failed: connection refused", &catalog.TurnProviderUnreachable},
	{"unknown model", &catalog.TurnModelUnknown},
	{"agent couldn't generate a response", &catalog.TurnEmpty},
}

func causeOfText(text string) catalog.Cause {
	text = strings.ToLower(text)
	for _, wrapper := range []string{"⚠️ ", "agent failed before reply: ", "⚠️ "} {
		text = strings.TrimPrefix(text, wrapper)
	}
	for _, opening := range openings {
		if strings.HasPrefix(text, opening.text) {
			return *opening.cause
		}
	}
	return catalog.Cause{}
}
