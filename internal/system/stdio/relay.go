package stdio

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// catchUp bounds the wait for a tail when our own reader has stalled.
	catchUp = 250 * time.Millisecond
	// lastWords is how long a closing relay waits on a holder that was not killed,
	// and lastBytes how much it takes from one: the most that a pipe can buffer.
	lastWords = 100 * time.Millisecond
	lastBytes = 1 << 20
)

// relay copies a pipe or a terminal to a writer, and remembers the end.
type relay struct {
	source  *os.File
	conn    syscall.RawConn
	closing atomic.Bool
	done    chan struct{}

	// mu is held across each read, so that a byte is always in the kernel or in tail.
	mu    sync.Mutex
	tail  []byte
	taken int
}

// newRelay needs a source in non-blocking mode.
func newRelay(source *os.File, to io.Writer) (*relay, error) {
	conn, err := source.SyscallConn()
	if err != nil {
		return nil, err
	}
	r := &relay{source: source, conn: conn, done: make(chan struct{})}
	go r.copy(to)
	return r, nil
}

func (r *relay) copy(to io.Writer) {
	defer close(r.done)
	buffer := make([]byte, 64<<10)
	for left := lastBytes; left > 0; {
		closing := r.closing.Load()
		if closing {
			_ = r.source.SetReadDeadline(time.Now().Add(lastWords))
		}
		n, err := r.read(buffer)
		if errors.Is(err, os.ErrDeadlineExceeded) && !closing {
			continue // close woke us
		}
		if n <= 0 {
			return // a terminal ends with EIO, and a pipe with nothing
		}
		if closing {
			left -= n
		}
		// When our reader is gone the output is dropped, rather than the agent killed by SIGPIPE.
		_, _ = to.Write(buffer[:n])
	}
}

func (r *relay) read(buffer []byte) (n int, err error) {
	err = r.conn.Read(func(fd uintptr) bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		var readErr error
		if n, readErr = unix.Read(int(fd), buffer); n > 0 {
			r.taken += n
			fresh := buffer[max(0, n-tailBytes):n]
			r.tail = append(slices.Delete(r.tail, 0, max(0, len(r.tail)+len(fresh)-tailBytes)), fresh...)
		}
		return !errors.Is(readErr, unix.EAGAIN)
	})
	return n, err
}

func (r *relay) forget() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tail = r.tail[:0]
}

// caughtUpTail waits until the bytes now in the kernel have been read.
func (r *relay) caughtUpTail() []byte {
	r.mu.Lock()
	defer r.mu.Unlock()
	target := r.taken
	_ = r.conn.Control(func(fd uintptr) {
		waiting, _ := unix.IoctlGetInt(int(fd), unix.TIOCINQ)
		target += waiting
	})
	for deadline := time.Now().Add(catchUp); r.taken < target && time.Now().Before(deadline); {
		r.mu.Unlock()
		time.Sleep(100 * time.Microsecond)
		r.mu.Lock()
	}
	return slices.Clone(r.tail)
}

// close is called once our own copy of the writing end is closed.
func (r *relay) close(ctx context.Context) {
	r.closing.Store(true)
	_ = r.source.SetReadDeadline(time.Now().Add(lastWords))
	select {
	case <-r.done:
	case <-ctx.Done():
	}
	r.source.Close()
}
