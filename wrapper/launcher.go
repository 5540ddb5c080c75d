package wrapper

import (
	"errors"
	"os"
	"slices"
	"strconv"
	"syscall"
)

// launcherName is the argv[0] that makes this program act as the launcher.
//
// The launcher holds a new process back until its record is on disk, and then executes
// the real program under the same pid. Otherwise a guest that was killed between the fork
// and the write would leave an agent that the next guest does not know of.
//
// Its arguments are a socket's descriptor, the records file, the program and the
// program's argv. The guest sends one byte once it has written the record. The launcher
// sends one byte before the exec, which closes the socket, and the errno if the exec fails.
const launcherName = "clawguest-launcher"

// init runs the launcher, so that every program that links this package can start processes.
func init() {
	if len(os.Args) > 4 && os.Args[0] == launcherName {
		os.Exit(runLauncher(os.Args[1], os.Args[2], os.Args[3], os.Args[4:]))
	}
}

// runLauncher returns only if it did not execute the program.
func runLauncher(descriptor, recordsPath, program string, argv []string) (exitCode int) {
	fd, err := strconv.Atoi(descriptor)
	if err != nil {
		return ExitGuest
	}
	syscall.CloseOnExec(fd)
	socket := os.NewFile(uintptr(fd), "guest")
	// If the guest has died, the record decides, since the next guest adopts exactly what is recorded.
	if _, err := socket.Read(make([]byte, 1)); err != nil && !isRecorded(recordsPath, os.Getenv(markVariable)) {
		return ExitGuest
	}
	_, _ = socket.Write([]byte{0}) // fails only if the guest has died
	errno, _ := errors.AsType[syscall.Errno](syscall.Exec(program, argv, os.Environ()))
	_, _ = socket.Write([]byte{byte(errno)})
	return ExitNotExecutable
}

func isRecorded(recordsPath, mark string) bool {
	stored, err := readRecords(recordsPath)
	return err == nil && slices.ContainsFunc(stored.Processes, func(r record) bool { return r.Mark == mark })
}
