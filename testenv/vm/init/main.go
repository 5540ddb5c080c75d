// Init is process 1 of the test VM. It readies the machine, runs the command in
// its job file, prints the result line and powers off.
package main

import (
	"encoding/json"
	"fmt"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

func main() {
	if os.Getpid() != 1 {
		fmt.Fprintln(os.Stderr, "init: this program is only for the VM that vm.Run starts")
		os.Exit(2)
	}
	result := "pass"
	if err := run(); err != nil {
		result = "fail: " + err.Error()
	}
	fmt.Printf("\nvm result: %s\n", result)
	// This is tcdrain: what is still in the serial port's queue would be lost.
	_ = unix.IoctlSetInt(unix.Stdout, unix.TCSBRK, 1)
	// QEMU's -no-reboot makes this the end, with no need for ACPI.
	_ = unix.Reboot(unix.LINUX_REBOOT_CMD_RESTART)
}

func run() error {
	if err := mountAll(); err != nil {
		return err
	}
	if err := os.WriteFile("/sys/fs/cgroup/cgroup.subtree_control", []byte("+memory +pids +cpu"), 0); err != nil {
		return err
	}
	if err := raiseLoopback(); err != nil {
		return fmt.Errorf("cannot bring up loopback: %w", err)
	}
	data, err := os.ReadFile("/job.json")
	if err != nil {
		return err
	}
	var job struct{ Args, Env []string }
	if err := json.Unmarshal(data, &job); err != nil {
		return err
	}
	pid, err := syscall.ForkExec(job.Args[0], job.Args, &syscall.ProcAttr{Dir: "/tmp", Env: job.Env, Files: []uintptr{0, 1, 2}})
	if err != nil {
		return fmt.Errorf("cannot start %s: %w", job.Args[0], err)
	}
	return reapUntil(pid)
}

func mountAll() error {
	for _, m := range []struct{ kind, path, options string }{
		{"proc", "/proc", ""},
		{"sysfs", "/sys", ""},
		{"cgroup2", "/sys/fs/cgroup", ""},
		{"devtmpfs", "/dev", ""},
		{"devpts", "/dev/pts", "ptmxmode=0666"},
		{"tmpfs", "/tmp", "mode=1777"},
		{"tmpfs", "/var/tmp", "mode=1777"},
		{"tmpfs", "/root", "mode=0700"},
	} {
		if err := os.MkdirAll(m.path, 0o755); err != nil {
			return err
		}
		if err := unix.Mount(m.kind, m.path, m.kind, 0, m.options); err != nil {
			return fmt.Errorf("cannot mount %s: %w", m.path, err)
		}
	}
	return nil
}

func raiseLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}

// reapUntil also reaps orphans, as any init must.
func reapUntil(pid int) error {
	for {
		var status unix.WaitStatus
		switch reaped, err := unix.Wait4(-1, &status, 0, nil); {
		case err != nil && err != unix.EINTR:
			return err
		case reaped != pid:
		case status.Signaled():
			return fmt.Errorf("the tests were ended by signal %d", status.Signal())
		case status.ExitStatus() != 0:
			return fmt.Errorf("the tests exited with %d", status.ExitStatus())
		default:
			return nil
		}
	}
}
