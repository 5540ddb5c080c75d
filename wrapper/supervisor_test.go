package wrapper

import (
	"fmt"
	"io/fs"
	"syscall"
	"testing"
	"time"

	"github.com/clawguest/clawguest/internal/proc"
	"github.com/clawguest/clawguest/report"
)

const (
	up      = "agent starting, agent running"
	instant = time.Millisecond
)

func TestAStopBeforeRunStartsNothing(t *testing.T) {
	withRig(t, func(r *rig) {
		r.cancel(StopSignal(syscall.SIGINT))
		r.run()
		r.wantEnd(130)
		r.wantReports("agent stopped")
	})
}

func TestAStopDuringBeforeStartKeepsTheLastFailure(t *testing.T) {
	withRig(t, func(r *rig) {
		r.run()
		r.hold("BeforeStart")
		r.exit(report.Agent, 7)
		r.advance(2 * time.Second)
		r.stop()
		r.open("BeforeStart")
		r.wantEnd(7)
		r.wantReports(up + ", agent restarting exited, agent stopped exited")
		equal(t, "the starts", r.starts(), 1)
	})
}

func TestAStopDuringTheExecEndsTheNewProcess(t *testing.T) {
	withRig(t, func(r *rig) {
		r.hold("exec agent")
		r.run()
		r.stop()
		r.open("exec agent")
		r.wantEnd(143)
		r.wantReports("agent stopped")
		equal(t, "the signals", r.signalsSent(), "[terminated]")
	})
}

func TestAStopAndAnExitWhileAttaching(t *testing.T) {
	withRig(t, func(r *rig) {
		r.hold("AwaitWatch")
		r.run()
		r.stop()
		r.crash()
		r.open("AwaitWatch")
		r.wantEnd(1)
		r.wantReports(up + ", agent stopped")
	})
}

func TestTheRestartDelayDoublesUntilTheBudgetIsSpent(t *testing.T) {
	withRig(t, func(r *rig) {
		r.options.Restarts.Limit = 6
		r.run()
		for i, seconds := range []time.Duration{2, 4, 8, 16, 30, 30} {
			r.exit(report.Agent, i+1)
			r.advance(seconds*time.Second - instant)
			equal(t, "the starts just before the delay is over", r.starts(), i+1)
			r.advance(instant)
			equal(t, "the starts after it", r.starts(), i+2)
		}
		r.exit(report.Agent, 9)
		r.wantEnd(9)
		doc := r.status()
		equal(t, "the exit code in the root cause", *doc.Failure.Evidence.ExitCode, 1)
		equal(t, "the warning", doc.Warnings[0].Code, "restarts_spent")
		equal(t, "the restarts", doc.Processes[0].Restarts, 6)
	})
}

func TestWhatRefillsTheBudget(t *testing.T) {
	for name, c := range map[string]struct {
		do   func(*rig)
		want state
	}{
		"too little uptime": {wait(10*time.Minute - instant), stateStopped},
		"enough uptime":     {wait(10 * time.Minute), stateBackoff},
		"a restart":         {(*rig).restart, stateBackoff},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				r.options.Restarts.Limit = 1
				r.run()
				r.crash()
				r.advance(2 * time.Second)
				c.do(r)
				r.crash()
				equal(t, "the state", r.state(), c.want)
			})
		})
	}
}

func TestFailuresThatNoRestartCures(t *testing.T) {
	withRig(t, func(r *rig) {
		r.refusal = &report.Failure{Class: report.PortInUse}
		r.run()
		r.wantEnd(ExitGuest)
		r.wantReports("agent stopped port_in_use")
	})
	withRig(t, func(r *rig) {
		r.startErr = fs.ErrNotExist
		r.run()
		r.wantEnd(ExitNotFound)
		r.wantReports("agent stopped start_failed/not_found")
	})
}

func TestRetryStartNeedsNoRestartPolicy(t *testing.T) {
	withRig(t, func(r *rig) {
		r.options.RestartAgent, r.silent, r.retryStart = false, true, true
		r.run()
		r.silence(false)
		r.crash()
		r.crash() // once it has been ready, RetryStart has no say
		r.wantEnd(1)
		r.wantReports("agent starting, agent restarting start_failed/exited, " + up + ", agent stopped exited")
	})
}

func TestStartTimeoutIsReportedOnceAndKillsNothing(t *testing.T) {
	withRig(t, func(r *rig) {
		r.reach(stateStarting)
		r.advance(20*time.Second - instant)
		r.wantReports("agent starting")
		r.advance(instant)
		r.wantReports("agent starting, start_timeout")
		r.advance(10 * time.Minute)
		r.silence(false)
		r.advance(time.Second)
		r.wantReports("agent starting, start_timeout, agent running")
		equal(t, "the status", r.status().Status, report.StatusRunning)
	})
}

func TestUnresponsiveClearsAfterTwoAnswersInARow(t *testing.T) {
	withRig(t, func(r *rig) {
		r.run()
		r.silence(true)
		r.advance(40*time.Second - instant) // the first probe fails after 10 s
		r.wantReports(up)
		r.advance(instant)
		r.wantReports(up + ", unresponsive")
		for _, silent := range []bool{false, true, false} {
			r.silence(silent)
			r.advance(2 * time.Second)
		}
		r.wantReports(up + ", unresponsive")
		r.advance(2 * time.Second)
		r.wantReports(up + ", unresponsive, recovered unresponsive")
		equal(t, "the signals", r.signalsSent(), "[]")
	})
}

func TestABlockedProbeIsSilenceAndIsNotRepeated(t *testing.T) {
	withRig(t, func(r *rig) {
		r.run()
		r.hold("Probe")
		r.advance(5 * time.Minute)
		r.wantReports(up + ", unresponsive")
		equal(t, "the probes", r.probes, 2)
		r.open("Probe")
		r.advance(10 * time.Second)
		equal(t, "the state", r.state(), stateRunning)
	})
}

func TestAPauseCountsTowardNoDeadline(t *testing.T) {
	// Each deadline is left away when the pause begins. It must still come, and no more than a second early.
	for name, c := range map[string]struct {
		reach func(*rig)
		left  time.Duration
	}{
		"preparation":       {reach[statePreparing], time.Minute},
		"start timeout":     {reach[stateStarting], 20 * time.Second},
		"unresponsive":      {func(r *rig) { r.run(); r.silence(true); r.advance(12 * time.Second) }, 28 * time.Second},
		"kill unresponsive": {reach[stateUnresponsive], time.Minute},
		"stop timeout":      {reach[stateTerminating], 3 * time.Second},
		"kill timeout":      {reach[stateKilling], 10 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				r.options.KillUnresponsive = time.Minute
				c.reach(r)
				progress := func() string { return fmt.Sprint(r.states(), r.summaries(), r.signalsSent()) }
				before := progress()
				r.pause(time.Hour)
				r.advance(c.left - time.Second)
				equal(t, "what has happened", progress(), before)
				r.advance(4 * time.Second)
				if progress() == before {
					t.Error("the deadline never came")
				}
			})
		})
	}
}

func TestAnUnkillableAgentEndsTheRunAndBlocksTheNext(t *testing.T) {
	withRig(t, func(r *rig) {
		r.ignore(syscall.SIGTERM, syscall.SIGKILL)
		r.run()
		r.restart()
		r.advance(13*time.Second - instant)
		equal(t, "Run having returned", r.hasReturned(), false)
		r.advance(instant)
		r.wantEnd(ExitGuest)
		const first = up + ", agent restarting, agent stopped killed/unkillable"
		r.wantReports(first)
		equal(t, "the pid in the evidence", r.status().Failure.Evidence.PID, 100)

		r.build()
		r.run()
		r.advance(10 * time.Second)
		r.wantEnd(ExitGuest)
		r.wantReports(first + ", agent stopped killed/unkillable")

		r.build()
		r.run()
		equal(t, "the starts while it remains", r.starts(), 1)
		r.crash()
		r.wantReports(first + ", agent stopped killed/unkillable, " + up)
	})
}

func TestAnUnkillableSidecarDoesNotHoldAStop(t *testing.T) {
	withRig(t, func(r *rig) {
		r.options.Sidecars = []Sidecar{{"bridge", []string{"bridge"}}}
		r.ignore(syscall.SIGTERM, syscall.SIGKILL)
		r.run()
		r.stop()
		r.crash()
		r.advance(13 * time.Second)
		r.wantEnd(1)
		r.wantReports(up + ", bridge running, agent stopped, warning unkillable, bridge stopped")
	})
}

func TestAKilledSidecarThatRemainsIsNeitherAdoptedNorReplaced(t *testing.T) {
	withRig(t, func(r *rig) {
		r.options.Sidecars = []Sidecar{{"bridge", []string{"bridge"}}}
		r.dying[r.create("bridge", true).ID] = true
		r.run()
		r.advance(time.Minute)
		r.wantReports(up + ", warning unkillable")
	})
}

func TestASidecarIsRestartedAndRecovers(t *testing.T) {
	withRig(t, func(r *rig) {
		r.options.Sidecars = []Sidecar{{"bridge", []string{"bridge"}}}
		r.run()
		r.exit("bridge", 1)
		r.advance(3*time.Second - instant)
		const restarted = up + ", bridge running, bridge restarting sidecar_stopped/exited, bridge running"
		r.wantReports(restarted)
		r.advance(instant)
		r.wantReports(restarted + ", recovered sidecar_stopped")
	})
}

func TestStopAdoptedReportsAnUnkillableAgent(t *testing.T) {
	withRig(t, func(r *rig) {
		r.create(report.Agent, true)
		r.ignore(syscall.SIGTERM, syscall.SIGKILL)
		r.build()
		r.supervisor.stopRecorded()
		r.wantReports("agent stopped killed/unkillable")
		equal(t, "the records", len(r.records.all()), 1)
	})
}

func TestNoBlockedCallHoldsTheRun(t *testing.T) {
	for _, gate := range []string{"Watch", "AwaitWatch", "ExplainExit", "RetryStart", "AfterEnd", "MeasureDisk", "tree", "start bridge"} {
		t.Run(gate, func(t *testing.T) {
			withRig(t, func(r *rig) {
				r.options.RestartAgent, r.options.Sidecars = false, []Sidecar{{"bridge", []string{"bridge"}}}
				r.silent = gate == "RetryStart"
				r.hold(gate)
				r.run()
				r.advance(15 * time.Second)
				r.exit(report.Agent, 7)
				r.advance(30 * time.Second)
				r.wantEnd(7)
				equal(t, "the exit code in the failure", *r.status().Failure.Evidence.ExitCode, 7)
				equal(t, "the log telling of it", len(r.logLines("cannot ")) > 0, true)
			})
		})
	}
}

func TestAdoption(t *testing.T) {
	build, run, stop, crash := (*rig).build, (*rig).run, (*rig).stop, (*rig).crash
	for name, c := range map[string]struct {
		do   steps
		want string
	}{
		"it died before New":          {steps{crash, run}, up},
		"it dies between New and Run": {steps{build, crash, run}, "agent stopped vanished"},
		"it dies long before a stop":  {steps{build, crash, wait(time.Second), stop, run}, "agent stopped vanished"},
		"it dies of the same stop":    {steps{build, crash, stop, run}, "agent stopped"},
		"it dies after its adoption":  {steps{run, crash}, "warning adopted, " + up + ", agent stopped vanished, warning_cleared adopted"},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				r.options.RestartAgent = false
				r.create(report.Agent, true)
				for _, step := range c.do {
					step(r)
				}
				r.advance(time.Second)
				r.wantReports(c.want)
			})
		})
	}
}

func TestSidecarsLingerAfterACommandThatEndsAtOnce(t *testing.T) {
	withRig(t, func(r *rig) {
		r.server, r.catchUp = false, time.Second
		r.options.Sidecars, r.options.Linger = []Sidecar{{"bridge", []string{"bridge"}}}, time.Minute
		r.run()
		r.exit(report.Agent, 0)
		r.advance(time.Minute - instant)
		equal(t, "the sidecar having ended", closed(r.named("bridge")[0].done), false)
		r.advance(instant)
		r.wantEnd(0)
	})
}

func TestAfterEndIsToldOfDeathsAndRestartsButNotOfAStop(t *testing.T) {
	withRig(t, func(r *rig) {
		r.run()
		r.crash()
		r.advance(2 * time.Second)
		r.restart()
		r.stop()
		if len(r.afterEnds) != 2 || r.afterEnds[0].Class != report.Exited || r.afterEnds[1] != nil {
			t.Errorf("AfterEnd was told %v", r.afterEnds)
		}
	})
}

func TestASignalFromOutsideLeavesTheKillToThePlatform(t *testing.T) {
	withRig(t, func(r *rig) {
		r.options.Sidecars = []Sidecar{{"bridge", []string{"bridge"}}}
		r.ignore(syscall.SIGTERM)
		r.run()
		r.signal(syscall.SIGTERM)
		r.wantReports(up + ", bridge running, warning stopping")
		r.advance(time.Hour)
		equal(t, "the signals", r.signalsSent(), "[terminated]")
		equal(t, "the warning", r.status().Warnings[0].Code, "stopping")
		r.ignore()
		r.crash()
		r.wantEnd(1)
		equal(t, "the starts", r.starts(), 1)
		equal(t, "the failure", r.status().Failure, nil)
	})
}

func TestAStopTimeoutThatIsGivenBoundsASignalFromOutside(t *testing.T) {
	withRig(t, func(r *rig) {
		r.options.KillAfterSignal = true
		r.ignore(syscall.SIGTERM)
		r.run()
		r.signal(syscall.SIGTERM)
		r.advance(2 * time.Second)
		r.signal(syscall.SIGTERM)
		r.advance(time.Second - instant)
		equal(t, "Run having returned", r.hasReturned(), false)
		r.advance(instant)
		r.wantEnd(137)
		r.wantReports(up + ", warning stopping, agent stopped killed/stop_timeout, warning_cleared stopping")
	})
}

func TestAnAgentThatGoesOnAfterCtrlCIsJudgedAgain(t *testing.T) {
	withRig(t, func(r *rig) {
		r.reach(stateStopping)
		r.advance(stopPatience)
		r.crash()
		r.wantReports(up + ", warning stopping, warning_cleared stopping, agent running, agent restarting exited")
	})
}

func TestAKillDuringAStopIsReported(t *testing.T) {
	withRig(t, func(r *rig) {
		r.reach(stateStopping)
		r.fakes.signal(r.named(report.Agent)[0].ID, syscall.SIGKILL)
		r.advance(time.Second)
		r.wantEnd(137)
		equal(t, "the class", r.status().Failure.Class, report.Killed)
	})
}

func TestAStopThatEndsEverythingIsCleanThoughTheWitnessIsSlow(t *testing.T) {
	withRig(t, func(r *rig) {
		r.options.Sidecars = []Sidecar{{"bridge", []string{"bridge"}}}
		r.run()
		r.hold("reachedGroup")
		r.exit("bridge", 143)
		r.exit(report.Agent, 143)
		r.signal(syscall.SIGTERM)
		r.advance(time.Second)
		r.open("reachedGroup")
		r.wantEnd(143)
		equal(t, "the last failure", r.status().LastFailure, nil)
	})
}

// leftover is a system in which every child has left one process, which uses no processor time.
type leftover struct {
	processes
	runnable bool
}

func (l leftover) tree(*child) proc.Table { return proc.Table{{Runnable: l.runnable}} }

func TestALeftoverThatWaitsForAProcessorIsNotIdle(t *testing.T) {
	for runnable, want := range map[bool]time.Duration{false: leftoversStill, true: leftoversBusy} {
		withRig(t, func(r *rig) {
			r.build()
			r.supervisor.processes = leftover{runnable: runnable}
			began := time.Now()
			r.supervisor.awaitStillness(nil)
			equal(t, "the time that it gets", time.Since(began), want)
		})
	}
}
