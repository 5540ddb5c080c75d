package uplink

import (
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/report/wire"
)

// deliveryError is why a delivery failed. Only its warning goes into a report; the cause
// is for the terminal and the log.
type deliveryError struct {
	warning catalog.Warning
	cause   error
	// lasting means that trying again at once is no use.
	lasting bool
	// certain means that a restart of the hub cannot explain it, so the warning is raised at once.
	certain bool
	// tooLarge means that a smaller delivery may pass.
	tooLarge bool
	// needsFork means that the hub would take the same reports in a new incarnation.
	needsFork bool
}

func (e *deliveryError) Error() string { return fmt.Sprintf("%v: %s", e.cause, e.warning.Sentence) }

func (e *deliveryError) Unwrap() error { return e.cause }

// Remedy returns what to do about an error of this package, or "".
func Remedy(err error) string {
	if failure, ok := errors.AsType[*deliveryError](err); ok {
		return failure.warning.Remedy
	}
	return ""
}

// IsRefusal reports whether an error of this package is one that a restart of the hub cannot explain, such as a refused token.
func IsRefusal(err error) bool {
	failure, ok := errors.AsType[*deliveryError](err)
	return ok && failure.certain
}

// refusal classifies a refusal by the receiver itself, which has the same code on both transports.
func refusal(code wire.ErrorCode, cause error) error {
	switch code {
	case wire.ErrorUnauthorized:
		return refusedToken(cause)
	case wire.ErrorNoID:
		return certainFailure(catalog.HubNoID, cause)
	case wire.ErrorIDInUse:
		// That run may have died a moment ago, as when a container is restarted without its state folder.
		return &deliveryError{warning: catalog.HubIDInUse, cause: cause}
	case wire.ErrorOtherSandbox:
		return &deliveryError{warning: catalog.HubIDInUse, cause: cause, needsFork: true}
	case wire.ErrorFull:
		return certainFailure(catalog.HubFull, cause)
	case wire.ErrorTooLarge:
		return tooLarge(cause)
	case wire.ErrorInvalid:
		return refusedConnection(cause)
	default:
		return unreachable(cause)
	}
}

func certainFailure(warning catalog.Warning, cause error) error {
	return &deliveryError{warning: warning, cause: cause, lasting: true, certain: true}
}

func refusedToken(cause error) error   { return certainFailure(catalog.HubRefusedToken, cause) }
func badCertificate(cause error) error { return certainFailure(catalog.HubBadCertificate, cause) }
func unusableProxy(cause error) error  { return certainFailure(catalog.HubProxyUnusable, cause) }

// unreadableToken is not certain: the file may be in the middle of a rewrite.
func unreadableToken(cause error) error {
	return &deliveryError{warning: catalog.HubTokenFileUnusable, cause: cause}
}

// notReceiver is not certain: a proxy may show a page of its own while the hub restarts.
func notReceiver(cause error) error {
	return &deliveryError{warning: catalog.HubNotReceiver, cause: cause, lasting: true}
}

// refusedConnection is a connection or a request that is refused or forbidden, or an unknown host.
func refusedConnection(cause error) error {
	return &deliveryError{warning: catalog.HubUnreachable, cause: cause, lasting: true}
}

func unreachable(cause error) error {
	return &deliveryError{warning: catalog.HubUnreachable, cause: cause}
}

// silentStream is a server that speaks HTTP/2 and never answers, as does a proxy that waits for the end of the request.
func silentStream(cause error) error {
	return &deliveryError{warning: catalog.HubNoStream, cause: fmt.Errorf("%w; behind a proxy, try https:// in --hub", cause)}
}

func tooLarge(cause error) error {
	return &deliveryError{warning: catalog.HubUnreachable, cause: cause, tooLarge: true}
}

func isTooLarge(err error) bool {
	failure, ok := errors.AsType[*deliveryError](err)
	return ok && failure.tooLarge
}

func needsFork(err error) bool {
	failure, ok := errors.AsType[*deliveryError](err)
	return ok && failure.needsFork
}

// firstLine makes a server's text fit for a terminal. It drops the page that grpc-go quotes
// after a status line, since such a page may repeat our request with its secrets.
func firstLine(text string) string {
	const maxRunes = 500
	text, _, _ = strings.Cut(text, `\r`)
	if end := strings.IndexFunc(text, unicode.IsControl); end >= 0 {
		text = text[:end]
	}
	return fmt.Sprintf("%.*s", maxRunes, strings.TrimRight(text, `\`))
}
