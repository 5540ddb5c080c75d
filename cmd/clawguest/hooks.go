package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/clawguest/clawguest/guest/runs"
	"github.com/clawguest/clawguest/policy/hooks"
)

// newPolicyHook is the command that the hooks run.
func newPolicyHook() *cobra.Command {
	command := &cobra.Command{Use: "hook", Short: "Answer an event of Claude Code or Codex", Hidden: true, Args: noArguments}
	flags := addSettings(command, 0)
	command.RunE = func(*cobra.Command, []string) error {
		s, err := flags.load()
		if err == nil {
			// The variable that named a state folder may have been overruled by a flag of the run's.
			if own := runs.Enclosing(); own != "" && !flags.has("state-dir") {
				s.StateDir = string(own)
			}
			err = hooks.Run(s.StateDir, os.Stdin, os.Stdout)
		}
		return failed(err)
	}
	return command
}

func installHooks(dryRun bool) error {
	program, err := os.Executable()
	if err != nil {
		return fmt.Errorf("cannot find clawguest's own path, for the hooks to run: %w", err)
	}
	changes, err := hooks.PlanInstall(program)
	switch {
	case err != nil:
		return err
	case len(changes) == 0:
		fmt.Println("the hooks need no change")
		return nil
	case !dryRun:
		return applyHookChanges(changes, "hooks installed in")
	}
	for _, change := range changes {
		fmt.Println("hooks would be installed in", change.Path)
	}
	return nil
}

func removeHooks() error {
	changes, err := hooks.PlanRemoval()
	if err != nil {
		return err
	}
	return applyHookChanges(changes, "hooks removed from")
}

func applyHookChanges(changes []hooks.Change, done string) error {
	for _, change := range changes {
		if err := change.Apply(); err != nil {
			return err
		}
		fmt.Println(done, change.Path)
	}
	return nil
}
