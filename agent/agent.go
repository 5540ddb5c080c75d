// Package agent is the one interface between a run and a kind of agent. Each kind has a
// directory beneath it, which holds all that is known of its releases, needs, readiness and events:
// command, openclaw and stream. So does each format of a stream, and package formats lists those.
// Package turns judges the turns of all of them.
package agent

import (
	"context"
	"time"

	"github.com/clawguest/clawguest/agent/watchdog"
	"github.com/clawguest/clawguest/probes"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/wrapper"
)

// Agent is a kind of agent, bound to one command line. A run calls these methods in
// the order given, and the supervisor then calls those of [wrapper.Agent].
type Agent interface {
	// Workspace is where it works unless the settings name another folder.
	Workspace() string
	// Describe adds what it knows of itself to the report that opens a run.
	Describe(run *report.Run)
	// Inherit takes over from the last guest, which left that status. adopted says that its agent lives on.
	Inherit(before report.Document, adopted bool)
	// Needs is what it adds to the gate.
	Needs() probes.Needs
	// Prepare follows a gate that passed, and returns its own lines of the checklist.
	Prepare(ctx context.Context, probed map[string]report.Capability) []catalog.Finding
	// Capabilities narrows what the gate probed to what its own settings allow.
	Capabilities(probed map[string]report.Capability) map[string]report.Capability

	wrapper.Agent

	// WorkspaceChanged is called when a later gate has changed the repositories or the capabilities.
	WorkspaceChanged(ctx context.Context)
	// Retry asks the turn that failed last to continue. The message is from the catalog.
	Retry(ctx context.Context) (done bool, message string)
}

// FolderOwner is an [Agent] that has folders of its own. The supervisor watches that they can be written.
type FolderOwner interface {
	// Folders may list some that do not exist yet.
	Folders() []string
}

// Host is what a run provides to its agent. The functions are safe for concurrent use.
type Host struct {
	StateDir string
	// Environ is the environment that the agent gets.
	Environ []string
	// StallAfter is the operator's limit on a turn without progress, or 0.
	StallAfter time.Duration
	// Watchdog says what to do about a stall.
	Watchdog watchdog.Options
	// Emit records a report, and Status gives the status that the reports lead to.
	Emit   func(report.Report)
	Status func() report.Document
	// ShowTurn is told what the running turn waits on, and nil when none runs.
	ShowTurn func(*report.Turn)
	// Repositories lists the checkouts that are required now.
	Repositories func() []Repository
}

// Repository is a checkout that the agent works in.
type Repository struct{ Name, Dir string }
