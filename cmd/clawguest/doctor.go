package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/clawguest/clawguest/guest/client"
	"github.com/clawguest/clawguest/guest/settings"
)

func newDoctor() *cobra.Command {
	command := &cobra.Command{
		Use:   "doctor",
		Short: "Test the settings and the connection to the hub",
		Long: `Test the settings, the state folder, the running clawguest and the connection to the
hub, and print each error in full. Exit with 1 if any of them fails. No status changes.`,
		Example: "  clawguest doctor",
		Args:    noArguments,
	}
	flags := addSettings(command, settings.Hub)
	// Every variable and key is tried, whichever command would use it.
	flags.groups |= settings.Gate | settings.Policy | settings.Run
	command.RunE = func(command *cobra.Command, _ []string) error {
		c, err := flags.open(command, false)
		diagnoses := []client.Diagnosis{{Subject: "settings", Detail: "valid", Err: err}}
		if c != nil {
			diagnoses = append(diagnoses, c.Doctor(command.Context())...)
		}
		var result exit
		for _, d := range diagnoses {
			verdict, text := "ok", d.Detail
			if d.Err != nil {
				verdict, text, result.code = "FAILED", d.Err.Error(), exitFailed
			}
			fmt.Printf("%-6s  %-12s  %s\n", verdict, d.Subject, text)
		}
		return result
	}
	return command
}
