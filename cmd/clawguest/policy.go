package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/clawguest/clawguest/internal/settings"
	"github.com/clawguest/clawguest/policy"
)

func newPolicy() *cobra.Command {
	command := &cobra.Command{
		Use:     "policy",
		Short:   "Make OpenClaw's config match the sandbox, or undo that",
		Example: "  clawguest policy apply --model-timeout 90s\n  clawguest policy remove",
		Args:    noArguments,
		RunE: func(*cobra.Command, []string) error {
			return errors.New("policy needs apply or remove; see clawguest policy --help")
		},
	}
	command.AddCommand(newPolicyApply(), newPolicyRemove())
	return command
}

func newPolicyApply() *cobra.Command {
	command := &cobra.Command{
		Use:   "apply",
		Short: "Merge the policy into openclaw.json",
		Long: `Switch elevated exec off, deny the browser tool where there is no browser, and
install the agent's note and the guard plugin. Every other key is kept. A choice
that is not given stays as it was last applied; policy remove forgets them all.`,
		Example: `  clawguest policy apply --fallback openai/gpt-5 --model-timeout 90s
  clawguest policy apply --dry-run`,
		Args: noArguments,
	}
	flags := addSettings(command, settings.Policy|settings.Hub)
	dryRun := command.Flags().Bool("dry-run", false, "show the difference, with secrets masked, and change nothing")
	command.RunE = func(command *cobra.Command, _ []string) error {
		client, err := flags.open(command, !*dryRun)
		if err != nil {
			return err
		}
		result, err := client.ApplyPolicy(command.Context(), *dryRun)
		switch {
		case !*dryRun:
			return printPolicy(result, err, "policy applied")
		case err == nil && result.Changed:
			fmt.Print(result.Diff())
		}
		return printPolicy(result, err, "nothing was written")
	}
	return command
}

func newPolicyRemove() *cobra.Command {
	command := &cobra.Command{
		Use:     "remove",
		Short:   "Take the policy out of openclaw.json",
		Long:    "Undo clawguest's part of openclaw.json, and delete the plugin and the note. Do this before uninstalling.",
		Example: "  clawguest policy remove",
		Args:    noArguments,
	}
	flags := addSettings(command, settings.Hub)
	command.RunE = func(command *cobra.Command, _ []string) error {
		client, err := flags.open(command, true)
		if err != nil {
			return err
		}
		result, err := client.RemovePolicy(command.Context())
		return printPolicy(result, err, "policy removed")
	}
	return command
}

func printPolicy(result policy.Result, err error, done string) error {
	if refusal, ok := errors.AsType[*policy.Error](err); ok {
		return failed(fmt.Errorf("%w. %s", err, refusal.Finding.Remedy))
	}
	if err != nil {
		return failed(err)
	}
	switch {
	case !result.Changed:
		fmt.Println("openclaw.json needs no change")
	case result.Backup != "":
		fmt.Printf("%s; the old config is in %s\n", done, result.Backup)
	default:
		fmt.Println(done)
	}
	for _, warning := range result.Warnings {
		fmt.Fprintf(os.Stderr, "warning: %s. %s\n", warning.Message, warning.Remedy)
	}
	return nil
}
