package control

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"syscall"
	"time"

	"github.com/clawguest/clawguest/report"
)

var (
	// ErrNoGuest means that nothing listens for the state folder.
	ErrNoGuest = errors.New("no guest is running")
	// ErrSilent means that the guest is there, and is paused or stuck.
	ErrSilent = errors.New("the guest does not answer")
	// ErrHungUp means that the guest closed the connection, as it does when it exits.
	ErrHungUp = errors.New("the guest did not answer; clawguest status shows how it stands")
)

// Listens reports whether a guest has the folder's abstract name.
func Listens(stateDir string) bool {
	conn, err := dialAbstract(stateDir)
	if err == nil {
		conn.Close()
	}
	return err == nil || errors.Is(err, syscall.EAGAIN)
}

func dialAbstract(stateDir string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(context.Background(), "unix", abstractName(stateDir))
	if err == nil && !peerOf(conn).mayBeGuestOf(stateDir) {
		conn.Close()
		return nil, syscall.ECONNREFUSED
	}
	return conn, err
}

func dial(ctx context.Context, stateDir string) (conn net.Conn, err error) {
	err = inFolder(stateDir, func(socket string) error {
		conn, err = new(net.Dialer).DialContext(ctx, "unix", socket)
		return err
	})
	if err == nil {
		return conn, nil
	}
	if conn, err := dialAbstract(stateDir); err == nil {
		return conn, nil
	}
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ECONNREFUSED), errors.Is(err, syscall.ENOTDIR):
		return nil, ErrNoGuest
	case errors.Is(err, syscall.EAGAIN):
		// So many have called that its queue is full.
		return nil, ErrSilent
	case errors.Is(err, fs.ErrPermission):
		return nil, fmt.Errorf("cannot open the guest's socket in %s; run this as the user that runs the guest", stateDir)
	default:
		return nil, fmt.Errorf("cannot reach the guest: %w", err)
	}
}

// Ask sends a request to the running guest, and returns its answer. A stop resumes a guest
// that is paused, and its caller must then call [Answer.AwaitEnd].
func Ask(ctx context.Context, stateDir string, request Request) (answer Answer, err error) {
	conn, err := dial(ctx, stateDir)
	if err != nil {
		return answer, err
	}
	defer func() {
		if answer.conn == nil {
			conn.Close()
		}
	}()
	guest := peerOf(conn)
	answer.SamePIDs = guest.shares("pid")
	if answer.Guest = guest.ID; guest.Stopped && request.Action == report.ActionStop {
		guest.Signal(syscall.SIGCONT)
	} else if guest.Stopped {
		return answer, fmt.Errorf("%w, since it is paused; resume it with kill -CONT %d", ErrSilent, guest.PID)
	}
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	request.Version = 1
	request.Expires, _ = ctx.Deadline()
	if err = json.NewEncoder(conn).Encode(request); err == nil {
		err = json.NewDecoder(conn).Decode(&answer)
	}
	switch {
	case err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded):
		return answer, fmt.Errorf("%w; if it stays so, end it with SIGKILL, and a new run adopts its agent", ErrSilent)
	case err != nil:
		return answer, ErrHungUp
	case answer.HeldOpen:
		answer.conn = conn
	}
	return answer, nil
}

// AwaitEnd returns once the guest that took a stop has let go of the folder, or ctx ends. It reports
// whether it could tell. The run lock cannot, since a new run may take that at once.
func (a Answer) AwaitEnd(ctx context.Context) bool {
	if a.conn != nil {
		defer a.conn.Close()
		defer context.AfterFunc(ctx, func() { a.conn.Close() })()
		_, _ = io.Copy(io.Discard, a.conn) // any end will do
		// Its exit follows at once, unless it stays to deliver.
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, 500*time.Millisecond)
		defer cancel()
	}
	visible := a.Guest.PID != 0 && a.Guest.PID != os.Getpid()
	if visible {
		a.Guest.Await(ctx)
	}
	return visible || a.conn != nil
}
