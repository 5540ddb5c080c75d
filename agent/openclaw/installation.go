package openclaw

import (
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/clawguest/clawguest/internal/openclawconfig"
)

// Installation is the OpenClaw that a command line would run, which may not exist.
type Installation struct {
	// argv is the command line as given. words is the part that is OpenClaw's, and getenv the environment that it gets.
	argv, words []string
	getenv      func(string) string
	// Version is such as "2026.9.6", or empty when unknown.
	Version string
	// nodeRange is the versions of Node that its package allows, or empty when unknown.
	nodeRange string
}

// IsCommand reports whether a command line runs OpenClaw by its own name.
func IsCommand(argv []string) bool { return filepath.Base(argv[0]) == "openclaw" }

// Find looks for the installation. With no command line it is the one on PATH.
func Find(argv []string) Installation {
	words, getenv := unwrap(argv, os.Getenv)
	getenv = openclawconfig.WithProfile(getenv, words)
	installed := openclawconfig.InstalledPackage(words, getenv)
	return Installation{argv: argv, words: words, getenv: getenv, Version: installed.Version, nodeRange: installed.Engines.Node}
}

// config reads the file afresh. On an error it gives OpenClaw's defaults, and the policy reports the cause.
func (i Installation) config() (config *openclawconfig.Config, readable bool) {
	config, err := openclawconfig.Load(openclawconfig.ConfigPath(i.getenv), i.getenv)
	return config, err == nil
}

// configWithPolicy is like config, but reads the policy's copy of a read-only config if there is one.
func (i Installation) configWithPolicy() (config *openclawconfig.Config, readable bool) {
	for _, dir := range []string{openclawconfig.StateDir(i.getenv), openclawconfig.ConfigDir(i.getenv)} {
		if config, err := openclawconfig.Load(filepath.Join(dir, openclawconfig.CopyName), i.getenv); err == nil {
			return config, true
		}
	}
	return i.config()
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

// Folders lists OpenClaw's own folders that the gateway must be able to write, whether or not they exist yet.
func (i Installation) Folders() []string {
	config, _ := i.config()
	state, logs := openclawconfig.StateDir(i.getenv), "/tmp/openclaw"
	if file := config.Resolve(config.Get("logging", "file").Text()); file != "" {
		logs = filepath.Dir(file)
	}
	folders := []string{state, filepath.Join(state, "agents"), filepath.Join(state, "state")}
	// A gateway that may not write its log works without one.
	if unix.Access(logs, unix.W_OK) == nil {
		folders = append(folders, logs)
	}
	return folders
}

func (i Installation) configuredEndpoint() openclawconfig.Endpoint {
	config, _ := i.config()
	return config.Endpoint(i.Version, i.words)
}
