package policy

import (
	"errors"
	"fmt"

	"github.com/clawguest/clawguest/internal/openclawconfig"
	"github.com/clawguest/clawguest/internal/openclawconfig/json5"
	"github.com/clawguest/clawguest/report/catalog"
)

// Error says why the policy cannot be applied. Its text is for local output; only
// Finding, a failed check of class config_invalid, may be reported.
type Error struct {
	Finding catalog.Finding
	err     error
}

func (e *Error) Error() string { return e.err.Error() }
func (e *Error) Unwrap() error { return e.err }

func newError(cause catalog.Cause, facts catalog.Facts, err error) *Error {
	facts.Subject = CheckName
	finding := cause.Finding(facts)
	if err == nil {
		err = errors.New(finding.Message)
	}
	return &Error{Finding: finding, err: err}
}

func unwritable(path string, err error) error {
	cause := catalog.PolicyUnwritable
	if errors.Is(err, errReadOnly) {
		cause = catalog.PolicyReadOnly
	}
	return newError(cause, catalog.Facts{Name: path}, fmt.Errorf("cannot write the policy: %w", err))
}

// IsUnwritable reports whether err says only that a file of the policy cannot be written.
func IsUnwritable(err error) bool {
	failure, ok := errors.AsType[*Error](err)
	return ok && failure.Finding.Reason == catalog.PolicyUnwritable.Reason
}

// unreadable turns an error from reading the config into an *[Error].
func unreadable(err error) error {
	config, _ := errors.AsType[*openclawconfig.ConfigError](err)
	cause, facts := catalog.PolicyConfigUnreadable, catalog.Facts{Name: config.Path}
	if syntax, ok := errors.AsType[*json5.SyntaxError](err); ok {
		cause, facts.Count = catalog.PolicyConfigMalformed, int64(syntax.Line)
	} else if config.Fault == openclawconfig.Missing {
		cause = catalog.PolicyConfigMissing
	} else if config.Fault == openclawconfig.BadInclude {
		cause = catalog.PolicyBadInclude
	}
	return newError(cause, facts, err)
}
