package catalog

import "github.com/clawguest/clawguest/report"

// Finding is a line of the checklist, with the failure that it raises if it failed.
type Finding struct {
	report.Check
	Failure *report.Failure
}

// Pass is a passing check called facts.Subject, with p as its detail.
func (p Phrase) Pass(facts Facts) Finding {
	return Finding{Check: report.Check{Name: Subject(facts.Subject), Result: report.Pass, Message: p.Fill(facts)}}
}

// Finding is a check called facts.Subject that warns.
func (w Warning) Finding(facts Facts) Finding {
	note := w.Note(facts)
	return Finding{Check: report.Check{Name: note.Subject, Result: report.Warn, Reason: note.Code, Message: note.Message, Remedy: note.Remedy}}
}

// Finding is a check called facts.Subject that fails.
func (c Cause) Finding(facts Facts) Finding {
	failure := c.Failure(facts)
	check := report.Check{Name: failure.Subject, Result: report.Fail, Reason: failure.Reason, Message: failure.Message, Remedy: failure.Remedy}
	return Finding{Check: check, Failure: &failure}
}

// checksPerReport keeps a report of a long checklist inside a receiver's size limit.
const checksPerReport = 32

// Checklist gives the reports that record findings. Failures come first, so that
// the cause is what arrives if the sandbox is deleted part of the way through.
func Checklist(findings []Finding, capabilities map[string]report.Capability) []report.Report {
	var failures []report.Report
	lists := []report.Report{{Kind: report.KindChecks, Capabilities: capabilities}}
	for _, finding := range findings {
		if finding.Failure != nil {
			failures = append(failures, report.Report{Kind: report.KindFailure, Failure: finding.Failure})
		}
		if len(lists[len(lists)-1].Checks) == checksPerReport {
			lists = append(lists, report.Report{Kind: report.KindChecks})
		}
		list := &lists[len(lists)-1]
		list.Checks = append(list.Checks, finding.Check)
	}
	return append(failures, lists...)
}

// Withdrawal is the report that takes checks out of the status, with any failure of theirs.
func Withdrawal(names ...string) report.Report {
	withdrawal := report.Report{Kind: report.KindChecks}
	for _, name := range names {
		withdrawal.Checks = append(withdrawal.Checks, report.Check{Name: name, Result: report.Pass, Reason: report.Withdrawn, Message: "no longer required"})
	}
	return withdrawal
}
