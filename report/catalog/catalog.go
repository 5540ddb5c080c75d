// Package catalog holds every sentence that a guest puts in a report. A sentence
// has blanks for numbers and for names that the operator configured, and for
// nothing else: that is why no task content can leave the sandbox.
package catalog

import (
	"cmp"
	"slices"

	"github.com/clawguest/clawguest/report"
)

// Cause is one way for a class of failure to come about.
type Cause struct {
	// ID is unique, and stays the same from one release to the next. A hub finds the cause by it.
	ID     string
	Class  report.Class
	Reason string
	// Sentence, Remedy and Guidance may hold the blanks that [Facts] fills.
	// An empty Remedy means the class's own.
	Sentence, Remedy, Guidance string
}

// Warning is a warning or a notice.
type Warning struct {
	Code             string
	Sentence, Remedy string
}

var (
	causes   []Cause
	warnings []Warning
	phrases  []Phrase
)

// Phrase is text that is neither failure nor warning: the detail of a passing
// check, the reason for a capability's state, the outcome of a command.
type Phrase string

// cause, warning and phrase register an entry, so that the manual and the tests
// of wording cover it.
func cause(c Cause) Cause {
	causes = append(causes, c)
	return c
}

func warning(w Warning) Warning {
	warnings = append(warnings, w)
	return w
}

func phrase(p Phrase) Phrase {
	phrases = append(phrases, p)
	return p
}

// Causes lists every cause.
func Causes() []Cause { return slices.Clone(causes) }

// Warnings lists every warning and notice.
func Warnings() []Warning { return slices.Clone(warnings) }

// Phrases lists every phrase.
func Phrases() []Phrase { return slices.Clone(phrases) }

// Failure fills in the cause. The journal stamps its time.
func (c Cause) Failure(facts Facts) report.Failure {
	info, _ := c.Class.Info()
	return report.Failure{
		Class:     c.Class,
		Reason:    c.Reason,
		CauseID:   c.ID,
		Subject:   Subject(facts.Subject),
		Status:    info.Status,
		Message:   facts.fill(c.Sentence),
		Remedy:    facts.fill(cmp.Or(c.Remedy, info.Remedy)),
		Guidance:  facts.fill(c.Guidance),
		Retryable: info.Retryable,
		Evidence:  facts.Evidence,
	}
}

// Raise is the report that makes the failure active.
func (c Cause) Raise(facts Facts) report.Report {
	failure := c.Failure(facts)
	return report.Report{Kind: report.KindFailure, Failure: &failure}
}

// Recovered is the report that ends the failure of that class and subject.
func Recovered(class report.Class, subject string) report.Report {
	return report.Report{Kind: report.KindRecovered, Recovery: &report.Recovery{Class: class, Subject: Subject(subject)}}
}

// Note fills in the warning.
func (w Warning) Note(facts Facts) report.Note {
	return report.Note{Code: w.Code, Subject: Subject(facts.Subject), Message: facts.fill(w.Sentence), Remedy: facts.fill(w.Remedy)}
}

// Warn is the report that keeps the warning in the status until [Warning.Clear].
func (w Warning) Warn(facts Facts) report.Report {
	note := w.Note(facts)
	return report.Report{Kind: report.KindWarning, Warning: &note}
}

// Clear is the report that ends the warning about subject.
func (w Warning) Clear(subject string) report.Report {
	return report.Report{Kind: report.KindWarningCleared, Warning: &report.Note{Code: w.Code, Subject: Subject(subject)}}
}

// Notice is the report that puts the warning on the timeline alone.
func (w Warning) Notice(facts Facts) report.Report {
	note := w.Note(facts)
	return report.Report{Kind: report.KindNotice, Notice: &note}
}

// Fill fills in the phrase.
func (p Phrase) Fill(facts Facts) string { return facts.fill(string(p)) }
