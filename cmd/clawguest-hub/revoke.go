package main

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/clawguest/clawguest/hub"
	"github.com/clawguest/clawguest/hub/datadir"
	"github.com/clawguest/clawguest/report/receiver"
)

func newRevoke() *cobra.Command {
	command := &cobra.Command{
		Use:   "revoke [--data DIR | --database URL] TOKEN",
		Short: "Revoke one fleet token",
		Long: `Revoke a token from "token --fleet" for good, and no other. In place of TOKEN you may
give its serial, which is the 16 characters after cgf1_.

It is stored in the hub's database. A running hub, and every replica, refuses the token
within a second or so, and ends the streams that use it.`,
		Example:               "  clawguest-hub revoke 3f9c2a7be01d4c58",
		DisableFlagsInUseLine: true,
		Args:                  cobra.ExactArgs(1),
		ValidArgsFunction:     cobra.NoFileCompletions,
		RunE:                  func(command *cobra.Command, args []string) error { return revoke(command, args[0]) },
	}
	addDataFlag(command)
	addDatabaseFlag(command, "revoke it for the replicas on the PostgreSQL database at `URL`")
	return command
}

func revoke(command *cobra.Command, argument string) error {
	serial, err := serialOf(strings.TrimSpace(argument))
	if err != nil {
		return err
	}
	database, err := databaseURL(command)
	if err != nil {
		return err
	}
	var path string
	place := "PostgreSQL"
	if database == "" {
		path, err = dataPath(command)
		if err != nil {
			return err
		}
		place = path
	}
	if err := hub.Revoke(command.Context(), datadir.Dir(path), database, serial); err != nil {
		return failed(err)
	}
	_, err = fmt.Fprintf(command.OutOrStdout(), "the fleet token %s is revoked in %s\n", serial, place)
	return failed(err)
}

var serialShape = regexp.MustCompile(`^[0-9a-f]{16}$`)

// serialOf never quotes its argument in an error, since that may be a token.
func serialOf(argument string) (string, error) {
	if serial := strings.ToLower(argument); serialShape.MatchString(serial) {
		return serial, nil
	}
	token, err := receiver.ParseFleetToken(argument)
	if err != nil {
		return "", errors.New("that is neither a whole fleet token nor its serial; a token for one id is revoked only by changing the hub's secret")
	}
	return token.Serial, nil
}
