package main

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/clawguest/clawguest/guest/settings"
)

const helpWidth = 100

// printUsage is cobra's usage text, with the command's own flags first and its settings grouped by purpose.
func printUsage(command *cobra.Command) error {
	const own = "Flags"
	titles, titleOf := []string{own}, map[string]string{}
	for _, topic := range settings.Topics() {
		titles = append(titles, topic.Title)
		for _, setting := range topic.Settings {
			titleOf[setting.Flag] = topic.Title
		}
	}
	titleOf["config"], titleOf["help"] = titleOf["state-dir"], titleOf["state-dir"]

	text := fmt.Sprintf("Usage:\n  %s\n\nExamples:\n%s\n", command.UseLine(), command.Example)
	for _, title := range titles {
		section := &pflag.FlagSet{}
		command.Flags().VisitAll(func(flag *pflag.Flag) {
			if cmp.Or(titleOf[flag.Name], own) == title {
				section.AddFlag(flag)
			}
		})
		if section.HasFlags() {
			text += "\n" + title + ":\n" + section.FlagUsagesWrapped(helpWidth)
		}
	}
	_, err := fmt.Fprint(command.OutOrStderr(), text)
	return err
}
