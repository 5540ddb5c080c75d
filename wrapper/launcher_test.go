package wrapper

import (
	"context"
	"errors"
	"os/exec"
	"testing"

	"github.com/clawguest/clawguest/testenv"
)

func TestALauncherWhoseGuestDiedRunsTheProgramOnlyIfItIsRecorded(t *testing.T) {
	records := load(t, t.TempDir())
	records.put(someRecord)
	for mark, want := range map[string]string{someRecord.Mark: "ran\n", "unrecorded": ""} {
		socket, files, err := launcherFiles()
		testenv.Must(t, err)
		socket.Close()
		cmd := &exec.Cmd{
			Path: "/proc/self/exe", Args: launcherArgs{socket: 3, records: records.path, mark: mark, program: "/bin/sh", argv: []string{"sh", "-c", "echo ran"}}.encode(),
			ExtraFiles: files[len(files)-1:],
		}
		out, _ := cmd.Output()
		equal(t, "the output with the mark "+mark, string(out), want)
	}
}

func TestAnExitAfterAStopIsNotBlamedOnTheLauncher(t *testing.T) {
	stopped, stop := context.WithCancel(t.Context())
	stop()
	exited := &child{done: make(chan struct{})}
	exited.setEnded(1 << 8)
	release := func(ctx context.Context) error {
		socket, files, err := launcherFiles()
		testenv.Must(t, err)
		defer socket.Close()
		for _, file := range files {
			file.Close()
		}
		return releaseLauncher(ctx, socket, exited)
	}
	equal(t, "the launcher's being blamed, with no stop", errors.Is(release(t.Context()), errLauncher), true)
	// A select between the stop and the exit would choose at random.
	for range 20 {
		testenv.Must(t, release(stopped))
	}
}
