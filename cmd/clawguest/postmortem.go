package main

import (
	"io"
	"os"

	"github.com/spf13/cobra"
)

func newPostMortem() *cobra.Command {
	command := &cobra.Command{
		Use:   "postmortem",
		Short: "Print what led up to the latest failure",
		Long: `Print the latest failure, the memory use before it, the largest processes, and the last
lines of the agent's output and of clawguest's own log. Secrets are masked, but the
task's content is not. This also works after the run has ended, and it sends nothing.`,
		Example: `  clawguest postmortem
  clawguest postmortem --json | jq -r .output`,
		Args: noArguments,
	}
	flags := addSettings(command, 0)
	asJSON := command.Flags().Bool("json", false, "print it as one JSON object")
	command.RunE = func(command *cobra.Command, _ []string) error {
		c, err := flags.open(command, false)
		if err != nil {
			return err
		}
		latest, err := c.PostMortem(command.Context(), knownSecrets(nil))
		switch {
		case err != nil:
		case *asJSON:
			err = jsonOut().Encode(latest)
		default:
			_, err = io.WriteString(os.Stdout, latest.Text())
		}
		return failed(err)
	}
	return command
}
