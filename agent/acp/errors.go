package acp

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/clawguest/clawguest/agent/claude"
	"github.com/clawguest/clawguest/agent/codex"
	"github.com/clawguest/clawguest/agent/stream"
	"github.com/clawguest/clawguest/agent/turns"
	"github.com/clawguest/clawguest/internal/jsonscan"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
)

// The schema's error codes that say something of a cause.
const (
	authRequired     = -32000
	notFound         = -32002
	quotaExceeded    = -32003
	invalidRequest   = -32600
	noSuchMethod     = -32601
	invalidParams    = -32602
	internalError    = -32603
	requestCancelled = -32800
)

// codexExited is the code by which Codex's adapter says that it has lost Codex. Its words read like those for a lost provider.
const codexExited = 1001

// rpcError is an error of JSON-RPC's. Its texts may be task content.
type rpcError struct {
	code int
	// details is where the protocol's libraries put the message of an exception.
	message, details string
	// resetsAt is when a quota starts afresh, or zero.
	resetsAt time.Time
	// kind is Claude Code's word for the error, and name is opencode's.
	kind, name string
}

// readError returns nil for a value that is no object.
func readError(s *jsonscan.Scanner) *rpcError {
	if s.Peek() != '{' {
		s.Skip()
		return nil
	}
	var e rpcError
	s.Object(func(key []byte) {
		switch {
		case string(key) == "code":
			e.code = int(min(max(s.Number(), -1e6), 1e6))
		case string(key) == "message":
			e.message = s.Text(stream.MaxText)
		case string(key) == "data" && s.Peek() == '"':
			e.details = s.Text(stream.MaxText)
		case string(key) == "data":
			s.Object(func(key []byte) { e.readData(s, key) })
		default:
			s.Skip()
		}
	})
	return &e
}

func (e *rpcError) readData(s *jsonscan.Scanner, key []byte) {
	switch string(key) {
	case "details", "message":
		e.details = s.Text(stream.MaxText)
	case "resetsAt":
		e.resetsAt, _ = time.Parse(time.RFC3339, s.Text(stream.MaxWord)) // It is zero on an error.
	case "errorKind":
		e.kind = s.Text(stream.MaxWord)
	case "errorName":
		e.name = s.Text(stream.MaxWord)
	default:
		s.Skip()
	}
}

// blamesRequest reports whether the agent has turned down the client's request itself.
func (e *rpcError) blamesRequest() bool {
	return slices.Contains([]int{notFound, invalidRequest, noSuchMethod, invalidParams}, e.code)
}

// text returns what the error says beyond the name of its code.
func (e *rpcError) text() string {
	text := e.message
	for _, name := range []string{"Internal error", "Authentication required", "Quota exceeded"} {
		if rest, found := strings.CutPrefix(text, name); found && (rest == "" || rest[0] == ':') {
			text = strings.TrimLeft(rest, ": ")
		}
	}
	return cmp.Or(text, e.details)
}

// modelError weighs an error. The schema's code decides the class, and the agent's own words only sharpen it.
// If nothing names a cause, the result is the zero value.
func (d *decoder) modelError(e *rpcError) turns.ModelError {
	own := d.ownAccount(e)
	own.FromCode = cmp.Or(own.FromCode, turns.Answer{Status: own.Status}.Cause())
	switch class := own.FromCode.Class; {
	case e.code == authRequired && class != report.ModelAuth:
		own.FromCode = catalog.TurnUnauthorized
	case e.code == quotaExceeded && class != report.ModelAuth:
		own.FromCode = catalog.TurnUsageLimit
	case e.code == requestCancelled:
		return turns.ModelError{FromCode: catalog.TurnCutShort}
	case e.blamesRequest() && class == "":
		own.FromCode = catalog.TurnAgentError
	}
	return own
}

// ownAccount returns what an error's extensions and words say.
func (d *decoder) ownAccount(e *rpcError) turns.ModelError {
	switch text := e.text(); {
	case d.agent == codexAgent && e.code != codexExited:
		return codex.Error{Message: text}.ModelError()
	case d.agent == claudeAgent && strings.Contains(text, "API Error"), e.kind != "":
		return claude.ReadError(e.kind, text)
	case e.name != "":
		return openCodeError(e.name, text)
	default:
		failure := providerError(text)
		// Gemini CLI gives the provider's status as the code, and 500 to any error that has none.
		isStatus := d.agent == geminiAgent && e.code >= 400 && e.code <= 599 && e.code != http.StatusInternalServerError
		if isStatus || e.code == http.StatusUnauthorized || e.code == http.StatusTooManyRequests {
			failure.Status = e.code
		}
		return failure
	}
}

// mayBeDeath reports whether an error names no cause, so that the death of a process may be behind it.
func mayBeDeath(failure turns.ModelError) bool { return failure == turns.ModelError{} }

// messages has providers' words that agents pass on as they came.
var messages = stream.Messages{
	Preambles: []string{"error: ", "api error: "},
	Openings: []stream.Opening{
		{Cause: catalog.TurnUnauthorized, Texts: []string{"invalid x-api-key", "incorrect api key", "api key not valid"}},
		{Cause: catalog.TurnOverflowed, Texts: []string{"the input token count", "your input exceeds the context window"}},
	},
}

var (
	// bodyField matches a member of the body of a provider's error, which may be cut short.
	bodyField = regexp.MustCompile(`[{,]\s*"(message|code|type|status|reason)":\s*"?([^",}]*)`)
	// errorBody matches the start of such a body, which may follow the status.
	errorBody = regexp.MustCompile(`^[\w :]{0,40}\{\s*("type":\s*"error",\s*)?"error":\s*\{`)
	// statusLine matches a status with the start of its name.
	statusLine = regexp.MustCompile(`^(?:Error: |API Error: |HTTP )?([45]\d\d)\W+(.*)`)
)

// providerError returns what a text shows if it is plainly a provider's answer, and otherwise the zero value.
// Words such as "connection failed" are not enough, since an agent has other connections than its provider.
func providerError(text string) (failure turns.ModelError) {
	if line := statusLine.FindStringSubmatch(text); line != nil {
		status, _ := strconv.Atoi(line[1])
		if name := http.StatusText(status); name != "" && strings.HasPrefix(line[2], name) || errorBody.MatchString(text) {
			failure.Status = status
		}
	}
	failure.FromCode = accountOrSizeCause(text)
	if !errorBody.MatchString(text) {
		return failure
	}
	var fromMessage, fromCode catalog.Cause
	for _, field := range bodyField.FindAllStringSubmatch(text, -1) {
		status, _ := strconv.Atoi(field[2])
		switch {
		case field[1] == "message":
			fromMessage = cmp.Or(fromMessage, accountOrSizeCause(field[2]))
		case status >= 400 && status <= 599:
			failure.Status = cmp.Or(failure.Status, status)
		default:
			fromCode = cmp.Or(fromCode, turns.Answer{Code: field[2]}.Cause())
		}
	}
	// Google words a rate limit as others do a lack of credit, so a code outranks such words.
	if fromCode == catalog.TurnRateLimited {
		fromMessage = catalog.Cause{}
	}
	failure.FromCode = cmp.Or(fromMessage, fromCode)
	return failure
}

// accountOrSizeCause returns the cause that a text names, if that is one that only a model's provider gives.
func accountOrSizeCause(text string) catalog.Cause {
	cause, _ := messages.Read(text)
	if slices.Contains([]report.Class{report.ModelAuth, report.ModelRateLimited, report.ContextOverflow}, cause.Class) {
		return cause
	}
	return catalog.Cause{}
}

// openCodeErrors has the names of opencode's errors that have one meaning.
var openCodeErrors = map[string]catalog.Cause{
	"ContextOverflowError":     catalog.TurnOverflowed,
	"ProviderAuthError":        catalog.TurnUnauthorized,
	"MessageOutputLengthError": catalog.TurnOutputLimit,
	"ContentFilterError":       catalog.TurnSafetyRefusal,
}

func openCodeError(name, text string) turns.ModelError {
	failure := providerError(text)
	if name != "APIError" {
		failure.FromCode = cmp.Or(openCodeErrors[name], failure.FromCode)
		return failure
	}
	// The error is that of a model call. It has the provider's message and no status, though the message may be the status's name.
	for status := http.StatusBadRequest; status <= http.StatusGatewayTimeout; status++ {
		if name := http.StatusText(status); name != "" && (text == name || strings.HasPrefix(text, name+": ")) {
			failure.Status = status
		}
	}
	fromText, _ := messages.Read(text)
	switch lower := strings.ToLower(text); {
	case strings.HasPrefix(lower, "cannot connect to api"):
		fromText = catalog.TurnProviderUnreachable
	case strings.Contains(lower, "rate limit"):
		fromText = cmp.Or(fromText, catalog.TurnRateLimited)
	}
	failure.FromCode = cmp.Or(failure.FromCode, turns.Answer{Status: failure.Status}.Cause(), fromText, catalog.TurnProviderFailed)
	return failure
}

// readGeminiRetry reads the notice of a failed model call, which Gemini CLI gives as if it were a thought of its model's.
func readGeminiRetry(text string) (call turns.CallFailed, isRetry bool) {
	var attempts int
	if _, err := fmt.Sscanf(text, "[Retry %3d/%3d] ", &call.Attempt, &attempts); err != nil {
		return turns.CallFailed{}, false
	}
	_, reason, _ := strings.Cut(text, "] ")
	failure := providerError(reason)
	call.Cause, call.Status = failure.FromCode, failure.Status
	if strings.Contains(reason, "fetch failed") {
		call.Cause = cmp.Or(call.Cause, catalog.TurnProviderUnreachable)
	}
	return call, true
}
