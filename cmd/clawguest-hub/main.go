// Clawguest-hub receives the reports of clawguest's guests, and shows them to an
// operator on a web page.
package main

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/clawguest/clawguest/hub/datadir"
	"github.com/clawguest/clawguest/hub/postgres"
	"github.com/clawguest/clawguest/internal/version"
)

const (
	exitFailed = 1
	exitUsage  = 2
)

// failure marks a runtime error, which exits 1. Usage and settings errors exit 2.
type failure struct{ error }

func failed(err error) error {
	if err == nil {
		return nil
	}
	return failure{err}
}

func main() {
	command, err := newRoot().ExecuteC()
	if err == nil {
		return
	}
	code, hint := exitUsage, fmt.Sprintf("See '%s --help'.\n", command.CommandPath())
	if errors.As(err, new(failure)) {
		code, hint = exitFailed, ""
	}
	if logsJSON(command) {
		slog.New(slog.NewJSONHandler(os.Stderr, nil)).Error("the hub cannot serve", "error", err)
	} else {
		fmt.Fprintf(os.Stderr, "clawguest-hub: %v\n%s", err, hint)
	}
	os.Exit(code)
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "clawguest-hub",
		Short: "Receive the reports of clawguest's guests, and show them on a web page",
		Example: `  clawguest-hub serve &
  CLAWGUEST_HUB=grpc://127.0.0.1:7070 CLAWGUEST_ID=c1 CLAWGUEST_HUB_TOKEN=$(clawguest-hub token c1) \
    clawguest run -- openclaw gateway run`,
		Version:       version.String(),
		RunE:          func(*cobra.Command, []string) error { return errors.New("name a command, such as serve or token") },
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetVersionTemplate("clawguest-hub {{.Version}}\n")
	root.AddCommand(newServe(), newToken(), newRevoke(), newImport(), newVersion(), newCompletion())
	return root
}

func newVersion() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the version",
		Example: "  clawguest-hub version",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			_, err := fmt.Fprintln(command.OutOrStdout(), "clawguest-hub", version.String())
			return failed(err)
		},
	}
}

// newCompletion returns the completion command. Cobra's own has no example, and exits 0 for an unknown shell.
func newCompletion() *cobra.Command {
	return &cobra.Command{
		Use:       "completion bash|zsh|fish",
		Short:     "Print a shell's completion script",
		Example:   "  source <(clawguest-hub completion bash)",
		ValidArgs: []string{"bash", "zsh", "fish"},
		Args:      cobra.MatchAll(cobra.ExactArgs(1), cobra.OnlyValidArgs),
		RunE: func(command *cobra.Command, args []string) error {
			root, out := command.Root(), command.OutOrStdout()
			switch args[0] {
			case "zsh":
				return failed(root.GenZshCompletion(out))
			case "fish":
				return failed(root.GenFishCompletion(out, true))
			default:
				return failed(root.GenBashCompletionV2(out, true))
			}
		},
	}
}

const dataVariable = "CLAWGUEST_HUB_DATA"

func addDataFlag(command *cobra.Command) {
	command.Flags().String("data", "", "keep the databases and generated secrets in `DIR` (default $"+dataVariable+", else ~/.clawguest-hub)")
	cobra.CheckErr(command.MarkFlagDirname("data"))
}

func openData(command *cobra.Command) (datadir.Dir, error) {
	path, err := dataPath(command)
	if err != nil {
		return "", err
	}
	dir, err := datadir.Open(path)
	return dir, failed(err)
}

func dataPath(command *cobra.Command) (string, error) {
	flag := command.Flag("data")
	path := flag.Value.String()
	if flag.Changed && path == "" {
		return "", errors.New("--data is empty; name a folder, or leave the flag out")
	}
	if path == "" {
		path = os.Getenv(dataVariable)
	}
	if path == "" {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("there is no default data folder, since %w; name one with --data", err)
		}
		path = filepath.Join(home, ".clawguest-hub")
	}
	return filepath.Abs(path)
}

const databaseVariable = "CLAWGUEST_HUB_DATABASE"

func addDatabaseFlag(command *cobra.Command, usage string) {
	command.Flags().String("database", "", usage+" (default $"+databaseVariable+")")
}

// databaseURL returns "" if none is given.
func databaseURL(command *cobra.Command) (string, error) {
	flag := command.Flag("database")
	url, source := flag.Value.String(), "--database"
	if !flag.Changed {
		url, source = strings.TrimSpace(os.Getenv(databaseVariable)), databaseVariable
		if url == "" {
			return "", nil
		}
	}
	if err := postgres.CheckURL(url); err != nil {
		return "", fmt.Errorf("%s %w", source, err)
	}
	return url, nil
}
