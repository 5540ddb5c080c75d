//go:build real

package probes

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/checkouts"
)

func TestFullDisk(t *testing.T) {
	testenv.NeedRoot(t, "to mount a small disk")
	server := checkouts.Serve(t, "acme/api")
	checkouts.Shell(t, filepath.Join(server.Root, "acme/api.git"), "head -c 4000000 /dev/urandom >big; git add big; git commit -qm big")
	g := cloning(t, server.URL, checkouts.Token, "acme/api")
	testenv.Must(t, syscall.Mount("tmpfs", g.Workspace, "tmpfs", 0, "size=1m"))
	defer func() { testenv.Must(t, syscall.Unmount(g.Workspace, syscall.MNT_DETACH)) }()

	result := g.Check(t.Context())
	expect(t, result, "repo acme/api", report.Fail, "disk")
	expect(t, result, "disk", report.Warn, "disk_low")
	expectEntries(t, g.Workspace, 0)

	_ = os.WriteFile(filepath.Join(g.Workspace, "fill"), make([]byte, 2<<20), 0o644)
	result = g.Check(t.Context())
	expect(t, result, "disk", report.Fail, "disk")
	if file := result.Capabilities[report.CapabilityFile]; file.State != report.Unavailable {
		t.Errorf("on a full disk the file capability is %+v", file)
	}
}
