package retry_test

import (
	"testing"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/report/retry"
)

func TestAStreamTakesNoRetry(t *testing.T) {
	for kind, want := range map[string]string{report.AgentKindOpenClaw: "", report.AgentKindStream: string(catalog.StreamNoRetry)} {
		doc := report.Document{
			Status: report.StatusDegraded, Run: &report.Run{AgentKind: kind}, Conditions: []report.Failure{{Class: report.ModelAuth}},
			Processes: []report.Process{{Name: report.Agent, State: report.ProcessRunning}},
		}
		if got := retry.Obstacle(doc); got != want || retry.PromptObstacle(doc) != want {
			t.Errorf("the obstacle for %s is %q, want %q", kind, got, want)
		}
	}
}

func TestASubAgentsFailureIsNotRetried(t *testing.T) {
	doc := report.Document{Conditions: []report.Failure{{Class: report.ModelAuth, Subject: report.SubAgentPrefix + "a"}}}
	if failure := retry.FailedTurn(doc); failure != nil {
		t.Errorf("%+v would be retried", failure)
	}
}
