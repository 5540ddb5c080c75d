package sandbox

import (
	"encoding/json"
	"errors"
	"slices"
	"testing"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
)

// Condition is something that a test wants of a status.
type Condition func(report.Document) bool

// Is wants a status whose highest failure has that class. The empty class means none.
func Is(status report.Status, class report.Class) Condition {
	return func(doc report.Document) bool {
		if doc.Failure == nil {
			return doc.Status == status && class == ""
		}
		return doc.Status == status && doc.Failure.Class == class
	}
}

// Running wants an agent that is ready, with nothing wrong.
var Running = Is(report.StatusRunning, "")

// Has wants an active failure of that class.
func Has(class report.Class) Condition {
	return func(doc report.Document) bool {
		return slices.ContainsFunc(doc.Conditions, func(f report.Failure) bool { return f.Class == class })
	}
}

// Warns wants a warning with that code.
func Warns(code string) Condition {
	return func(doc report.Document) bool {
		return slices.ContainsFunc(doc.Warnings, func(n report.Note) bool { return n.Code == code })
	}
}

// Runs wants a process to be running after that many restarts.
func Runs(name string, restarts int) Condition {
	return func(doc report.Document) bool {
		p := ProcessOf(doc, name)
		return p.State == report.ProcessRunning && p.Restarts == restarts
	}
}

// ProcessOf returns the process of that name, or the zero value.
func ProcessOf(doc report.Document, name string) report.Process {
	if i := slices.IndexFunc(doc.Processes, func(p report.Process) bool { return p.Name == name }); i >= 0 {
		return doc.Processes[i]
	}
	return report.Process{}
}

// AgentPID is the agent's pid, or 0.
func AgentPID(doc report.Document) int { return ProcessOf(doc, report.Agent).PID }

func await(t testing.TB, status func() report.Document, want Condition) (doc report.Document) {
	t.Helper()
	testenv.Eventually(t, func() error {
		doc = status()
		if !want(doc) {
			return errors.New(describe(doc))
		}
		return nil
	})
	return doc
}

func describe(doc report.Document) string {
	doc.Capabilities, doc.Checks = nil, nil
	text, _ := json.Marshal(doc)
	return string(text)
}
