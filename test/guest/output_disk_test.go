//go:build real

package guest_test

import (
	"path/filepath"
	"testing"

	"github.com/clawguest/clawguest/testenv/sandbox"
)

func TestALogBurstDoesNotFillTheDisk(t *testing.T) {
	s := sandbox.New(t)
	s.MountWorkspace("size=256m")
	burst := `sleep 0.3; dd if=/dev/zero bs=1M count=400 status=none && head -c 128M /dev/zero >"$0/work"`
	s.Do("run", "--log", filepath.Join(s.Workspace, "log"), "--log-limit", "8MiB", "--", "sh", "-c", burst, s.Workspace).Want(0)
	s.ExpectRaised()
}

func TestAWriteToAFullDiskFailsInTheAgent(t *testing.T) {
	s := sandbox.New(t)
	s.MountWorkspace("size=256k")
	s.Shell(`"$CLAWGUEST" run -- seq 200000 >`+filepath.Join(s.Workspace, "out")).Wait().Want(1, "seq: write error: No space left")
}
