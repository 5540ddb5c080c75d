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
		Short: "Gate, apply the policy, then supervise an agent",
		Long: `Run the gate, apply the policy if COMMAND is OpenClaw, then start COMMAND and
report how it fares. It ends as the agent did, by its exit code or its signal; with
126 and 127 as in a shell; with 124 after --kill-stalled; and with 125 for a failed gate, bad usage or an unknown fate.`,
		Example: `  clawguest run --repo acme/api --tool git -- openclaw gateway run
  clawguest run --detach --restart on-failure --watch claw-bridge -- openclaw gateway run`,
		DisableFlagsInUseLine: true,
		Args: func(_ *cobra.Command, argv []string) error {
			if len(argv) == 0 {
				return errors.New("run needs a command; write it after --, as in clawguest run -- openclaw gateway run")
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
