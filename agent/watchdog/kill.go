package watchdog

import (
	"context"
	"log"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/clawguest/clawguest/agent/waits"
	"github.com/clawguest/clawguest/internal/bounded"
	"github.com/clawguest/clawguest/internal/proc"
	"github.com/clawguest/clawguest/internal/sleep"
	"github.com/clawguest/clawguest/policy/hooks"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
)

const (
	// grace is the time from SIGTERM to SIGKILL, in which a command can remove its lock files.
	grace     = 2 * time.Second
	gracePoll = 20 * time.Millisecond
	// writeTimeout limits the write of a notice, since the command may be stuck on the same file system.
	writeTimeout = time.Second
)

var shells = []string{"sh", "bash", "dash", "zsh"}

// advice tells the model what to do in place of a command that has waited on that.
var advice = map[string]string{
	report.WaitingOnInput:   "Nobody can answer a prompt here, so use a flag or a variable that avoids it.",
	report.WaitingOnLock:    "Find the process that holds the lock first.",
	report.WaitingOnServer:  "Start a server in the background, with its output sent to a file.",
	report.WaitingOnNetwork: "Check that the service answers, and give the command a timeout.",
	report.WaitingOnTool:    "Find what it waits for, and give it a timeout.",
}

// endCommand tells the model why a command is ended, and ends it.
func (o Options) endCommand(ctx context.Context, stall *waits.Stall) {
	facts, processes := stall.Facts(time.Now()), stall.Command.Processes
	o.tellModel(processes[0], "[clawguest] This command was ended because it had stalled: "+stall.Cause.Failure(facts).Message+
		". Do not repeat it unchanged. "+advice[stall.WaitingOn])
	facts.Subject = stall.Subject
	o.Emit(catalog.StalledCommandEnded.Notice(facts))

	// Parents come first, so that a shell does not go on to its next step.
	for _, p := range processes {
		p.Signal(syscall.SIGTERM)
		p.Signal(syscall.SIGCONT)
	}
	deadline := time.Now().Add(grace)
	for slices.ContainsFunc(processes, proc.ID.Alive) && time.Now().Before(deadline) {
		if !sleep.For(ctx, gracePoll) {
			break
		}
	}
	for _, p := range proc.Scan().Trees(func(p proc.Stat) bool { return slices.Contains(processes, p.ID) }) {
		p.Signal(syscall.SIGKILL)
	}
}

// tellModel writes the notice to the command's stderr, which any agent gives its model with the very call
// that stalled. Where that is a socket or is not kept, the hooks or the guard plugin pass the notice on.
func (o Options) tellModel(command proc.ID, notice string) {
	written := bounded.Blocking(writeTimeout, false, func() bool {
		// A program that has replaced the agent's shell may have had its stderr sent to a file of the task's.
		stat, _ := proc.Look(command.PID)
		if command.File(2) == os.DevNull || command.FileType(2).IsRegular() && !slices.Contains(shells, stat.Name) {
			return false
		}
		stderr, err := command.OpenStderr()
		if err != nil {
			return false
		}
		defer stderr.Close()
		_ = stderr.SetWriteDeadline(time.Now().Add(writeTimeout)) // A regular file takes none, and needs none.
		_, err = stderr.WriteString("\n" + notice + "\n")
		return err == nil
	})
	if written {
		return
	}
	if err := hooks.LeaveStallNotice(o.StateDir, notice); err != nil {
		log.Printf("cannot leave the notice of a stalled command: %v", err)
	}
}
