// Package control carries a command's request to the running guest, over a socket that
// only its user and root can use.
//
// The guest listens at two addresses. One is a file in the state folder, which other
// containers that share the folder can reach. The other is abstract, and so outlasts a
// folder that is deleted, and needs no room on the disk.
package control

import (
	"crypto/sha256"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/clawguest/clawguest/internal/ancestor"
	"github.com/clawguest/clawguest/internal/proc"
)

const socketName = "control.sock"

// inFolder calls use with a name for the socket's file that fits the kernel's 107 bytes,
// however deep the folder is.
func inFolder(stateDir string, use func(socket string) error) error {
	dir, err := os.Open(stateDir)
	if err != nil {
		return err
	}
	defer dir.Close()
	return use(fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), socketName))
}

// abstractName stands for the folder's path. The containers of a pod share abstract
// names, and a path means another folder in each, so the mount namespace is part of it.
func abstractName(stateDir string) string {
	absolute, _ := filepath.Abs(stateDir)
	sum := sha256.Sum256([]byte(namespace("self", "mnt") + ancestor.RealPath(absolute)))
	return fmt.Sprintf("@clawguest/%x", sum[:16])
}

func namespace(pid, kind string) string {
	name, _ := os.Readlink("/proc/" + pid + "/ns/" + kind) // it is empty for another user's process
	return name
}

// peer is the process at the other end. Its PID is 0 if it is in another pid namespace.
type peer struct {
	proc.Stat
	uid int
}

func peerOf(conn net.Conn) peer {
	other := peer{uid: -1}
	raw, err := conn.(*net.UnixConn).SyscallConn()
	if err != nil {
		return other
	}
	_ = raw.Control(func(fd uintptr) { // an unknown peer is trusted with nothing
		if credentials, err := syscall.GetsockoptUcred(int(fd), syscall.SOL_SOCKET, syscall.SO_PEERCRED); err == nil {
			other.Stat, _ = proc.Look(int(credentials.Pid))
			other.uid = int(credentials.Uid)
		}
	})
	return other
}

// An abstract socket has no permissions, so each end checks the other as the folder's permissions would.

func (p peer) mayCommand() bool {
	return p.PID != 0 && (p.uid == 0 && os.Geteuid() != 0 || (p.uid == 0 || p.uid == os.Geteuid()) && p.shares("mnt"))
}

func (p peer) mayBeGuestOf(stateDir string) bool {
	if p.uid == os.Geteuid() {
		return p.PID != 0
	}
	var folder syscall.Stat_t
	return p.PID != 0 && os.Geteuid() == 0 && syscall.Stat(ancestor.Existing(stateDir), &folder) == nil && p.uid == int(folder.Uid)
}

// shares reports whether the peer is in our namespace of that kind.
func (p peer) shares(kind string) bool {
	return p.PID != 0 && namespace(strconv.Itoa(p.PID), kind) == namespace("self", kind)
}
