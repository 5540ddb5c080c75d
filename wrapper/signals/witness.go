package signals

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/clawguest/clawguest/internal/sleep"
	"github.com/clawguest/clawguest/internal/stdio"
)

// witnessName is the argv[0] that makes this program a witness. It lacks the word
// clawguest, so that `pkill -f clawguest` does not pass for a signal to the group.
const witnessName = "signal-witness"

const (
	// marker is a signal that the witness echoes, to show that it has reported all earlier ones.
	marker = syscall.Signal(lastSignal)
	// answerTimeout bounds the wait for that echo. The witness and the guest count as having received
	// the same signal if they received it less than recent apart.
	answerTimeout, recent = time.Second, 2 * time.Second
)

// init runs the witness, so that every program that links this package can start one. It writes
// the number of each signal that it gets to its stdin, which is a socket, and exits when that closes.
func init() {
	if len(os.Args) != 1 || os.Args[0] != witnessName {
		return
	}
	caught := make(chan os.Signal, 2*lastSignal)
	signal.Notify(caught, append(Forwarded(), marker)...)
	stdio.Release(stdio.ExtraDescriptors()...)
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(0)
	}()
	for received := os.Signal(marker); ; received = <-caught {
		if received == marker {
			awaitHandlers()
		}
		_, _ = os.Stdin.Write([]byte{byte(received.(syscall.Signal))}) // It fails only once the guest has gone.
	}
}

// awaitHandlers waits for any other thread that is still in the handler of an earlier signal, by making
// a call on every thread. Go cannot do that in a build with cgo, which only gives the threads some time.
func awaitHandlers() {
	_, _, errno := syscall.AllThreadsSyscall(syscall.SYS_GETPID, 0, 0, 0)
	if errno != 0 {
		time.Sleep(10 * time.Millisecond)
	}
}

// Witness is an idle process in the guest's process group. The agent is in that group too, so it has already had
// a signal that the witness gets, such as Ctrl-C, and must not be sent that again. The guest could not tell such a
// signal from one for itself alone in any other way. The methods of a nil Witness see nothing.
type Witness struct {
	process  *os.Process
	socket   *os.File
	answered chan struct{}
	gone     chan struct{}

	// asking is held for each question.
	asking sync.Mutex
	// mu guards the rest.
	mu sync.Mutex
	// seen holds when each signal last came, until Reached asks for it. stoppedAt is when one last asked to stop.
	seen       map[syscall.Signal]time.Time
	stoppedAt  time.Time
	stopSignal syscall.Signal
}

// StartWitness starts one with start, and returns once it is ready.
func StartWitness(ctx context.Context, start func(*exec.Cmd) error) (*Witness, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return nil, os.NewSyscallError("socketpair", err)
	}
	ours, theirs := os.NewFile(uintptr(pair[0]), "witness"), os.NewFile(uintptr(pair[1]), "guest")
	cmd := &exec.Cmd{Path: "/proc/self/exe", Args: []string{witnessName}, Env: []string{"GOMAXPROCS=1", "GORACE=atexit_sleep_ms=0"}, Dir: "/", Stdin: theirs}
	err = start(cmd)
	theirs.Close()
	if err != nil {
		ours.Close()
		return nil, err
	}
	w := &Witness{process: cmd.Process, socket: ours, answered: make(chan struct{}, 1), gone: make(chan struct{}), seen: map[syscall.Signal]time.Time{}}
	go w.listen()
	select {
	case <-w.answered:
		return w, nil
	case <-w.gone:
		err = errors.New("it ended at once")
	case <-ctx.Done():
		err = ctx.Err()
	}
	w.Close()
	return nil, err
}

func (w *Witness) listen() {
	defer close(w.gone)
	reader := bufio.NewReaderSize(w.socket, lastSignal)
	for number, err := reader.ReadByte(); err == nil; number, err = reader.ReadByte() {
		received := syscall.Signal(number)
		if received == marker {
			sleep.Nudge(w.answered)
			continue
		}
		w.mu.Lock()
		w.seen[received] = time.Now()
		if AsksToStop(received) {
			w.stoppedAt, w.stopSignal = time.Now(), received
		}
		w.mu.Unlock()
	}
}

// catchUp returns once the witness has reported every signal that it was sent before the call.
func (w *Witness) catchUp() {
	w.asking.Lock()
	defer w.asking.Unlock()
	// The first answer says that the witness has queued those signals, and the second comes behind them in the queue.
	if w.ask() {
		w.ask()
	}
}

// ask sends the marker, and reports whether the witness answered.
func (w *Witness) ask() bool {
	select {
	case <-w.answered: // This answers a question that timed out.
	default:
	}
	if w.process.Signal(marker) != nil {
		return false
	}
	select {
	case <-w.answered:
		return true
	case <-w.gone:
	case <-time.After(answerTimeout):
	}
	return false
}

// Reached reports whether a signal that the guest has just got was sent to its whole process group.
func (w *Witness) Reached(received syscall.Signal) bool {
	if w == nil {
		return false
	}
	w.catchUp()
	w.mu.Lock()
	defer w.mu.Unlock()
	at := w.seen[received]
	delete(w.seen, received)
	return time.Since(at) < recent
}

// Holds reports whether the group has just been sent a signal about which [Witness.Reached] has not been asked.
func (w *Witness) Holds(sent syscall.Signal) bool {
	if w == nil {
		return false
	}
	w.catchUp()
	w.mu.Lock()
	defer w.mu.Unlock()
	return time.Since(w.seen[sent]) < recent
}

// StopSignal returns the signal that has just asked the group to stop, or 0. It may end the agent before the guest handles it.
func (w *Witness) StopSignal() syscall.Signal {
	if w == nil {
		return 0
	}
	w.catchUp()
	w.mu.Lock()
	defer w.mu.Unlock()
	if time.Since(w.stoppedAt) > recent {
		return 0
	}
	return w.stopSignal
}

// Close ends the witness.
func (w *Witness) Close() {
	if w == nil {
		return
	}
	_ = w.process.Kill() // It may have ended.
	select {
	case <-w.gone:
	case <-time.After(answerTimeout):
	}
	w.socket.Close()
	_ = w.process.Release()
}
