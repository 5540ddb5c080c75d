// Package settings reads the guest's settings from flags, then the environment,
// then a YAML file, then defaults. One table describes all four, and the manual.
package settings

import (
	"strings"
	"time"

	"github.com/clawguest/clawguest/probes"
)

// Settings are everything that an operator can choose.
type Settings struct {
	StateDir string
	// StateDirGiven is false if StateDir is the default.
	StateDirGiven bool
	// ID is empty when nothing names the guest.
	ID string

	Hub, HubToken, HubTokenFile, HubCA string
	HubAllowCleartext                  bool

	Workspace                       string
	Repos                           []probes.Repo
	Files, Env                      []string
	Tools                           []probes.Tool
	RequireSubmodules, Clone        bool
	CloneBase                       string
	Wait, GateTimeout, CloneTimeout time.Duration
	OpenClaw                        bool

	// Kind is KindAuto or one of report's kinds of agent. --openclaw sets it too.
	Kind string
	// StallAfter is 0 unless it was given, since its default depends on the agent.
	StallAfter time.Duration
	// KillStalled is how much longer a stall may last before something is ended, or 0 for never.
	KillStalled time.Duration
	// MemoryGuard is "auto", "on" or "off".
	MemoryGuard string
	// Labels go in the run's status.
	Labels map[string]string
	// SealTo holds age public keys.
	SealTo []string

	Fallbacks    []string
	ModelTimeout time.Duration
	// Elevated is one of the Elevated constants, or empty for the remembered choice.
	Elevated string

	Restart                     string
	RestartLimit                int
	RestartDelay, RestartRefill time.Duration
	Sidecars                    []Sidecar
	Watch                       []string

	StartTimeout, UnresponsiveAfter, KillUnresponsive time.Duration
	Linger, StopTimeout, OOMQuiet                     time.Duration
	// StopTimeoutGiven says that StopTimeout is not the default.
	StopTimeoutGiven bool
	// DetachTimeout bounds the whole of `run --detach`. It is derived from the other timeouts.
	DetachTimeout time.Duration
	// DeliverTimeout is 0 unless it was given, since its default depends on how the run ends.
	DeliverTimeout time.Duration

	// FinalEvent asks for a last line that tells the agent's reader of a failure. FinalEventFormat may name
	// that line's protocol, and FinalEventWait is how long a run that has started nothing waits for its reader.
	FinalEvent       bool
	FinalEventFormat string
	FinalEventWait   time.Duration

	Log, TerminationLog string
	LogLimit            int64
	Stdin, PTY, Detach  bool
}

// The values of Kind, Restart and Elevated.
const (
	KindAuto = "auto"

	RestartNever     = "never"
	RestartOnFailure = "on-failure"

	ElevatedDrop   = "drop"
	ElevatedRefuse = "refuse"
)

// Sidecar is a process to run beside the agent.
type Sidecar struct {
	Name string
	Argv []string
}

// Group is a set of settings that commands take together.
type Group uint8

// The groups. Every command takes [State].
const (
	State Group = 1 << iota
	Hub
	Gate
	Policy
	Run
)

// Setting describes one setting as a flag, a variable and a key in the file.
type Setting struct {
	Group Group
	// Flag is the flag's name. Plural names a list in the environment and the file.
	Flag, Plural string
	// Argument stands for the value in help, and is empty for a switch.
	Argument      string
	Default, Help string
	// Secret keeps it off the command line, which every process can read.
	Secret bool
	// Path marks a path: "~" is expanded, and a relative value in the file starts at the file's folder.
	Path bool

	// set takes one value, or one item of a list.
	set func(*Settings, string) error
}

// Key is its name in the settings file.
func (s Setting) Key() string {
	if s.Plural != "" {
		return strings.ReplaceAll(s.Plural, "-", "_")
	}
	return strings.ReplaceAll(s.Flag, "-", "_")
}

// Variable is its name in the environment.
func (s Setting) Variable() string { return "CLAWGUEST_" + strings.ToUpper(s.Key()) }
