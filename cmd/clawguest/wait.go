package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/clawguest/clawguest/guest/failures"
	"github.com/clawguest/clawguest/report"
)

func newWait() *cobra.Command {
	command := &cobra.Command{
		Use:   "wait",
		Short: "Wait until the run is over, and say how it ended",
		Long: `Wait until the run is over, and print how it ended. Exit with 0 if there was no failure,
and with 1 otherwise. If no run has started yet, wait for the first.`,
		Example: "  clawguest run --detach -- openclaw gateway run && clawguest wait",
		Args:    noArguments,
	}
	flags := addSettings(command, 0)
	command.RunE = func(command *cobra.Command, _ []string) error {
		c, err := flags.open(command, false)
		if err != nil {
			return err
		}
		doc := c.Await(command.Context(), func(doc report.Document) bool { return doc.Terminal || c.Journal.Err() != nil })
		if err := c.Journal.Err(); err != nil {
			return failed(err)
		}
		fmt.Print(headline(doc))
		if doc.Status != report.StatusStopped || failures.OfAgent(doc) != nil {
			return exit{code: exitFailed}
		}
		return nil
	}
	return command
}
