package wrapper

import (
	"context"
	"fmt"
	"log"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/clawguest/clawguest/internal/cgroup"
	"github.com/clawguest/clawguest/internal/proc"
	"github.com/clawguest/clawguest/internal/sleep"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/wrapper/gauges"
)

// rig is a supervisor with fakes, on the fake clock of a synctest bubble.
type rig struct {
	*fakes
	t          *testing.T
	options    Options
	supervisor *Supervisor
	ctx        context.Context
	cancel     context.CancelCauseFunc
	returned   <-chan struct{}
	exitCode   int

	// outputMu guards the rest.
	outputMu sync.Mutex
	reports  []report.Report
	logged   []string
}

// withRig runs a test in a bubble. The agent is a server that is ready at once, and is restarted on failure.
func withRig(t *testing.T, test func(*rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		records, err := LoadRecords(t.TempDir())
		if err != nil {
			t.Fatal(err)
		}
		r := &rig{t: t, fakes: &fakes{
			gates: gates{held: map[string]chan struct{}{}}, records: records, behaviour: behaviour{server: true}, dying: map[proc.ID]bool{},
		}}
		r.options = Options{
			Agent: r.fakes, RestartAgent: true, Restarts: RestartPolicy{Limit: 3, Delay: 2 * time.Second, Refill: 10 * time.Minute},
			StartTimeout: 20 * time.Second, UnresponsiveAfter: 30 * time.Second, StopTimeout: 3 * time.Second,
			Records: records, Cgroup: &cgroup.Group{}, Emit: r.emit,
			MeasureDisk: func() []gauges.Disk { r.pass("MeasureDisk"); return nil },
		}
		r.ctx, r.cancel = context.WithCancelCause(context.Background())
		defer log.SetOutput(log.Writer())
		log.SetOutput(r)
		defer r.finish()
		test(r)
	})
}

// finish unblocks everything, so that the bubble can end.
func (r *rig) finish() {
	r.cancel(nil)
	r.release()
	r.advance(time.Minute)
	if lines := r.logLines("cannot handle"); len(lines) > 0 {
		r.t.Errorf("the state table lacks a cell: %q", lines)
	}
	if r.t.Failed() {
		r.t.Logf("reports: %q\nlog:\n%s", r.summaries(), strings.Join(r.logLines(""), ""))
	}
}

func (r *rig) emit(sent report.Report) {
	r.outputMu.Lock()
	defer r.outputMu.Unlock()
	sent.At = time.Now()
	r.reports = append(r.reports, sent)
}

// Write takes a line of the log.
func (r *rig) Write(line []byte) (int, error) {
	r.outputMu.Lock()
	defer r.outputMu.Unlock()
	r.logged = append(r.logged, string(line))
	return len(line), nil
}

// logLines returns what follows text in each line of the log that has it.
func (r *rig) logLines(text string) (lines []string) {
	r.outputMu.Lock()
	defer r.outputMu.Unlock()
	for _, line := range r.logged {
		if _, rest, found := strings.Cut(line, text); found {
			lines = append(lines, rest)
		}
	}
	return lines
}

// states lists the states entered so far, from the log.
func (r *rig) states() (states []state) {
	for _, rest := range r.logLines(" -> ") {
		states = append(states, state(strings.Fields(rest)[0]))
	}
	return states
}

func (r *rig) state() state {
	states := r.states()
	return states[len(states)-1]
}

// build is New.
func (r *rig) build() {
	r.supervisor = newSupervisor(r.options, r.fakes, clock{func(ctx context.Context, d time.Duration) bool {
		sleep.For(ctx, d)
		r.pass("timers")
		return ctx.Err() == nil
	}})
}

// run calls Run in the background, and lets it get as far as it can.
func (r *rig) run() {
	if r.supervisor == nil {
		r.build()
	}
	r.returned = inBackground(func() { r.exitCode = r.supervisor.Run(r.ctx, noStreams{}).Code })
	synctest.Wait()
}

func (r *rig) advance(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// pause freezes the guest and the agent for d: time passes, but no timer fires and no probe returns.
func (r *rig) pause(d time.Duration) {
	r.hold("timers")
	r.hold("Probe")
	r.advance(d)
	r.release("timers")
	synctest.Wait()
	r.open("Probe")
}

func (r *rig) open(gate string) {
	r.release(gate)
	synctest.Wait()
}

func (r *rig) stop() {
	r.cancel(nil)
	synctest.Wait()
}

func (r *rig) restart() {
	r.t.Helper()
	accepted, _ := r.supervisor.RequestRestart()
	equal(r.t, "the answer to a restart", accepted, true)
	synctest.Wait()
}

// signal is a signal from outside.
func (r *rig) signal(signal syscall.Signal) {
	go r.supervisor.Signal(signal)
	synctest.Wait()
}

// send gives the state machine an event that no fake can cause.
func (r *rig) send(kind eventKind) {
	r.supervisor.outsideSignals <- event{kind: kind, died: &child{record: record{ID: proc.ID{PID: 100}}, done: r.ended(), status: syscall.WaitStatus(syscall.SIGSEGV)}}
	synctest.Wait()
}

func (*rig) ended() chan struct{} {
	done := make(chan struct{})
	close(done)
	return done
}

// exit ends the newest process of that name with an exit code.
func (r *rig) exit(name string, code int) {
	all := r.named(name)
	all[len(all)-1].setEnded(syscall.WaitStatus(code << 8))
	synctest.Wait()
}

func (r *rig) crash()            { r.exit(report.Agent, 1) }
func (r *rig) starts() int       { return len(r.named(report.Agent)) }
func (r *rig) silence(on bool)   { r.set(func(b *behaviour) { b.silent = on }) }
func (r *rig) hasReturned() bool { return closed(r.returned) }

func (r *rig) ignore(signals ...syscall.Signal) { r.set(func(b *behaviour) { b.ignored = signals }) }

func (r *rig) sent() []report.Report {
	r.outputMu.Lock()
	defer r.outputMu.Unlock()
	return slices.Clone(r.reports)
}

func (r *rig) signalsSent() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return fmt.Sprint(r.signals)
}

// summaries gives each report as a few words, such as "agent restarting exited".
func (r *rig) summaries() (all []string) {
	for _, sent := range r.sent() {
		var words []string
		if p := sent.Process; p != nil {
			words = append(words, p.Name, string(p.State))
		}
		switch {
		case sent.Failure != nil:
			words = append(words, strings.TrimSuffix(string(sent.Failure.Class)+"/"+sent.Failure.Reason, "/"))
		case sent.Recovery != nil:
			words = append(words, "recovered", string(sent.Recovery.Class))
		case sent.Warning != nil:
			words = append(words, string(sent.Kind), sent.Warning.Code)
		}
		all = append(all, strings.Join(words, " "))
	}
	return all
}

// wantReports fails the test unless these, parted by ", ", are all the reports so far.
func (r *rig) wantReports(want string) {
	r.t.Helper()
	equal(r.t, "the reports", strings.Join(r.summaries(), ", "), want)
}

// wantEnd fails the test unless Run has returned that exit code.
func (r *rig) wantEnd(exitCode int) {
	r.t.Helper()
	if !r.hasReturned() {
		r.t.Fatalf("Run has not returned; the state is %s", r.state())
	}
	equal(r.t, "the exit code", r.exitCode, exitCode)
}

// status folds the reports as those of an open run.
func (r *rig) status() report.Document {
	var fold report.Fold
	fold.Apply(report.Report{Kind: report.KindRunStarted})
	for _, sent := range r.sent() {
		fold.Apply(sent)
	}
	return fold.Document("c1", report.Presence{Alive: true})
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
