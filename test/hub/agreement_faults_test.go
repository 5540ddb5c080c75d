//go:build real

package hub_test

import (
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

func TestAPausedHubLosesNoGuest(t *testing.T) {
	t.Parallel()
	hub, next := hubWithWebhook(t)
	overGRPC, overHTTP := guestOf(t, hub, "grpc", "c1"), guestOf(t, hub, "http", "c2")
	agent := runAgent(overGRPC)
	runAgent(overHTTP)
	agree(t, hub, overGRPC, sandbox.Running)
	agree(t, hub, overHTTP, sandbox.Running)
	hub.Process.Signal(syscall.SIGSTOP)
	time.Sleep(20 * time.Second)
	hub.Process.Signal(syscall.SIGCONT)
	time.Sleep(5 * time.Second)

	// Events come in order, so a false one would come before this.
	overGRPC.Kill(agent, syscall.SIGKILL)
	expectEvent(t, next(), `"class":"killed"`)
}

func TestAFullDiskAtTheHubLosesNoEvent(t *testing.T) {
	t.Parallel()
	hub, next := hubWithWebhook(t)
	hub.Kill()
	hub.Home.MountWorkspace("size=4m")
	testenv.Must(t, os.RemoveAll(hub.Home.Path("data")))
	testenv.Must(t, os.Symlink(hub.Home.Workspace, hub.Home.Path("data")))
	hub.Start()
	defer hub.Kill()
	lost, well := guestOf(t, hub, "grpc", "lost"), guestOf(t, hub, "grpc", "well")
	run := lost.Start("run", "--", "sleep", "1000")
	agent := runAgent(well)
	agree(t, hub, lost, sandbox.Running)
	agree(t, hub, well, sandbox.Running)

	filler := filepath.Join(hub.Home.Workspace, "filler")
	if err := os.WriteFile(filler, make([]byte, 4<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("filling the disk gave %v", err)
	}
	well.Do("gate").Want(0, "cannot deliver")
	run.Signal(syscall.SIGKILL).Wait()
	hub.Await(t, "lost", sandbox.Has(report.GuestLost))
	time.Sleep(5 * time.Second)
	if status, _ := hub.Call(t, http.MethodGet, "/healthz", ""); status != http.StatusServiceUnavailable {
		t.Errorf("/healthz gives %d", status)
	}

	testenv.Must(t, os.Remove(filler))
	expectEvent(t, next(), `"guest":"lost"`, `"class":"guest_lost"`)
	well.Kill(agent, syscall.SIGKILL)
	expectEvent(t, next(), `"guest":"well"`, `"class":"killed"`)
	if status, _ := hub.Call(t, http.MethodGet, "/healthz", ""); status != http.StatusOK {
		t.Errorf("with room again /healthz gives %d", status)
	}
}

func TestAReadOnlyFolderUnderARun(t *testing.T) {
	t.Parallel()
	hub := sandbox.StartHub(t)
	s := guestOf(t, hub, "grpc", "c1")
	s.DropRoot()
	agent := runAgent(s)
	// One chmod fails if the guest renames a file meanwhile.
	s.Shell("until chmod -R a-w .clawguest; do :; done").Wait().Want(0)
	s.Do("gate").Want(0)
	agree(t, hub, s, sandbox.Running)
	s.Shell("until chmod -R u+w .clawguest; do :; done").Wait().Want(0)
	s.Kill(agent, syscall.SIGKILL)
	agree(t, hub, s, killed)
}
