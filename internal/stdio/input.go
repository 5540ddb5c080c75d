package stdio

import (
	"log"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// InputTap is a [Tap] that may also read the agent's stdin, if that is a pipe or a socket.
type InputTap interface {
	// InputShape is asked once, before the first agent starts, and is given what waits in stdin by then.
	InputShape(start []byte) Shape
	// Stdin is given the next bytes, before the agent can read them.
	Stdin(p []byte)
}

// input is the agent's stdin. The agent gets the guest's own, unless a tap needs to see it through a [mirror].
type input struct {
	// file is nil for /dev/null.
	file *os.File
	// answersByChannel says that the agent's stdout is relayed to another pipe or socket, so that the two may be a conversation.
	answersByChannel bool

	// tap is nil unless it reads input. catchUp makes it read what has been printed, since input may be an answer to that.
	tap     InputTap
	catchUp func()

	decide sync.Once
	mirror atomic.Pointer[mirror]
}

// setTap is called before any process is connected.
func (in *input) setTap(tap Tap, catchUp func()) {
	in.tap, _ = tap.(InputTap)
	in.catchUp = catchUp
}

// connect makes the input the stdin of cmd. The tap has been told of the new process by then.
func (in *input) connect(cmd *exec.Cmd) (release func()) {
	in.decide.Do(func() {
		if in.tap == nil || in.file == nil || !isByteStream(in.file) {
			return
		}
		if err := in.mirrorIfWanted(); err != nil {
			log.Printf("cannot read the agent's input as it passes: %v", err)
		}
	})
	return connectInput(cmd, in.file)
}

// mirrorIfWanted starts a mirror if the input is one for the tap, or if it may turn out to be: no process's stdin can be changed later.
func (in *input) mirrorIfWanted() error {
	source, err := openChannel(in.file)
	if err != nil {
		return err
	}
	start, _ := source.peek(make([]byte, atomicBytes)) // It fails at the end of the input, which endsAfter shows too.
	shape := in.tap.InputShape(start)
	mayConverse := in.answersByChannel && isPrivate(in.file) && !source.endsAfter(len(start))
	if source.endsAfter(0) || shape == Plain || shape == Undecided && !mayConverse {
		source.close()
		return nil
	}
	m, err := startMirror(in.file, source, func(p []byte) {
		in.catchUp()
		in.tap.Stdin(p)
	})
	if err != nil {
		source.close()
		return err
	}
	in.mirror.Store(m)
	return nil
}

func (in *input) close() {
	if m := in.mirror.Swap(nil); m != nil {
		m.close()
	}
}

// isByteStream reports whether file is the reading end of a pipe, or a stream socket that has a peer.
func isByteStream(file *os.File) bool {
	if fileType(file) == os.ModeNamedPipe {
		flags, err := statusFlags(file)
		return err == nil && flags&unix.O_ACCMODE != unix.O_WRONLY
	}
	fd := int(descriptor(file))
	kind, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_TYPE)
	_, err := unix.Getpeername(fd)
	return kind == unix.SOCK_STREAM && err == nil
}

// isPrivate reports whether a channel has no name or address, which a copy would lack.
func isPrivate(file *os.File) bool {
	if fileType(file) == os.ModeNamedPipe {
		return strings.HasPrefix(fileName(int(descriptor(file))), "pipe:")
	}
	address, _ := unix.Getsockname(int(descriptor(file)))
	local, isLocal := address.(*unix.SockaddrUnix)
	return isLocal && strings.Trim(local.Name, "@") == ""
}

// fileName returns what /proc calls the file at one of this process's descriptors, or "".
func fileName(fd int) string {
	name, _ := os.Readlink(descriptorPath(fd))
	return name
}

// mirrored maps the name of each mirror's copy to that of its source.
var mirrored sync.Map

// SourceOf is given what /proc calls a file. If that is a copy of the guest's stdin, it returns the name of the
// original, which is what the writer has open. Otherwise it returns name.
func SourceOf(name string) string {
	if source, found := mirrored.Load(name); found {
		return source.(string)
	}
	return name
}

// connectInput makes stdin the standard input of cmd, or leaves it /dev/null if stdin is nil.
// A pipe is opened again, so that no other process that holds it can make the agent's reads
// fail by setting O_NONBLOCK, as Node does.
func connectInput(cmd *exec.Cmd, stdin *os.File) (release func()) {
	if stdin == nil {
		return func() {}
	}
	cmd.Stdin = stdin
	flags, _ := statusFlags(stdin)
	if fileType(stdin) != os.ModeNamedPipe || flags&unix.O_ACCMODE != unix.O_RDONLY {
		return func() {}
	}
	own, err := reopen(stdin, unix.O_RDONLY)
	if err != nil {
		return func() {}
	}
	// A pipe that has lost its writers never blocks, and a named one that is opened after that never shows its end to poll(2).
	if events, _ := poll(stdin, unix.POLLIN, 0); events&unix.POLLHUP == 0 {
		cmd.Stdin = own
	}
	return func() { own.Close() }
}
