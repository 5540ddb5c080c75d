package hooks

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/clawguest/clawguest/internal/cgroup"
	"github.com/clawguest/clawguest/testenv"
)

func TestOnlyACommandThatRanDuringAKillIsToldOfIt(t *testing.T) {
	dir := t.TempDir()
	hook := func(event, call string) string {
		var out strings.Builder
		testenv.Must(t, Run(dir, strings.NewReader(fmt.Sprintf(`{"session_id":"s","hook_event_name":%q,"tool_use_id":%q}`, event, call)), &out))
		return out.String()
	}
	hook(promptEvent, "")
	printed := hook(toolStartEvent, "early")
	testenv.Must(t, cgroup.CountGuardKill(dir))
	printed += hook(toolStartEvent, "late") + hook(toolEvent, "late")
	if printed != "" {
		t.Errorf("a start, or a command that began after the kill, prints %q", printed)
	}
	if got := hook(toolFailureEvent, "early"); !strings.Contains(got, "while this command ran, so its output") {
		t.Errorf("the command that ran during the kill is told %q", got)
	}
	testenv.Must(t, cgroup.CountGuardKill(dir))
	if got := hook(toolEvent, "unseen"); !strings.Contains(got, "or else before it began") {
		t.Errorf("a command whose start was not seen is told %q", got)
	}
	if left, _ := filepath.Glob(filepath.Join(dir, folder, "call-*")); len(left) > 0 {
		t.Errorf("finished commands leave %v", left)
	}
}
