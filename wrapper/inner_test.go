package wrapper

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/clawguest/clawguest/internal/atomicfile"
	"github.com/clawguest/clawguest/internal/cgroup"
	"github.com/clawguest/clawguest/internal/sleep"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/wrapper/finder"
	"github.com/clawguest/clawguest/wrapper/gauges"
)

// scripted is an agent of shell scripts. Its own process is any script called agent, and files say how its turn stands.
type scripted struct {
	*fakes
	t          *testing.T
	dir        string
	supervisor *Supervisor
	turnBegan  chan struct{}
	exitCode   chan int
	reports    chan report.Report
}

// agentScript records its pid, and does what a test writes to the file "do".
const agentScript = `#!/bin/sh
echo $$ >pid
while :; do
	if mv do doing 2>/dev/null; then . ./doing; fi
	sleep 0.02
done
`

func startScripted(t *testing.T, wrapper string) *scripted {
	dir := t.TempDir()
	a := &scripted{fakes: &fakes{}, t: t, dir: dir, turnBegan: make(chan struct{}, 1), exitCode: make(chan int, 1), reports: make(chan report.Report, 100)}
	a.write("agent", agentScript)
	a.write("launcher/agent", "#!/bin/sh\n./agent\nexit 1\n")
	a.write("wrapper", "#!/bin/sh\ncd "+dir+"\n"+wrapper)
	records, err := LoadRecords(dir)
	testenv.Must(t, err)
	a.supervisor = New(Options{
		Agent: a, Environ: os.Environ(), RestartAgent: true, Restarts: RestartPolicy{Limit: 1}, StopTimeout: time.Second,
		Records: records, Cgroup: &cgroup.Group{}, MeasureDisk: func() []gauges.Disk { return nil }, Emit: func(r report.Report) { a.reports <- r },
	})
	out, err := os.Create(filepath.Join(dir, "out"))
	testenv.Must(t, err)
	t.Cleanup(func() { out.Close() })
	ctx, stop := context.WithCancel(context.Background())
	returned := inBackground(func() { a.exitCode <- a.supervisor.Run(ctx, fileStreams{out: out}).Code })
	t.Cleanup(func() { stop(); <-returned })
	return a
}

// fileStreams gives the command a stdout, which an agent beneath it can share.
type fileStreams struct {
	noStreams
	out *os.File
}

func (s fileStreams) ConnectAgent(cmd *exec.Cmd) func() {
	cmd.Stdout = s.out
	return func() {}
}

func (a *scripted) Argv() []string { return []string{filepath.Join(a.dir, "wrapper")} }

func (*scripted) IsProgram(argv []string) bool {
	return len(argv) > 1 && filepath.Base(argv[1]) == "agent"
}

func (a *scripted) InTurn() bool { return a.has("turn") }

func (*scripted) MayRestart() bool { return false }

func (a *scripted) TurnBegan() <-chan struct{} { return a.turnBegan }

func (a *scripted) TurnsBefore(time.Time) finder.TurnState {
	switch {
	case a.has("broke"):
		return finder.TurnBrokenOff
	case a.has("turn"):
		return finder.TurnOpen
	default:
		return finder.TurnJustEnded
	}
}

func (*scripted) DismissTurns(time.Time) bool { return false }

func (*scripted) InterruptTurns(*report.Failure, time.Time) bool { return false }

func (*scripted) FlushTurns(bool) {}

func (a *scripted) has(name string) bool {
	_, err := os.Stat(filepath.Join(a.dir, name))
	return err == nil
}

func (a *scripted) write(name, content string) {
	path := filepath.Join(a.dir, name)
	testenv.Must(a.t, os.MkdirAll(filepath.Dir(path), 0o700))
	// A fork while the file is open would make it "text file busy".
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	testenv.Must(a.t, atomicfile.Write(path, []byte(content), 0o700))
}

// beginTurn opens a turn, and waits until the supervisor follows a process other than that one.
func (a *scripted) beginTurn(last int) (pid int) {
	a.write("turn", "")
	sleep.Nudge(a.turnBegan)
	testenv.Eventually(a.t, func() error {
		text, _ := os.ReadFile(filepath.Join(a.dir, "pid"))
		pid = a.supervisor.AgentPID()
		if pid == last || fmt.Sprintln(pid) != string(text) {
			return fmt.Errorf("the agent is %d, want %s", pid, text)
		}
		return nil
	})
	return pid
}

// wantDeath waits for the run's end. A kernel before 6.15 seldom tells such a process's status, and the cause is then unknown.
func (a *scripted) wantDeath(cause catalog.Cause, exitCode int) {
	code := <-a.exitCode
	var got []string
	for len(a.reports) > 0 {
		switch r := <-a.reports; {
		case r.Failure != nil && r.Failure.Reason == catalog.AgentVanishedBeneathWrapper.Reason && !testenv.KernelTellsStatus():
			cause, exitCode = catalog.AgentVanishedBeneathWrapper, ExitGuest
			fallthrough
		case r.Failure != nil:
			got = append(got, fmt.Sprint(r.Process.State, " ", r.Failure.Class, "/", r.Failure.Reason))
		case r.Warning != nil:
			got = append(got, r.Warning.Code)
		}
	}
	equal(a.t, "the reports", strings.Join(got, ", "), fmt.Sprint("restart_withheld, stopped ", cause.Class, "/", cause.Reason))
	equal(a.t, "the exit code", code, exitCode)
	equal(a.t, "a process being left", a.supervisor.Records.AnyLives(), false)
}

func TestWithRestartsADeathBeneathAWrapperEndsTheWrapper(t *testing.T) {
	t.Parallel()
	// The cases only wait, so they run all at once, which t.Parallel would not allow.
	var cases sync.WaitGroup
	defer cases.Wait()
	const livesOn = "\nexec sleep 1000"
	for name, c := range map[string]struct {
		wrapper, do string
		cause       catalog.Cause
		exitCode    int
	}{
		"a crash":                          {"./agent" + livesOn, "kill -SEGV $$", catalog.AgentCrashed, 139},
		"exit 0":                           {"./agent" + livesOn, "exit 0", catalog.AgentExitedInTurn, 0},
		"an agent that comes late":         {"sleep 0.3; ./agent" + livesOn, "exit 3", catalog.AgentExitedInTurn, 3},
		"beneath a launcher":               {"launcher/agent" + livesOn, "kill -SEGV $$", catalog.AgentCrashed, 139},
		"after the same program as a tool": {"./agent" + livesOn, "mkdir t; cd t; echo 'sleep 0.3; exit 9' >do; setsid -w ../agent; kill -SEGV $$", catalog.AgentCrashed, 139},
	} {
		cases.Go(func() {
			t.Run(name, func(t *testing.T) {
				a := startScripted(t, c.wrapper)
				a.beginTurn(0)
				if accepted, message := a.supervisor.RequestRestart(); accepted || message != string(catalog.ProcessRestartRefused) {
					t.Errorf("a restart in a turn gives %t, %q", accepted, message)
				}
				a.write("do", c.do)
				a.wantDeath(c.cause, c.exitCode)
			})
		})
	}
}

func TestAWrappersOwnEndingDoesNotHideTheDeath(t *testing.T) {
	t.Parallel()
	// The pause is for older kernels, where only an open turn shows that the end was untimely.
	a := startScripted(t, "./agent; [ -e new-kernel ] || sleep 0.7; : >broke; rm turn; exec sleep 1000")
	if testenv.KernelTellsStatus() {
		a.write("new-kernel", "")
	}
	a.beginTurn(0)
	a.write("do", "kill -SEGV $$")
	a.wantDeath(catalog.AgentCrashed, 139)
}

func TestAProcessForEachTurnIsNoFailure(t *testing.T) {
	t.Parallel()
	a := startScripted(t, "while :; do ./agent; done")
	pid := 0
	for _, end := range []string{"exit 0", "exit 1", "kill -9 $$", "exit 0"} {
		pid = a.beginTurn(pid)
		a.write("do", "rm turn; "+end)
		testenv.Eventually(t, func() error {
			if a.supervisor.AgentPID() == pid {
				return errors.New("the next agent has not been found")
			}
			return nil
		})
	}
	<-a.reports // running
	equal(t, "the reports since the start", len(a.reports), 0)
}
