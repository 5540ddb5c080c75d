package guest

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/clawguest/clawguest/internal/cgroup"
	"github.com/clawguest/clawguest/internal/checklist"
	"github.com/clawguest/clawguest/internal/settings"
	"github.com/clawguest/clawguest/internal/version"
	"github.com/clawguest/clawguest/probes"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/wrapper"
	"github.com/clawguest/clawguest/wrapper/output"
)

// run is one `clawguest run`.
type run struct {
	*Guest
	console *Console
	argv    []string
	gate    probes.Gate
	records *wrapper.Records
	// openClaw is nil when the agent is something else.
	openClaw *openClawAgent

	stop       context.CancelCauseFunc
	supervisor atomic.Pointer[wrapper.Supervisor]
	turn       atomic.Pointer[report.Turn]
	// gated is signalled when checks have been recorded.
	gated chan struct{}
	// background is what must last until the final report has been sent.
	background sync.WaitGroup
}

// stopDeliveryTimeout, --stop-timeout and the sweep fit in the 5 s that Daytona
// leaves between SIGTERM and SIGKILL.
const stopDeliveryTimeout = time.Second

// Run is `clawguest run`, and returns its exit code.
func (g *Guest) Run(argv []string, console *Console) int {
	ctx, stop := context.WithCancelCause(context.Background())
	defer stop(nil)
	r := &run{Guest: g, console: console, argv: argv, stop: stop, gated: make(chan struct{}, 1)}
	defer r.handleSignals()()

	before, exitCode, held := r.takeRunLock(ctx)
	if !held {
		return exitCode
	}
	defer g.Journal.Close()
	var err error
	if r.records, err = wrapper.LoadRecords(g.settings.StateDir); err != nil {
		console.Say(err.Error())
		return wrapper.ExitGuest
	}
	g.run.Store(r)

	claw := findOpenClaw(argv)
	printer := checklist.New(console.ForChecklist())
	r.gate = g.gate(claw, printer.Progress)
	if g.settings.OpenClaw || filepath.Base(argv[0]) == "openclaw" {
		r.openClaw = newOpenClawAgent(r, claw, before)
	}
	r.begin(before)
	disconnect := r.connect()

	exitCode, streams := wrapper.ExitGuest, output.Streams(nil)
	if r.prepare(ctx, printer) {
		if streams = r.openStreams(); streams != nil {
			exitCode = r.supervise(ctx, streams)
		}
	}

	g.emit(report.Report{Kind: report.KindRunEnded, Run: &report.Run{ExitCode: &exitCode}})
	r.writeTerminationLog()
	timeout := deliveryTimeout
	if ctx.Err() != nil {
		timeout = stopDeliveryTimeout
	}
	var last sync.WaitGroup
	last.Go(func() { g.deliverWithin(timeout) })
	if streams != nil {
		drain(ctx, streams)
	}
	last.Wait()
	disconnect()
	return exitCode
}

// begin opens the run. before is the status that the last guest left.
func (r *run) begin(before report.Document) {
	started := &report.Run{GuestVersion: version.Version()}
	if r.openClaw != nil {
		started.OpenClawVersion = catalog.Subject(r.openClaw.version)
	}
	reports := []report.Report{{Kind: report.KindRunStarted, Run: started}}
	abandoned, adopting := before.Status == report.StatusOffline, r.records.AgentLives()
	if abandoned && !adopting && AgentFailure(before) == nil && slices.ContainsFunc(before.Processes, isAgent) {
		reports = append(reports, catalog.AgentVanishedUnwatched.Raise(catalog.Facts{Subject: report.Agent}))
	}
	if !abandoned && !adopting {
		forgetHandOver(r.settings.StateDir)
	}
	r.emit(reports...)
	if r.openClaw != nil {
		r.openClaw.turns.Inherit(adopting, before.Conditions)
	}
	if err := r.Journal.Err(); err != nil {
		r.console.Say(err.Error())
		r.emit(catalog.GuestNoJournal.Warn(catalog.Facts{}))
	}
}

func isAgent(p report.Process) bool { return p.Name == report.Agent }

// prepare runs the gate and applies the policy, and reports whether to go on.
func (r *run) prepare(ctx context.Context, printer *checklist.Printer) bool {
	if r.openClaw != nil {
		r.gate.OpenClaw = r.openClaw.facts(true)
	}
	result := r.gate.Check(ctx)
	if ctx.Err() != nil {
		printer.EndProgress()
		return true // the supervisor records the stop, and ends what there is to adopt
	}
	if r.openClaw != nil && result.Failure() == nil {
		result = r.openClaw.applyPolicy(ctx, result)
	}
	r.record(result.Findings, result.Capabilities)
	if result.Failure() != nil || printer.Terminal() {
		_ = printer.Print(result.Findings, result.Capabilities) // our stderr may be gone
	}
	// Refusing an agent that already runs would only leave it unwatched.
	return result.Failure() == nil || r.records.AgentLives()
}

// openStreams returns nil, having said why, if the agent would have nowhere to print.
func (r *run) openStreams() (streams output.Streams) {
	var stdin, log *os.File
	if r.settings.Stdin {
		stdin = os.Stdin
	}
	var err error
	switch {
	case r.settings.PTY:
		streams, err = output.Terminal(os.Stdin, os.Stdout, os.Stderr)
	case r.settings.Log == "":
		streams, err = output.Pipes(stdin, os.Stdout, os.Stderr)
	default:
		if log, err = output.OpenLog(r.settings.Log); err == nil {
			streams = output.Log(stdin, log, r.settings.LogLimit, func() { r.report(catalog.ProcessLogUncapped.Warn(catalog.Facts{})) })
		}
	}
	if err != nil {
		r.console.Say(err.Error())
		r.emit(catalog.GuestCannotRun.Raise(catalog.Facts{Subject: report.Agent}))
		return nil
	}
	return streams
}

// drain passes on the agent's last output, however slowly it is read, unless the
// guest has been told to stop.
func drain(ctx context.Context, streams output.Streams) {
	const afterStop = 300 * time.Millisecond
	draining, cancel := context.WithCancel(context.Background())
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(afterStop, cancel) })()
	streams.Close(draining)
}

func (r *run) supervise(ctx context.Context, streams output.Streams) int {
	s := r.settings
	options := wrapper.Options{
		Agent: wrapper.Agent{Argv: r.argv}, Watched: s.Watch, Environ: r.gate.Environ,
		RestartAgent: s.Restart == settings.RestartOnFailure,
		Restarts:     wrapper.RestartPolicy{Limit: s.RestartLimit, Delay: s.RestartDelay, Refill: s.RestartRefill},
		StartTimeout: s.StartTimeout, UnresponsiveAfter: s.UnresponsiveAfter, KillUnresponsive: s.KillUnresponsive,
		StopTimeout: s.StopTimeout, Linger: s.Linger, OOMQuiet: s.OOMQuiet,
		Streams: streams, Records: r.records, Cgroup: cgroup.Self(), MeasureDisk: r.measureDisks, Emit: r.report,
	}
	if r.openClaw != nil {
		options.Agent = r.openClaw.agent()
	}
	for _, sidecar := range s.Sidecars {
		options.Sidecars = append(options.Sidecars, wrapper.Sidecar(sidecar))
	}
	supervisor := wrapper.New(options)
	r.supervisor.Store(supervisor)

	var watcher sync.WaitGroup
	defer watcher.Wait()
	watching, stopWatching := context.WithCancel(ctx)
	defer stopWatching()
	watcher.Go(func() { r.watchWorkspaces(watching) })
	return supervisor.Run(ctx)
}

// report journals what a part of the run has noticed, and tells whoever started it.
func (r *run) report(noticed report.Report) {
	r.emit(noticed)
	if failure := noticed.Failure; failure != nil {
		r.console.Say(Describe(failure))
	}
	if p := noticed.Process; p != nil && isAgent(*p) && p.State == report.ProcessRunning {
		r.console.Release(0)
	}
}

// Describe is a failure on one line, cause first.
func Describe(failure *report.Failure) string {
	return failure.Message + " (" + string(failure.Class) + "). " + failure.Remedy
}

// writeTerminationLog writes in place, because Kubernetes mounts that one file.
func (r *run) writeTerminationLog() {
	if r.settings.TerminationLog == "" {
		return
	}
	var cause []byte
	if failure := r.Journal.Document().Failure; failure != nil {
		cause = []byte(string(failure.Class) + ": " + failure.Message + "\n" + failure.Remedy + "\n")
	}
	file, err := os.OpenFile(r.settings.TerminationLog, os.O_WRONLY|os.O_CREATE|os.O_TRUNC|syscall.O_NONBLOCK, 0o644)
	if err == nil {
		_, err = file.Write(cause)
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		r.console.Say("cannot write the termination log: " + err.Error())
	}
}
