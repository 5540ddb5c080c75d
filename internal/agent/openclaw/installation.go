package openclaw

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/clawguest/clawguest/internal/openclawconfig"
)

// Installation is the OpenClaw that a command line would run, which may not exist.
type Installation struct {
	argv   []string
	getenv func(string) string
	// Version is such as "2026.9.6", or empty when unknown.
	Version string
}

// IsCommand reports whether a command line runs OpenClaw by its own name.
func IsCommand(argv []string) bool { return filepath.Base(argv[0]) == "openclaw" }

// Find looks for the installation. With no command line it is the one on PATH.
func Find(argv []string) Installation {
	found := Installation{argv: argv, getenv: openclawconfig.WithProfile(os.Getenv, argv)}
	// Behind `node openclaw.mjs` or `sh -c`, the package is a later word, or on PATH.
	for _, program := range append(slices.Clone(argv[:min(len(argv), 2)]), "openclaw") {
		if found.Version = openclawconfig.InstalledVersion(program, found.getenv); found.Version != "" {
			break
		}
	}
	return found
}

// config reads the file afresh. On an error it gives OpenClaw's defaults, and the policy reports the cause.
func (i Installation) config() (config *openclawconfig.Config, readable bool) {
	config, err := openclawconfig.Load(openclawconfig.ConfigPath(i.getenv), i.getenv)
	return config, err == nil
}

// Configured reports whether it has a config that can be read.
func (i Installation) Configured() bool {
	_, readable := i.config()
	return readable
}

// Workspace is that of OpenClaw's default agent.
func (i Installation) Workspace() string {
	config, _ := i.config()
	return config.Workspace(i.Version)
}

func (i Installation) configuredPort() int {
	config, _ := i.config()
	return config.Endpoint(i.argv).Port
}
