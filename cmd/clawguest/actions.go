package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/clawguest/clawguest/guest/client"
	"github.com/clawguest/clawguest/guest/settings"
)

func newStop() *cobra.Command {
	var all bool
	stop := func(c *client.Client, ctx context.Context) (string, error) { return c.StopWithOthers(ctx, all) }
	command := newAction(stop, settings.Hub, &cobra.Command{
		Use:   "stop",
		Short: "Stop the agent and its sidecars",
		Long: `Stop the agent and its sidecars, and send the hub any reports that it lacks. A stop does
not count as a failure, and it is no error if nothing is running. It also ends an agent
whose clawguest was killed. Of several runs it stops the first, unless --id names another.`,
		Example: "  clawguest stop\n  clawguest stop --id pod-7~2\n  clawguest stop --all",
	})
	command.Flags().BoolVar(&all, "all", false, "stop every run in the state folder")
	return command
}

func newRestart() *cobra.Command {
	return newAction((*client.Client).Restart, 0, &cobra.Command{
		Use:     "restart",
		Short:   "Stop the agent and start it again",
		Long:    "Stop the agent, start it again, and return when it is ready or has failed. Sidecars keep running.",
		Example: "  clawguest restart",
	})
}

func newRetry() *cobra.Command {
	return newAction((*client.Client).Retry, 0, &cobra.Command{
		Use:   "retry",
		Short: "Ask OpenClaw to continue a turn that failed",
		Long: `Ask the OpenClaw session whose turn failed to continue. This works once for each
failure, and never while a turn is running.`,
		Example: "  clawguest retry",
	})
}

// newAction completes a command that asks something of the running guest.
func newAction(act func(*client.Client, context.Context) (string, error), groups settings.Group, command *cobra.Command) *cobra.Command {
	flags := addSettings(command, groups)
	command.Args = noArguments
	command.RunE = func(command *cobra.Command, _ []string) error {
		c, err := flags.open(command, true)
		if err != nil {
			return err
		}
		outcome, err := act(c, command.Context())
		if err == nil {
			fmt.Println(outcome)
		}
		return failed(err)
	}
	return command
}
