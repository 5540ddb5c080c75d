package hooks_test

import (
	"strings"
	"testing"
	"time"

	"github.com/clawguest/clawguest/policy/hooks"
	"github.com/clawguest/clawguest/testenv"
)

func answerTo(t *testing.T, stateDir, event string) string {
	var answer strings.Builder
	testenv.Must(t, hooks.Run(stateDir, strings.NewReader(`{"session_id":"s","hook_event_name":"`+event+`"}`), &answer))
	return answer.String()
}

func TestTheNoticeOfAStallIsGivenOnce(t *testing.T) {
	dir := t.TempDir()
	testenv.Must(t, hooks.LeaveStallNotice(dir, "An earlier run's."))
	answerTo(t, dir, "UserPromptSubmit")
	if answer := answerTo(t, dir, "PostToolUse"); strings.Contains(answer, "earlier") {
		t.Errorf("before any stall the answer is %s", answer)
	}
	testenv.Must(t, hooks.LeaveStallNotice(dir, "It had stalled."))
	for _, want := range []bool{true, false} {
		if answer := answerTo(t, dir, "PostToolUseFailure"); strings.Contains(answer, "It had stalled.") != want {
			t.Errorf("the answer is %q; it should have the notice: %t", answer, want)
		}
	}
}

func TestAHookLeavesASignThatItRan(t *testing.T) {
	dir, start := t.TempDir(), time.Now()
	before := hooks.RanSince(dir, start)
	answerTo(t, dir, "UserPromptSubmit")
	if after, later := hooks.RanSince(dir, start), hooks.RanSince(dir, time.Now().Add(time.Minute)); before || !after || later {
		t.Errorf("it is said to have run before: %t, after: %t, and for a later process: %t", before, after, later)
	}
}
