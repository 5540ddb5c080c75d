package wire

import "strings"

// ErrorHeader is the HTTP response header, and the gRPC trailer, in which a receiver gives the [ErrorCode] of a refusal.
// An error without it comes from something else on the way.
const ErrorHeader = "clawguest-error"

// ErrorCode says why a receiver refused a request or ended a stream. The message beside it is for people.
type ErrorCode string

// The codes of a refusal. Treat one that is not listed as ErrorUnavailable.
const (
	// ErrorNoID means that the request named no guest, so its token was not checked.
	ErrorNoID ErrorCode = "no_id"
	// ErrorUnauthorized means that the token is not valid for the id.
	ErrorUnauthorized ErrorCode = "unauthorized"
	// ErrorIDInUse means that the token is shared, and a living run in another sandbox has the id.
	ErrorIDInUse ErrorCode = "id_in_use"
	// ErrorOtherSandbox means that the token is shared, and another sandbox began the incarnation or the run.
	ErrorOtherSandbox ErrorCode = "other_sandbox"
	// ErrorFull means that the hub has as many living guests as it allows.
	ErrorFull ErrorCode = "full"
	// ErrorTooLarge means that the same reports may pass in smaller deliveries.
	ErrorTooLarge ErrorCode = "too_large"
	// ErrorInvalid means that no correct guest sends such a request.
	ErrorInvalid ErrorCode = "invalid"
	// ErrorUnavailable means that the same request may pass later.
	ErrorUnavailable ErrorCode = "unavailable"
)

const errorLine = "\n" + ErrorHeader + ": "

// ErrorBody returns the body of a refusal over HTTP. Its last line repeats [ErrorHeader], which a proxy may drop.
func ErrorBody(code ErrorCode, message string) string { return message + errorLine + string(code) }

// CodeInBody returns the code in the result of [ErrorBody], or "" for any other text.
func CodeInBody(body string) ErrorCode {
	_, code, _ := strings.Cut(body, errorLine)
	return ErrorCode(strings.TrimSpace(code))
}
