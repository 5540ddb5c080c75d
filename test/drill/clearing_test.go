package drill_test

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/checkouts"
	"github.com/clawguest/clawguest/testenv/model"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

// The ways in which faults clear.
var (
	lookAlike  = clearing{}
	byItself   = clearing{"itself", report.StatusRunning, nil}
	byGoodTurn = clearing{"a good turn", report.StatusRunning, (*drill).goodTurn}

	// byNewRun runs a plain command, which saves the time that a gateway takes to start.
	byNewRun = clearing{"a new run", report.StatusRunning, func(d *drill) {
		d.run.Wait()
		d.run = d.Start("run", "--", "sleep", "1000")
	}}
	byRepairedCheckout = byGate(func(d *drill) {
		checkouts.Shell(d.t, filepath.Join(d.Workspace, "api"), "git reset --quiet --hard")
	}, "--repo", "acme/api")

	byThawing = clearing{"SIGCONT", report.StatusRunning, func(d *drill) {
		d.Kill(sandbox.AgentPID(d.Status()), syscall.SIGCONT)
	}}
	byFreeingDisk = clearing{"deleting the file", report.StatusRunning, func(d *drill) {
		testenv.Must(d.t, os.Remove(filepath.Join(d.Workspace, "fill")))
	}}
	byRaisingPids   = clearing{"a higher limit", report.StatusRunning, func(d *drill) { d.Group.SetPids(1000) }}
	byFreeingMemory = clearing{"freeing memory", report.StatusRunning, func(d *drill) { d.Write("release", "") }}

	byRetry = clearing{"a retry", report.StatusRunning, func(d *drill) {
		_, before := d.raised(0)
		// The guest refuses a retry while the gateway may be resuming the turn by itself.
		testenv.Eventually(d.t, func() error { return d.Exec(d.Program, "retry").Run() })
		d.Await(sandbox.Running)
		if got := d.awaitClasses("", before); len(got) > 0 {
			d.t.Errorf("the retry raised %q", got)
		}
	}}
)

// byGate repairs the sandbox after a run has been refused, if repair is not nil, and passes a gate with those flags.
func byGate(repair func(*drill), flags ...string) clearing {
	return clearing{"a passing gate", report.StatusIdle, func(d *drill) {
		d.run.Wait().Want(125)
		if repair != nil {
			repair(d)
		}
		d.Do(append([]string{"gate"}, flags...)...).Want(0)
	}}
}

func setKey(d *drill) { d.Setenv("ANTHROPIC_API_KEY=sk-fake-0000") }

// goodTurn runs a turn that ends well, in a new session.
func (d *drill) goodTurn() {
	d.turns++
	d.turn(fmt.Sprintf("[good %d]", d.turns), model.Text("Done."))
}
