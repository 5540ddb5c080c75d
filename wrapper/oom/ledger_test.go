package oom

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"testing/fstest"
	"time"

	"github.com/clawguest/clawguest/internal/atomicfile"
	"github.com/clawguest/clawguest/internal/cgroup"
	"github.com/clawguest/clawguest/internal/proc"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
)

// rig is a ledger on a made-up cgroup. Its agent is the test's own process, which is always healthy.
type rig struct {
	*Ledger
	t       *testing.T
	counter string
	agent   proc.Stat
	awaited []proc.ID
	reports chan report.Report
}

func newRig(t *testing.T) *rig {
	root := t.TempDir()
	testenv.Must(t, os.CopyFS(root, fstest.MapFS{
		"proc/self/cgroup":     {Data: []byte("0::/\n")},
		"proc/self/mountinfo":  {Data: []byte("1 1 0:1 / /cgroup rw - cgroup2 cgroup2 rw\n")},
		"cgroup/memory.max":    {Data: []byte("1048576\n")},
		"cgroup/memory.events": {Data: []byte("oom_kill 7\n")},
	}))
	self, err := proc.Look(os.Getpid())
	testenv.Must(t, err)
	r := &rig{t: t, counter: filepath.Join(root, "cgroup/memory.events"), agent: self, reports: make(chan report.Report, 10)}
	r.Ledger = New(cgroup.Under(root), func(sent report.Report) { r.reports <- sent })
	return r
}

func (r *rig) Awaited() []proc.ID            { return r.awaited }
func (r *rig) Tree() (all, agent proc.Table) { return proc.Table{r.agent}, proc.Table{r.agent} }

func (r *rig) kernelKills() {
	testenv.Must(r.t, atomicfile.Write(r.counter, fmt.Appendln(nil, "oom_kill", r.count().Kernel+1), 0o600))
}

var tool = proc.ID{PID: 1 << 30}

func TestWhichKillsExplainAnExit(t *testing.T) {
	events := map[rune]func(*rig){
		'k': (*rig).kernelKills,
		'g': func(r *rig) { r.RecordGuardKill(tool, 1) },
		'G': func(r *rig) { r.RecordGuardKill(r.agent.ID, 1) },
		's': func(r *rig) { r.notice(r.count(), r) },
		'f': func(r *rig) { r.Flush() },
	}
	sigkill, code137 := Exit{Status: syscall.WaitStatus(syscall.SIGKILL), StatusKnown: true}, Exit{Status: 137 << 8, StatusKnown: true}
	clean, unknown := Exit{StatusKnown: true}, Exit{}
	for name, c := range map[string]struct {
		events string
		exit   Exit
		want   Kills
	}{
		"only kills from before the run":             {"", sigkill, Kills{}},
		"the kernel's kill":                          {"k", sigkill, Kills{Kernel: 1}},
		"a shell passes it on":                       {"k", code137, Kills{Kernel: 1}},
		"a clean exit after a kill":                  {"k", clean, Kills{}},
		"a kill that was reported as a tool's":       {"kf", sigkill, Kills{}},
		"a kill that the agent survived":             {"ks", sigkill, Kills{}},
		"a second kill":                              {"ksk", sigkill, Kills{Kernel: 2}},
		"no status, after the kernel's kill":         {"k", unknown, Kills{Kernel: 1}},
		"no status, after a kill that it survived":   {"ks", unknown, Kills{}},
		"no status, after the guard ended a command": {"g", unknown, Kills{}},
		"no status, after the guard ended it":        {"Gs", unknown, Kills{Guard: 1}},
		"a shell passes on the guard's kill":         {"g", code137, Kills{Guard: 1}},
		"a plain kill after the guard's":             {"gs", sigkill, Kills{}},
		"the kernel kills while the guard acts":      {"gk", sigkill, Kills{Kernel: 1}},
	} {
		r := newRig(t)
		for _, event := range c.events {
			events[event](r)
		}
		c.exit.ID = r.agent.ID
		got := r.Explain(c.exit)
		r.kernelKills()
		if again := r.Explain(c.exit); got != c.want || again != got {
			t.Errorf("%s gives %+v, and %+v after a later kill; want %+v", name, got, again, c.want)
		}
	}
}

func TestAKillWaitsForAnExitThatIsComing(t *testing.T) {
	for _, claims := range []bool{true, false} {
		r := newRig(t)
		r.awaited = []proc.ID{tool} // No such process lives, so it has ended and is not yet explained.
		r.kernelKills()
		open := []*openKills{r.notice(r.count(), r)}
		for range 3 * passOnTicks {
			open = r.age(open, r)
		}
		early := len(r.reports)
		r.Explain(Exit{ID: tool, StatusKnown: !claims})
		for range passOnTicks {
			open = r.age(open, r)
		}
		if reported := len(r.reports) == 1; early > 0 || len(open) > 0 || reported == claims {
			t.Errorf("where the exit claims the kill (%t), there are %d reports before it and %d after", claims, early, len(r.reports))
		}
	}
}

func TestAToolsKillIsReportedAndThenCleared(t *testing.T) {
	r := newRig(t)
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
	defer cancel()
	r.kernelKills()
	go r.Watch(ctx, r, time.Millisecond)
	var got []report.Kind
	for len(got) < 2 && ctx.Err() == nil {
		select {
		case sent := <-r.reports:
			got = append(got, sent.Kind)
		case <-ctx.Done():
		}
	}
	if !slices.Equal(got, []report.Kind{report.KindFailure, report.KindRecovered}) {
		t.Errorf("the reports are %v", got)
	}
}
