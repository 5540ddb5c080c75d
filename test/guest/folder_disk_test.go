//go:build real

package guest_test

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

func TestAFullDiskWithNoHub(t *testing.T) {
	s := parallel(t)
	s.MountWorkspace("size=64k")
	s.Setenv("CLAWGUEST_STATE_DIR=" + filepath.Join(s.Workspace, "state"))
	s.Shell("cat /dev/zero > " + s.Workspace + "/filler").Wait()
	s.Do("run", "--", "true").Want(125)
	s.Expect(sandbox.Warns("journal_unwritable"))
	s.Do("doctor").Want(1, "no space left")

	// With its workspace elsewhere the run goes on, and answers from memory.
	run := s.Start("run", "--workspace", s.Dir, "--", "sleep", "1000")
	s.Await(report.Document.Ready)
	s.Do("stop").Want(0, "stopped")
	run.Wait()
}

func TestRootGatesBesideAUsersRun(t *testing.T) {
	testenv.NeedRoot(t, "to act as two users")
	s := sandbox.New(t)
	asRoot := *s
	s.DropRoot()
	dir := s.Checkout("acme/api")
	s.Start("run", "--", "sleep", "1000")
	s.Await(sandbox.Running)
	asRoot.Setenv("SUDO_UID=65534") // as sudo sets it, without which git refuses the checkout
	asRoot.Do("gate", "--agent", "--repo", "acme/api").Want(0)
	// One find fails if the guest renames a file meanwhile.
	equal(t, "root's files", asRoot.Shell("until find .clawguest -user root; do :; done").Wait().Want(0).Stdout, "")
	testenv.Must(t, os.RemoveAll(dir))
	s.Await(sandbox.Has(report.WorkspaceIncomplete))
}

func TestAnotherUserCannotCommandAGuest(t *testing.T) {
	testenv.NeedRoot(t, "to act as two users")
	s, other := sandbox.New(t), sandbox.New(t)
	other.DropRoot()
	other.Setenv("CLAWGUEST_STATE_DIR=" + s.StateDir)
	s.Start("run", "--", "sleep", "1000")
	s.Await(sandbox.Running)
	other.Do("stop").Want(1, "as the user that runs the guest")
	s.Expect(sandbox.Running)
}

func TestAnotherContainerThatSharesTheFolderCommandsTheGuest(t *testing.T) {
	testenv.NeedRoot(t, "to make namespaces")
	s := sandbox.New(t)
	run := s.Start("run", "--", "sleep", "1000")
	s.Await(sandbox.Running)
	inContainer := func(prepare, command string) sandbox.Result {
		return s.Shell(`unshare --mount --pid --fork --mount-proc sh -c '` + prepare + `; "$CLAWGUEST" ` + command + `'`).Wait()
	}
	// The same path, and even a copy of the files, is another folder there.
	inContainer("cp -r .clawguest copy; mount --bind copy .clawguest", "stop").Want(0, "nothing is running")
	s.Expect(sandbox.Running)
	inContainer("mkdir shared; mount --bind .clawguest shared", "stop --state-dir shared").Want(0, "stopped")
	run.Wait()
}

func TestAFrozenDiskDelaysNoReportOfADeath(t *testing.T) {
	testenv.NeedRoot(t, "to freeze a file system")
	s := sandbox.New(t)
	hub := sandbox.StartHub(t)
	hub.Enrol(s, "grpc", "c1")
	s.Shell("truncate -s 16M image && mkfs.ext4 -q image && mkdir disk && mount -o loop image disk").Wait().Want(0)
	defer func() { s.Shell("fsfreeze -u disk; umount -l disk").Wait().Want(0) }()
	s.Setenv("CLAWGUEST_STATE_DIR=" + s.Path("disk/state"))
	s.Start("run", "--restart", "on-failure", "--restart-delay", "1ms", "--", "sleep", "1000")
	agent := sandbox.AgentPID(s.Await(sandbox.Running))

	s.Shell("fsfreeze -f disk").Wait().Want(0)
	s.Kill(agent, syscall.SIGKILL)
	if doc := hub.Await(t, "c1", sandbox.Runs(report.Agent, 1)); doc.LastFailure == nil || doc.LastFailure.Class != report.Killed {
		t.Errorf("the hub's last failure is %+v", doc.LastFailure)
	}
	s.Await(sandbox.Runs(report.Agent, 1))
	s.Shell("fsfreeze -u disk").Wait().Want(0)
	s.AwaitFile("disk/state/journal.jsonl", `"restarts":1`)
}
