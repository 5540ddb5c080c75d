package guest

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/term"

	"github.com/clawguest/clawguest/agent"
	"github.com/clawguest/clawguest/agent/watchdog"
	"github.com/clawguest/clawguest/guest/checklist"
	"github.com/clawguest/clawguest/guest/guestlog"
	"github.com/clawguest/clawguest/guest/postmortem"
	"github.com/clawguest/clawguest/guest/recorder"
	"github.com/clawguest/clawguest/guest/runs"
	"github.com/clawguest/clawguest/guest/settings"
	"github.com/clawguest/clawguest/internal/stdio"
	"github.com/clawguest/clawguest/internal/version"
	"github.com/clawguest/clawguest/probes"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/wrapper"
)

// run is one `clawguest run`. Each part is built from those before it, and none points back.
type run struct {
	settings    settings.Settings
	records     *wrapper.Records
	host        agent.Host
	gate        probes.Gate
	agent       agent.Agent
	supervisor  *wrapper.Supervisor
	workspaces  *workspaces
	console     *Console
	recorder    *recorder.Recorder
	reporter    *reporter
	postMortems *postmortem.Collector
	controller  controller
	// editor is nil unless the run may have a final event.
	editor stdio.Editor
	// adopting means that the last guest's agent was alive when this run began.
	adopting   bool
	endedAt    time.Time
	outputLost atomic.Bool
}

// Run is `clawguest run`, and returns how the guest should end. The end of ctx is a request to stop.
func Run(ctx context.Context, s settings.Settings, kind Kind, console *Console) wrapper.Ending {
	lifetime, end := context.WithCancel(context.WithoutCancel(ctx))
	defer end()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	caught := catchSignals(lifetime, stop, s.PTY)

	folder, exitCode := claimFolder(ctx, s, kind, console)
	if folder == nil {
		return wrapper.Ending{Code: exitCode}
	}
	defer guestlog.Flush()
	defer folder.Journal.Close()
	s = moveInto(folder, s, console)
	r, err := newRun(s, folder, kind, console, stop)
	if err != nil {
		folder.Release()
		return wrapper.Ending{Code: refuse(ctx, s, kind, console, err)}
	}
	caught.supervisor.Store(r.supervisor)

	r.begin(folder.Before, folder.ReplacesLostRun)
	disconnect := r.controller.connect(folder.Server)
	ending, streams := wrapper.Ending{Code: wrapper.ExitGuest}, stdio.Streams(nil)
	if r.prepare(ctx) {
		streams = r.openStreams()
		if streams != nil {
			ending = r.supervise(ctx, streams)
		}
	}
	patience := caught.untilNextRequest(lifetime)
	stopped := ctx.Err() != nil || caught.asked.Load()
	err = r.finish(forReader(patience, ctx.Err() != nil || ending.Signal != 0), stopped, ending.Code, streams)
	disconnect()
	folder.Release()
	if err != nil {
		r.keepDelivering(patience, caught.asked.Load(), err, ending.Code)
	}
	if ending.Code == 0 && r.outputLost.Load() {
		ending.Code = wrapper.ExitGuest
	}
	return ending
}

// newRun builds the parts.
func newRun(s settings.Settings, folder *runs.Claim, kind Kind, console *Console, stop context.CancelCauseFunc) (*run, error) {
	writer, before := folder.Journal, folder.Before
	records, err := wrapper.LoadRecords(s.StateDir)
	if err != nil {
		return nil, err
	}
	toHub, err := recorder.New(s, writer, func(err error) { console.sayAside(hubTroubleLine(err, s.Detach)) })
	if err != nil {
		return nil, err
	}
	reporter := &reporter{recorder: toHub, console: console}
	workspaces := newWorkspaces(s.StateDir, before.Status == report.StatusOffline || records.AgentLives())
	host := agent.Host{
		StateDir: s.StateDir, Environ: settings.AgentEnviron(), StallAfter: s.StallAfter,
		Emit: reporter.report, Status: writer.Document, ShowTurn: reporter.showTurn, Repositories: workspaces.repositories,
		Watchdog: watchdog.Options{
			KillAfter: s.KillStalled, Attended: s.Stdin && !s.Detach && term.IsTerminal(syscall.Stdin), StateDir: s.StateDir, Emit: reporter.report,
		},
	}
	theAgent := kind.New(host)
	gate := s.Gate(theAgent)
	workspaces.require(gate.Workspace, gate.Repos)
	options := supervisorOptions(s, theAgent, host, records, gate.Workspace)
	options.OnMemory = reporter.observeMemory
	supervisor := wrapper.New(options)
	postMortems := newCollector(s, kind, supervisor, toHub)
	reporter.postMortems = postMortems
	return &run{
		settings: s, records: records, host: host, gate: gate, agent: theAgent, supervisor: supervisor, workspaces: workspaces,
		console: console, recorder: toHub, reporter: reporter, postMortems: postMortems, editor: editorOf(theAgent, supervisor.EndedAgent),
		controller: controller{
			recorder: toHub, reporter: reporter, postMortems: postMortems, workspaces: workspaces, agent: theAgent,
			supervisor: supervisor, keeper: &keeper{folder, records, workspaces}, stop: stop,
		},
	}, nil
}

// begin opens the run in the journal.
func (r *run) begin(before report.Document, replacesLostRun bool) {
	started := &report.Run{GuestVersion: version.Version()}
	r.agent.Describe(started)
	reports := []report.Report{{Kind: report.KindRunStarted, Run: started, Labels: r.settings.Labels}}
	if replacesLostRun {
		reports = append(reports, catalog.AgentVanishedUnwatched.Raise(catalog.Facts{Subject: report.Agent}))
	}
	r.adopting = r.records.AgentLives()
	r.reporter.emit(append(reports, r.unwatchedEnd(before)...)...)
	r.recordMemory()
	// An earlier run's cause must not pass for this one's, if this is killed with no time to write.
	r.recordTermination(nil)
	r.agent.Inherit(before, r.adopting)
	if err := r.recorder.Journal.Err(); err != nil {
		r.console.Say(err.Error())
		r.reporter.emit(catalog.GuestNoJournal.Warn(catalog.Facts{}))
	}
}

// prepare runs the gate and the agent's own preparation, and reports whether to go on.
func (r *run) prepare(ctx context.Context) bool {
	printer := checklist.New(r.console.ForChecklist())
	r.gate.Progress, r.gate.Emit = printer.Progress, r.reporter.report
	result := r.gate.Check(ctx)
	var prepared []catalog.Finding
	if ctx.Err() == nil && result.Failure() == nil {
		prepared = r.agent.Prepare(ctx, result.Capabilities)
	}
	if ctx.Err() != nil {
		printer.EndProgress()
		return true // the supervisor records the stop, and ends what there is to adopt
	}
	result.Findings, result.Capabilities = append(result.Findings, prepared...), r.agent.Capabilities(result.Capabilities)
	r.reporter.emit(checklist.Reports(result.Findings, result.Capabilities)...)
	if result.Failure() != nil || printer.Terminal() {
		_ = printer.Print(result.Findings, result.Capabilities) // our stderr may be gone
	} else if i := slices.IndexFunc(prepared, func(f catalog.Finding) bool { return f.Result == report.Warn }); i >= 0 {
		r.console.Say(prepared[i].Message + ". " + prepared[i].Remedy)
	}
	// Refusing an agent that already runs would only leave it unwatched.
	if result.Failure() == nil || r.records.AgentLives() {
		return true
	}
	if r.adopting {
		r.reporter.report(catalog.AgentVanishedUnwatched.Raise(catalog.Facts{Subject: report.Agent}))
	}
	return false
}

func (r *run) supervise(ctx context.Context, streams stdio.Streams) wrapper.Ending {
	r.postMortems.SetOutput(streams.Tail, r.settings.Log)
	var watcher sync.WaitGroup
	defer watcher.Wait()
	watching, stopWatching := context.WithCancel(ctx)
	defer stopWatching()
	watcher.Go(func() { r.workspaces.watch(watching, r.host, r.agent.WorkspaceChanged) })
	return r.supervisor.Run(ctx, streams)
}
