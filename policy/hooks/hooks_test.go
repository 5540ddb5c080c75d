package hooks

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/clawguest/clawguest/internal/cgroup"
	"github.com/clawguest/clawguest/testenv"
)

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
