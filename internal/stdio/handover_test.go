package stdio

import (
	"os"
	"testing"
	"time"

	"github.com/clawguest/clawguest/testenv"
)

func TestAFilterThatDrainsWhileItIsLookedForLosesNothing(t *testing.T) {
	for _, output := range []string{"line\n", ""} {
		source, filter, err := os.Pipe()
		testenv.Must(t, err)
		t.Cleanup(func() { _, _ = source.Close(), filter.Close() })
		wait := lateWait{source, time.Millisecond, lateTotal, func(*os.File) bool {
			_, err := filter.WriteString(output)
			testenv.Must(t, err)
			return false
		}}
		if got, want := wait.more(), output != ""; got != want {
			t.Errorf("after the output %q, more is %t, want %t", output, got, want)
		}
	}
}
