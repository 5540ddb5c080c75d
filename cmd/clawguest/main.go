// Clawguest gates, configures and supervises a coding agent inside its sandbox,
// and reports the true cause of every failure.
package main

import (
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"

	"github.com/spf13/cobra"

	"github.com/clawguest/clawguest/guest/guestlog"
	"github.com/clawguest/clawguest/internal/version"
	"github.com/clawguest/clawguest/wrapper"
)

const (
	exitFailed = 1
	exitUsage  = 2
)

// exit ends the program with a code, after printing err if there is one. Any other
// error comes from the command line or the settings.
type exit struct {
	code int
	err  error
}

func (e exit) Error() string { return fmt.Sprint(e.err) }

// failed marks an error as the work's, rather than the usage's.
func failed(err error) error {
	if err == nil {
		return nil
	}
	return exit{exitFailed, err}
}

// lastLines follow all else that a command prints, since a hub shows only the first lines and the cause belongs there.
var (
	lastLines   []string
	lastLinesMu sync.Mutex
)

func sayLast(line string) {
	lastLinesMu.Lock()
	defer lastLinesMu.Unlock()
	if !slices.Contains(lastLines, line) {
		lastLines = append(lastLines, line)
	}
}

func main() {
	// Go sizes itself to the host, which in a sandbox may have 64 cores.
	runtime.GOMAXPROCS(min(2, runtime.NumCPU()))
	debug.SetGCPercent(40)

	log.SetOutput(io.Discard) // until a command starts the guest's log

	root := newRoot()
	command, err := root.ExecuteC()
	result := exit{exitUsage, err}
	// Every other code of `run` belongs to the agent.
	if err == nil {
		result.code = 0
	} else if !errors.As(err, &result) && command.Name() == "run" {
		result.code = wrapper.ExitGuest
		if err := recordRefusal(root, err); err != nil {
			sayLast(err.Error())
		}
	}
	if result.err != nil {
		fmt.Fprintln(os.Stderr, "clawguest:", result.err)
	}
	for _, line := range lastLines {
		fmt.Fprintln(os.Stderr, "clawguest:", line)
	}
	guestlog.Flush()
	os.Exit(result.code)
}

func newRoot() *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:   "clawguest",
		Short: "Run a coding agent, and report why it fails",
		Long: `clawguest runs a coding agent in a sandbox. It refuses to start an agent that cannot
work, watches the agent while it runs, and names the cause of every failure.

A setting comes from its flag, or else from a variable such as CLAWGUEST_STATE_DIR,
or else from the --config file.`,
		Example: `  clawguest run --tool git -- claude -p 'Fix the tests.' --output-format stream-json --verbose
  clawguest status`,
		Version:       version.String(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(func(command *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, command.CommandPath())
	})
	root.AddCommand(newRun(), newGate(), newStatus(), newWait(), newPostMortem(), newReports(),
		newStop(), newRestart(), newRetry(), newWithdraw(), newPolicy(), newDoctor(), newInstall(), newVersion())
	return root
}
