// Package probes checks a sandbox: its repositories, files, tools, variables, size and
// capabilities. Its findings are entries of the catalog.
//
// This package is not Go API, and may change in any release.
package probes

import (
	"cmp"
	"context"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/clawguest/clawguest/internal/cgroup"
	"github.com/clawguest/clawguest/internal/sleep"
	"github.com/clawguest/clawguest/probes/internal/checkout"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
)

// Defaults for the fields of a [Gate] that are zero.
const (
	// DefaultTimeout leaves half of ElasticClaw's 20 s for delivering the reports.
	DefaultTimeout      = 10 * time.Second
	DefaultCloneTimeout = 10 * time.Minute
	DefaultLockWait     = 2 * time.Second
	DefaultCloneBase    = "https://github.com"
)

// Gate is what a sandbox must have before an agent starts in it. Only Run is required.
type Gate struct {
	// Workspace holds the relative paths in Repos and Files. It need not exist.
	Workspace string
	Repos     []Repo
	// Files must be readable. A name that ends in a slash requires a folder.
	Files []string
	Tools []Tool
	// Sidecars maps each sidecar's name to its program, which must be executable.
	Sidecars map[string]string
	// Env names the variables that Environ must set.
	Env []string
	// Environ is the agent's environment, which every probe runs in.
	Environ []string

	RequireSubmodules bool
	// Clone fetches the repositories whose folders are missing or empty.
	Clone bool
	// CloneBase is the URL beneath which an owner/name lives.
	CloneBase string

	// Wait is how long to keep trying a repository or file that may yet arrive.
	Wait time.Duration
	// Timeout bounds one try of one check. Checks run side by side, so without
	// Wait and Clone it bounds the gate.
	Timeout      time.Duration
	CloneTimeout time.Duration
	// LockWait is how long an index.lock must last to fail the check.
	LockWait time.Duration

	Needs Needs
	// Cgroup defaults to that of this process.
	Cgroup Limits
	// MemoryGuardOff says that nothing will end a greedy command before the kernel does.
	MemoryGuardOff bool

	// Run runs a command to its end, and kills its process group when ctx ends. For
	// a command that failed, its error has the method ExitCode() int, which gives -1 after a signal.
	Run func(context.Context, *exec.Cmd) error
	// Progress, if set, is told what a check is doing during Clone and Wait, and ""
	// once it is done. It is called from several goroutines.
	Progress func(check, doing string)

	// Emit, if set, gets a warning for as long as a check waits or clones. It is called from several goroutines.
	Emit func(report.Report)

	waitUntil time.Time
}

// Limits is the part of a [cgroup.Group] that the gate reads.
type Limits interface {
	Memory() (cgroup.Memory, bool)
	CPUs() float64
	MachineBytes() int64
	GVisor() bool
}

// Needs is what a kind of agent adds to a gate. The zero value adds nothing.
type Needs struct {
	// Tools are the programs that the agent itself needs, such as its interpreter.
	Tools []Tool
	// A memory limit below MinMemory fails the gate. One below AmpleMemory gives the warning LowMemory.
	MinMemory, AmpleMemory int64
	LowMemory              catalog.Warning
	// MinCPUs is the CPU limit below which the gate warns.
	MinCPUs float64
	// MinDiskBytes and MinDiskInodes are the free space that the agent needs to start.
	MinDiskBytes, MinDiskInodes int64
	// WritesWorkspace says that the agent writes to the workspace even if it has no repository.
	WritesWorkspace bool
	// Browser is the path of the browser that the agent is configured to use, if any.
	Browser string
	// Preconditions are what the agent's command line needs.
	Preconditions []Precondition
}

// Advisory returns n without the needs that can fail a gate, for a sandbox where the agent is not about to start.
func (n Needs) Advisory() Needs {
	n.Tools, n.Preconditions, n.MinMemory, n.MinDiskBytes, n.MinDiskInodes = nil, nil, 0, 0, 0
	return n
}

// Result is the checklist, in a fixed order, and what the sandbox can do.
type Result struct {
	Findings     []catalog.Finding
	Capabilities map[string]report.Capability
}

// Failure is the highest failure, or nil if the gate passed.
func (r Result) Failure() *report.Failure {
	if failures := catalog.RankedFailures(r.Findings); len(failures) > 0 {
		return failures[0].Failure
	}
	return nil
}

// Checks is the checklist alone.
func (r Result) Checks() []report.Check {
	checks := make([]report.Check, len(r.Findings))
	for i, finding := range r.Findings {
		checks[i] = finding.Check
	}
	return checks
}

type check func(context.Context) catalog.Finding

// Check runs every check. If ctx ends first, the unfinished ones read as timed
// out, so a caller that was cancelled should not record the result.
func (g Gate) Check(ctx context.Context) Result {
	g.fillDefaults()
	var result Result
	var probing sync.WaitGroup
	probing.Go(func() { result.Capabilities = g.Capabilities(ctx) })

	stages := [][]check{g.repoChecks(ctx), slices.Concat(g.fileChecks(), g.toolChecks(), g.sidecarChecks(), g.envChecks(), g.preconditionChecks(ctx), g.sandboxChecks())}
	if !g.Clone && g.Wait == 0 {
		stages = [][]check{slices.Concat(stages...)}
	}
	// Repositories that are still arriving go first: they may bring a required file
	// or tool, and the disk that matters is what they leave.
	for _, stage := range stages {
		result.Findings = append(result.Findings, runAll(ctx, stage)...)
	}
	probing.Wait()
	return result
}

func (g *Gate) fillDefaults() {
	g.Workspace = absolute(g.Workspace)
	g.waitUntil = time.Now().Add(g.Wait)
	g.Timeout = cmp.Or(g.Timeout, DefaultTimeout)
	g.CloneTimeout = cmp.Or(g.CloneTimeout, DefaultCloneTimeout)
	g.LockWait = cmp.Or(g.LockWait, DefaultLockWait)
	g.CloneBase = cmp.Or(g.CloneBase, DefaultCloneBase)
	if g.Progress == nil {
		g.Progress = func(string, string) {}
	}
}

func (g *Gate) environ() checkout.Environ { return g.Environ }

func runAll(ctx context.Context, checks []check) []catalog.Finding {
	findings := make([]catalog.Finding, len(checks))
	var running sync.WaitGroup
	for i, check := range checks {
		running.Go(func() { findings[i] = timed(ctx, check) })
	}
	running.Wait()
	return findings
}

func timed(ctx context.Context, check check) catalog.Finding {
	start := time.Now()
	finding := check(ctx)
	finding.DurationMS = time.Since(start).Milliseconds()
	return finding
}

// retry repeats try until its finding is final or Wait has passed. A try that takes long says why through announce.
func (g *Gate) retry(ctx context.Context, try func(announce func(report.Note)) (finding catalog.Finding, final bool)) catalog.Finding {
	var announced []report.Note
	announce := func(note report.Note) {
		if g.Emit != nil && !slices.Contains(announced, note) {
			announced = append(announced, note)
			g.Emit(report.Report{Kind: report.KindWarning, Warning: &note})
		}
	}
	for pause := 100 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		finding, final := try(announce)
		left := time.Until(g.waitUntil)
		if !final && finding.Failure != nil && left > 0 {
			g.Progress(finding.Name, "waiting: "+finding.Reason)
			announce(catalog.GateWaiting.Note(catalog.Facts{Subject: finding.Name, Name: finding.Name, Other: strings.ReplaceAll(finding.Reason, "_", " ")}))
			if sleep.For(ctx, min(pause, left)) {
				continue
			}
		}
		g.Progress(finding.Name, "")
		if len(announced) > 0 {
			g.Emit(catalog.GateWaiting.Clear(finding.Name))
		}
		return finding
	}
}

func distinct(names []string) []string {
	var kept []string
	for _, name := range names {
		if !slices.Contains(kept, name) {
			kept = append(kept, name)
		}
	}
	return kept
}
