package stream

// This file connects the agent to its watchdog, and says what the run is expected to do outside its turns.

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/clawguest/clawguest/agent/waits"
	"github.com/clawguest/clawguest/agent/watchdog"
	"github.com/clawguest/clawguest/internal/activity"
	"github.com/clawguest/clawguest/internal/proc"
	"github.com/clawguest/clawguest/internal/sleep"
	"github.com/clawguest/clawguest/internal/stdio"
	"github.com/clawguest/clawguest/wrapper"
	"github.com/clawguest/clawguest/wrapper/finder"
)

// defaultStall is the default of --stall-after for a known agent.
const defaultStall = 5 * time.Minute

func (a *Agent) stallLimit() time.Duration { return cmp.Or(a.host.StallAfter, defaultStall) }

// WatchStalls is part of [wrapper.StallWatcher].
func (a *Agent) WatchStalls(ctx context.Context, supervised wrapper.Supervised) {
	// The judge must not take a reply for silence before the first sample.
	a.mu.Lock()
	a.tracker.judge.StartSampling()
	a.mu.Unlock()
	watchdog.Run(ctx, a.host.Watchdog, stallEnder{supervised, a}, &stallJudge{Agent: a, expected: promised(a.options.Formats, a.Command)})
	a.mu.Lock()
	a.tracker.judge.StopSampling()
	a.mu.Unlock()
	a.clearWarnings()
}

// stallJudge is the [watchdog.Judge] for one process.
type stallJudge struct {
	*Agent
	// expected is what the command line promises, and found how the program that was last seen in the tree was started.
	expected, found Invocation
}

func (s *stallJudge) HasWork() (limit time.Duration, has bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.stallLimit(), s.tracker.judge.HasWork() || s.outsideWork(true) != nil
}

// outsideWork returns the work that belongs to no turn, or nil. programRuns says that a known program is in the tree. The caller holds mu.
func (s *stallJudge) outsideWork(programRuns bool) *waits.Work {
	threads, isStream := s.tracker.threads, s.Shape() == stdio.Events
	program, asked := cmp.Or(s.invocation, s.found, s.expected), s.host.StallAfter > 0
	switch {
	case isStream && threads.open == 0 && !threads.setUpSince.IsZero():
		return &waits.Work{Kind: waits.Start, ActiveAt: threads.setUpSince, Requested: true}
	case threads.open > 0, threads.longLived, program.LongLived, program.Interactive && s.host.Watchdog.Attended:
		return nil
	case isStream && !program.OneShot():
		return nil
	case isStream && threads.latest == nil:
		return &waits.Work{Kind: waits.Start, ActiveAt: s.startedAt}
	case isStream:
		return &waits.Work{Kind: waits.Exit, ActiveAt: threads.endedAt}
	case asked, program.OneShot() && programRuns:
		return &waits.Work{Kind: waits.WholeRun, ActiveAt: s.startedAt}
	default:
		return nil
	}
}

// Programs takes a known program for the agent only if the output is its, or if mere launchers have started it. Otherwise it is a tool.
func (s *stallJudge) Programs(tree activity.Tree) proc.Table {
	formats := s.options.Formats
	found := finder.Find(tree.Root, tree.Processes, s.isAgent, s.Agent)
	if s.Shape() != stdio.Events {
		found = slices.DeleteFunc(found, func(p proc.Stat) bool { return !tree.Launches(p) })
	}
	if len(found) > 0 {
		s.found = agentInvocation(formats, found[0].Argv())
	} else if agentInvocation(formats, s.Command).Name != "" {
		// The program has replaced itself, or changed its title.
		return tree.Processes.Filter(func(p proc.Stat) bool { return p.ID == tree.Root })
	}
	return found
}

func (s *stallJudge) Sampled(scene waits.Scene) []waits.Stall {
	scene.ReaderBehind = s.source.Backlogged()
	if !scene.ReaderBehind {
		s.catchUp()
	}
	s.mu.Lock()
	stalls := s.tracker.judge.Sampled(scene, s.outsideWork(scene.Recognised), s.stallLimit())
	s.mu.Unlock()
	s.publish()
	sleep.Nudge(s.changed)
	return stalls
}
