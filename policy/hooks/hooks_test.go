package hooks

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/clawguest/clawguest/internal/cgroup"
	"github.com/clawguest/clawguest/testenv"
)

const ourCommand = "'/bin/clawguest'" + commandSuffix

func TestRemovalUndoesAnInstall(t *testing.T) {
	for _, old := range []string{"", `{"a":1,"hooks":{"PostToolUse":[{"hooks":[{"command":"theirs"}]}],"Stop":[]}}`} {
		installed, err := targets[1].edit([]byte(old), "'/old/clawguest'"+commandSuffix)
		testenv.Must(t, err)
		moved, err := targets[1].edit(installed, ourCommand)
		testenv.Must(t, err)
		if !json.Valid(moved) || bytes.Count(moved, []byte(commandSuffix)) != len(targets[1].events) || bytes.Contains(moved, []byte("/old/")) {
			t.Errorf("a second install gives %s", moved)
		}
		removed, err := targets[1].edit(moved, "")
		testenv.Must(t, err)
		if got := strings.Join(strings.Fields(string(removed)), ""); got != old {
			t.Errorf("%s is left of %s", got, old)
		}
	}
}

func TestAFileOfAnotherShapeIsRefused(t *testing.T) {
	for _, old := range []string{"{", "[]", `{"hooks":[]}`, `{"hooks":{"PostToolUse":{}}}`} {
		if content, err := targets[1].edit([]byte(old), ourCommand); err == nil {
			t.Errorf("%s would become %s", old, content)
		}
	}
}

func TestEachThingIsSaidOnce(t *testing.T) {
	dir := t.TempDir()
	expect := func(session, event, want string) {
		t.Helper()
		var out strings.Builder
		testenv.Must(t, Run(dir, strings.NewReader(fmt.Sprintf(`{"session_id":%q,"hook_event_name":%q}`, session, event)), &out))
		if got := out.String(); !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%s in %s prints %q, want %q", event, session, got, want)
		}
	}
	testenv.Must(t, errors.Join(WriteNote(dir, "First."), cgroup.CountGuardKill(dir)))
	expect("a", promptEvent, "First.")
	expect("a", promptEvent, "")
	expect("../b", promptEvent, "First.")
	expect("a", sessionEvent, "First.")
	expect("a", toolEvent, "")
	testenv.Must(t, errors.Join(WriteNote(dir, "Second."), cgroup.CountGuardKill(dir)))
	expect("a", toolFailureEvent, "killed for lack of memory")
	expect("a", toolEvent, "")
	expect("c", toolEvent, "")
	expect("a", promptEvent, "Second.")
}
