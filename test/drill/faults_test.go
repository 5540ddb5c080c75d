package drill_test

import (
	"fmt"
	"net"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/cgroups"
	"github.com/clawguest/clawguest/testenv/checkouts"
	"github.com/clawguest/clawguest/testenv/gateway/scenario"
	"github.com/clawguest/clawguest/testenv/model"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

// lanes run side by side, since much of the drill is waiting.
func lanes() [][]series {
	return [][]series{slices.Concat(streams(), apart(), []series{stall()}), {turns()}, {deaths()}}
}

func alone(name string, want report.Class, status report.Status, clearing clearing, inject func(*drill)) series {
	return series{faults: []fault{{name, want, status, clearing, inject}}}
}

func (d *drill) startGateway(flags ...string) {
	d.run = d.RunGateway(flags...)
	d.awaitAgent()
	d.client = d.Home.Connect(d.t)
}

// startVictim has the victim take its steps once it is running.
func (d *drill) startVictim(limits cgroups.Limits, steps ...string) {
	d.Limit(limits)
	d.Start(append([]string{"run", "--", sandbox.Victim(d.t), "await=go"}, steps...)...)
	d.awaitAgent()
	d.now()
	d.Write("go", "")
}

func (d *drill) turn(marker string, first model.Reply, rest ...model.Reply) {
	d.Model.On(marker, first, rest...)
	d.client.Turn(d.t, d.client.NewSession(d.t), marker)
}

// apart lists the faults that need a sandbox each.
func apart() []series {
	return []series{
		alone("a clone cut short", report.WorkspaceIncomplete, report.StatusWorkspaceIncomplete, byRepairedCheckout, func(d *drill) {
			checkouts.Shell(d.t, d.Checkout("acme/api"), "rm README.md .git/index")
			d.now()
			d.run = d.RunGateway("--repo", "acme/api")
		}),
		alone("a key that OpenClaw does not know", report.ConfigInvalid, report.StatusBootstrapFailed, byNewRun, func(d *drill) {
			d.Home.Set(d.t, "noSuchKey", true)
			d.run = d.RunGateway()
		}),
		alone("Node too old", report.ToolMissing, report.StatusBootstrapFailed, byGate(nil, "--tool", "node>=1"), func(d *drill) { d.run = d.RunGateway("--tool", "node>=99") }),
		alone("an API key not set", report.EnvMissing, report.StatusBootstrapFailed, byGate(setKey, "--env", "ANTHROPIC_API_KEY"), func(d *drill) { d.run = d.RunGateway("--env", "ANTHROPIC_API_KEY") }),
		alone("a 128 MiB sandbox", report.SandboxTooSmall, report.StatusBootstrapFailed, byNewRun, func(d *drill) {
			d.Limit(cgroups.Limits{Memory: 128 << 20})
			d.run = d.RunGateway()
		}),
		alone("a stranger on the port", report.PortInUse, report.StatusBootstrapFailed, byNewRun, func(d *drill) {
			stranger, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", d.Home.Port))
			testenv.Must(d.t, err)
			d.t.Cleanup(func() { stranger.Close() })
			d.run = d.RunGateway()
		}),
		alone("a flag that OpenClaw does not know", report.StartFailed, report.StatusBootstrapFailed, byNewRun, func(d *drill) {
			d.run = d.Start("run", "--", "openclaw", "gateway", "run", "--no-such-flag")
		}),
		alone("a gateway frozen as it starts (5 s allowed)", report.StartTimeout, report.StatusBootstrapFailed, byThawing, func(d *drill) {
			d.run = d.RunGateway("--start-timeout", "5s")
			d.Kill(sandbox.AgentPID(d.Await(func(doc report.Document) bool { return sandbox.AgentPID(doc) != 0 })), syscall.SIGSTOP)
		}),
		alone("a 64 MiB JavaScript heap", report.HeapExhausted, report.StatusStopped, byNewRun, func(d *drill) {
			d.Setenv("NODE_OPTIONS=--max-old-space-size=64")
			d.run = d.RunGateway()
		}),
		alone("the disk filled", report.DiskFull, report.StatusDegraded, byFreeingDisk, func(d *drill) {
			d.MountWorkspace("size=64m")
			d.Start("run", "--workspace", d.Workspace, "--", "sh", "-c", "cat /dev/zero >.openclaw/workspace/fill; exec sleep 1000")
		}),
		alone("forks up to the limit", report.PidsExhausted, report.StatusDegraded, byRaisingPids, func(d *drill) { d.startVictim(cgroups.Limits{Pids: 100}, "fork") }),
		alone("memory 90% used", report.MemoryPressure, report.StatusDegraded, byFreeingMemory, func(d *drill) {
			d.startVictim(cgroups.Limits{Memory: 256 << 20}, "hold=224", "await=release", "release")
		}),
		alone("no file descriptors left", report.PidsExhausted, report.StatusDegraded, byStopAndNewRun, func(d *drill) {
			d.run = d.Start("run", "--", "prlimit", "--nofile=64", sandbox.Victim(d.t), "files")
		}),
		alone("a suspended command", report.Unresponsive, report.StatusDegraded, byThawing, func(d *drill) {
			d.run = d.Start("run", "--", "sleep", "1000")
			d.Kill(d.awaitAgent(), syscall.SIGSTOP)
		}),
		alone("SIGTERM from outside in a turn", report.Terminated, report.StatusStopped, byNewRun, func(d *drill) {
			d.run = d.Start("run", "--stall-after", "1h", "--", "sleep", "1000")
			d.awaitAgent()
			d.now()
			d.run.Signal(syscall.SIGTERM)
		}),
		alone("a full page cache", "", report.StatusRunning, lookAlike, func(d *drill) {
			d.startVictim(cgroups.Limits{Memory: 128 << 20}, "cache=256", "touch=full")
			d.AwaitFile("full", "")
		}),
		alone("a command that ends well", "", report.StatusStopped, lookAlike, func(d *drill) { d.Do("run", "--", "true").Want(0) }),
	}
}

func deaths() series {
	flags := []string{"--restart", "on-failure", "--restart-limit", "9", "--log", "log", "--sidecar", "bridge=sleep 1000"}
	signal := func(signal syscall.Signal) func(*drill) {
		return func(d *drill) {
			agent := d.awaitAgent()
			d.now()
			d.Kill(agent, signal)
		}
	}
	byGuestReturn := clearing{"the guest's return", report.StatusRunning, func(d *drill) { d.run = d.RunGateway(flags...) }}
	return series{
		prepare: func(d *drill) {
			d.Limit(cgroups.Limits{Memory: 3 << 30})
			d.PrepareLeak()
			d.startGateway(flags...)
		},
		faults: []fault{
			{"the bridge killed", report.SidecarStopped, report.StatusDegraded, byItself, func(d *drill) {
				d.Kill(sandbox.ProcessOf(d.Await(sandbox.Runs("bridge", 0)), "bridge").PID, syscall.SIGKILL)
			}},
			{"kill -9 of the gateway", report.Killed, report.StatusStarting, byItself, signal(syscall.SIGKILL)},
			{"an abort of the gateway", report.Crashed, report.StatusStarting, byItself, signal(syscall.SIGABRT)},
			{"SIGTERM to the gateway alone", report.Exited, report.StatusStarting, byItself, signal(syscall.SIGTERM)},
			{"a leak in the gateway", report.OOMKilled, report.StatusStarting, byItself, func(d *drill) {
				agent := d.awaitAgent()
				d.now()
				d.Leak(agent)
			}},
			{"a restart in a tool call", report.TurnInterrupted, report.StatusDegraded, byRetry, func(d *drill) {
				d.client = d.Home.Connect(d.t)
				d.Model.On("[build]", model.Call("exec", map[string]any{"command": "touch ~/building; sleep 1000", "yieldMs": 600000}), model.Text("Done."))
				d.client.Send(d.t, d.client.NewSession(d.t), "[build]")
				d.AwaitFile("building", "")
				d.now()
				d.Start("restart")
			}},
			{"kill -9 of the guest", report.GuestLost, report.StatusOffline, byGuestReturn, func(d *drill) {
				d.run.Signal(syscall.SIGKILL)
			}},
			{"the death of an adopted gateway", report.Vanished, report.StatusStarting, byItself, signal(syscall.SIGKILL)},
			{"a frozen gateway", report.Unresponsive, report.StatusDegraded, byThawing, signal(syscall.SIGSTOP)},
		},
	}
}

func stall() series {
	var session string
	byAbortAndGoodTurn := clearing{"an abort and a good turn", report.StatusRunning, func(d *drill) {
		d.client.Abort(d.t, session)
		d.client.Wait(d.t, session)
		d.goodTurn()
	}}
	return series{
		prepare: func(d *drill) { d.startGateway("--stall-after", "20s") },
		faults: []fault{{"a silent model, and no timeout (20 s allowed)", report.TurnStalled, report.StatusDegraded, byAbortAndGoodTurn, func(d *drill) {
			d.Model.On("[silent]", model.Silence())
			session = d.client.NewSession(d.t)
			d.client.Send(d.t, session, "[silent]")
		}}},
	}
}

func turns() series {
	var unguarded string
	play := func(name string) func(*drill) {
		return func(d *drill) {
			(&scenario.Stage{Home: d.Home, Model: d.Model}).Play(d.t, d.client, scenario.Cast(d.t, d.client, scenario.Named(name))[0])
		}
	}
	return series{
		prepare: func(d *drill) {
			unguarded = d.Read(".openclaw/openclaw.json")
			d.Checkout("acme/api")
			d.Limit(cgroups.Limits{Memory: 3 << 30})
		},
		faults: []fault{
			{"a slow start", "", report.StatusRunning, lookAlike, func(d *drill) {
				d.Start("run", "--repo", "acme/api", "--oom-quiet", "10s", "--openclaw", "--", "sh", "-c", "sleep 20; exec openclaw gateway run")
				d.awaitAgent()
				d.client = d.Home.Connect(d.t)
			}},
			{"a slow stream", "", report.StatusRunning, lookAlike, func(d *drill) { d.turn("[slow]", model.Slow(3*time.Second, "One, ", "two, ", "three, ", "four.")) }},
			{"a long tool call", "", report.StatusRunning, lookAlike, func(d *drill) {
				d.turn("[long]", model.Call("exec", map[string]any{"command": "sleep 20", "yieldMs": 60000}), model.Text("Done."))
			}},
			{"quoted errors", "", report.StatusRunning, lookAlike, play("quoted")},
			{"a dirty tree", "", report.StatusRunning, lookAlike, func(d *drill) {
				d.turn("[dirty]", model.Exec("cd api && echo more >>README.md && echo new >new && git add new"), model.Text("Done."))
				d.Do("gate", "--agent", "--repo", "acme/api").Want(0)
			}},
			{"a silent model (3 s allowed)", report.ModelTimeout, report.StatusModelTimeout, byGoodTurn, play("timeout-silence")},
			{"HTTP 401", report.ModelAuth, report.StatusDegraded, byGoodTurn, play("http-401")},
			{"HTTP 429", report.ModelRateLimited, report.StatusDegraded, byGoodTurn, play("http-429")},
			{"HTTP 500", report.ModelError, report.StatusDegraded, byGoodTurn, play("http-500")},
			{"a session too long", report.ContextOverflow, report.StatusDegraded, byGoodTurn, play("context-overflow")},
			{"elevated exec, again and again", report.ToolPolicyLoop, report.StatusDegraded, byItself, play("elevated-loop")},
			{"one missing file read thrice", report.ToolErrorLoop, report.StatusDegraded, byGoodTurn, play("read-loop")},
			{"hog | tail -1", report.ToolOOMKilled, report.StatusDegraded, byItself, func(d *drill) {
				d.turn("[hog]", model.Call("exec", map[string]any{"command": sandbox.Victim(d.t) + " hog | tail -1", "yieldMs": 60000}), model.Text("Done."))
				if requests := d.Model.Requests("[hog]"); !strings.Contains(fmt.Sprint(requests[len(requests)-1].ToolResults), "3 GiB") {
					d.t.Errorf("the agent was not told of the limit: %q", requests[len(requests)-1].ToolResults)
				}
			}},
			{"a checkpoint restored over the config", report.PolicyDrift, report.StatusDegraded, byItself, func(d *drill) { d.Write(".openclaw/openclaw.json", unguarded) }},
			{"a clean stop", "", report.StatusStopped, lookAlike, func(d *drill) { d.Do("stop").Want(0) }},
		},
	}
}
