// Package waits decides whether a piece of an agent's work still moves, and names what it waits on if not.
// The agent's events say what kind of work it is, and a sample of its processes says the rest.
// The package reads no clock and does no I/O.
package waits

import (
	"slices"
	"time"

	"github.com/clawguest/clawguest/agent/programs"
	"github.com/clawguest/clawguest/internal/activity"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
)

const (
	// InputLimit is the most that a command may wait for input which nobody can give.
	InputLimit = time.Minute
	// eventLag is how long before its event is read a call's command may have started.
	eventLag = time.Second
)

// Kind is what the agent's events say that it is doing.
type Kind uint8

// The kinds of work.
const (
	// Model is a turn with no tool running, and Tool is one with a tool running.
	Model Kind = iota
	Tool
	// Start is the time before a one-shot agent's turn, and Exit the time after it.
	Start
	Exit
	// WholeRun is all the work of an agent that prints no events.
	WholeRun
)

// Work is one thing that is expected to move.
type Work struct {
	Kind Kind
	// Since is when it began, and ActiveAt the time of its last event, which may announce a pause into the future.
	Since, ActiveAt time.Time
	// Polls says that the tool is one that sleeps, or waits for a job.
	Polls bool
}

// Scene is what is known of the agent beside its events. The zero value knows nothing.
type Scene struct {
	activity.Sample
	// Gateway says that the agent has other work than its turns, so that its own processes and connections say little of one.
	Gateway bool
	// ReaderBehind says that the agent's output is waiting for whoever reads it.
	ReaderBehind bool
	// Attended says that the agent reads a terminal, at which there may be a person.
	Attended bool
}

// Verdict says how a piece of work stands if nothing more happens. The zero value never falls due.
type Verdict struct {
	// StillSince is when the work last moved, and Due when it counts as stalled.
	StillSince, Due time.Time
	// Either Cause is set, or Warning for a wait that may well end by itself.
	Cause   catalog.Cause
	Warning catalog.Warning
	// WaitingOn and Program are for [report.Evidence].
	WaitingOn, Program string
	// Command is the command that is stuck, or nil if the agent itself is.
	Command *activity.Group
}

// Stall is a verdict that has fallen due, and is a failure.
type Stall struct {
	Verdict
	// Subject is that of the failure.
	Subject string
	// StopsAllWork says that the agent has no other work that goes on, so that ending it would lose none.
	StopsAllWork bool
}

// Facts fill in the verdict's sentence.
func (v Verdict) Facts(now time.Time) catalog.Facts {
	return catalog.Facts{Evidence: report.Evidence{DurationMS: now.Sub(v.StillSince).Milliseconds(), WaitingOn: v.WaitingOn, Program: v.Program}}
}

// Judge returns the verdict on work that may stand still for limit.
func (s *Scene) Judge(w Work, limit time.Duration) Verdict {
	// Without a sample, a tool that works cannot be told from one that hangs.
	if s.Since.IsZero() && w.Kind != Model {
		return Verdict{}
	}
	own := s.commandsOf(w)
	still := s.stillSince(w, own)
	v := s.name(w, own, still)
	if v.WaitingOn == "" {
		return Verdict{}
	}
	v.StillSince, v.Due = still, still.Add(limit)
	switch {
	case v.Cause == catalog.StallOnInput && s.nobodyCanAnswer(w, v.Command, still):
		v.Due = still.Add(min(limit, InputLimit))
	case v.Command != nil, v.Cause.ID == "", v.Cause == catalog.StallOnReader, s.Gateway:
	case v.Cause == catalog.TurnStalled && (s.SocketsHidden || s.agentIsElsewhere()):
		v.Cause, v.Due = catalog.TurnPrintsNothing, v.Due.Add(limit)
	case s.Traffic.BytesAt.After(still.Add(limit / 2)):
		// A provider may send only keep-alives while its model thinks, so they buy as much time again.
		v.Due = v.Due.Add(min(limit, s.Traffic.BytesAt.Sub(still)))
		if v.Cause == catalog.TurnStalled {
			v.Cause = catalog.StallOnKeepAlives
		}
	}
	return v
}

// commandsOf returns the commands that the work has started, oldest first.
func (s *Scene) commandsOf(w Work) []activity.Group {
	return slices.DeleteFunc(slices.Clone(s.Commands), func(g activity.Group) bool {
		switch {
		case w.Kind == Model:
			// A gateway's are those of its other turns. Any other agent's are hooks, unless it has called its model since.
			return s.Gateway || g.StartedAt.Before(w.Since) || s.Traffic.AskedAt.After(g.StartedAt)
		case g.Helper:
			return true
		default:
			return w.Kind == Tool && g.StartedAt.Before(w.Since.Add(-eventLag))
		}
	})
}

// stillSince returns when anything last moved that the work may depend on.
func (s *Scene) stillSince(w Work, own []activity.Group) time.Time {
	times := []time.Time{w.ActiveAt, s.Since}
	if w.Kind != Model && !s.Gateway {
		times = append(times, s.Agent.MovedAt)
	}
	// A tool with no command of its own is served by the agent, by a tool server or by an earlier command.
	served := w.Kind == Tool && len(own) == 0
	if served || !s.Gateway {
		times = append(times, s.Traffic.DataAt)
	}
	if served || w.Kind != Model && w.Kind != Tool {
		own = s.Commands
	}
	for _, g := range own {
		times = append(times, g.MovedAt)
	}
	return slices.MaxFunc(times, time.Time.Compare)
}

// nobodyCanAnswer reports whether it is certain that a command will get no input.
func (s *Scene) nobodyCanAnswer(w Work, command *activity.Group, still time.Time) bool {
	mayWrite := func(g activity.Group) bool {
		return !g.Helper && (g.MovedAt.After(still) || g.Wait.On == activity.Timer)
	}
	if command == nil || command.Helper || command.Wait.HasPeer || s.Attended && command.Wait.Terminal {
		return false
	}
	// An agent that is not known may keep a shell open for later commands.
	return (s.Recognised || w.Kind == Tool || s.Agent.Wait.On == activity.Child) && !slices.ContainsFunc(s.Commands, mayWrite)
}

// agentIsElsewhere reports whether the command only relays an agent that runs in a container or on another machine.
func (s *Scene) agentIsElsewhere() bool {
	return !s.Recognised && (s.Agent.Wait.Hidden || s.Agent.Wait.Name == "ssh")
}

func programOf(g *activity.Group) string { return programs.WellKnown(g.Wait.Name) }
