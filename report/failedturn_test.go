package report_test

import (
	"testing"
	"time"

	"github.com/clawguest/clawguest/report"
)

func TestAnAgentThatExitsAfterAFailedTurnStopsWithThatFailure(t *testing.T) {
	raise := func(second int64, failure report.Failure) report.Report {
		return report.Report{Kind: report.KindFailure, At: time.Unix(second, 0), Failure: &failure}
	}
	exit := raise(3, report.Failure{Class: report.Exited, Reason: report.ReasonTurnFailed, Subject: report.Agent, Evidence: report.Evidence{ExitCode: new(int)}})
	exit.Process = &report.Process{Name: report.Agent, State: report.ProcessStopped}
	fold := func(reports ...report.Report) report.Document {
		var f report.Fold
		for _, r := range reports {
			f.Apply(r)
		}
		return f.Document("a", report.Presence{})
	}
	reports := []report.Report{
		{Kind: report.KindRunStarted},
		// The earlier turn's failure is the higher.
		raise(1, report.Failure{Class: report.ModelTimeout, Subject: "session"}),
		raise(2, report.Failure{Class: report.ModelAuth, Subject: "session", Evidence: report.Evidence{HTTPStatus: 401}}),
		exit,
	}
	for _, doc := range []report.Document{fold(reports...), fold(report.Essential(reports, nil)...)} {
		f := doc.Failure
		if doc.Status != report.StatusStopped || !doc.Terminal || len(doc.Conditions) != 2 || doc.LastFailure.Class != report.ModelAuth ||
			f.Class != report.ModelAuth || f.Subject != report.Agent || f.Evidence.HTTPStatus != 401 || f.Evidence.ExitCode == nil {
			t.Errorf("the status is %s with %+v", doc.Status, doc.Conditions)
		}
	}
	if doc := fold(reports[0], exit); doc.Failure == nil || doc.Failure.Class != report.Exited {
		t.Errorf("without the turn's report, the failure is %+v", doc.Failure)
	}
}
