package guest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/clawguest/clawguest/agent"
	"github.com/clawguest/clawguest/agent/command"
	"github.com/clawguest/clawguest/guest/client"
	"github.com/clawguest/clawguest/guest/settings"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/wrapper"
)

// fakeAgent is a server whose readiness a test sets. It records the calls of a run, in order.
type fakeAgent struct {
	command.Agent
	ready atomic.Bool
	// refusal, if set, is what Prepare finds. blocked, if set, holds BeforeStart until its context ends.
	refusal []catalog.Finding
	blocked chan struct{}

	mu    sync.Mutex
	host  agent.Host
	calls []string
}

func (a *fakeAgent) note(call string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.calls = append(a.calls, call)
}

func (a *fakeAgent) called() string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return strings.Join(a.calls, " ")
}

func (a *fakeAgent) IsServer() bool                { return true }
func (a *fakeAgent) Describe(*report.Run)          { a.note("Describe") }
func (a *fakeAgent) Inherit(report.Document, bool) { a.note("Inherit") }

func (a *fakeAgent) Prepare(context.Context, map[string]report.Capability) []catalog.Finding {
	a.note("Prepare")
	return a.refusal
}

func (a *fakeAgent) BeforeStart(ctx context.Context, _ *report.Failure) *report.Failure {
	a.note("BeforeStart")
	if a.blocked != nil {
		close(a.blocked)
		<-ctx.Done()
	}
	return nil
}

func (a *fakeAgent) Probe(context.Context) error {
	if !a.ready.Load() {
		return errors.New("not ready")
	}
	return nil
}

func (a *fakeAgent) WorkspaceChanged(context.Context) {
	a.note(fmt.Sprint("WorkspaceChanged ", len(a.host.Repositories())))
}

func (a *fakeAgent) Retry(context.Context) (bool, string) { return true, "asked to continue" }

// fixture is a run in this process. Tests take turns, since a process has one reaper.
type fixture struct {
	t      *testing.T
	agent  *fakeAgent
	flags  map[string][]string
	cancel context.CancelFunc
	exited chan int
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{t: t, flags: map[string][]string{"id": {"c1"}, "state-dir": {t.TempDir()}, "workspace": {t.TempDir()}, "log": {t.TempDir() + "/log"}}}
	f.agent = &fakeAgent{Agent: command.Agent{Command: []string{"sleep", "1000"}}}
	f.agent.ready.Store(true)
	return f
}

func (f *fixture) settings(extra map[string][]string) settings.Settings {
	flags, home := maps.Clone(f.flags), f.t.TempDir()
	maps.Copy(flags, extra)
	s, err := settings.Load(settings.State|settings.Hub|settings.Gate|settings.Policy|settings.Run, settings.Sources{
		Flags: flags, Getenv: func(name string) string { return map[string]string{"HOME": home}[name] },
	})
	testenv.Must(f.t, err)
	return s
}

func (f *fixture) start(flags map[string][]string) {
	var ctx context.Context
	ctx, f.cancel = context.WithCancel(context.Background())
	f.exited = make(chan int, 1)
	s, newAgent := f.settings(flags), func(host agent.Host) agent.Agent { f.agent.host = host; return f.agent }
	var running sync.WaitGroup
	running.Go(func() {
		f.exited <- Run(ctx, s, Kind{Command: "test", New: newAgent, Secrets: func() []string { return nil }}, NewConsole()).Code
	})
	f.t.Cleanup(func() { f.cancel(); running.Wait() })
}

func (f *fixture) client(flags map[string][]string) *client.Client {
	return client.New(f.settings(flags), func(line string) { f.t.Errorf("a command said %q", line) })
}

func (f *fixture) await(status report.Status) report.Document {
	f.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), testenv.Patience)
	defer cancel()
	doc := f.client(nil).Await(ctx, func(doc report.Document) bool { return doc.Status == status })
	if doc.Status != status {
		f.t.Fatalf("the status is %s, want %s", doc.Status, status)
	}
	return doc
}

func (f *fixture) expectCalls(want string) {
	f.t.Helper()
	testenv.Eventually(f.t, func() error {
		if got := f.agent.called(); got != want {
			return fmt.Errorf("the calls are %q, want %q", got, want)
		}
		return nil
	})
}

func TestARunCallsItsAgentInOrder(t *testing.T) {
	f := newFixture(t)
	f.agent.ready.Store(false)
	f.start(nil)
	f.expectCalls("Describe Inherit Prepare BeforeStart")
	f.await(report.StatusStarting)
	f.agent.ready.Store(true)
	f.await(report.StatusRunning)
	if said, err := f.client(nil).Retry(t.Context()); said != "asked to continue" || err != nil {
		t.Errorf("retry gives %q, %v", said, err)
	}
	_, err := f.client(nil).Stop(t.Context())
	testenv.Must(t, err)
	if doc := f.await(report.StatusStopped); doc.Failure != nil || doc.Run.ExitCode == nil || *doc.Run.ExitCode != <-f.exited {
		t.Errorf("the run ended as %+v, with %+v", doc.Run, doc.Failure)
	}
}

func TestAFailedGateComesBeforeThePreparation(t *testing.T) {
	f := newFixture(t)
	f.start(map[string][]string{"repo": {"acme/api"}})
	if code := <-f.exited; code != wrapper.ExitGuest {
		t.Errorf("the exit code is %d", code)
	}
	f.await(report.StatusWorkspaceIncomplete)
	f.expectCalls("Describe Inherit")
}

func TestAFailedPreparationStartsNothing(t *testing.T) {
	f := newFixture(t)
	f.agent.refusal = []catalog.Finding{catalog.PolicyUnwritable.Finding(catalog.Facts{Subject: "config"})}
	f.start(nil)
	<-f.exited
	f.await(report.StatusBootstrapFailed)
	f.expectCalls("Describe Inherit Prepare")
}

func TestAStopDuringBeforeStartStartsNothing(t *testing.T) {
	f := newFixture(t)
	f.agent.blocked = make(chan struct{})
	f.start(nil)
	<-f.agent.blocked
	f.cancel()
	<-f.exited
	reports, err := f.client(nil).Journal.After(0, 0)
	testenv.Must(t, err)
	for _, r := range reports {
		if r.Failure != nil || r.Process != nil && r.Process.PID != 0 {
			t.Errorf("the journal has %+v, %+v", r.Process, r.Failure)
		}
	}
	f.await(report.StatusStopped)
}

func TestRestartOutlastsAnEarlierStartTimeout(t *testing.T) {
	f := newFixture(t)
	f.agent.ready.Store(false)
	f.start(map[string][]string{"start-timeout": {"2s"}})
	f.await(report.StatusBootstrapFailed)
	go func() {
		f.client(nil).Await(t.Context(), func(doc report.Document) bool { return doc.Processes[0].Restarts == 1 })
		f.agent.ready.Store(true)
	}()
	if _, err := f.client(nil).Restart(t.Context()); err != nil {
		t.Errorf("restart gives %v", err)
	}
}

func TestALaterGateReachesTheAgentAndAWithdrawalUndoesIt(t *testing.T) {
	f := newFixture(t)
	f.start(nil)
	f.await(report.StatusRunning)
	_, err := f.client(map[string][]string{"repo": {"acme/api"}}).Gate(t.Context(), f.agent.Agent, client.GateOptions{})
	testenv.Must(t, err)
	f.await(report.StatusWorkspaceIncomplete)
	f.expectCalls("Describe Inherit Prepare BeforeStart WorkspaceChanged 1")
	testenv.Must(t, f.client(nil).Withdraw([]string{"repo acme/api"}))
	f.await(report.StatusRunning)
	f.expectCalls("Describe Inherit Prepare BeforeStart WorkspaceChanged 1 WorkspaceChanged 0")
}

func TestWhatTheAgentEmitsIsInTheStatus(t *testing.T) {
	f := newFixture(t)
	f.start(nil)
	f.await(report.StatusRunning)
	f.agent.called() // orders this goroutine after the run's
	f.agent.host.ShowTurn(&report.Turn{WaitingOn: report.WaitingOnModel, Running: 1})
	f.agent.host.Emit(catalog.TurnTimedOut.Raise(catalog.Facts{Subject: "session 1"}))
	if doc := f.await(report.StatusModelTimeout); doc.Turn == nil || doc.Turn.WaitingOn != report.WaitingOnModel {
		t.Errorf("the turn is %+v", doc.Turn)
	}
}
