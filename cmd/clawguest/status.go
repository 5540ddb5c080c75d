package main

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/clawguest/clawguest/guest/client"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
)

func newStatus() *cobra.Command {
	command := &cobra.Command{
		Use:   "status",
		Short: "Show whether the agent works, and if not, why",
		Long: `Print the agent's status, and for a failure its cause and what to do about it.
This also works after the run has ended.`,
		Example: `  clawguest status
  clawguest status --json | jq .failure
  clawguest status --check   # as a readiness probe`,
		Args: noArguments,
	}
	flags := addSettings(command, 0)
	asJSON := command.Flags().Bool("json", false, "print the whole status as JSON")
	check := command.Flags().Bool("check", false, "exit with 1 unless the agent is alive and has been ready")
	command.RunE = func(command *cobra.Command, _ []string) error {
		c, err := flags.open(command, false)
		if err != nil {
			return err
		}
		doc := c.StatusWithCaveats()
		if err := c.Journal.Err(); err != nil {
			return failed(err)
		}
		if *check && !*asJSON {
			// A platform records a failed probe's output, and this warning never explains the failure.
			doc.Warnings = slices.DeleteFunc(doc.Warnings, func(n report.Note) bool { return n.Code == catalog.GateGroupKill.Code })
		}
		others := c.OtherRuns()
		if *asJSON {
			err = jsonOut().Encode(struct {
				report.Document
				OtherRuns []client.OtherRun `json:"other_runs,omitempty"`
			}{doc, others})
		} else {
			_, err = io.WriteString(os.Stdout, describeStatus(doc, time.Now())+describeOthers(others))
		}
		if err == nil && *check && !doc.Ready() {
			return exit{code: exitFailed}
		}
		return failed(err)
	}
	return command
}

// headline is the status and its cause, with the remedy beneath.
func headline(doc report.Document) string {
	if doc.Failure == nil {
		return string(doc.Status) + "\n"
	}
	return fmt.Sprintf("%s: %s (%s)\n%s\n", doc.Status, doc.Failure.Message, doc.Failure.Class, doc.Failure.Remedy)
}

func describeStatus(doc report.Document, now time.Time) string {
	var text strings.Builder
	text.WriteString(headline(doc) + "\n")
	row := func(label, format string, args ...any) {
		fmt.Fprintf(&text, "  %-13s %s\n", label, strings.TrimSpace(fmt.Sprintf(format, args...)))
	}
	since := func(then time.Time) string { return catalog.Duration(max(0, now.Sub(then)).Round(time.Second)) }

	row("guest", "%s", doc.ID)
	if doc.Status == report.StatusOffline {
		row("last seen", "%s ago; what follows is as it stood then", since(doc.LastSeen))
	}
	if run := doc.Run; run != nil && run.AgentKind == report.AgentKindStream {
		row("kind", "%s %s %s", run.AgentKind, run.AgentName, run.AgentVersion)
		if run.Unprompted {
			row("turn", "no prompt yet")
		}
	}
	for _, p := range doc.Processes {
		row(p.Name, "%s", describeProcess(p))
	}
	if doc.Turn != nil {
		row("turn", "waiting on the %s for %s", doc.Turn.WaitingOn, since(doc.Turn.Since))
	}
	for _, other := range doc.Conditions[min(1, len(doc.Conditions)):] {
		row("also", "%s (%s)", other.Message, other.Class)
	}
	if last := doc.LastFailure; last != nil && !slices.ContainsFunc(doc.Conditions, func(f report.Failure) bool { return f.At.Equal(last.At) }) {
		row("last failure", "%s (%s), %s ago", last.Message, last.Class, since(last.At))
	}
	for _, warning := range doc.Warnings {
		row("warning", "%s. %s", warning.Message, warning.Remedy)
	}
	if len(doc.Checks) == 0 {
		return text.String()
	}
	results := map[report.Result]int{}
	for _, check := range doc.Checks {
		results[check.Result]++
	}
	row("checks", "%d passed, %d warned, %d failed", results[report.Pass], results[report.Warn], results[report.Fail])
	if i := slices.IndexFunc(doc.Checks, func(c report.Check) bool { return c.Result == report.Fail }); i >= 0 && doc.Ready() {
		row("", "if one can never pass: clawguest withdraw %q", doc.Checks[i].Name)
	}
	for _, name := range slices.Sorted(maps.Keys(doc.Capabilities)) {
		row(name, "%s: %s", doc.Capabilities[name].State, cmp.Or(doc.Capabilities[name].Reason, "no reason given"))
	}
	return text.String()
}

func describeOthers(others []client.OtherRun) string {
	if len(others) == 0 {
		return ""
	}
	var text strings.Builder
	text.WriteString("\nOther runs, for which commands take --id:\n")
	for _, other := range others {
		fmt.Fprintf(&text, "  %-13s %s", other.ID, other.Status)
		if other.Failure != nil {
			fmt.Fprintf(&text, ": %s (%s)", other.Failure.Message, other.Failure.Class)
		}
		text.WriteString("\n")
	}
	return text.String()
}

func describeProcess(p report.Process) string {
	text := string(p.State)
	if p.PID != 0 {
		text += fmt.Sprintf(", pid %d", p.PID)
	}
	if p.Restarts > 0 {
		text += fmt.Sprintf(", restarts %d", p.Restarts)
	}
	if p.Adopted {
		text += ", adopted"
	}
	return text
}
