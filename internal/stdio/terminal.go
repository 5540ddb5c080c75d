package stdio

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"sync"
	"syscall"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// terminal gives the agent a pseudo-terminal that mirrors the guest's own.
type terminal struct {
	stdin, stdout *os.File
	agentSide     *os.File
	// sidecars carries the sidecars' output, which does not go through the terminal.
	sidecars     *pipes
	relay        *relay
	resized      chan os.Signal
	restore      func()
	inputStarted bool
	resizing     sync.WaitGroup
}

// Terminal runs the agent on a pseudo-terminal fed from stdin. If stdin is a
// terminal it is put in raw mode until Close.
func Terminal(stdin, stdout, stderr *os.File) (Tappable, error) {
	ourSide, agentSide, err := openTerminal()
	if err != nil {
		return nil, fmt.Errorf("cannot open a terminal for --pty: %w; check that /dev/pts is mounted", err)
	}
	t := &terminal{stdin: stdin, stdout: stdout, agentSide: agentSide, resized: make(chan os.Signal, 1), restore: func() {}}
	if t.relay, err = newRelay(ourSide, Blocking(stdout)); err != nil {
		return nil, err
	}
	t.relay.uncounted = terminalQueue
	if t.sidecars, err = newPipes(nil, stdout, stderr); err != nil {
		return nil, err
	}
	signal.Notify(t.resized, syscall.SIGWINCH)
	t.copySize()
	t.resizing.Go(func() {
		for range t.resized {
			t.copySize()
		}
	})
	return t, nil
}

// openTerminal opens a pseudo-terminal whose controlling side is in non-blocking mode,
// which the pty library turns off.
func openTerminal() (ourSide, agentSide *os.File, err error) {
	blocking, agentSide, err := pty.Open()
	if err != nil {
		return nil, nil, err
	}
	defer blocking.Close()
	fd, err := unix.FcntlInt(blocking.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err == nil {
		err = unix.SetNonblock(fd, true)
	}
	if err != nil {
		agentSide.Close()
		return nil, nil, err
	}
	return os.NewFile(uintptr(fd), "pty"), agentSide, nil
}

func (t *terminal) copySize() {
	if pty.InheritSize(t.stdin, t.agentSide) != nil && pty.InheritSize(t.stdout, t.agentSide) != nil {
		_ = pty.Setsize(t.agentSide, &pty.Winsize{Rows: 24, Cols: 80})
	}
}

// startInput puts stdin in raw mode and starts copying it to the terminal. It is not
// called until the first agent starts, so that Ctrl-C still stops the gate.
func (t *terminal) startInput() {
	fd := int(t.stdin.Fd())
	if before, err := term.MakeRaw(fd); err == nil {
		t.restore = func() { _ = term.Restore(fd, before) }
	}
	go func() {
		copyInput(t.relay.source, t.stdin)
		// The first Ctrl-D ends an unfinished line, and the second the input.
		_, _ = t.relay.source.WriteString("\x04\x04")
	}()
}

func (t *terminal) Tap(tap Tap) Source {
	t.relay.setTap(tap.Stdout)
	t.sidecars.routeSidecars(tap)
	return relaySource{t.relay}
}

func (t *terminal) ConnectAgent(cmd *exec.Cmd) {
	if !t.inputStarted {
		t.inputStarted = true
		t.startInput()
	}
	t.relay.resetTail()
	if router := t.sidecars.router; router != nil {
		router.tap.Begin(0)
	}
	setBlocking(t.agentSide) // The last agent may have set O_NONBLOCK.
	cmd.Stdin, cmd.Stdout, cmd.Stderr = t.agentSide, t.agentSide, t.agentSide
	cmd.SysProcAttr.Setctty = true
}

func (t *terminal) ConnectSidecar(cmd *exec.Cmd) { t.sidecars.ConnectSidecar(cmd) }

func (t *terminal) Tail() []byte { return t.relay.caughtUpTail() }

func (t *terminal) Close(ctx context.Context) {
	signal.Stop(t.resized)
	close(t.resized)
	t.resizing.Wait()
	t.agentSide.Close()
	t.relay.close(ctx)
	t.sidecars.Close(ctx)
	t.restore()
}
