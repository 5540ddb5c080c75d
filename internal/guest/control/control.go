// Package control carries a command's request to the running guest, over a socket in
// the state folder that only its user can open.
package control

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"net"
	"os"
	"syscall"
	"time"

	"github.com/clawguest/clawguest/internal/system/proc"
	"github.com/clawguest/clawguest/report"
)

const socketName = "control.sock"

// requestTimeout and maxRequestBytes bound what a stuck caller can cost the guest.
const (
	requestTimeout  = 10 * time.Second
	maxRequestBytes = 8 << 20
)

// ErrNoGuest means that nothing listens in the state folder.
var ErrNoGuest = errors.New("no guest is running")

// inFolder calls use with a name for the socket that fits the kernel's 107 bytes,
// however deep the folder is.
func inFolder(stateDir string, use func(socket string) error) error {
	dir, err := os.Open(stateDir)
	if err != nil {
		return err
	}
	defer dir.Close()
	return use(fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), socketName))
}

// Serve answers requests until stop is called. The caller holds the run lock, so
// any socket already there is stale.
func Serve(stateDir string, handle func(Request) report.CommandOutcome) (stop func(), err error) {
	var listener *net.UnixListener
	err = inFolder(stateDir, func(socket string) error {
		_ = os.Remove(socket)
		config := net.ListenConfig{Control: func(_, _ string, conn syscall.RawConn) error {
			// The file takes the socket's mode, so it is never open to others.
			var chmodErr error
			return errors.Join(conn.Control(func(fd uintptr) { chmodErr = syscall.Fchmod(int(fd), 0o600) }), chmodErr)
		}}
		opened, err := config.Listen(context.Background(), "unix", socket)
		listener, _ = opened.(*net.UnixListener)
		return err
	})
	if err != nil {
		return nil, err
	}
	listener.SetUnlinkOnClose(false) // that name was only good inside inFolder
	go accept(listener, handle)
	return func() {
		listener.Close()
		_ = inFolder(stateDir, os.Remove)
	}, nil
}

func accept(listener net.Listener, handle func(Request) report.CommandOutcome) {
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			log.Printf("cannot accept on the control socket: %v", err)
			time.Sleep(100 * time.Millisecond) // out of descriptors, for now
			continue
		}
		go func() {
			defer conn.Close()
			_ = conn.SetReadDeadline(time.Now().Add(requestTimeout))
			var r Request
			if json.NewDecoder(io.LimitReader(conn, maxRequestBytes)).Decode(&r) == nil && (r.Expires.IsZero() || time.Now().Before(r.Expires)) {
				_ = json.NewEncoder(conn).Encode(handle(r))
			}
		}()
	}
}

// Ask sends a request to the running guest, and returns its answer.
func Ask(ctx context.Context, stateDir string, request Request) (answer Answer, err error) {
	var conn net.Conn
	err = inFolder(stateDir, func(socket string) error {
		conn, err = new(net.Dialer).DialContext(ctx, "unix", socket)
		return err
	})
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ECONNREFUSED):
		return answer, ErrNoGuest
	case errors.Is(err, fs.ErrPermission):
		return answer, fmt.Errorf("cannot open the guest's socket in %s; run this as the user that runs the guest", stateDir)
	case err != nil:
		return answer, fmt.Errorf("cannot reach the guest: %w", err)
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	answer.Guest = peer(conn.(*net.UnixConn))
	request.Version = 1
	request.Expires, _ = ctx.Deadline()
	if err = json.NewEncoder(conn).Encode(request); err == nil {
		err = json.NewDecoder(conn).Decode(&answer)
	}
	if err != nil {
		return answer, errors.New("the guest did not answer; clawguest status shows how it stands")
	}
	return answer, nil
}

func peer(conn *net.UnixConn) (id proc.ID) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return id
	}
	_ = raw.Control(func(fd uintptr) { // without it the caller waits on the run lock instead
		if credentials, err := syscall.GetsockoptUcred(int(fd), syscall.SOL_SOCKET, syscall.SO_PEERCRED); err == nil {
			stat, _ := proc.Look(int(credentials.Pid))
			id = stat.ID
		}
	})
	return id
}
