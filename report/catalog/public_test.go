package catalog

import (
	"strings"
	"testing"

	"github.com/clawguest/clawguest/report"
)

func TestPublicFindsEveryCauseByItsIDAlone(t *testing.T) {
	for _, c := range Causes() {
		failure := c.Failure(Facts{})
		failure.Message, failure.Remedy = "other words", "other words"
		if public, known := Public(failure); !known || public.ID != c.ID {
			t.Errorf("%s is taken for %q", c.ID, public.ID)
		}
	}
}

func TestPublicSaysOnlyWhatTheFailureProves(t *testing.T) {
	withID := func(c Cause, id string) report.Failure {
		failure := c.Failure(Facts{Name: "acme/api"})
		failure.CauseID = id
		return failure
	}
	unpaid := OpenClawRemedies.For(TurnUnpaid)
	for name, test := range map[string]struct {
		failure report.Failure
		want    string
	}{
		"an agent's own remedy":             {withID(unpaid, unpaid.ID), "lack of credit. Add credit to the provider's account, then retry the turn."},
		"no id, and a reason of one cause":  {withID(unpaid, ""), "lack of credit. Add credit to the provider's account, then send the prompt again."},
		"no id, and a reason of two causes": {withID(FileMissing, ""), "a required repository or file is unusable: missing. Put it in the workspace"},
		"an unknown id":                     {withID(RepoLocked, "file_locked"), "a required repository or file is unusable: locked. Put it in the workspace"},
		"the id of another class":           {withID(AgentCrashed, RepoLocked.ID), "the agent crashed. Check the post-mortem"},
		"an unknown reason":                 {report.Failure{Class: report.Crashed, Reason: "task_text"}, "the agent crashed. Check the post-mortem"},
	} {
		public, _ := Public(test.failure)
		if got := public.Sentence + ". " + public.Remedy; !strings.Contains(got, test.want) {
			t.Errorf("with %s it says %q, want %q in it", name, got, test.want)
		}
	}
}
