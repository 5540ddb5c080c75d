package stdio

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const (
	readBytes = 64 << 10
	// maxQueued limits what is taken from the kernel while the reader of the guest's output has stalled.
	maxQueued = 1 << 20
	// terminalQueue bounds what a terminal holds besides the 4 KiB that it counts as unread.
	terminalQueue = 128 << 10
	// stalledReader is how long a closing relay waits for a reader that takes nothing, if that may be waiting for the guest to exit.
	stalledReader = 3 * time.Second
	writtenPoll   = 10 * time.Millisecond
)

// relay copies a pipe or a terminal that processes write to, to one of the guest's streams. It keeps the last
// tailBytes. When the reader of that stream goes away, the relay closes its source, so that the next write fails.
type relay struct {
	// source is in non-blocking mode.
	source *os.File
	// terminal is the side of a pseudo-terminal that processes get, or nil if source is a pipe.
	terminal *os.File
	// wakeUp is an eventfd that interrupts the goroutine's poll.
	wakeUp *os.File
	done   chan struct{}
	// to belongs to the goroutine, until done is closed.
	to destination
	// passEnd, if set, is asked whether the reader should get its end of file once no process has the pipe open.
	passEnd func() bool
	// lost is [Files.Lost].
	lost func(error)

	// mu guards the rest. It is held across each read, so that a byte is always in the kernel or in recent.
	mu     sync.Mutex
	recent []byte
	tap    func([]byte)
	// editor is nil unless the output may be changed.
	editor Editor
	// queue has been read and not yet written.
	queue [][]byte
	// written counts the bytes that have left the queue.
	written int
	// idle says that no process has the pipe open, and justEnded that passEnd has yet to be asked about that.
	idle, justEnded bool
	// broken says that the reader has gone.
	broken bool
	// closing stops the reading, and abandoned the writing too.
	closing, abandoned bool
}

// newPipeRelay starts to copy from a new pipe.
func newPipeRelay(to *os.File, passEnd func() bool, lost func(error)) (*relay, error) {
	var fds [2]int
	if err := unix.Pipe2(fds[:], unix.O_CLOEXEC); err != nil {
		return nil, fmt.Errorf("cannot make a pipe for the agent's output: %w", err)
	}
	// A process that becomes another user may still open /dev/stdout. No stranger can reach the pipe by that path.
	_ = unix.Fchmod(fds[0], 0o666)
	// Each process gets a writing end of its own from connect.
	unix.Close(fds[1])
	source := os.NewFile(uintptr(fds[0]), "output")
	// Setting this after NewFile keeps the pipe out of Go's poller, which would wake at every write.
	if err := unix.SetNonblock(fds[0], true); err != nil {
		return nil, err
	}
	return startRelay(&relay{source: source, to: newDestination(to), passEnd: passEnd, lost: lost, idle: true})
}

// newTerminalRelay starts to copy from a new pseudo-terminal.
func newTerminalRelay(to *os.File, lost func(error)) (*relay, error) {
	ourSide, agentSide, err := openTerminal()
	if err != nil {
		return nil, fmt.Errorf("cannot open a terminal for the agent: %w; check that /dev/pts is mounted", err)
	}
	return startRelay(&relay{source: ourSide, terminal: agentSide, to: newDestination(to), lost: lost})
}

func startRelay(r *relay) (*relay, error) {
	fd, err := unix.Eventfd(0, unix.EFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("eventfd", err)
	}
	r.wakeUp, r.done = os.NewFile(uintptr(fd), "wake-up"), make(chan struct{})
	go r.run()
	return r, nil
}

func (r *relay) wake() {
	_, _ = r.wakeUp.Write([]byte{1, 0, 0, 0, 0, 0, 0, 0}) // It fails only once the relay has ended.
}

func (r *relay) connect() (file *os.File, release func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.terminal != nil {
		_ = control(r.terminal, func(fd int) error { return unix.SetNonblock(fd, false) }) // The last agent may have set it.
		return r.terminal, func() {}
	}
	if r.broken || r.to.readerGone() {
		return r.to.File, func() {}
	}
	end, err := reopen(r.source, unix.O_WRONLY)
	if err != nil {
		log.Printf("cannot open the output pipe, so the process writes to the guest's stream unseen: %v", err)
		return r.to.File, func() {}
	}
	r.idle = false
	r.wake()
	return end, func() { end.Close() }
}

func (r *relay) run() {
	defer close(r.done)
	buffer := make([]byte, readBytes)
	for {
		r.mu.Lock()
		if r.held() > 0 {
			r.pass(nil)
		}
		if len(r.queue) == 0 && !r.idle && !r.closing && r.held() < MaxHeld {
			r.take(buffer)
		}
		var next []byte
		if len(r.queue) > 0 {
			next = r.queue[0]
		}
		idle, justEnded, closing, abandoned := r.idle, r.justEnded, r.closing, r.abandoned
		held := r.held()
		r.mu.Unlock()

		var err error
		switch {
		case abandoned, closing && next == nil:
			return
		case next != nil:
			err = r.write(next, closing)
		case held > 0:
			err = r.wait(!idle && held < MaxHeld, false, int(heldPoll.Milliseconds()))
			if errors.Is(err, os.ErrDeadlineExceeded) {
				continue
			}
		case justEnded:
			r.endIfWanted()
		default:
			err = r.wait(!idle, false, noTimeout)
		}
		if errors.Is(err, os.ErrDeadlineExceeded) {
			return
		}
		if err != nil {
			r.fail(err)
			return
		}
	}
}

// take reads once into buffer, for the queue, the tail and the tap. The caller holds mu.
func (r *relay) take(buffer []byte) (n int) {
	err := control(r.source, func(fd int) (err error) {
		n, err = unix.Read(fd, buffer)
		return err
	})
	if n <= 0 {
		// A pipe ends with no error, and a terminal with EIO.
		if !wouldBlock(err) {
			r.idle, r.justEnded = true, true
		}
		return 0
	}
	fresh := buffer[max(0, n-tailBytes):n]
	r.recent = append(slices.Delete(r.recent, 0, max(0, len(r.recent)+len(fresh)-tailBytes)), fresh...)
	if r.tap != nil {
		r.tap(buffer[:n])
	}
	r.pass(buffer[:n])
	return n
}

// write passes on the start of the queue, or waits for room.
func (r *relay) write(next []byte, closing bool) error {
	n, err := r.to.writeSome(next)
	r.mu.Lock()
	r.queue[0], r.written = next[n:], r.written+n
	if n == len(next) {
		r.queue = slices.Delete(r.queue, 0, 1)
	}
	r.mu.Unlock()
	switch {
	case !wouldBlock(err):
		return err
	case closing && r.wouldHaveFitted():
		return r.wait(false, true, int(stalledReader.Milliseconds()))
	default:
		return r.wait(false, true, noTimeout)
	}
}

// wouldHaveFitted reports whether the queued bytes fit in the destination pipe. If they do, an agent without
// the guest could have exited before they were read, so the reader may be waiting for that exit.
func (r *relay) wouldHaveFitted() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return unread(r.to.File)+r.queued() <= r.to.capacity()
}

// queued returns the size of the queue. The caller holds mu.
func (r *relay) queued() (size int) {
	for _, chunk := range r.queue {
		size += len(chunk)
	}
	return size
}

// wait returns when the source can be read or the destination written, as asked, or at a wake-up. It fails if the reader has gone.
func (r *relay) wait(toRead, toWrite bool, timeoutMS int) error {
	const source, destination, wakeUp = 0, 1, 2
	fds := []unix.PollFd{source: {Fd: -1}, destination: {Fd: descriptor(r.to.File)}, wakeUp: {Fd: descriptor(r.wakeUp), Events: unix.POLLIN}}
	if toRead {
		fds[source] = unix.PollFd{Fd: descriptor(r.source), Events: unix.POLLIN}
	}
	if toWrite {
		fds[destination].Events = unix.POLLOUT
	}
	ready, err := unix.Poll(fds, timeoutMS)
	switch {
	case errors.Is(err, unix.EINTR):
		return nil
	case err != nil:
		return err
	case ready == 0:
		return os.ErrDeadlineExceeded
	case fds[destination].Revents&^unix.POLLOUT != 0:
		return unix.EPIPE
	case fds[wakeUp].Revents != 0:
		_, err = r.wakeUp.Read(make([]byte, 8))
	}
	return err
}

// endIfWanted gives the reader its end of file, if the agent has closed its stream and goes on.
func (r *relay) endIfWanted() {
	wanted := r.passEnd != nil && r.passEnd()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.justEnded = false
	if wanted && r.idle {
		ReleaseChannels(r.to.File)
		r.to.kind = fileType(r.to.File)
	}
}

// fail closes the source after an error of the destination, so that the next write to it fails too.
func (r *relay) fail(err error) {
	log.Printf("cannot pass on the agent's output: %v", err)
	if r.lost != nil && !errors.Is(err, unix.EPIPE) && !errors.Is(err, unix.ECONNRESET) {
		r.lost(err)
	}
	r.catchUp()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.broken, r.queue = true, nil
	r.source.Close()
}

func (r *relay) setTap(_ Tap, deliver func([]byte)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tap = deliver
}

func (r *relay) backlogged() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.queue) > 0 && unread(r.source) > 0
}

func (r *relay) begin() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.recent = r.recent[:0]
}

// catchUp reads the bytes that are now in the kernel, even if the reader has stalled.
func (r *relay) catchUp() {
	r.mu.Lock()
	defer r.mu.Unlock()
	// A pipe is read in one piece, since a piece that ends within a line lets another writer split that line.
	left, piece := unread(r.source), maxQueued
	if r.terminal != nil {
		left, piece = left+terminalQueue, atomicBytes*4
	}
	for left = min(left, maxQueued-r.queued()-r.held()); left > 0; {
		n := r.take(make([]byte, min(left, piece)))
		if n == 0 {
			break
		}
		left -= n
		r.wake()
	}
}

// awaitWritten returns once what has been printed by now is passed on, or the relay has ended.
func (r *relay) awaitWritten() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for goal, ended := r.written+r.queued()+unread(r.source), false; r.written < goal && !ended; {
		r.mu.Unlock()
		select {
		case <-r.done:
			ended = true
		case <-time.After(writtenPoll):
		}
		r.mu.Lock()
		ended = ended || len(r.queue) == 0 && unread(r.source) == 0
	}
}

func (r *relay) tail() []byte {
	r.catchUp()
	r.mu.Lock()
	defer r.mu.Unlock()
	return dropCutLine(slices.Clone(r.recent))
}

// close writes what has been printed by now. A process that outlives the guest takes over if ctx ends, if the
// reader may be waiting for the guest's exit, or if a background job still has the source open.
func (r *relay) close(ctx context.Context) {
	if r.terminal != nil {
		r.terminal.Close()
	}
	r.catchUp()
	r.endEditing()
	r.set(&r.closing)
	select {
	case <-r.done:
	case <-ctx.Done():
		r.set(&r.abandoned)
		select {
		case <-r.done:
		case <-time.After(stalledReader):
			log.Print("cannot pass on the agent's last output: a write to the guest's stream does not return")
			return
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	defer r.wakeUp.Close()
	defer r.source.Close()
	if r.broken {
		return
	}
	r.take(make([]byte, atomicBytes))
	if len(r.queue) > 0 || !r.idle {
		if err := handOver(slices.Concat(r.queue...), r.source, r.to.File); err != nil {
			log.Printf("cannot pass on the agent's last output: %v", err)
		}
	}
}

// set sets one of the relay's flags, and wakes the goroutine.
func (r *relay) set(flag *bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	*flag = true
	r.wake()
}
