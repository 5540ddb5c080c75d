package cgroups

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/clawguest/clawguest/testenv"
)

// shimName is the argv[0] under which the test binary joins a group and then
// becomes the real program. cgroup v1 has no way to start a child in a group.
const shimName = "clawguest-test-enter-cgroup"

type plan struct {
	// Join holds the files that take the shim in when it writes 0 to them.
	Join []string
	// Sysbox asks for a cgroup namespace, and a move to its init.scope.
	Sysbox bool
	User   *syscall.Credential
	Path   string
}

// Enter changes cmd, and returns it, so that its program runs in the group from
// its first instruction, under the pid that cmd.Process has. Set any
// SysProcAttr.Credential first: it takes effect once the group has been joined.
// A program that cannot be started gives exit code 127.
func (g *Group) Enter(cmd *exec.Cmd) *exec.Cmd {
	g.t.Helper()
	p := plan{Sysbox: g.leaf != "", Path: cmd.Path}
	for _, dir := range g.dirs {
		// On v1 only the thread that will exec joins, so the shim's others use up no pids.
		name := "tasks"
		if g.v2 {
			name = "cgroup.procs"
		}
		p.Join = append(p.Join, filepath.Join(dir, name))
	}
	if cmd.SysProcAttr != nil {
		attributes := *cmd.SysProcAttr
		p.User, attributes.Credential = attributes.Credential, nil
		cmd.SysProcAttr = &attributes
	}
	encoded, err := json.Marshal(p)
	testenv.Must(g.t, err)
	cmd.Path, err = os.Executable()
	testenv.Must(g.t, err)
	cmd.Args = append([]string{shimName, string(encoded)}, cmd.Args...)
	return cmd
}

// EnterAs is Enter for an ordinary user, whose group id is the same number.
func (g *Group) EnterAs(uid uint32, cmd *exec.Cmd) *exec.Cmd {
	g.t.Helper()
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Credential = &syscall.Credential{Uid: uid, Gid: uid}
	return g.Enter(cmd)
}

// Being in init spares packages a TestMain, and keeps the shim on the main thread.
func init() {
	if len(os.Args) < 3 || os.Args[0] != shimName {
		return
	}
	var p plan
	err := json.Unmarshal([]byte(os.Args[1]), &p)
	if err == nil {
		err = p.become(os.Args[2:])
	}
	fmt.Fprintf(os.Stderr, "cannot start %s in its cgroup: %v\n", p.Path, err)
	os.Exit(127)
}

// become returns only if it fails.
func (p plan) become(args []string) error {
	for _, path := range p.Join {
		if err := join(path); err != nil {
			return err
		}
	}
	if p.Sysbox {
		if err := enterNamespace(); err != nil {
			return err
		}
	}
	if p.User != nil {
		if err := dropRoot(p.User); err != nil {
			return err
		}
	}
	return syscall.Exec(p.Path, args, os.Environ())
}

func join(path string) error { return os.WriteFile(path, []byte("0"), 0) }

func enterNamespace() error {
	if err := unix.Unshare(unix.CLONE_NEWCGROUP | unix.CLONE_NEWNS); err != nil {
		return os.NewSyscallError("unshare", err)
	}
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return os.NewSyscallError("mount --make-rprivate", err)
	}
	if err := unix.Unmount(mountPoint, unix.MNT_DETACH); err != nil {
		return os.NewSyscallError("umount", err)
	}
	if err := unix.Mount("cgroup2", mountPoint, "cgroup2", 0, ""); err != nil {
		return os.NewSyscallError("mount", err)
	}
	return join(mountPoint + "/init.scope/cgroup.procs")
}

func dropRoot(user *syscall.Credential) error {
	var groups []int
	for _, gid := range user.Groups {
		groups = append(groups, int(gid))
	}
	if err := syscall.Setgroups(groups); err != nil {
		return os.NewSyscallError("setgroups", err)
	}
	if err := syscall.Setgid(int(user.Gid)); err != nil {
		return os.NewSyscallError("setgid", err)
	}
	return os.NewSyscallError("setuid", syscall.Setuid(int(user.Uid)))
}
