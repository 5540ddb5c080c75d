// Package failures finds failures in a status, and words them for a terminal.
package failures

import (
	"slices"

	"github.com/clawguest/clawguest/report"
)

// Find returns the first active failure that matches, or nil.
func Find(doc report.Document, match func(report.Failure) bool) *report.Failure {
	if i := slices.IndexFunc(doc.Conditions, match); i >= 0 {
		return &doc.Conditions[i]
	}
	return nil
}

// OfAgent returns the failure that ended the agent or keeps it from being ready, or nil.
func OfAgent(doc report.Document) *report.Failure {
	return Find(doc, func(f report.Failure) bool { return f.Subject == report.Agent })
}

// Describe is a failure on one line, cause first.
func Describe(failure *report.Failure) string {
	return failure.Message + " (" + string(failure.Class) + "). " + failure.Remedy
}
