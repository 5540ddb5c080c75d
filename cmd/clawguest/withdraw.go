package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/clawguest/clawguest/guest/settings"
)

func newWithdraw() *cobra.Command {
	command := &cobra.Command{
		Use:   "withdraw CHECK...",
		Short: "Remove a mistyped or outdated check from the status",
		Long: `Remove checks and their failures from the status, here and at the hub. A failed check
otherwise stays until it passes. A repository that is removed is no longer watched.
clawguest status --json lists the names of the checks.`,
		Example: `  clawguest withdraw "tool gti" "repo acme/old"`,
		Args: func(_ *cobra.Command, names []string) error {
			if len(names) == 0 {
				return errors.New(`withdraw needs the name of a check, as in clawguest withdraw "tool gti"`)
			}
			return nil
		},
	}
	flags := addSettings(command, settings.Hub)
	command.RunE = func(command *cobra.Command, names []string) error {
		c, err := flags.open(command, true)
		if err != nil {
			return err
		}
		if err := c.Withdraw(names); err != nil {
			return failed(err)
		}
		fmt.Println("withdrawn")
		return nil
	}
	return command
}
