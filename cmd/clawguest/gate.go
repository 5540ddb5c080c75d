package main

import (
	"encoding/json"
	"errors"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/clawguest/clawguest/guest/checklist"
	"github.com/clawguest/clawguest/guest/client"
	"github.com/clawguest/clawguest/guest/settings"
	"github.com/clawguest/clawguest/probes"
	"github.com/clawguest/clawguest/report"
)

func newGate() *cobra.Command {
	command := &cobra.Command{
		Use:   "gate",
		Short: "Check the sandbox, and start nothing",
		Long: `Check the repositories, files, tools and variables that an agent needs, and the sandbox's
memory and disk, as run does before it starts an agent. The result goes into the status.
Exit with 0 if all is well, 1 if a check failed, and 2 for bad usage.`,
		Example: `  clawguest gate --repo acme/api --repo acme/web=site --tool 'node>=22.19'
  clawguest gate --clone --repo acme/api --json
  clawguest gate --no-record --tool terraform`,
		Args: noArguments,
	}
	flags := addSettings(command, settings.Gate|settings.Hub)
	needAgent := command.Flags().Bool("agent", false, "also require an agent that is running and ready")
	noRecord := command.Flags().Bool("no-record", false, "only print the result; change no status, here or at the hub")
	asJSON := command.Flags().Bool("json", false, "print one line of JSON")
	command.RunE = func(command *cobra.Command, _ []string) error {
		c, err := flags.open(command, !*noRecord)
		if err != nil {
			return err
		}
		// A clone that is cut short must get to remove its half-made folder.
		ctx, stop := signal.NotifyContext(command.Context(), syscall.SIGINT, syscall.SIGTERM)
		defer stop()
		progress := checklist.New(os.Stderr)
		result, err := c.Gate(ctx, chooseProfile(ctx, c.Settings(), c.Status()), client.GateOptions{
			NeedAgent: *needAgent, NoRecord: *noRecord, AboutToStart: c.Settings().Kind == report.AgentKindOpenClaw, Progress: progress.Progress,
		})
		progress.EndProgress()
		if err != nil {
			return failed(errors.New("the gate was interrupted"))
		}
		if *asJSON {
			err = printGateJSON(result)
		} else {
			err = checklist.New(os.Stdout).Print(result.Findings, result.Capabilities)
		}
		if err == nil && result.Failure() != nil {
			return exit{code: exitFailed}
		}
		return failed(err)
	}
	return command
}

func printGateJSON(result probes.Result) error {
	line := struct {
		Status       string                       `json:"status"`
		Failure      *report.Failure              `json:"failure"`
		Checks       []report.Check               `json:"checks"`
		Capabilities map[string]report.Capability `json:"capabilities"`
	}{"ok", result.Failure(), result.Checks(), result.Capabilities}
	if line.Failure != nil {
		line.Status = "fail"
	}
	return jsonOut().Encode(line)
}

func jsonOut() *json.Encoder {
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetEscapeHTML(false)
	return encoder
}
