package wrapper

import (
	"context"
	"errors"
	"os/exec"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/clawguest/clawguest/internal/proc"
	"github.com/clawguest/clawguest/report"
)

// gates block named calls, whatever their context says, as a dead mount would.
type gates struct {
	mu   sync.Mutex
	held map[string]chan struct{}
}

func (g *gates) hold(name string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.held[name] = make(chan struct{})
}

// release opens those gates, or all if none is named.
func (g *gates) release(names ...string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for name, gate := range g.held {
		if len(names) == 0 || slices.Contains(names, name) {
			close(gate)
			delete(g.held, name)
		}
	}
}

func (g *gates) pass(name string) {
	g.mu.Lock()
	gate := g.held[name]
	g.mu.Unlock()
	if gate != nil {
		<-gate
	}
}

// behaviour is what a test sets of the fake agent and the fake processes.
type behaviour struct {
	server, silent, retryStart bool
	// catchUp is how long AwaitWatch takes.
	catchUp  time.Duration
	refusal  *report.Failure
	startErr error
	ignored  []syscall.Signal
}

// fakes is an [Agent] and its [processes].
type fakes struct {
	gates
	records *Records

	mu sync.Mutex
	behaviour
	children  []*child
	dying     map[proc.ID]bool
	signals   []syscall.Signal
	probes    int
	afterEnds []*report.Failure
}

func (f *fakes) set(change func(*behaviour)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change(&f.behaviour)
}

func (f *fakes) get() behaviour {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.behaviour
}

func (*fakes) Argv() []string            { return []string{"agent"} }
func (f *fakes) IsProgram([]string) bool { return false }

func (f *fakes) InTurn() bool { return false }

func (f *fakes) MayRestart() bool { return true }

func (f *fakes) IsServer() bool { return f.get().server }

func (f *fakes) Probe(context.Context) error {
	f.mu.Lock()
	f.probes++
	f.mu.Unlock()
	f.pass("Probe")
	if f.get().silent {
		return errors.New("no answer")
	}
	return nil
}

func (f *fakes) BeforeStart(context.Context, *report.Failure) *report.Failure {
	f.pass("BeforeStart")
	return f.get().refusal
}

func (f *fakes) Watch(ctx context.Context) {
	<-ctx.Done()
	f.pass("Watch")
}

func (f *fakes) AwaitWatch(ctx context.Context) {
	select {
	case <-ctx.Done():
	case <-time.After(f.get().catchUp):
	}
	f.pass("AwaitWatch")
}

func (f *fakes) ExplainExit(Exit) *report.Failure {
	f.pass("ExplainExit")
	return nil
}

func (f *fakes) RetryStart(context.Context, *report.Failure) bool {
	f.pass("RetryStart")
	return f.get().retryStart
}

func (f *fakes) AfterEnd(death *report.Failure) {
	f.pass("AfterEnd")
	f.mu.Lock()
	defer f.mu.Unlock()
	f.afterEnds = append(f.afterEnds, death)
}

func (f *fakes) start(ctx context.Context, l launch) (*child, error) {
	name := l.name
	f.pass("start " + name)
	if err := errors.Join(ctx.Err(), f.get().startErr); err != nil {
		return nil, err
	}
	c := f.create(name, false)
	f.pass("exec " + name)
	return c, nil
}

// create makes and records a living process.
func (f *fakes) create(name string, adopted bool) *child {
	f.mu.Lock()
	c := &child{group: 1, record: record{Name: name, ID: proc.ID{PID: 100 + len(f.children)}, Mark: "m", Since: time.Now()}, adopted: adopted, done: make(chan struct{})}
	f.children = append(f.children, c)
	f.mu.Unlock()
	f.records.put(c.record)
	return c
}

// named lists every process of that name that there has been.
func (f *fakes) named(name string) []*child {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(f.children), func(c *child) bool { return c.Name != name })
}

func (f *fakes) adopt(r record) *child {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.children[r.PID-100]
}

func (f *fakes) reachedGroup(syscall.Signal) bool {
	f.pass("reachedGroup")
	return false
}

func (*fakes) ignores(proc.ID, syscall.Signal) bool { return false }
func (*fakes) groupStopSignal() syscall.Signal      { return 0 }
func (*fakes) unhandledInGroup(syscall.Signal) bool { return false }
func (*fakes) close()                               {}

func (*fakes) treeIn(proc.Table, *child) proc.Table { return nil }

func (f *fakes) stat(id proc.ID) (proc.Stat, bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return proc.Stat{ID: id, Dying: f.dying[id]}, !closed(f.children[id.PID-100].done)
}

func (f *fakes) signalGroup(id proc.ID, signal syscall.Signal) { f.signal(id, signal) }

func (f *fakes) signal(id proc.ID, signal syscall.Signal) {
	f.mu.Lock()
	defer f.mu.Unlock()
	c := f.children[id.PID-100]
	if closed(c.done) || signal == syscall.SIGCONT {
		return
	}
	f.signals = append(f.signals, signal)
	f.dying[id] = f.dying[id] || signal == syscall.SIGKILL
	if !slices.Contains(f.ignored, signal) {
		c.setEnded(syscall.WaitStatus(signal))
	}
}

func (f *fakes) tree(*child) proc.Table {
	f.pass("tree")
	return nil
}

// noStreams is a stdio.Streams that carries nothing.
type noStreams struct{}

func (noStreams) ConnectAgent(*exec.Cmd) func()   { return func() {} }
func (noStreams) ConnectSidecar(*exec.Cmd) func() { return func() {} }
func (noStreams) Tail() []byte                    { return nil }
func (noStreams) Close(context.Context)           {}
