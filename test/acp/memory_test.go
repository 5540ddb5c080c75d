//go:build real

package acp_test

import (
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/clawguest/clawguest/internal/proc"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/cgroups"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

func TestRealMemoryIsPutDownToAnUnknownAgentBeneathAWrapper(t *testing.T) {
	s := sandbox.New(t)
	s.Write("answer", `{"jsonrpc":"2.0","id":0,"result":{"protocolVersion":1,"agentCapabilities":{}}}`+"\n")
	s.DropRoot()
	s.Limit(cgroups.Limits{Memory: 128 << 20})
	s.Shell(`sleep 1000 | "$CLAWGUEST" run -- sh -c '"$0" print=answer await=go creep; sleep 1000' ` + sandbox.Victim(t) + " | cat")
	var agent proc.Table
	testenv.Eventually(t, func() error {
		agent = proc.LookAll(s.Group.PIDs()).Filter(func(p proc.Stat) bool { return slices.Index(p.Argv(), "print=answer") == 1 })
		if len(agent) == 0 {
			return os.ErrNotExist
		}
		return nil
	})
	s.AwaitFile(".clawguest/guest.log", fmt.Sprintf("the agent beneath the command is process %d\n", agent[0].PID))
	s.Write("go", "")
	// As a mere command of the wrapper's, it would give tool_oom_killed.
	s.Await(sandbox.Has(report.OOMKilled))
	if slices.Contains(s.Raised(), report.ToolOOMKilled) {
		t.Errorf("the failures are %v", s.Raised())
	}
}
