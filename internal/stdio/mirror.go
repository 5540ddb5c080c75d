package stdio

import (
	"bytes"
	"errors"
	"io"
	"log"
	"os"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// mirrorBytes is how much waits in a mirror's copy. A pipe wakes its writer only if it was full, so this
	// is small enough for the copy to be full whenever the source is.
	mirrorBytes = 32 << 10
	// While bytes wait in the copy, it is also checked at intervals that double from firstRecheck to lastRecheck.
	firstRecheck, lastRecheck = time.Millisecond, time.Second
)

// mirror lets the guest see what processes read from a pipe or a socket. They read a copy, which is another
// channel of the same kind. A byte leaves the source only once it has been read from the copy. So the writer is
// held up as it would be without the guest, and what no process reads is still there for the next reader.
type mirror struct {
	source *channel
	// own is the guest's end of the copy. That of a pipe becomes a reading end when the source has ended.
	own int
	// reader is the processes' end, for as long as the guest keeps that open. It may be nil.
	reader *os.File
	// deliver is given each byte before any process can read it.
	deliver func([]byte)
	// stopsAtEnd says that the mirror stops once it has passed the end of file on.
	stopsAtEnd bool

	// events is an epoll descriptor, and wakeUp an eventfd in it.
	events, wakeUp int
	stopping       atomic.Bool
	done           chan struct{}

	// The rest belongs to the goroutine, until done is closed.

	// copied is the start of the source, as far as it has been written to the copy. delivered counts from the same place.
	copied    []byte
	delivered int
	buffer    []byte
	// endPassed says that the copy has been given its end of file, and finished that the source is closed.
	endPassed, finished bool
}

// startMirror puts a copy of source in the place of file's descriptor. All that is done to that descriptor
// afterwards, such as passing it on or releasing it, is therefore done to the copy.
func startMirror(file *os.File, source *channel, deliver func([]byte)) (*mirror, error) {
	theirs, own, err := makeCopy(source)
	if err != nil {
		return nil, err
	}
	defer unix.Close(theirs)
	m, err := newMirror(source, own, deliver)
	if err != nil {
		unix.Close(own)
		return nil, err
	}
	fd, flags := int(descriptor(file)), unix.O_CLOEXEC
	if IsInherited(fd) {
		flags = 0
	}
	_ = unix.Dup3(theirs, fd, flags) // It fails only on a bad descriptor.
	m.reader = file
	mirrored.Store(fileName(fd), fileName(source.fd))
	go m.run()
	return m, nil
}

// makeCopy returns the two ends of a new channel of the source's kind.
func makeCopy(source *channel) (theirs, own int, err error) {
	var ends [2]int
	if source.isPipe() {
		err = unix.Pipe2(ends[:], unix.O_CLOEXEC)
	} else {
		ends, err = unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	}
	if err != nil {
		return 0, 0, err
	}
	if source.isPipe() {
		_, _ = unix.FcntlInt(uintptr(ends[1]), unix.F_SETPIPE_SZ, mirrorBytes) // A larger one is only slower.
		// A process that becomes another user may still open /dev/stdin.
		_ = unix.Fchmod(ends[0], 0o666)
	}
	// Neither call can fail on a new descriptor.
	flags, _ := unix.FcntlInt(uintptr(source.fd), unix.F_GETFL, 0)
	_ = unix.SetNonblock(ends[0], flags&unix.O_NONBLOCK != 0)
	_ = unix.SetNonblock(ends[1], true)
	return ends[0], ends[1], nil
}

func newMirror(source *channel, own int, deliver func([]byte)) (*mirror, error) {
	events, eventsErr := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	wakeUp, wakeUpErr := unix.Eventfd(0, unix.EFD_CLOEXEC)
	err := errors.Join(eventsErr, wakeUpErr)
	// The source stays readable while its bytes wait in the copy, so only an edge shows that more have come.
	const edges = unix.EPOLLIN | unix.EPOLLOUT | unix.EPOLLRDHUP | unix.EPOLLET
	for _, fd := range []int{source.fd, own, wakeUp} {
		err = errors.Join(err, unix.EpollCtl(events, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: edges}))
	}
	if err != nil {
		unix.Close(events)
		unix.Close(wakeUp)
		return nil, err
	}
	return &mirror{source: source, own: own, deliver: deliver, events: events, wakeUp: wakeUp, done: make(chan struct{}), buffer: make([]byte, 2*mirrorBytes)}, nil
}

// run returns when the mirror is stopped, or when no process has the copy open.
func (m *mirror) run() {
	defer close(m.done)
	events := make([]unix.EpollEvent, 3)
	for pause := firstRecheck; ; pause = min(2*pause, lastRecheck) {
		// These come before the step, so that it accounts for all that was read.
		stopping, unused := m.stopping.Load(), m.readersGone()
		moved, err := m.step()
		if err != nil || unused {
			m.finish()
			return
		}
		if stopping || m.stopsAtEnd && m.endPassed {
			return
		}
		timeout := noTimeout
		if moved {
			pause = firstRecheck
		}
		if len(m.copied) > 0 || moved {
			timeout = int(pause.Milliseconds())
		}
		_, _ = unix.EpollWait(m.events, events, timeout) // An interruption only brings the next step forward.
	}
}

// step consumes what has been read from the copy, and then tops that up. It fails if the copy has been closed.
func (m *mirror) step() (moved bool, err error) {
	read := len(m.copied) - m.unread()
	start, sourceErr := m.source.peek(m.buffer[:read+mirrorBytes])
	if !bytes.HasPrefix(start, m.copied) {
		// Another process has read from the source, so the copy is out of date.
		m.withdraw()
		m.copied, m.delivered, read = m.copied[:0], 0, 0
	}
	if read > 0 {
		_, _ = m.source.take(start[:read]) // The next peek has any error.
		m.copied, m.delivered, start = append(m.copied[:0], m.copied[read:]...), m.delivered-read, start[read:]
	}
	if len(start) > m.delivered {
		m.deliver(start[m.delivered:])
		m.delivered = len(start)
	}
	written, err := m.write(start[len(m.copied):])
	m.copied = append(m.copied, start[len(m.copied):][:written]...)
	if !m.endPassed && (sourceErr != nil || m.source.endsAfter(len(m.copied))) {
		m.passEnd()
	}
	if err == nil && !m.source.isPipe() {
		err = m.passBack()
	}
	return read > 0 || written > 0, err
}

// unread returns how many of the copied bytes may still be in the copy.
func (m *mirror) unread() int {
	fd := m.own
	if !m.source.isPipe() {
		fd = int(descriptor(m.reader))
	}
	if n, err := unix.IoctlGetInt(fd, unix.TIOCINQ); err == nil {
		return min(n, len(m.copied))
	}
	// The other end of a socket shows only whether all has been read. It has an error if that end was closed before then.
	if queued, err := unix.IoctlGetInt(m.own, unix.TIOCOUTQ); err == nil && queued == 0 && eventsOf(m.own, 0)&unix.POLLERR == 0 {
		return 0
	}
	return len(m.copied)
}

// write returns how much of p the copy has taken.
func (m *mirror) write(p []byte) (n int, err error) {
	switch {
	case len(p) == 0, m.endPassed:
	case m.source.isPipe():
		n, err = unix.Write(m.own, p)
	default:
		n, err = unix.SendmsgN(m.own, p, nil, nil, unix.MSG_NOSIGNAL)
	}
	if wouldBlock(err) {
		err = nil
	}
	return max(n, 0), err
}

// withdraw empties the copy.
func (m *mirror) withdraw() {
	stale := make([]byte, len(m.copied))
	if !m.source.isPipe() {
		_, _ = receive(int(descriptor(m.reader)), stale, 0) // It fails if the guest has released that end.
		return
	}
	if reader, err := m.openReader(); err == nil {
		_, _ = unix.Read(reader, stale) // It fails if the copy is empty.
		unix.Close(reader)
	}
}

// openReader opens a reading end of a copy that is a pipe.
func (m *mirror) openReader() (fd int, err error) {
	return unix.Open(descriptorPath(m.own), unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
}

// passEnd gives the copy its end of file.
func (m *mirror) passEnd() {
	m.endPassed = true
	if !m.source.isPipe() {
		_ = unix.Shutdown(m.own, unix.SHUT_WR) // It fails only if the other end is closed.
		return
	}
	// A reading end still shows how much is unread. Without one, own is -1 and nothing more is consumed.
	reader, _ := m.openReader()
	unix.Close(m.own)
	m.own = reader
}

// passBack passes on what a process has written to a stdin that is a socket. It fails if the copy was closed with bytes unread.
func (m *mirror) passBack() error {
	for {
		written, err := receive(m.own, m.buffer, unix.MSG_PEEK)
		if len(written) == 0 {
			if errors.Is(err, io.EOF) {
				return nil
			}
			return err
		}
		n, err := unix.SendmsgN(m.source.fd, written, nil, nil, unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL)
		switch {
		case wouldBlock(err):
			return nil
		case err != nil:
			return unix.Shutdown(m.own, unix.SHUT_RD)
		}
		if _, err := receive(m.own, written[:n], 0); err != nil {
			return err
		}
	}
}

// readersGone reports whether no process has the copy open. After the end of file that can look the same, and no longer matters to the writer.
func (m *mirror) readersGone() bool {
	return !m.endPassed && eventsOf(m.own, 0)&(unix.POLLERR|unix.POLLHUP) != 0
}

// finish closes the source, so that its writer finds out, and the copy.
func (m *mirror) finish() {
	m.source.close()
	unix.Close(m.own)
	m.finished = true
}

// close releases the guest's end of the copy. If a background job still has that open, a process that outlives the guest takes over.
func (m *mirror) close() {
	m.stopping.Store(true)
	_, _ = unix.Write(m.wakeUp, []byte{1, 0, 0, 0, 0, 0, 0, 0}) // It cannot fail.
	<-m.done
	unix.Close(m.events)
	unix.Close(m.wakeUp)
	Release(int(descriptor(m.reader)))
	if m.finished {
		return
	}
	defer m.finish()
	if !m.endPassed && !m.readersGone() {
		if err := m.handOver(); err != nil {
			log.Printf("cannot pass on more input to the agent's background jobs: %v", err)
		}
	}
}

// lateMirrorRole is the first argument that makes the late relay carry on for a mirror. The second is how many
// bytes have been copied. Its stdin is the source, and descriptor 3 is the guest's end of the copy.
const lateMirrorRole = "input"

func (m *mirror) handOver() error {
	null, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer null.Close()
	files := []uintptr{uintptr(m.source.fd), null.Fd(), null.Fd(), uintptr(m.own)}
	return startLateRelay(files, lateMirrorRole, strconv.Itoa(len(m.copied)))
}

func init() {
	if len(os.Args) == 3 && os.Args[0] == lateRelayName && os.Args[1] == lateMirrorRole {
		copied, _ := strconv.Atoi(os.Args[2])
		mirrorLate(copied)
		os.Exit(0)
	}
}

// mirrorLate runs a mirror until the source has ended or the copy is closed.
func mirrorLate(copied int) {
	source, err := openChannel(os.Stdin)
	if err != nil {
		return
	}
	m, err := newMirror(source, 3, func([]byte) {})
	if err != nil {
		return
	}
	start, _ := source.peek(make([]byte, mirrorBytes))
	m.copied = start[:min(max(copied, 0), len(start))]
	m.delivered, m.stopsAtEnd = len(m.copied), true
	m.run()
}
