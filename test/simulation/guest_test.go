package simulation_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/clawguest/clawguest/guest/journal"
	"github.com/clawguest/clawguest/guest/uplink"
	"github.com/clawguest/clawguest/internal/sleep"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/report/receiver"
	"github.com/clawguest/clawguest/testenv"
)

// folder is a state folder, and what is true of the last run in it.
type folder struct {
	name, dir, sandbox string
	// id is the one that its commands are given.
	id  string
	run *run
	// last is the latest run, ended or not.
	last *run
	// stale means that it lost something while no guest was there to put that back.
	stale bool
	// appendedTo means that a command has added to the last run, and may not have delivered that.
	appendedTo bool
	saved      map[string][]byte
	troubledAt time.Time
	tokens     []string
}

// run is one `clawguest run`. It calls the journal and the uplink as guest does.
type run struct {
	*process
	folder   *folder
	number   int
	detached bool
	stopRun  func()
	// resumed is nil unless it is paused.
	resumed chan struct{}
	// heard means that the hub has met it.
	heard     bool
	startedAt time.Time
	// ending is what the platform says of its container, if that was killed.
	ending *receiver.Ending

	// want is the true status, apart from failed turns and gates.
	want        report.Status
	failedTurns map[string]bool
	gateFails   bool
	// inSocket has, for each gate that waits for the paused guest to read it, whether it failed.
	inSocket []bool
}

// process is a writer with its uplink.
type process struct {
	id      string
	journal *journal.Writer
	uplink  *uplink.Uplink
}

func (*run) Heartbeat() report.Heartbeat                           { return report.Heartbeat{} }
func (*run) Execute(context.Context, report.Action) (bool, string) { return false, "" }

func (w *world) newFolder(sandbox, id string) *folder {
	name := fmt.Sprint("folder ", len(w.folders))
	f := &folder{name: name, dir: filepath.Join(w.dir, name), sandbox: sandbox, id: id}
	w.faults[secondFolder] = len(w.folders) > 0
	w.folders = append(w.folders, f)
	return f
}

func (f *folder) options() journal.Options {
	return journal.Options{ID: f.id, Sandbox: f.sandbox, Destination: "https://hub"}
}

func (w *world) connect(f *folder, writer *journal.Writer, sender *run) *process {
	// A small journal is compacted at every flood, and a large one gives a backlog.
	writer.SetLimit([]int64{8 << 10, 96 << 10}[w.seed%2])
	random := rand.New(rand.NewPCG(w.seed, uint64(time.Now().UnixNano())))
	var jitter sync.Mutex
	link, err := uplink.New(uplink.Options{
		Target: uplink.Target{Address: "https://hub", ID: f.id}, Source: writer, Exchange: overTheWire(w.network(f, f.id, sender)),
		Warnings: func() []report.Note { return writer.Document().Warnings },
		Emit:     func(r report.Report) { _ = writer.Record(r) }, // it fails beside a guest
		Delays: uplink.Delays{Jitter: func(limit time.Duration) time.Duration {
			jitter.Lock()
			defer jitter.Unlock()
			return time.Duration(random.Int64N(int64(limit)))
		}},
	})
	testenv.Must(w.t, err)
	return &process{f.id, writer, link}
}

// mark gives each report a token of its own, by which the check knows it at the hub.
func (w *world) mark(f *folder, id string, reports ...report.Report) []report.Report {
	for i := range reports {
		token := fmt.Sprint("report ", len(w.made))
		w.made[token], f.tokens = id, append(f.tokens, token)
		reports[i].Notice = &report.Note{Code: token}
	}
	return reports
}

func (w *world) emit(r *run, reports ...report.Report) {
	r.journal.Append(w.mark(r.folder, r.id, reports...)...)
	r.uplink.Wake()
}

func (p *process) flush() error {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	return p.uplink.Flush(ctx)
}

// command appends and delivers from a process of its own.
func (w *world) command(f *folder, reports ...report.Report) {
	writer := journal.NewWriter(f.dir, f.options())
	defer writer.Close()
	writer.Append(w.mark(f, f.id, reports...)...)
	f.appendedTo = true
	told := w.hubHasRunOf(f)
	_ = w.connect(f, writer, nil).flush()
	if doc := w.hubStatus(f.id); !told && w.hubHasRunOf(f) && f.run == nil && doc.Ready() && doc.Incarnation == writer.Incarnation() {
		w.locked(func() { w.wrong = fmt.Errorf("the backlog of %s passes for a sign of life", f.name) })
	}
}

// pick is mostly the latest sandbox, and sometimes another folder.
func (w *world) pick(choice int) *folder {
	if choice < 9 {
		return w.home
	}
	return w.folders[choice%len(w.folders)]
}

// active returns the run that choice picks, or nil if that cannot act.
func (w *world) active(choice int) *run {
	if r := w.pick(choice).run; r != nil && r.resumed == nil {
		return r
	}
	return nil
}

func (w *world) startRun(choice int) {
	f := w.pick(choice)
	if f.run != nil {
		return
	}
	lock, err := journal.TakeRunLock(f.dir)
	testenv.Must(w.t, err)
	r := &run{folder: f, number: len(w.runs), startedAt: time.Now(), detached: choice%2 == 0, want: report.StatusRunning, failedTurns: map[string]bool{}}
	writer, _ := journal.NewRunWriter(lock, f.options())
	r.process = w.connect(f, writer, r)
	w.emit(r, report.Report{Kind: report.KindRunStarted, Run: &report.Run{GuestVersion: fmt.Sprint(r.number)}}, ready)
	ctx, cancel := context.WithCancel(context.Background())
	var parts sync.WaitGroup
	r.stopRun = func() { cancel(); parts.Wait() }
	w.locked(func() { f.run, f.last, f.stale, f.troubledAt, w.runs = r, r, false, time.Now(), append(w.runs, r) })
	f.appendedTo = false
	parts.Go(func() { r.uplink.Run(ctx, r) })
	parts.Go(func() {
		for sleep.For(ctx, 3*time.Second) {
			w.locked(func() {
				if r.resumed == nil && r.journal.Save() {
					f.stale = false
				}
			})
		}
	})
}

func (r *run) kill() {
	if r.resumed != nil {
		close(r.resumed)
	}
	r.stopRun()
	r.journal.Close()
}

func (w *world) killGuest(choice int) {
	if r := w.pick(choice).run; r != nil {
		w.locked(func() { r.folder.run, r.want = nil, report.StatusOffline })
		r.kill()
	}
}

func (w *world) endRun(r *run, last report.Report) {
	w.emit(r, last, report.Report{Kind: report.KindRunEnded, Run: &report.Run{}})
	err := r.flush()
	r.stopRun()
	r.journal.ReleaseRunLock()
	w.locked(func() { r.folder.run, r.folder.stale, r.want = nil, false, report.StatusStopped })
	w.background.Go(func() {
		defer r.journal.Close()
		ctx, cancel := context.WithTimeout(w.end, time.Hour)
		defer cancel()
		if err != nil && r.detached {
			for r.uplink.Persist(ctx) == nil && r.journal.Undelivered() {
				if !sleep.For(ctx, time.Second) {
					return
				}
			}
		}
	})
}

func (w *world) death(state report.ProcessState) report.Report {
	reason := fmt.Sprint("death ", len(w.deaths))
	w.deaths = append(w.deaths, reason)
	return report.Report{
		Kind: report.KindFailure, Process: &report.Process{Name: report.Agent, State: state},
		Failure: &report.Failure{Class: report.OOMKilled, Subject: report.Agent, Reason: reason},
	}
}

func (w *world) killAgent(choice int) {
	if r := w.active(choice); r != nil {
		w.endRun(r, w.death(report.ProcessStopped))
	}
}

func (w *world) restartAgent(choice int) {
	if r := w.active(choice); r != nil {
		// A failed gate would outrank the death, which is then no change of status.
		if r.gateFails {
			w.emit(r, gateReports(false)...)
			r.gateFails = false
		}
		w.emit(r, w.death(report.ProcessStarting))
		w.wait(time.Second)
		w.emit(r, ready)
	}
}

func (w *world) stop(choice int) {
	if r := w.active(choice); r != nil {
		w.endRun(r, report.Report{Kind: report.KindProcess, Process: &report.Process{Name: report.Agent, State: report.ProcessStopped}})
	}
	if f := w.pick(choice); f.run == nil {
		w.command(f)
	}
}

func (w *world) toggleTurn(choice int) {
	r, session := w.active(choice), fmt.Sprint("session ", choice%2)
	switch {
	case r == nil:
	case r.failedTurns[session]:
		delete(r.failedTurns, session)
		w.emit(r, catalog.Recovered(report.ModelTimeout, session))
	default:
		r.failedTurns[session] = true
		w.emit(r, catalog.TurnTimedOut.Raise(catalog.Facts{Subject: session}))
	}
}

// flood is of notices, or of failures that crowd older ones out of the journal.
func (w *world) flood(choice int) {
	r, filler := w.active(choice), []report.Report{{Kind: report.KindNotice}, {Kind: report.KindNotice}}
	if r == nil {
		return
	}
	w.faults[compaction] = true
	if choice%2 == 1 {
		w.faults[manyFailures] = true
		filler = []report.Report{
			{Kind: report.KindFailure, Failure: &report.Failure{Class: report.DiskFull}}, catalog.Recovered(report.DiskFull, ""),
		}
	}
	for range 4 {
		w.emit(r, slices.Repeat(filler, 20)...)
	}
}

// outage has a turn fail or recover, and a flood follow, while the hub is away.
func (w *world) outage(choice int) {
	w.stopHub()
	w.toggleTurn(choice)
	w.flood(choice)
	w.startHub()
}

func gateReports(fails bool) []report.Report {
	if !fails {
		return []report.Report{{Kind: report.KindChecks, Checks: []report.Check{{Name: "repo", Result: report.Pass}}}}
	}
	return []report.Report{
		{Kind: report.KindChecks, Checks: []report.Check{{Name: "repo", Result: report.Fail}}},
		{Kind: report.KindFailure, Failure: &report.Failure{Class: report.WorkspaceIncomplete, Subject: "repo"}},
	}
}

func (w *world) gate(choice int) {
	f, fails := w.pick(choice), choice%2 == 1
	switch r := f.run; {
	case r != nil && r.resumed == nil:
		w.emit(r, gateReports(fails)...)
		_ = r.flush()
	case r != nil:
		r.inSocket = append(r.inSocket, fails)
		return
	default:
		w.command(f, gateReports(fails)...)
	}
	if f.last != nil {
		f.last.gateFails = fails
	}
}

func (w *world) togglePause(choice int) {
	r := w.pick(choice).run
	if r == nil {
		return
	}
	w.locked(func() {
		if r.resumed == nil {
			r.resumed = make(chan struct{})
			return
		}
		close(r.resumed)
		r.resumed, r.folder.troubledAt = nil, time.Now()
	})
	for _, fails := range r.inSocket {
		w.emit(r, gateReports(fails)...)
		r.gateFails = fails
	}
	r.inSocket = nil
}

func (w *world) strayGate(choice int) {
	w.command(w.newFolder(w.home.sandbox, w.home.id), gateReports(choice%2 == 1)...)
}

// replaceSandbox leaves the old one as it is, free to speak again.
func (w *world) replaceSandbox(int) {
	w.home = w.newFolder(fmt.Sprint("sandbox ", len(w.folders)), w.home.id)
}

func (w *world) changeID(int) {
	if f := w.home; f.run == nil {
		f.id, f.stale, w.faults[secondID] = map[string]string{"c1": "c2", "c2": "c1"}[f.id], true, true
	}
}

func (w *world) saveFolder(int) {
	w.home.saved = map[string][]byte{}
	paths, _ := filepath.Glob(w.home.dir + "/*")
	for _, path := range paths {
		w.home.saved[path], _ = os.ReadFile(path)
	}
}

// rollBackFolder writes in place, so that every file keeps its inode, as under a disk snapshot.
func (w *world) rollBackFolder(int) {
	if len(w.home.saved) == 0 {
		return
	}
	w.noteDamage()
	testenv.Must(w.t, os.MkdirAll(w.home.dir, 0o700))
	paths, _ := filepath.Glob(w.home.dir + "/*")
	for _, path := range paths {
		if _, kept := w.home.saved[path]; !kept {
			testenv.Must(w.t, os.Remove(path))
		}
	}
	for path, content := range w.home.saved {
		testenv.Must(w.t, os.WriteFile(path, content, 0o600))
	}
}

func (w *world) damageFolder(choice int) {
	w.noteDamage()
	path := filepath.Join(w.home.dir, []string{"", "journal.jsonl", "identity.json", "journal.seq"}[choice%4])
	if info, err := os.Stat(path); err == nil && !info.IsDir() && choice >= 4 {
		testenv.Must(w.t, os.Truncate(path, info.Size()/2*int64(choice/8)))
	} else {
		testenv.Must(w.t, os.RemoveAll(path))
	}
}

func (w *world) noteDamage() {
	w.locked(func() { w.home.stale, w.faults[damage] = true, true })
}

var ready = report.Report{Kind: report.KindProcess, Process: &report.Process{Name: report.Agent, State: report.ProcessRunning}}
