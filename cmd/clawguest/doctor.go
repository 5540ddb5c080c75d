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
		Short: "Show why reports are not recorded, or do not reach the hub",
		Long: `Try the settings, the state folder, the running guest and a real exchange with the
hub, and print each error in full. Exit 1 if one fails. It changes no status.`,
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
