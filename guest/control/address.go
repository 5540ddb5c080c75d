// Package control carries a command's request to the running guest, over a socket that
// only its user and root can use.
//
// The socket is abstract, so it outlasts a state folder that is deleted, and needs no room on
// the disk. Its name is derived from the folder's path. A process in another mount namespace,
// such as another container of the pod, knows the folder by another path, and so reads the
// name from a file in the folder.
package control

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/clawguest/clawguest/internal/ancestor"
	"github.com/clawguest/clawguest/internal/proc"
	"github.com/clawguest/clawguest/internal/statefile"
)

const (
	addressFile    = "control.json"
	addressVersion = 1
)

// address is the content of addressFile.
type address struct {
	Version int    `json:"version"`
	Socket  string `json:"socket"`
	// Key shows the guest that a caller can read the folder.
	Key string `json:"key"`
}

func loadAddress(stateDir string) (address, error) {
	return statefile.Load[address](filepath.Join(stateDir, addressFile), addressVersion)
}

// Place tells a folder from every other in the network namespace. The containers of a pod share
// that, and a path means another folder in each, so the mount namespace is part of it.
func Place(dir string) string {
	absolute, _ := filepath.Abs(dir)
	return namespace("self", "mnt") + ancestor.RealPath(absolute)
}

func abstractName(of string) string {
	return fmt.Sprintf("@clawguest/%.16x", sha256.Sum256([]byte(of)))
}

func listen(name string) (net.Listener, error) {
	return new(net.ListenConfig).Listen(context.Background(), "unix", name)
}

// Reserve takes a name until release is called or the process ends. It fails only with [ErrTaken], and release is never nil.
func Reserve(name ...string) (release func(), err error) {
	listener, err := listen(abstractName(fmt.Sprintf("%q", name)))
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return func() {}, ErrTaken
	case err != nil:
		log.Printf("cannot reserve a name, and so does without: %v", err)
		return func() {}, nil
	default:
		return func() { listener.Close() }, nil
	}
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

func (p peer) isSameUser() bool      { return p.uid == os.Geteuid() }
func (p peer) isOurUserOrRoot() bool { return p.uid == 0 || p.isSameUser() }

// mayCommand reports whether the peer needs no key. Another user's namespaces cannot be read, so root's are taken on trust.
func (p peer) mayCommand() bool {
	return p.PID != 0 && (p.uid == 0 && os.Geteuid() != 0 || p.isOurUserOrRoot() && p.shares("mnt"))
}

func (p peer) mayBeGuestOf(stateDir string) bool {
	if p.isOurUserOrRoot() {
		return true
	}
	var folder syscall.Stat_t
	return os.Geteuid() == 0 && syscall.Stat(ancestor.Existing(stateDir), &folder) == nil && p.uid == int(folder.Uid)
}

// shares reports whether the peer is in our namespace of that kind.
func (p peer) shares(kind string) bool {
	return p.PID != 0 && namespace(strconv.Itoa(p.PID), kind) == namespace("self", kind)
}
