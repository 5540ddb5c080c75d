package main

import (
	"cmp"
	"errors"
	"os"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/clawguest/clawguest/guest"
	"github.com/clawguest/clawguest/guest/guestlog"
	"github.com/clawguest/clawguest/guest/postmortem"
	"github.com/clawguest/clawguest/guest/settings"
)

func newRun() *cobra.Command {
	command := &cobra.Command{
		Use:   "run [flags] -- COMMAND...",
		Short: "Gate, apply the policy, then supervise an agent",
		Long: `Run the gate, apply the policy if COMMAND is OpenClaw, then start COMMAND and
report how it fares. The exit code is the agent's own, or 128 plus its signal;
126 and 127 as in a shell; and 125 for a failed gate, bad usage or an unknown fate.`,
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
		s.ID = cmp.Or(s.ID, guest.DefaultID())
		client, err := guest.NewClient(s, sayLast)
		if err != nil {
			return err
		}
		if s.Detach && !guest.Detached() {
			said, code, err := guest.Detach(s.Log, s.DetachTimeout)
			if errors.Is(err, guest.ErrNotReady) {
				// A hub shows only the first lines, so the present cause replaces the earlier ones.
				return errors.New(client.NotReady())
			}
			_, _ = os.Stderr.Write(said)
			return cmp.Or(err, error(exit{code: code}))
		}
		// A second thread would spin at every wake-up, looking for work that is not there.
		runtime.GOMAXPROCS(1)
		console := guest.NewConsole()
		guestlog.Start(s.StateDir, command.Name())
		code := guest.Run(command.Context(), s, guest.ChooseAgent(s, argv), console)
		console.Flush()
		console.Release(code)
		return exit{code: code}
	}
	return command
}
