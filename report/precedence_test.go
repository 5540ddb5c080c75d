package report_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/clawguest/clawguest/report"
)

// precedence is the contract's table, highest first. It is literal so that a change
// to the table in class.go fails here.
var precedence = []struct {
	status  report.Status
	classes string
}{
	{"offline", "guest_lost"},
	{"stopped", "oom_killed heap_exhausted killed crashed exited terminated vanished"},
	{"workspace_incomplete", "workspace_incomplete"},
	{"bootstrap_failed", "config_invalid tool_missing env_missing sandbox_too_small port_in_use start_failed start_timeout"},
	{"model_timeout", "model_timeout"},
	{"degraded", "disk_full pids_exhausted memory_pressure unresponsive sidecar_stopped policy_drift"},
	{"degraded", "model_auth model_rate_limited model_error context_overflow turn_stalled turn_interrupted turn_incomplete tool_policy_loop tool_error_loop"},
	{"degraded", "tool_oom_killed"},
}

type rankedClass struct {
	class  report.Class
	status report.Status
}

func rankedClasses() (all []rankedClass) {
	for _, row := range precedence {
		for class := range strings.FieldsSeq(row.classes) {
			all = append(all, rankedClass{report.Class(class), row.status})
		}
	}
	return all
}

func TestClassesAreListedInOrderOfPrecedence(t *testing.T) {
	var got []rankedClass
	for _, info := range report.Classes() {
		got = append(got, rankedClass{info.Class, info.Status})
	}
	if want := rankedClasses(); !slices.Equal(got, want) {
		t.Errorf("the classes are\n%v, want\n%v", got, want)
	}
}

// raise folds a run whose agent is ready, and then a failure of each class. The subjects
// differ, so that no failure replaces another. A class that ends the agent ends the run.
func raise(classes ...rankedClass) report.Document {
	var fold report.Fold
	fold.Apply(report.Report{Kind: report.KindRunStarted, Run: &report.Run{}})
	fold.Apply(report.Report{Kind: report.KindProcess, Process: &report.Process{Name: report.Agent, State: report.ProcessRunning}})
	for _, c := range classes {
		fold.Apply(report.Report{Kind: report.KindFailure, Failure: &report.Failure{Class: c.class, Subject: string(c.class)}})
		if c.status == "stopped" {
			fold.Apply(report.Report{Kind: report.KindRunEnded, Run: &report.Run{}})
		}
	}
	return fold.Document("c1", report.Presence{Alive: true})
}

func TestTheHigherOfTwoFailuresIsShown(t *testing.T) {
	// No report raises guest_lost. An unknown class ranks last.
	all := slices.Concat(rankedClasses()[1:], []rankedClass{{"a_future_class", "degraded"}})
	for i, higher := range all {
		for _, lower := range all[i+1:] {
			for _, order := range [][]rankedClass{{higher, lower}, {lower, higher}} {
				doc := raise(order...)
				if doc.Status != higher.status || len(doc.Conditions) != 2 || doc.Failure.Class != higher.class {
					t.Errorf("%v gives %s with %+v, want %v", order, doc.Status, doc.Conditions, higher)
				}
			}
		}
	}
}
