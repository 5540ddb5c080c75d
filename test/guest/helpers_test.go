// Package guest_test runs the clawguest binary as an operator would.
package guest_test

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

// parallel gives a test a sandbox of its own, and lets it run beside the others.
func parallel(t *testing.T) *sandbox.Sandbox {
	t.Parallel()
	s := sandbox.New(t)
	s.DropRoot()
	return s
}

func alive(pid int) bool {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return err == nil && !strings.Contains(string(stat), ") Z ")
}

func awaitGone(t *testing.T, pid int) {
	t.Helper()
	testenv.Eventually(t, func() error {
		if alive(pid) {
			return fmt.Errorf("process %d is alive", pid)
		}
		return nil
	})
}

// pidIn reads a pid that a script has written to a file.
func pidIn(s *sandbox.Sandbox, name string) int {
	s.T.Helper()
	pid, err := strconv.Atoi(strings.TrimSpace(s.AwaitFile(name, "\n")))
	testenv.Must(s.T, err)
	return pid
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}
