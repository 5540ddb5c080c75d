package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/clawguest/clawguest/internal/version"
)

func newVersion() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the version and the commit",
		Example: "  clawguest version",
		Args:    noArguments,
		Run:     func(*cobra.Command, []string) { fmt.Println("clawguest", version.String()) },
	}
}
