package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/clawguest/clawguest/internal/version"
)

func newInstall() *cobra.Command {
	return &cobra.Command{
		Use:   "install DIR",
		Short: "Copy this program into a folder, as an init container does",
		Long: `Copy this program to DIR/clawguest, where any user can run it. The folder is made if
it is missing. An older copy is replaced whole or not at all, even while it runs.`,
		Example: "  clawguest install /clawguest",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 || args[0] == "" {
				return errors.New("install needs one folder, as in clawguest install /clawguest")
			}
			return nil
		},
		RunE: func(_ *cobra.Command, args []string) error {
			path := filepath.Join(args[0], "clawguest")
			if err := copyProgram(path); err != nil {
				return failed(fmt.Errorf("cannot install %s: %w; name a folder that user %d can write to, such as an emptyDir volume", path, err, os.Geteuid()))
			}
			fmt.Println("installed clawguest", version.String(), "as", path)
			return nil
		},
	}
}

// copyProgram writes the running program beside path, and then renames it to path.
func copyProgram(path string) error {
	// Unlike the program's own path, this still leads to it after it has been replaced.
	program, err := os.Open("/proc/self/exe")
	if err != nil {
		return err
	}
	defer program.Close()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	temp, err := os.CreateTemp(filepath.Dir(path), ".clawguest-*")
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	_, err = io.Copy(temp, program)
	if err := errors.Join(err, temp.Chmod(0o755), temp.Sync(), temp.Close()); err != nil {
		return err
	}
	return os.Rename(temp.Name(), path)
}
