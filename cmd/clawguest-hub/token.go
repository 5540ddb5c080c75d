package main

import (
	"fmt"
	"regexp"

	"github.com/spf13/cobra"

	"github.com/clawguest/clawguest/hub/datadir"
	"github.com/clawguest/clawguest/report/receiver"
	"github.com/clawguest/clawguest/report/wire"
)

func newToken() *cobra.Command {
	command := &cobra.Command{
		Use:   "token [--data DIR] ID",
		Short: "Print the token for a guest id",
		Long: `Print the token for the guest with this ID. It also serves the other runs in that
sandbox, whose ids are ID~SUFFIX, and is valid for no other guest.

The token is derived from the hub's secret: CLAWGUEST_HUB_SECRET, or else the one in
the data folder, which is generated if needed. The hub need not be running.`,
		Example:               "  CLAWGUEST_ID=c1 CLAWGUEST_HUB_TOKEN=$(clawguest-hub token c1) clawguest run -- openclaw gateway run",
		DisableFlagsInUseLine: true,
		Args:                  checkGuestIDArgument,
		ValidArgsFunction:     cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, args []string) error {
			secret, err := issuingSecret(command)
			if err != nil {
				return err
			}
			_, err = fmt.Fprintln(command.OutOrStdout(), receiver.Token(secret.Value, args[0]))
			return failed(err)
		},
	}
	addDataFlag(command)
	return command
}

// guestID matches the ids that a guest takes.
var guestID = regexp.MustCompile(`^[A-Za-z0-9._:@-]{1,128}$`)

func checkGuestIDArgument(_ *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("token takes one guest id, but got %d arguments", len(args))
	}
	if args[0] == "." || args[0] == ".." {
		return fmt.Errorf("the guest's id cannot be %q, which is not usable in a URL path", args[0])
	}
	if !guestID.MatchString(wire.SandboxID(args[0])) {
		return fmt.Errorf("%q cannot be a guest's id; use up to 128 letters, digits, dots, dashes and underscores", args[0])
	}
	return nil
}

// issuingSecret returns the hub secret. It needs no data folder when the secret is in the
// environment, so that a provisioner on another machine can make tokens.
func issuingSecret(command *cobra.Command) (datadir.Secret, error) {
	if secret, err := datadir.HubSecret.FromEnvironment(); err != nil || secret.Value != "" {
		return secret, err
	}
	dir, err := openData(command)
	if err != nil {
		return datadir.Secret{}, err
	}
	secret, err := dir.IssuingSecret()
	return secret, failed(err)
}
