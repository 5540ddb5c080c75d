package wrapper

import (
	"os"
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
			Path: "/proc/self/exe", Args: []string{launcherName, "3", records.path, "/bin/sh", "sh", "-c", "echo ran"},
			Env: append(os.Environ(), markVariable+"="+mark), ExtraFiles: files[len(files)-1:],
		}
		out, _ := cmd.Output()
		equal(t, "the output with the mark "+mark, string(out), want)
	}
}
