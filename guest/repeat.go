package guest

import (
	"context"
	"errors"
	"fmt"
	"log"

	"golang.org/x/sys/unix"

	"github.com/clawguest/clawguest/guest/client"
	"github.com/clawguest/clawguest/guest/failures"
	"github.com/clawguest/clawguest/guest/guestlog"
	"github.com/clawguest/clawguest/guest/runs"
	"github.com/clawguest/clawguest/guest/settings"
	"github.com/clawguest/clawguest/internal/stdio"
	"github.com/clawguest/clawguest/wrapper"
)

const alreadyRunning = "the same command is already running here, so nothing was started"

// claimFolder returns a folder and an id, or else the exit code of a run that has none. ElasticClaw repeats its whole
// bootstrap, so a repeat with --detach joins the run that is there, and replaces only one that is over or dies.
func claimFolder(ctx context.Context, s settings.Settings, kind Kind, console *Console) (claim *runs.Claim, exitCode int) {
	claiming, cancel := context.WithTimeout(ctx, s.DetachTimeout)
	defer cancel()
	for {
		claim, err := runs.Take(claiming, s, kind.Command)
		same, repeated := errors.AsType[runs.SameCommandError](err)
		if err == nil {
			return claim, 0
		} else if !repeated {
			return nil, refuse(ctx, s, kind, console, err)
		}
		id, failure, vacated := client.New(s.InFolder(string(same.Folder)), console.Say).Join(claiming)
		switch {
		case vacated && claiming.Err() == nil:
		case failure != nil:
			defer console.Say(alreadyRunning)
			return nil, refuse(ctx, s, kind, console, errors.New(failures.Describe(failure)))
		default:
			console.Say(alreadyRunning + "; its agent is ready, and its id is " + id)
			return nil, 0
		}
	}
}

// refuse says why a run cannot begin, and returns its exit code.
func refuse(ctx context.Context, s settings.Settings, kind Kind, console *Console, reason error) int {
	console.Say(reason.Error())
	if err := RecordRefusal(s.TerminationLog, reason); err != nil {
		console.Say(err.Error())
	}
	TellRefusal(ctx, s, kind, reason)
	return wrapper.ExitGuest
}

// moveInto returns the settings of the run that has the claim, and says what its caller would not expect.
func moveInto(claim *runs.Claim, asked settings.Settings, console *Console) settings.Settings {
	s := asked.InFolder(string(claim.Folder))
	s.ID = claim.ID
	guestlog.Start(s.StateDir, "run")
	if s.Detach && s.Log != asked.Log {
		if err := printTo(s.Log); err != nil {
			log.Printf("cannot move the guest's own output: %v", err)
		}
	}
	if s.Detach && (s.StateDir != asked.StateDir || s.ID != asked.ID) {
		console.Say(fmt.Sprintf("this run is beside another; give status, wait and stop --id %s", s.ID))
	}
	if records, err := wrapper.LoadRecords(s.StateDir); err == nil && records.AgentLives() {
		console.Say("the same command still runs here under a guest that died, so it is adopted and not started again; clawguest stop ends it")
	}
	return s
}

// printTo points stdout and stderr at a log.
func printTo(path string) error {
	file, err := stdio.OpenLog(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return errors.Join(unix.Dup2(int(file.Fd()), unix.Stdout), unix.Dup2(int(file.Fd()), unix.Stderr))
}
