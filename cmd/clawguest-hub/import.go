package main

import (
	"errors"
	"fmt"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/clawguest/clawguest/hub"
	"github.com/clawguest/clawguest/hub/datadir"
)

func newImport() *cobra.Command {
	command := &cobra.Command{
		Use:   "import --data DIR --database URL",
		Short: "Copy a hub's SQLite data to PostgreSQL",
		Long: `Copy the guests, their history, the webhook's queue and the revoked tokens from a hub's
data folder to PostgreSQL. The folder is not changed, and the command may be repeated.

Stop the old hub first, and start the replicas afterwards. Guests keep their reports meanwhile.`,
		Example:               "  clawguest-hub import --data ~/.clawguest-hub --database postgres://clawguest@db/clawguest",
		DisableFlagsInUseLine: true,
		Args:                  cobra.NoArgs,
		ValidArgsFunction:     cobra.NoFileCompletions,
		RunE:                  func(command *cobra.Command, _ []string) error { return importData(command) },
	}
	addDataFlag(command)
	addDatabaseFlag(command, "copy to the PostgreSQL database at `URL`")
	return command
}

func importData(command *cobra.Command) error {
	database, err := databaseURL(command)
	if err == nil && database == "" {
		err = errors.New("name the database to copy to with --database")
	}
	if err != nil {
		return err
	}
	path, err := dataPath(command)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(command.Context(), syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	imported, err := hub.Import(ctx, datadir.Dir(path), database)
	if err != nil {
		return failed(fmt.Errorf("%w; what was copied is kept, and the import can be repeated", err))
	}
	_, err = fmt.Fprintf(command.OutOrStdout(), "guests imported: %d\nwebhook events imported: %d\n"+
		"Secrets are not copied. Give every replica those of the old hub: its variables, or else the files in %s.\n", imported.Guests, imported.Events, path)
	return failed(err)
}
