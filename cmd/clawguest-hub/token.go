package main

import (
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/spf13/cobra"

	"github.com/clawguest/clawguest/hub/datadir"
	"github.com/clawguest/clawguest/report/receiver"
	"github.com/clawguest/clawguest/report/wire"
)

type tokenFlags struct {
	fleet   string
	expires time.Duration
}

func newToken() *cobra.Command {
	var flags tokenFlags
	command := &cobra.Command{
		Use:   "token [--data DIR] (ID | --fleet PREFIX [--expires D])",
		Short: "Print the token for a guest id, or for a fleet",
		Long: `Print the token for the guest with this ID. It also serves the other runs in that
sandbox, whose ids are ID~SUFFIX, and is valid for no other guest.

With --fleet, print a new token that serves every id with that prefix. A sandbox that has
it cannot write into another's history, or take an id from a run that is alive.
"clawguest-hub revoke" revokes it.

The token is derived from the hub's secret: CLAWGUEST_HUB_SECRET, or else the one in
the data folder, which is generated if needed. The hub need not be running.`,
		Example: `  CLAWGUEST_ID=c1 CLAWGUEST_HUB_TOKEN=$(clawguest-hub token c1) clawguest run -- openclaw gateway run
  clawguest-hub token --fleet asbx- --expires 2160h`,
		DisableFlagsInUseLine: true,
		Args:                  flags.check,
		ValidArgsFunction:     cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, args []string) error {
			secret, err := issuingSecret(command)
			if err != nil {
				return err
			}
			_, err = fmt.Fprintln(command.OutOrStdout(), flags.token(secret.Value, args))
			return failed(err)
		},
	}
	addDataFlag(command)
	command.Flags().StringVar(&flags.fleet, "fleet", "", "make a token for every id that starts with `PREFIX`")
	command.Flags().DurationVar(&flags.expires, "expires", 0, "have a fleet token expire after `D`, such as 720h (default never)")
	return command
}

func (f *tokenFlags) token(secret string, args []string) string {
	if f.fleet == "" {
		return receiver.Token(secret, args[0])
	}
	var expires time.Time
	if f.expires > 0 {
		expires = time.Now().Add(f.expires)
	}
	return receiver.NewFleetToken(secret, f.fleet, expires)
}

func (f *tokenFlags) check(command *cobra.Command, args []string) error {
	forFleet, expires := command.Flag("fleet").Changed, command.Flag("expires").Changed
	switch {
	case !forFleet && expires:
		return errors.New("only a fleet token can expire; add --fleet, or drop --expires")
	case !forFleet:
		return checkGuestIDArgument(args)
	case len(args) > 0:
		return errors.New("token takes a guest id or --fleet; drop one")
	case !guestID.MatchString(f.fleet):
		return fmt.Errorf("%q cannot begin a guest's id; give --fleet 1 to 128 letters, digits, dots, dashes and underscores, with no *", f.fleet)
	case expires && f.expires < time.Second:
		return fmt.Errorf("--expires must be at least 1s, not %s; leave it out for a token that never expires", f.expires)
	default:
		return nil
	}
}

// guestID matches the ids that a guest takes.
var guestID = regexp.MustCompile(`^[A-Za-z0-9._:@-]{1,128}$`)

func checkGuestIDArgument(args []string) error {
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
