package stdio

import (
	"context"
	"errors"
	"io"
	"log"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/clawguest/clawguest/internal/sleep"
)

const (
	// catchUpTimeout limits the wait for a relay that is not being scheduled.
	catchUpTimeout = 2 * time.Second
	// maxAhead limits what is taken from the kernel while the reader of the guest's output has stalled.
	maxAhead = 1 << 20
	// A process that could not be killed may still hold the writing end. So a closing relay ends after
	// drainIdle without output, or after drainBytes, which is the most that it and a pipe can buffer.
	drainIdle  = 100 * time.Millisecond
	drainBytes = maxAhead + 1<<20
	// Small writes that come within burstGap of each other are left to gather for that long. Waking the
	// relay for each one would cost the agent more than the write does.
	burstGap = 200 * time.Microsecond
	// widePipe is the size for a pipe that has filled up, so that the agent need not wait through each pause of the guest's.
	// Others keep their size, since a user's pipes have one allowance across the machine.
	widePipe = 512 << 10
	// terminalQueue bounds what a terminal holds besides the 4 KiB that it counts as unread.
	terminalQueue = 128 << 10
)

// relay copies a pipe or a terminal to one of the guest's streams, and keeps the last tailBytes.
type relay struct {
	source  *os.File
	conn    syscall.RawConn
	closing atomic.Bool
	done    chan struct{}
	// uncounted is how much more than its unread bytes the source may hold.
	uncounted int

	// mu is held across each read, so that a byte is always in the kernel or in tail.
	mu        sync.Mutex
	tail      []byte
	bytesRead int
	// tap, if set, is given each byte as it is read.
	tap func([]byte)
	// writing says that the relay is passing on its last read, and ahead holds what catchUp has read meanwhile.
	writing bool
	ahead   []byte
}

// newRelay starts copying from source, which must be in non-blocking mode.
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
	logged, widened := false, false
	var passedAt time.Time
	for left := drainBytes; left > 0; {
		closing := r.closing.Load()
		if closing {
			_ = r.source.SetReadDeadline(time.Now().Add(drainIdle))
		}
		n, err := r.read(buffer)
		// A deadline passes when close wakes this goroutine, or if it was not scheduled in time.
		if errors.Is(err, os.ErrDeadlineExceeded) && (!closing || r.unread() > 0) {
			continue
		}
		if n <= 0 {
			return // a terminal ends with EIO, and a pipe with nothing
		}
		if closing {
			left -= n
		}
		if n > len(buffer)*3/4 && !widened {
			widened = true
			r.widen()
		}
		burst := n < len(buffer)/2 && time.Since(passedAt) < 2*burstGap
		// When our reader is gone the output is dropped, rather than the agent killed by SIGPIPE.
		if _, err := to.Write(buffer[:n]); err != nil && !logged {
			logged = true
			log.Printf("cannot pass on the agent's output: %v", err)
		}
		if passedAt = time.Now(); burst {
			sleep.Briefly(burstGap)
		}
	}
}

func (r *relay) widen() {
	_ = r.conn.Control(func(fd uintptr) {
		_, _ = unix.FcntlInt(fd, unix.F_SETPIPE_SZ, widePipe) // It fails for a terminal, and once the allowance is spent.
	})
}

// peerClosed reports whether a write failed because either end of its pipe or terminal was closed.
func peerClosed(err error) bool { return errors.Is(err, os.ErrClosed) || errors.Is(err, unix.EPIPE) }

// unread returns the number of bytes that are waiting in the kernel, or 0 if that is unknown.
func (r *relay) unread() (n int) {
	_ = r.conn.Control(func(fd uintptr) {
		// A kernel worker moves a terminal's bytes to where they are counted, and a poll waits for it.
		_, _ = unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
		n, _ = unix.IoctlGetInt(int(fd), unix.TIOCINQ)
	})
	return n
}

func (r *relay) read(buffer []byte) (n int, err error) {
	r.mu.Lock()
	n = copy(buffer, r.ahead)
	if r.ahead, r.writing = r.ahead[n:], n > 0; len(r.ahead) == 0 {
		r.ahead = nil
	}
	r.mu.Unlock()
	if n > 0 {
		return n, nil
	}
	err = r.conn.Read(func(fd uintptr) bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		var readErr error
		n, readErr = r.take(fd, buffer)
		r.writing = n > 0
		return !errors.Is(readErr, unix.EAGAIN)
	})
	return n, err
}

// take reads from the kernel, for the tail and the tap too. The caller holds mu.
func (r *relay) take(fd uintptr, buffer []byte) (int, error) {
	n, err := unix.Read(int(fd), buffer)
	if n <= 0 {
		return 0, err
	}
	r.bytesRead += n
	fresh := buffer[max(0, n-tailBytes):n]
	r.tail = append(slices.Delete(r.tail, 0, max(0, len(r.tail)+len(fresh)-tailBytes)), fresh...)
	if r.tap != nil {
		r.tap(buffer[:n])
	}
	return n, nil
}

func (r *relay) setTap(tap func([]byte)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tap = tap
}

func (r *relay) backlogged() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.writing && r.unread() > 0
}

func (r *relay) resetTail() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tail = r.tail[:0]
}

// catchUp returns once the bytes now in the kernel have been read. It reads them itself if
// the relay is in a write, which lasts for as long as the reader likes.
func (r *relay) catchUp() {
	r.mu.Lock()
	defer r.mu.Unlock()
	target := r.bytesRead + r.unread() + r.uncounted
	for deadline := time.Now().Add(catchUpTimeout); r.bytesRead < target && time.Now().Before(deadline); {
		switch unread := r.unread(); {
		case unread == 0:
			return
		case !r.writing:
			r.mu.Unlock()
			time.Sleep(100 * time.Microsecond)
			r.mu.Lock()
		case r.readAhead(min(target-r.bytesRead, unread)) == 0:
			return
		}
	}
}

// readAhead reads up to size bytes for the relay to pass on later, and returns how many it got. The caller holds mu.
func (r *relay) readAhead(size int) (n int) {
	buffer := make([]byte, min(size, maxAhead-len(r.ahead)))
	_ = r.conn.Control(func(fd uintptr) { n, _ = r.take(fd, buffer) }) // A closed source has nothing to read.
	r.ahead = append(r.ahead, buffer[:n]...)
	return n
}

// caughtUpTail returns the tail, with the bytes that are now in the kernel.
func (r *relay) caughtUpTail() []byte {
	r.catchUp()
	r.mu.Lock()
	defer r.mu.Unlock()
	return dropCutLine(slices.Clone(r.tail))
}

// close copies what is left, for as long as ctx allows. The caller closes its writing ends first.
func (r *relay) close(ctx context.Context) {
	r.closing.Store(true)
	_ = r.source.SetReadDeadline(time.Now().Add(drainIdle))
	select {
	case <-r.done:
	case <-ctx.Done():
	}
	r.source.Close()
}
