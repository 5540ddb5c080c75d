package codex

import (
	"github.com/clawguest/clawguest/agent/turns"
	"github.com/clawguest/clawguest/internal/jsonscan"
)

// Error is an error of Codex's that an adapter has passed on in another format. Its texts may be task content.
type Error struct {
	Message   string
	WillRetry bool

	details, kind string
	httpStatus    int
}

// ReadError reads app-server's object for an error, to which the adapter has added willRetry.
func ReadError(s *jsonscan.Scanner) Error {
	var e event
	e.readError(s)
	return Error{Message: e.message, WillRetry: e.willRetry, details: e.details, kind: e.errorKind, httpStatus: e.httpStatus}
}

func (e Error) event() *event {
	return &event{message: e.Message, details: e.details, errorKind: e.kind, httpStatus: e.httpStatus}
}

// ModelError returns what the error shows of its cause.
func (e Error) ModelError() turns.ModelError { return e.event().modelError() }

// FailedCall describes an error that will be retried.
func (e Error) FailedCall() turns.CallFailed { return e.event().failedCall() }
