package wrapper

// This file lets a hook or a command that an agent starts find that agent's run. The guest cannot
// use a variable for that, since it leaves the agent's environment unchanged by default.

import (
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/clawguest/clawguest/internal/proc"
)

// signName is the name of a file in memory that a guest keeps open. It holds the path of the guest's state folder.
const signName = "clawguest-run"

// showStateDir lets this process's descendants find its state folder, for as long as it lives.
func showStateDir(dir string) {
	fd, err := unix.MemfdCreate(signName, unix.MFD_CLOEXEC)
	if err == nil {
		_, err = unix.Write(fd, []byte(dir))
	}
	if err != nil {
		log.Printf("cannot show the state folder to the agent's hooks: %v", err)
	}
}

// StateDirOfParent returns the state folder of the run whose agent or sidecar started this process, or "".
// That is the nearest guest among its ancestors. If that guest has died, markVariable gives the folder.
func StateDirOfParent() string {
	for stat, err := proc.Look(os.Getppid()); err == nil; stat, err = proc.Look(stat.Parent) {
		if !slices.Contains(stat.Argv(), "run") {
			continue
		}
		files, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", stat.PID))
		for _, file := range files {
			if target, _ := os.Readlink(file); strings.HasPrefix(target, "/memfd:"+signName+" ") {
				dir, _ := os.ReadFile(file)
				return string(dir)
			}
		}
	}
	_, dir, _ := strings.Cut(os.Getenv(markVariable), ":")
	return dir
}
