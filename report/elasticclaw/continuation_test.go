package elasticclaw_test

import (
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/report/elasticclaw"
	"github.com/clawguest/clawguest/report/elasticclaw/clawhub"
)

const continuation, lateContinuation = "Your last turn was cut short", "An earlier turn was cut short"

var continued = catalog.Recovered(report.TurnInterrupted, session)

func TestAnInterruptedTurnIsContinuedOnce(t *testing.T) {
	inRig(t, func(r *rig) {
		r.dieInATurn()
		r.pass(time.Minute)
		r.expect(clawhub.Prompt)
		if !r.adapter.Holds("c1") || r.adapter.Holds("c2") {
			r.t.Error("prompts must wait for a restarting gateway, and for no other")
		}
		r.ready()
		r.pass(10 * time.Second)
		r.restartHub()
		r.pass(20 * time.Second)
		r.setTurn(true, true)
		r.pass(pastEveryLimit)
		r.setTurn(false, false, continued)
		r.pass(pastEveryLimit)

		r.expect(clawhub.Prompt, continuation)
		r.expect(clawhub.Notice, "killed at the sandbox's 1 GiB memory limit (oom_killed). It is being restarted.", "running again")
		r.expectStop()
		r.other.expect(clawhub.Notice)

		// A later death is a new matter.
		r.dieInATurn()
		r.ready()
		r.pass(10 * time.Second)
		r.expect(clawhub.Prompt, continuation, continuation)
	})
}

func TestNoPromptGoesOnTopOfAResumedTurn(t *testing.T) {
	inRig(t, func(r *rig) {
		r.dieInATurn()
		r.send(catalog.TurnMayResume.Warn(catalog.Facts{}))
		r.ready()
		r.pass(30 * time.Second)
		r.setTurn(true, false, catalog.TurnResuming.Warn(catalog.Facts{}))
		r.pass(20 * time.Minute)
		r.expect(clawhub.Prompt)
		if !r.adapter.Holds("c1") {
			r.t.Error("an operator's prompt would get the resumed turn's reply")
		}
		r.setTurn(false, false, catalog.TurnResumed.Warn(catalog.Facts{}), catalog.TurnResuming.Clear(""))
		r.pass(10 * time.Second)
		r.expect(clawhub.Prompt, continuation)
		r.expectStop()
	})
}

func TestAContinuationWaitsForTheBridgeAndFollowsAQueuedPrompt(t *testing.T) {
	inRig(t, func(r *rig) {
		r.dieInATurn()
		r.disconnect()
		r.ready()
		r.pass(time.Minute)
		r.connect()
		r.setTurn(true, true)
		r.pass(time.Minute)
		r.setTurn(false, false, continued)
		r.expect(clawhub.Prompt)
		r.restartHub()
		r.pass(15 * time.Second)
		r.setTurn(true, true)
		r.setTurn(false, false)
		r.pass(pastEveryLimit)
		r.expect(clawhub.Prompt, lateContinuation)
		r.expect(clawhub.Notice, "It is being restarted", "running again")
		r.expectStop()
	})
}

func TestALateContinuationRepeatsTheInterruptedRequest(t *testing.T) {
	inRig(t, func(r *rig) {
		r.Update(func(c *elasticclaw.Claw) { c.LastPrompt = "Fix the build." })
		r.send(catalog.TurnRestarted.Raise(catalog.Facts{Subject: session}))
		r.Update(func(c *elasticclaw.Claw) { c.LastPrompt = "Are you there?" })
		r.setTurn(true, true)
		r.setTurn(false, false, continued)
		r.pass(pastEveryLimit)
		r.expect(clawhub.Prompt, lateContinuation)
		r.expect(clawhub.Prompt, "this was the request:\n\nFix the build.")
	})
}

func TestAnOperatorsRetryIsTheContinuation(t *testing.T) {
	inRig(t, func(r *rig) {
		r.dieInATurn()
		r.ready()
		r.call(http.MethodPost, "/c1/retry", clawhub.UserToken)
		r.setTurn(true, true)
		r.pass(time.Minute)
		r.setTurn(false, false, continued)
		r.pass(pastEveryLimit)
		r.expect(clawhub.Prompt, continuation)
		r.expectStop()
	})
}

func TestAHoldEnds(t *testing.T) {
	for name, end := range map[string]func(*rig){
		"the resumed turn stalls": func(r *rig) { r.send(failure(catalog.TurnStalled)) },
		"the guest goes silent":   func(r *rig) { r.silent = true; r.pass(5 * time.Minute) },
		"there is no adapter":     nil,
	} {
		t.Run(name, func(t *testing.T) {
			inRig(t, func(r *rig) {
				r.send(failure(catalog.TurnStalled))
				r.pass(time.Second)
				r.dieInATurn()
				r.ready()
				r.setTurn(true, false, catalog.TurnResuming.Warn(catalog.Facts{}))
				if !r.adapter.Holds("c1") {
					r.t.Fatal("a stall from before the death ended the hold")
				}
				var adapter *elasticclaw.Adapter
				if end != nil {
					end(r)
					adapter = r.adapter
				}
				if adapter.Holds("c1") {
					r.t.Error("prompts are still held")
				}
			})
		})
	}
}

func TestABridgesDeathIsExplainedAndItsAnswerFollowsAQueuedPrompt(t *testing.T) {
	inRig(t, func(r *rig) {
		r.setTurn(true, true)
		r.disconnect()
		r.send(ending("claw-bridge", report.ProcessStopped, catalog.SidecarGone))
		r.connect()
		r.setTurn(true, true, catalog.Recovered(report.SidecarStopped, "claw-bridge"))
		r.pass(time.Minute)
		r.setTurn(false, false)
		r.pass(pastEveryLimit)
		r.expect(clawhub.Notice, "The bridge to the hub stopped during a turn")
		r.expect(clawhub.Prompt, lateContinuation)
	})
}

func TestAPromptThatLedToNothingIsRepeated(t *testing.T) {
	inRig(t, func(r *rig) {
		r.Update(func(c *elasticclaw.Claw) { c.LastPrompt = "Fix the build." })
		r.send(catalog.TurnRestarted.Raise(catalog.Facts{Subject: session}))
		r.pass(10 * time.Second)
		r.expect(clawhub.Prompt, "this was the request:\n\nFix the build.")
	})
}

func TestAPromptThatWasNotQueuedIsSentAgain(t *testing.T) {
	inRig(t, func(r *rig) {
		failures := 3
		r.Before = func(method string) error {
			if method == "Prompt" {
				failures--
			}
			if method != "Prompt" || failures >= 0 {
				return errors.New("the database is locked")
			}
			return nil
		}
		r.dieInATurn()
		r.ready()
		r.pass(time.Minute)
		r.expect(clawhub.Prompt, continuation)
	})
}

func TestARunThatCannotGoOnIsStopped(t *testing.T) {
	prompted := func(r *rig) {
		r.dieInATurn()
		r.ready()
		r.pass(10 * time.Second)
		r.expect(clawhub.Prompt, continuation)
	}
	for name, test := range map[string]struct {
		fault  func(*rig)
		within time.Duration
		reason string
	}{
		"the continuation starts no turn": {prompted, 4 * time.Minute, "did not take up"},
		"the resumed turn stalls": {func(r *rig) {
			r.dieInATurn()
			r.ready()
			r.setTurn(true, false, failure(catalog.TurnStalled))
		}, 19 * time.Minute, "turn_stalled"},
		"the agent does not come back": {func(r *rig) { r.dieInATurn() }, 7 * time.Minute, "has not been ready for 6m"},
		"the bridge is dead for good": {func(r *rig) {
			r.disconnect()
			r.send(ending("claw-bridge", report.ProcessStopped, catalog.SidecarGone))
		}, 130 * time.Second, "the bridge to the hub has died"},
		"the bridge died unseen": {func(r *rig) { r.disconnect() }, 11 * time.Minute, "has not been connected for 10m"},
		"the restarts are spent": {func(r *rig) { r.send(ending(report.Agent, report.ProcessStopped, catalog.AgentOOMKilled)) }, time.Second, "1 GiB memory limit"},
		"a stop with a repository missing": {func(r *rig) {
			r.send(catalog.RepoMissing.Raise(catalog.Facts{Subject: "repo acme/api", Name: "acme/api"}), process(report.Agent, report.ProcessStopped, 1))
		}, time.Second, "workspace incomplete: a repository is missing"},
	} {
		t.Run(name, func(t *testing.T) {
			inRig(t, func(r *rig) {
				test.fault(r)
				r.pass(test.within)
				r.expectStop(test.reason)
				lines := r.Chat(clawhub.Notice)
				r.pass(time.Minute)
				if after := r.Chat(clawhub.Notice); len(after) != len(lines) || !strings.Contains(after[len(after)-1], "given up") || len(after) > 5 {
					r.t.Errorf("the chat's lines are %q", after)
				}
				r.other.expectStop()
			})
		})
	}
}

func TestWhatTheStockHubSurvivesStopsNoClaw(t *testing.T) {
	for name, trouble := range map[string]func(*rig){
		"a dead guest": func(r *rig) { r.silent = true },
		"a nine-minute outage": func(r *rig) {
			r.silent = true
			r.disconnect()
			r.pass(9 * time.Minute)
			r.silent = false
			r.connect()
		},
		"three restarts of the bridge": func(r *rig) {
			for _, pause := range []time.Duration{5, 10, 20} {
				r.disconnect()
				r.send(ending("claw-bridge", report.ProcessStopped, catalog.SidecarGone))
				r.pass(pause * time.Second)
				r.connect()
				r.send(catalog.Recovered(report.SidecarStopped, "claw-bridge"))
			}
			r.expect(clawhub.Notice)
		},
		"a preview, which ends the bridge": func(r *rig) {
			r.disconnect()
			r.setStatus("preview")
			r.send(ending("claw-bridge", report.ProcessStopped, catalog.SidecarGone))
		},
		"a death while watching a pull request": func(r *rig) {
			r.setStatus("idle")
			r.send(ending(report.Agent, report.ProcessStopped, catalog.AgentOOMKilled))
		},
		"a failed attempt at the bootstrap": func(r *rig) {
			r.setStatus("starting")
			r.send(ending(report.Agent, report.ProcessStopped, catalog.StartExited))
		},
		"a model timeout": func(r *rig) { r.send(failure(catalog.TurnTimedOut)) },
		"an operator's abort of the continuation": func(r *rig) {
			r.dieInATurn()
			r.ready()
			r.pass(10 * time.Second)
			r.setTurn(true, true)
			r.setTurn(false, false)
		},
	} {
		t.Run(name, func(t *testing.T) {
			inRig(t, func(r *rig) {
				trouble(r)
				r.pass(20 * time.Minute)
				r.expectStop()
			})
		})
	}
}

func TestAReplyThatNoGuestReportsLostIsAskedFor(t *testing.T) {
	for name, loss := range map[string]func(*rig){
		"a released guest restarts its gateway": func(r *rig) {
			r.setTurn(false, false, ending(report.Agent, report.ProcessRestarting, catalog.AgentOOMKilled))
			r.ready()
		},
		"the bridge restarts": func(r *rig) {
			r.disconnect()
			r.send(ending("claw-bridge", report.ProcessStopped, catalog.SidecarGone))
			r.connect()
			r.pass(10 * time.Minute)
			r.expect(clawhub.Prompt)
			r.setTurn(false, false)
		},
	} {
		t.Run(name, func(t *testing.T) {
			inRig(t, func(r *rig) {
				r.setTurn(true, true)
				loss(r)
				r.pass(10 * time.Minute)
				r.expect(clawhub.Prompt, continuation)
			})
		})
	}
}

func TestADeathBetweenTurnsPromptsNobody(t *testing.T) {
	inRig(t, func(r *rig) {
		r.setTurn(true, true)
		r.setTurn(false, false)
		r.pass(10 * time.Second)
		r.send(ending(report.Agent, report.ProcessRestarting, catalog.AgentOOMKilled))
		r.ready()
		r.pass(10 * time.Minute)
		r.expect(clawhub.Prompt)
		r.expect(clawhub.Notice, "It is being restarted", "The agent is running")
	})
}

func TestALoopsGuidanceIsPassedOnOnce(t *testing.T) {
	inRig(t, func(r *rig) {
		loop := failure(catalog.TurnErrorLoop)
		loop.Failure.Guidance = "TASK-TEXT"
		r.setTurn(true, true, loop)
		r.pass(time.Minute)
		r.expect(clawhub.Prompt)
		r.setTurn(false, false)
		r.pass(10 * time.Second)
		r.expect(clawhub.Prompt, "Your tool calls keep meeting the same error")
		r.expect(clawhub.Notice)

		r.setTurn(true, true, loop)
		r.setTurn(false, false)
		r.pass(10 * time.Minute)
		r.expect(clawhub.Prompt, "Your tool calls")
		r.expect(clawhub.Notice, "(tool_error_loop). Tell the agent")
	})
}

func TestALoopThatTheGuardEndedAsksNothing(t *testing.T) {
	inRig(t, func(r *rig) {
		r.setTurn(true, true, failure(catalog.TurnElevatedLoop))
		r.pass(20 * time.Minute)
		r.setTurn(false, false, catalog.Recovered(report.ToolPolicyLoop, session))
		r.pass(time.Minute)
		r.expect(clawhub.Prompt)
		r.expect(clawhub.Notice)
	})
}
