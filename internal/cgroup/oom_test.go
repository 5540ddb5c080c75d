package cgroup

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/clawguest/clawguest/testenv"
)

func TestAChangeDuringACheckCausesAnother(t *testing.T) {
	path := filepath.Join(t.TempDir(), "memory.events")
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
	defer cancel()
	if err := watchEventsFile(ctx, path, func() {}); err == nil || ctx.Err() != nil {
		t.Fatalf("a file that cannot be watched gives %v, so polling would not take over", err)
	}
	testenv.Must(t, os.WriteFile(path, nil, 0o600))
	checks := 0
	err := watchEventsFile(ctx, path, func() {
		checks++
		if checks == 5 {
			cancel()
		}
		testenv.Must(t, os.WriteFile(path, []byte("oom_kill 1\n"), 0o600))
	})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("after %d checks the watch ends with %v", checks, err)
	}
}
