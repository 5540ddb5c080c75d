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

	"github.com/clawguest/clawguest/guest/journal"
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

// Listens reports whether a guest has the folder's socket.
func Listens(stateDir string) bool {
	conn, _, err := dial(context.Background(), stateDir)
	if err == nil {
		conn.Close()
	}
	return err == nil || errors.Is(err, ErrSilent)
}

// dial connects to the folder's guest, and returns the key that the folder holds, if any.
func dial(ctx context.Context, stateDir string) (conn net.Conn, key string, err error) {
	stored, loadErr := loadAddress(stateDir)
	conn, err = dialName(ctx, abstractName(Place(stateDir)), stateDir)
	if errors.Is(err, ErrNoGuest) && stored.Socket != "" && journal.GuestRuns(stateDir) {
		// Without the lock, the folder would be a copy of that guest's.
		conn, err = dialName(ctx, stored.Socket, stateDir)
	}
	if errors.Is(loadErr, fs.ErrPermission) && (err != nil || !peerOf(conn).isSameUser()) {
		if err == nil {
			conn.Close()
		}
		return nil, "", fmt.Errorf("cannot read %s; run this as the user that runs the guest", stateDir)
	}
	return conn, stored.Key, err
}

func dialName(ctx context.Context, name, stateDir string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", name)
	switch {
	case err == nil && peerOf(conn).mayBeGuestOf(stateDir):
		return conn, nil
	case err == nil:
		conn.Close()
		return nil, ErrNoGuest
	case errors.Is(err, syscall.ECONNREFUSED):
		return nil, ErrNoGuest
	case errors.Is(err, syscall.EAGAIN):
		// So many have called that its queue is full.
		return nil, ErrSilent
	default:
		return nil, fmt.Errorf("cannot reach the guest: %w", err)
	}
}

// Ask sends a request to the running guest, and returns its answer. A stop resumes a guest
// that is paused, and its caller must then call [Answer.AwaitEnd]. An [Append] that fails with
// [ErrSilent] waits in the socket, and takes effect if the guest goes on.
func Ask(ctx context.Context, stateDir string, request Request) (answer Answer, err error) {
	conn, key, err := dial(ctx, stateDir)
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
	answer.Guest = guest.ID
	if guest.Stopped && request.Action == report.ActionStop {
		guest.Signal(syscall.SIGCONT)
	} else if guest.Stopped && request.Action != Append {
		return answer, paused(guest)
	}
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	request.Version, request.Key = 1, key
	// Reports are worth having however late the guest reads them.
	if request.Action != Append {
		request.Expires, _ = ctx.Deadline()
	}
	err = json.NewEncoder(conn).Encode(request)
	if err == nil && guest.Stopped && request.Action == Append {
		return answer, paused(guest)
	}
	if err == nil {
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

func paused(guest peer) error {
	return fmt.Errorf("%w, since it is paused; resume it with kill -CONT %d", ErrSilent, guest.PID)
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
