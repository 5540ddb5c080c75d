package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/clawguest/clawguest/agent/openclaw"
	"github.com/clawguest/clawguest/guest/client"
	"github.com/clawguest/clawguest/guest/settings"
	"github.com/clawguest/clawguest/policy"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
)

func newPolicy() *cobra.Command {
	command := &cobra.Command{
		Use:     "policy",
		Short:   "Fit the agent's config to the sandbox, or undo that",
		Example: "  clawguest policy apply --model-timeout 90s\n  clawguest policy remove",
		Args:    noArguments,
		RunE: func(*cobra.Command, []string) error {
			return errors.New("policy needs apply or remove; see clawguest policy --help")
		},
	}
	command.AddCommand(newPolicyApply(), newPolicyRemove(), newPolicyHook())
	return command
}

func newPolicyApply() *cobra.Command {
	command := &cobra.Command{
		Use:   "apply",
		Short: "Adjust openclaw.json, or install hooks for Claude Code and Codex",
		Long: `Adjust openclaw.json to the sandbox, as run does before it starts OpenClaw. This switches
elevated exec off, denies the browser tool if there is no browser, and loads a plugin that
tells the model about the sandbox. Other keys are kept. A flag that you leave out keeps
the value that was last applied.

With --hooks, install hooks in /etc/claude-code and /etc/codex instead. They tell the
model about the sandbox, and about any command that was killed for memory. This needs
root, so do it while you build the image.`,
		Example: `  clawguest policy apply --fallback openai/gpt-5 --model-timeout 90s
  clawguest policy apply --dry-run
  clawguest policy apply --hooks`,
		Args: noArguments,
	}
	flags := addSettings(command, settings.Policy|settings.Hub)
	dryRun := command.Flags().Bool("dry-run", false, "show the difference, with secrets masked, and change nothing")
	withHooks := command.Flags().Bool("hooks", false, "install hooks for Claude Code and Codex, in place of OpenClaw's policy")
	for _, onlyForOpenClaw := range []string{"fallback", "model-timeout", "elevated"} {
		command.MarkFlagsMutuallyExclusive("hooks", onlyForOpenClaw)
	}
	command.RunE = func(command *cobra.Command, _ []string) error {
		if *withHooks {
			return failed(installHooks(*dryRun))
		}
		c, err := flags.open(command, !*dryRun)
		if err != nil {
			return err
		}
		result, err := applyPolicy(command.Context(), c, *dryRun)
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
		Use:   "remove",
		Short: "Undo policy apply",
		Long: `Undo clawguest's changes to openclaw.json, and delete its plugin and any hooks for
Claude Code and Codex. Do this before you uninstall clawguest.`,
		Example: "  clawguest policy remove",
		Args:    noArguments,
	}
	flags := addSettings(command, settings.Hub)
	command.RunE = func(command *cobra.Command, _ []string) error {
		c, err := flags.open(command, true)
		if err != nil {
			return err
		}
		result, err := removePolicy(command.Context(), c)
		// Neither half is left in place because the other has failed.
		return failed(errors.Join(printPolicy(result, err, "policy removed"), removeHooks()))
	}
	return command
}

// applyPolicy changes and records nothing in a dry run.
func applyPolicy(ctx context.Context, c *client.Client, dryRun bool) (policy.Result, error) {
	installation := openclaw.Find(nil)
	p := installation.Policy(c.Settings().StateDir, settings.AgentEnviron(), policyChoices(c.Settings()))
	if dryRun {
		return p.DryRun(p.Choices(), p.Sandbox(nil))
	}
	capabilities := c.Capabilities(ctx, installation)
	result, err := p.Apply(ctx, p.Choices(), p.Sandbox(capabilities))
	if _, refused := errors.AsType[*policy.Error](err); refused {
		c.Record(nil, []catalog.Finding{openclaw.ConfigFinding(err)}, nil)
	} else if err == nil {
		c.Record(result.Reports, []catalog.Finding{result.Finding}, capabilities)
	}
	return result, err
}

func removePolicy(ctx context.Context, c *client.Client) (policy.Result, error) {
	result, err := openclaw.Find(nil).Policy(c.Settings().StateDir, nil, openclaw.Choices{}).Remove(ctx)
	reports := result.Reports
	if err == nil && slices.ContainsFunc(c.Status().Checks, func(check report.Check) bool { return check.Name == policy.CheckName }) {
		reports = append(reports, catalog.Withdrawal(policy.CheckName))
	}
	c.Record(reports, nil, nil)
	return result, err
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
