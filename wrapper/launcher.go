package wrapper

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"

	"github.com/clawguest/clawguest/wrapper/signals"
)

// launcherName is the argv[0] that makes this program act as the launcher.
//
// The launcher holds a new process back until its record is on disk, and then executes
// the real program under the same pid. Otherwise a guest that was killed between the fork
// and the write would leave an agent that the next guest does not know of.
//
// The guest sends one byte once it has written the record. The launcher sends one byte
// before the exec, which closes the socket, and the errno if the exec fails.
const launcherName = "clawguest-launcher"

// launcherArgs are the launcher's arguments.
type launcherArgs struct {
	// socket is the descriptor that leads to the guest.
	socket int
	// The program starts with these signals ignored, and these blocked.
	ignored, blocked signals.Set
	// records is the file in which mark shows that the process is recorded.
	records, mark string
	program       string
	argv          []string
}

func (a launcherArgs) encode() []string {
	return append([]string{launcherName, fmt.Sprintf("%d %d %d", a.socket, a.ignored, a.blocked), a.records, a.mark, a.program}, a.argv...)
}

// init runs the launcher, so that every program that links this package can start processes.
func init() {
	if len(os.Args) < 6 || os.Args[0] != launcherName {
		return
	}
	args := launcherArgs{records: os.Args[2], mark: os.Args[3], program: os.Args[4], argv: os.Args[5:]}
	if _, err := fmt.Sscan(os.Args[1], &args.socket, &args.ignored, &args.blocked); err != nil {
		os.Exit(ExitGuest)
	}
	os.Exit(runLauncher(args))
}

// runLauncher returns only if it did not execute the program.
func runLauncher(args launcherArgs) (exitCode int) {
	args.ignored.Ignore()
	syscall.CloseOnExec(args.socket)
	socket := os.NewFile(uintptr(args.socket), "guest")
	// If the guest has died, the record decides, since the next guest adopts exactly what is recorded.
	if _, err := socket.Read(make([]byte, 1)); err != nil && !isRecorded(args.records, args.mark) {
		return ExitGuest
	}
	_, _ = socket.Write([]byte{0}) // fails only if the guest has died
	args.blocked.Block()           // During init, a goroutine stays on one thread.
	err := syscall.Exec(args.program, args.argv, os.Environ())
	// A shell runs a text file that has no #! line as a script.
	if errors.Is(err, syscall.ENOEXEC) && isText(args.program) {
		err = syscall.Exec("/bin/sh", append([]string{"sh", args.program}, args.argv[1:]...), os.Environ())
	}
	errno, _ := errors.AsType[syscall.Errno](err)
	_, _ = socket.Write([]byte{byte(errno)})
	return ExitNotExecutable
}

// isText reports whether a file's first line has no zero byte, which is a shell's test too.
func isText(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	line, _ := bufio.NewReader(file).ReadSlice('\n')
	return !slices.Contains(line, 0)
}

func isRecorded(recordsPath, mark string) bool {
	stored, err := readRecords(recordsPath)
	return err == nil && slices.ContainsFunc(stored.Processes, func(r record) bool { return r.Mark == mark })
}
