package stdio

import (
	"context"
	"errors"
	"io"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"sync"
	"syscall"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// terminal gives the agent a pseudo-terminal as its controlling terminal and as all three of its streams.
type terminal struct {
	// inherited has the relay as its only output, and serves the sidecars.
	*inherited
	relay      *relay
	resized    chan os.Signal
	resizing   sync.WaitGroup
	startInput sync.Once
	restore    func()
}

// Terminal runs the agent on a pseudo-terminal that is fed from files.Stdin. If that
// is a terminal, it is put in raw mode until Close.
func Terminal(files Files) (Tappable, error) {
	relay, err := newTerminalRelay(files.Stdout, files.Lost)
	if err != nil {
		return nil, err
	}
	relay.setEditor(files.Editor)
	t := &terminal{
		inherited: &inherited{files: files, outputs: []output{relay}, stopSharing: func() {}},
		relay:     relay, resized: make(chan os.Signal, 1), restore: func() {},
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

// newMirrorTerminal relays to a terminal through another of the same size, so that the agent still finds a terminal there.
func newMirrorTerminal(to *os.File, lost func(error)) (*relay, error) {
	r, err := newTerminalRelay(to, lost)
	if err != nil {
		return nil, err
	}
	_ = pty.InheritSize(to, r.terminal) // A terminal may have no size.
	// The real terminal converts the line ends, so this one must not.
	_, err = term.MakeRaw(int(descriptor(r.terminal)))
	return r, err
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
	for _, file := range []*os.File{t.files.Stdin, t.files.Stdout} {
		if file != nil && pty.InheritSize(file, t.relay.terminal) == nil {
			return
		}
	}
	_ = pty.Setsize(t.relay.terminal, &pty.Winsize{Rows: 24, Cols: 80})
}

// copyInput copies stdin to the terminal, and then ends the terminal's input.
func (t *terminal) copyInput() {
	if stdin := t.files.Stdin; stdin != nil {
		if _, err := io.Copy(t.relay.source, Blocking(stdin)); err != nil && !errors.Is(err, os.ErrClosed) {
			log.Printf("cannot pass on the agent's input: %v", err)
		}
	}
	// The first Ctrl-D ends an unfinished line, and the second the input.
	_, _ = t.relay.source.WriteString("\x04\x04")
}

func (t *terminal) ConnectAgent(cmd *exec.Cmd) (release func()) {
	// Raw mode waits for the first agent, so that Ctrl-C still stops the gate.
	t.startInput.Do(func() {
		fd := int(descriptor(t.files.Stdin))
		if before, err := term.MakeRaw(fd); err == nil {
			t.restore = func() { _ = term.Restore(fd, before) }
		}
		go t.copyInput()
	})
	release = t.inherited.ConnectAgent(cmd)
	cmd.Stdin = t.relay.terminal
	cmd.SysProcAttr.Setsid, cmd.SysProcAttr.Setctty = true, true
	return release
}

func (t *terminal) Close(ctx context.Context) {
	signal.Stop(t.resized)
	close(t.resized)
	t.resizing.Wait()
	t.inherited.Close(ctx)
	t.restore()
}
