package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/clawguest/clawguest/guest"
	"github.com/clawguest/clawguest/guest/client"
	"github.com/clawguest/clawguest/guest/postmortem"
	"github.com/clawguest/clawguest/guest/runs"
	"github.com/clawguest/clawguest/guest/settings"
	"github.com/clawguest/clawguest/wrapper/signals"
)

func newRun() *cobra.Command {
	command := &cobra.Command{
		Use:   "run [flags] -- COMMAND...",
		Short: "Check the sandbox, then start an agent and watch it",
		Long: `Check the sandbox, start COMMAND, and report what goes wrong with it. COMMAND keeps its
input and output. If it is OpenClaw, its config is first adjusted to fit the sandbox.

run ends with the command's own exit code or signal, except for these codes:
  124       --kill-stalled ended the agent
  125       a check failed, a setting is wrong, or it is unknown how the agent ended
  126, 127  the command cannot be run, or was not found

D is a duration, such as 90s or 5m.`,
		Example: `  clawguest run --tool git -- claude -p 'Fix the tests.' --output-format stream-json --verbose
  clawguest run --repo acme/api --kill-stalled 5m -- codex exec --json 'Fix the tests.'
  clawguest run --detach --restart on-failure -- openclaw gateway run`,
		DisableFlagsInUseLine: true,
		Args: func(_ *cobra.Command, argv []string) error {
			if len(argv) == 0 {
				return errors.New("run needs a command; write it after --, as in clawguest run -- claude -p 'Fix the tests.'")
			}
			return nil
		},
	}
	flags := addSettings(command, settings.Gate|settings.Policy|settings.Run|settings.Hub)
	command.Flags().SetInterspersed(false)
	command.RunE = func(command *cobra.Command, argv []string) error {
		s, err := flags.load()
		if err != nil {
			return err
		}
		if err := postmortem.CheckRecipients(s.SealTo); err != nil {
			return err
		}
		if err := checkFinalEvent(s); err != nil {
			return err
		}
		s = runs.InheritHub(s)
		s.ID = cmp.Or(s.ID, settings.DefaultID())
		if err := s.HubTarget(s.ID).Validate(); err != nil {
			return err
		}
		kind := chooseKind(s, argv)
		if s.Detach && !guest.Detached() {
			said, code, err := guest.Detach(s.Log, s.DetachTimeout)
			if errors.Is(err, guest.ErrNotReady) {
				// A hub shows only the first lines, so the present cause replaces the earlier ones.
				return errors.New(client.NotReady(s, kind.Command))
			}
			_, _ = os.Stderr.Write(said)
			return cmp.Or(err, error(exit{code: code}))
		}
		console := guest.NewConsole()
		ending := guest.Run(command.Context(), s, kind, console)
		console.Flush()
		console.Release(ending.Code)
		if ending.Signal != 0 {
			signals.Die(ending.Signal)
		}
		return exit{code: ending.Code}
	}
	return command
}

// recordRefusal puts an error of `run` in the termination log and the final event. The command line or the
// settings may be what is wrong, so it reads the flags again and passes over those that it does not know.
func recordRefusal(root *cobra.Command, reason error) error {
	_, args, _ := root.Find(os.Args[1:]) // it has found run once already
	lenient := &cobra.Command{FParseErrWhitelist: cobra.FParseErrWhitelist{UnknownFlags: true}}
	flags := addSettings(lenient, settings.Gate|settings.Policy|settings.Run|settings.Hub)
	// Without "--", the flags end at the first word that is none.
	lenient.Flags().SetInterspersed(slices.Contains(args, "--"))
	_ = lenient.ParseFlags(args) // it keeps those before an error
	s := settings.ForRefusal(flags.sources)
	err := guest.RecordRefusal(s.TerminationLog, reason)
	if argv := lenient.Flags().Args(); s.FinalEvent && len(argv) > 0 {
		if checkFinalEvent(s) != nil {
			s.FinalEventFormat = ""
		}
		guest.TellRefusal(context.Background(), s, chooseKind(s, argv), reason)
	}
	return err
}
