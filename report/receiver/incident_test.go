package receiver_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/report/internal/testutil"
	"github.com/clawguest/clawguest/report/receiver"
	"github.com/clawguest/clawguest/report/wire"
)

// story is the guest c1 and its receiver on a fake clock.
type story struct {
	t        *testing.T
	r        *receiver.Receiver
	seq      uint64
	restarts int

	mu   sync.Mutex
	last receiver.Incident
	// told has the class of each alert, and "over" for the end of an incident.
	told []string
}

func inStory(t *testing.T, name string, test func(*story)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			s := &story{t: t}
			s.r = open(t, sqliteDatabase(t), receiver.Options{Alert: s.alert})
			s.newRun()
			test(s)
		})
	})
}

func (s *story) alert(change receiver.Change, incident receiver.Incident) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case incident == s.last:
	case incident.Open:
		s.told = append(s.told, string(change.Now.Failure.Class))
	default:
		s.told = append(s.told, "over")
	}
	s.last = incident
	return nil
}

// send delivers reports one at a time, as they happen.
func (s *story) send(reports ...report.Report) {
	s.t.Helper()
	for _, r := range reports {
		time.Sleep(time.Millisecond)
		r.At = time.Now()
		s.seq = deliver(s.t, s.r, "c1", batch(s.seq, r)).Acked
	}
}

// live lets time pass, with heartbeats.
func (s *story) live(length time.Duration) {
	s.t.Helper()
	for ; length > 0; length -= 5 * time.Second {
		time.Sleep(min(length, 5*time.Second))
		deliver(s.t, s.r, "c1", batch(s.seq))
	}
	synctest.Wait()
}

func (s *story) newRun() {
	s.restarts = 0
	s.send(report.Report{Kind: report.KindRunStarted, Run: &report.Run{AgentKind: report.AgentKindCommand}}, ready)
}

func (s *story) die(cause catalog.Cause, state report.ProcessState) {
	death := cause.Raise(catalog.Facts{Subject: report.Agent})
	death.Process = agentIs(state, s.restarts).Process
	s.send(death)
}

func (s *story) comeUp() {
	s.restarts++
	s.send(agentIs(report.ProcessRunning, s.restarts))
}

// crash has the agent die, come up again and live for a time.
func (s *story) crash(cause catalog.Cause, thenLives time.Duration) {
	s.die(cause, report.ProcessRestarting)
	s.comeUp()
	s.live(thenLives)
}

// expect checks what has been told since the last call.
func (s *story) expect(want string) {
	s.t.Helper()
	synctest.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	if got := strings.Join(s.told, " "); got != want {
		s.t.Errorf("the alerts are %q, want %q", got, want)
	}
	s.told = nil
}

func (s *story) inspect() receiver.Detail { return inspect(s.t, s.r) }

var (
	turnInterrupted = report.Report{Kind: report.KindFailure, Failure: &report.Failure{Class: report.TurnInterrupted, Subject: "session 1"}}
	bridgeExited    = catalog.SidecarExited.Raise(catalog.Facts{Subject: "bridge"})
	bridgeIsBack    = catalog.Recovered(report.SidecarStopped, "bridge")
	diskFilled      = catalog.HealthDiskBytes.Raise(catalog.Facts{})
)

func TestOneIncidentIsOneAlert(t *testing.T) {
	inStory(t, "a death, with all that follows from it", func(s *story) {
		s.die(catalog.AgentKilled, report.ProcessRestarting)
		s.send(bridgeExited)
		s.die(catalog.StartExited, report.ProcessRestarting)
		s.comeUp()
		s.send(bridgeIsBack, turnInterrupted)
		s.live(time.Minute)
		s.expect("killed")
		if loop := s.inspect().CrashLoop; loop != nil {
			s.t.Errorf("one death is a loop: %+v", loop)
		}
		s.send(catalog.Recovered(report.TurnInterrupted, "session 1"))
		s.expect("over")
	})
	inStory(t, "a loop that settles", func(s *story) {
		for range 8 {
			s.crash(catalog.AgentExited, 4*time.Second)
		}
		s.live(time.Minute)
		s.expect("exited")
		s.live(10 * time.Second)
		s.expect("over")
	})
	inStory(t, "a slow loop, which shows itself at its second crash", func(s *story) {
		for range 4 {
			s.crash(catalog.AgentExited, 2*time.Minute)
		}
		s.expect("exited over exited")
	})
	inStory(t, "a sidecar's loop", func(s *story) {
		for range 4 {
			s.send(bridgeExited, bridgeIsBack)
			s.live(4 * time.Second)
		}
		s.expect("sidecar_stopped")
	})
	inStory(t, "a sidecar that stays stopped", func(s *story) {
		s.send(bridgeExited)
		s.live(time.Minute)
		s.expect("sidecar_stopped")
	})
	inStory(t, "a trouble that shows again when a higher one ends", func(s *story) {
		s.send(diskFilled, timedOut, catalog.Recovered(report.ModelTimeout, "session 1"))
		s.expect("disk_full model_timeout")
	})
	inStory(t, "a gate that fails each run", func(s *story) {
		missing := report.Report{Kind: report.KindFailure, Failure: &report.Failure{Class: report.WorkspaceIncomplete, Subject: "repo a"}}
		s.send(started, missing, ended, started, missing, ended)
		s.expect("workspace_incomplete")
	})
}

func TestNewsIsNeverSwallowed(t *testing.T) {
	inStory(t, "another cause in a loop, and the loop's end", func(s *story) {
		s.crash(catalog.AgentExited, time.Second)
		s.crash(catalog.AgentOOMKilled, time.Second)
		s.send(timedOut)
		s.die(catalog.AgentExited, report.ProcessStopped)
		s.expect("exited oom_killed model_timeout exited")
	})
	inStory(t, "a trouble that began while the agent was down", func(s *story) {
		s.die(catalog.AgentExited, report.ProcessRestarting)
		s.send(diskFilled)
		s.comeUp()
		s.expect("exited disk_full")
	})
	inStory(t, "the same crash after the first has settled, under a lasting trouble", func(s *story) {
		s.send(diskFilled)
		s.crash(catalog.AgentExited, time.Minute)
		s.send(turnInterrupted, catalog.Recovered(report.DiskFull, ""))
		s.crash(catalog.AgentExited, 0)
		s.expect("disk_full exited turn_interrupted exited")
	})
	inStory(t, "each run that dies", func(s *story) {
		for range 2 {
			s.die(catalog.AgentExited, report.ProcessStopped)
			s.newRun()
		}
		s.expect("exited exited")
	})
	inStory(t, "a failed turn, which a good one ends at once", func(s *story) {
		for range 2 {
			s.send(timedOut, catalog.Recovered(report.ModelTimeout, "session 1"))
		}
		s.expect("model_timeout over model_timeout over")
	})
	inStory(t, "silence in a loop", func(s *story) {
		s.crash(catalog.AgentExited, time.Second)
		time.Sleep(2 * time.Minute)
		s.expect("exited guest_lost")
	})
	inStory(t, "a stop in a loop", func(s *story) {
		s.crash(catalog.AgentExited, time.Second)
		s.send(stopped)
		s.expect("exited over")
	})
	inStory(t, "crashes hours apart, in one backlog", func(s *story) {
		var backlog []report.Report
		for i := range 2 {
			death := catalog.AgentExited.Raise(catalog.Facts{Subject: report.Agent})
			death.Process, death.At = agentIs(report.ProcessRestarting, i).Process, time.Now().Add(time.Duration(i-2)*time.Hour)
			backlog = append(backlog, death, agentIs(report.ProcessRunning, i+1))
		}
		deliver(s.t, s.r, "c1", batch(s.seq, backlog...))
		s.expect("exited exited")
	})
}

func TestACrashLoopNeedsAttentionUntilItSettles(t *testing.T) {
	expectRows := func(s *story, want int) {
		s.t.Helper()
		fleet, err := s.r.Fleet(s.t.Context(), receiver.Query{Text: "crash loop"})
		if err != nil || fleet.Attention != want || s.inspect().Attention != (want == 1) {
			s.t.Errorf("want %d in need of attention: %+v, %v", want, fleet, err)
		}
	}
	inStory(t, "unacknowledged", func(s *story) {
		s.crash(catalog.AgentExited, 4*time.Second)
		expectRows(s, 0)
		s.crash(catalog.AgentExited, time.Minute)
		expectRows(s, 1)
		if loop := s.inspect().CrashLoop; loop == nil || loop.Crashes != 2 || loop.Failure.Class != report.Exited {
			s.t.Errorf("the loop is %+v", loop)
		}
		s.live(10 * time.Second)
		expectRows(s, 0)
	})
	inStory(t, "acknowledged", func(s *story) {
		s.crash(catalog.AgentExited, time.Second)
		s.crash(catalog.AgentExited, time.Second)
		seen := s.inspect().FailureKey
		s.die(catalog.AgentExited, report.ProcessRestarting)
		testutil.Must(s.t, s.r.Acknowledge(s.t.Context(), "c1", seen))
		s.comeUp()
		s.die(catalog.AgentExited, report.ProcessRestarting)
		expectRows(s, 0)
		s.comeUp()
		s.crash(catalog.AgentOOMKilled, time.Second)
		expectRows(s, 1)
	})
	inStory(t, "a run long after one", func(s *story) {
		s.crash(catalog.AgentExited, time.Second)
		s.die(catalog.AgentExited, report.ProcessStopped)
		s.send(ended)
		time.Sleep(11 * time.Minute)
		s.newRun()
		expectRows(s, 0)
	})
}

func TestForgetIsRefusedOnceTheGuestHasChanged(t *testing.T) {
	for name, change := range map[string]func(*story){
		"a failure":                    func(s *story) { s.send(timedOut) },
		"a failure that came and went": func(s *story) { s.crash(catalog.AgentKilled, 0) },
		"a new run":                    (*story).newRun,
	} {
		inStory(t, name, func(s *story) {
			seen := s.inspect().StateKey
			change(s)
			if err := s.r.ForgetIfUnchanged(s.t.Context(), "c1", seen); !errors.Is(err, receiver.ErrChanged) {
				s.t.Errorf("the error is %v", err)
			}
			seen = s.inspect().StateKey
			s.send(notice)
			s.live(5 * time.Second)
			testutil.Must(s.t, s.r.ForgetIfUnchanged(s.t.Context(), "c1", seen))
		})
	}
}

func TestARestartIsJudgedByTheNewAgent(t *testing.T) {
	restart := func(s *story) {
		_, err := s.r.Ask(s.t.Context(), "c1", receiver.Request{Action: report.ActionRestart, ID: "k"})
		testutil.Must(s.t, err)
		s.live(time.Millisecond)
		s.send(report.Report{Kind: report.KindCommand, Command: &report.CommandOutcome{ID: "k", Done: true}}, agentIs(report.ProcessRestarting, 0))
	}
	expect := func(s *story, want string) {
		s.t.Helper()
		synctest.Wait()
		if c := s.inspect().Commands[0]; !strings.HasPrefix(fmt.Sprint(c.State, " ", c.Outdated, " ", c.Message), want) {
			s.t.Errorf("the command is %+v, want %s", c, want)
		}
	}
	for _, state := range []report.ProcessState{report.ProcessStopped, report.ProcessRestarting} {
		inStory(t, "one that exits at once, and is "+string(state), func(s *story) {
			restart(s)
			s.comeUp()
			// The report of the death is late, and silence proves nothing.
			time.Sleep(5 * time.Second)
			expect(s, "delivered")
			s.die(catalog.AgentExited, state)
			s.send(bridgeExited)
			expect(s, "failed false agent exited")
		})
	}
	inStory(t, "one that lasts, after the old one had to be killed", func(s *story) {
		restart(s)
		s.die(catalog.AgentKilledAtStop, report.ProcessRestarting)
		s.comeUp()
		began := time.Now()
		ctx, cancel := context.WithTimeout(s.t.Context(), time.Minute)
		defer cancel()
		testutil.Must(s.t, s.r.AwaitCommand(ctx, "c1", "runner")) // This one was for the command itself.
		testutil.Must(s.t, s.r.AwaitCommand(ctx, "c1", "runner"))
		if waited := time.Since(began); waited < time.Second || waited > 2*time.Second {
			s.t.Errorf("the hub asked for a heartbeat after %s", waited)
		}
		s.live(time.Millisecond)
		expect(s, "done false")
		s.die(catalog.AgentKilled, report.ProcessStopped)
		expect(s, "done true")
	})
}

func TestAReplacedSandboxThatLivesIsNotLost(t *testing.T) {
	inStory(t, "", func(s *story) {
		beat := func(incarnation string, age time.Duration, after uint64, reports ...report.Report) {
			d := from(incarnation, "runner "+incarnation, batch(after, reports...))
			ageMS := uint64(age.Milliseconds())
			d.RunAgeMs, d.Heartbeat.Memory = &ageMS, &wire.Memory{UsedBytes: 1}
			deliver(s.t, s.r, "c2", d)
		}
		older := func() receiver.Outcome {
			outcomes, err := s.r.Outcomes(s.t.Context(), "c2")
			testutil.Must(s.t, err)
			return outcomes[1]
		}
		beat("old", time.Hour, 0, started, ready)
		time.Sleep(time.Second)
		beat("new", 0, 0, started, ready)
		var age time.Duration
		for ; age < time.Minute; age += 5 * time.Second {
			time.Sleep(5 * time.Second)
			beat("new", age+5*time.Second, 2)
			beat("old", time.Hour+age+6*time.Second, 2)
			if o := older(); !o.Replaced || !o.Alive || o.Status != report.StatusRunning || o.Failure != nil || o.Memory != nil || len(o.Offline) > 0 {
				s.t.Fatalf("after %s the older is %+v", age, o)
			}
		}
		time.Sleep(30 * time.Second)
		if o := older(); o.Alive || o.Status != report.StatusOffline {
			s.t.Errorf("once it is silent the older is %+v", o)
		}
	})
}

func TestTheMemoryHistoryKeepsItsPeak(t *testing.T) {
	inStory(t, "", func(s *story) {
		for _, used := range []int64{10, 500, 3} {
			time.Sleep(time.Second)
			d := batch(s.seq)
			d.Heartbeat.Memory = &wire.Memory{UsedBytes: used}
			deliver(s.t, s.r, "c1", d)
		}
		if samples := s.inspect().Memory; !slices.ContainsFunc(samples, func(m receiver.MemorySample) bool { return m.UsedBytes == 500 }) {
			s.t.Errorf("the samples are %+v", samples)
		}
	})
}

func TestASealedPostMortemSaysWhichFailureItIsOf(t *testing.T) {
	inStory(t, "", func(s *story) {
		s.die(catalog.AgentCrashed, report.ProcessRestarting)
		d := batch(s.seq)
		d.SealedPostmortem = &wire.SealedPostMortem{Seq: s.seq, AgeFile: []byte("sealed")}
		deliver(s.t, s.r, "c1", d)
		s.comeUp()
		s.die(catalog.AgentKilled, report.ProcessStopped)

		const name = "c1-20000101T000000Z-crashed-seq3-postmortem.age"
		sealed, err := s.r.SealedPostMortem(s.t.Context(), "c1", "")
		if err != nil || sealed.Name != name || string(sealed.File) != "sealed" {
			s.t.Errorf("the post-mortem is %+v, %v", sealed, err)
		}
		outcomes, err := s.r.Outcomes(s.t.Context(), "c1")
		testutil.Must(s.t, err)
		if o := outcomes[0]; o.PostMortemFile != name || o.PostMortemOf.Class != report.Crashed || o.Failure.Class != report.Killed {
			s.t.Errorf("the sandbox is %+v", o)
		}
	})
}

func TestTheDeathOfASecondRunIsAnAlertHoweverItIsDelivered(t *testing.T) {
	for name, together := range map[string]bool{"report by report": false, "with its agent's start": true} {
		inStory(t, name, func(s *story) {
			s.die(catalog.AgentExited, report.ProcessStopped)
			s.send(ended, started)
			s.expect("exited")
			death := catalog.AgentExited.Raise(catalog.Facts{Subject: report.Agent})
			death.Process, death.At = agentIs(report.ProcessStopped, 0).Process, time.Now().Add(time.Second)
			if together {
				deliver(s.t, s.r, "c1", batch(s.seq, ready, death))
			} else {
				s.send(ready, death)
			}
			s.expect("exited")
		})
	}
}
