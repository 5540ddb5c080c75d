package stdio

import (
	"os"
	"os/exec"

	"golang.org/x/sys/unix"
)

// connectInput makes stdin the standard input of cmd, or leaves it /dev/null if stdin is nil. The guest reads
// none of it. A pipe is opened again, so that no other process that holds it can make the agent's reads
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
