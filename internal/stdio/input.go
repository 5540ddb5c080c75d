package stdio

import (
	"io"
	"log"
	"os"
	"os/exec"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// input is the agent's standard input. Where it can, it keeps the agent from sharing
// O_NONBLOCK with the other holders of the guest's stdin, since that makes reads fail.
type input struct {
	// file is nil for /dev/null.
	file *os.File
	// private says that file was opened here, and is not the guest's stdin itself.
	private bool
}

// newInput opens a pipe or a terminal again. What cannot be opened again, such as a socket,
// is copied through a new pipe. The copying ends with the guest, so for an agent that must
// outlive the guest it is done only if stdin is in non-blocking mode already.
func newInput(stdin *os.File, outlivesGuest bool) input {
	shared := input{file: stdin}
	if stdin == nil {
		return shared
	}
	info, err := stdin.Stat()
	if err != nil {
		return shared
	}
	terminal := isTerminal(stdin)
	if !terminal && info.Mode()&(os.ModeNamedPipe|os.ModeSocket) == 0 {
		return shared // Reads of a file ignore O_NONBLOCK.
	}
	if file, err := reopen(stdin); err == nil {
		// A pipe that has lost its writers never blocks. And a named one that is opened
		// after that never signals the end to poll(2).
		if events, _ := poll(stdin, unix.POLLIN, 0); events&unix.POLLHUP == 0 {
			return input{file: file, private: true}
		}
		file.Close()
		return shared
	}
	if flags, _ := statusFlags(stdin); terminal || outlivesGuest && flags&unix.O_NONBLOCK == 0 {
		return shared
	}
	reader, writer, err := os.Pipe()
	if err != nil {
		log.Printf("cannot make a pipe for the agent's input: %v", err)
		return shared
	}
	go func() {
		defer writer.Close()
		copyInput(writer, stdin)
	}()
	return input{file: reader, private: true}
}

// isTerminal reports whether file is a terminal. The controlling side of a pseudo-terminal
// does not count, since opening that again would make a new terminal.
func isTerminal(file *os.File) (terminal bool) {
	_ = control(file, func(fd int) error { // A closed file is no terminal.
		_, err := unix.IoctlGetUint32(fd, unix.TIOCGPTN)
		terminal = term.IsTerminal(fd) && err != nil
		return nil
	})
	return terminal
}

// copyInput copies stdin until it ends or the destination is closed.
func copyInput(to io.Writer, stdin *os.File) {
	if _, err := io.Copy(to, Blocking(stdin)); err != nil && !peerClosed(err) {
		log.Printf("cannot pass on the agent's input: %v", err)
	}
}

// connect makes this the standard input of cmd.
func (in input) connect(cmd *exec.Cmd) {
	if in.private {
		setBlocking(in.file) // The last agent may have set O_NONBLOCK.
	}
	if in.file != nil {
		cmd.Stdin = in.file
	}
}

func (in input) close() {
	if in.private {
		in.file.Close()
	}
}
