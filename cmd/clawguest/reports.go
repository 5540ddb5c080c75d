package main

import (
	"github.com/spf13/cobra"

	"github.com/clawguest/clawguest/report"
)

func newReports() *cobra.Command {
	command := &cobra.Command{
		Use:     "reports",
		Short:   "Print everything that was reported, as JSON lines",
		Example: "  clawguest reports --after 12 --follow",
		Args:    noArguments,
	}
	flags := addSettings(command, 0)
	after := command.Flags().Uint64("after", 0, "print only reports whose seq is above `SEQ`")
	follow := command.Flags().Bool("follow", false, "keep printing until the run is over")
	command.RunE = func(command *cobra.Command, _ []string) error {
		c, err := flags.open(command, false)
		if err != nil {
			return err
		}
		out, incarnation := jsonOut(), c.Status().Incarnation
		// The status is read before the reports, so the one that ended the run is among them.
		c.Await(command.Context(), func(doc report.Document) bool {
			if incarnation != "" && doc.Incarnation != incarnation {
				*after = 0 // seq starts again
			}
			incarnation = doc.Incarnation
			var reports []report.Report
			reports, err = c.Journal.After(*after, 0)
			for i := 0; i < len(reports) && err == nil; i++ {
				*after, err = reports[i].Seq, out.Encode(reports[i])
			}
			return err != nil || !*follow || doc.Terminal
		})
		return failed(err)
	}
	return command
}
