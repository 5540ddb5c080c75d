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
	// inputLimit is the most that a command may wait for input which nobody can give. With the time between samples, it is named within a minute.
	inputLimit = 50 * time.Second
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
	// Approval is a tool call that the agent has asked its reader about. No event need show that it was allowed.
	Approval
	// Start is the time before a one-shot agent's turn, and Exit the time after it.
	Start
	Exit
	// WholeRun is all the work of an agent that prints no events.
	WholeRun
)

func (k Kind) isInTurn() bool { return k <= Approval }

// Work is one thing that is expected to move.
type Work struct {
	Kind Kind
	// Since is when it began, and ActiveAt the time of its last event, which may announce a pause into the future.
	Since, ActiveAt time.Time
	// LastResultAt is when the call before this one ended, or zero. What ran by then belongs to earlier calls.
	LastResultAt time.Time
	// Several says that more than one call is running, so that a command does not stand for them all.
	Several bool
	// Polls says that the tool is one that sleeps, or waits for a job.
	Polls bool
	// Elsewhere says that the tool's command is run by the agent's reader.
	Elsewhere bool
	// Requested says that the agent has a request to answer, so that it does not wait for its stdin.
	Requested bool
	// PollTime, unless 0, says that the agent has left a command running, and that its events do not show
	// whether it waits for that or for its model. It waits for the command for this long at a time.
	PollTime time.Duration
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
	switch sampled := !s.Since.IsZero(); {
	case w.PollTime > 0 && !sampled:
		w.Kind, w.ActiveAt = Model, w.ActiveAt.Add(w.PollTime)
	case w.PollTime > 0 && (s.Traffic.UnansweredAt.After(w.Since) || len(s.commandsOf(w)) == 0):
		w.Kind, w.Since = Model, w.ActiveAt
	case !sampled && w.Kind != Model && w.Kind != Approval:
		// Without a sample, a tool that works cannot be told from one that hangs.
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
		v.Due = still.Add(min(limit, inputLimit))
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
	own := slices.DeleteFunc(slices.Clone(s.Commands), func(g activity.Group) bool {
		switch {
		case w.Kind == Model:
			// A gateway's are those of its other turns. Any other agent's are hooks, unless it has called its model since.
			return s.Gateway || g.StartedAt.Before(w.Since) || s.Traffic.AskedAt.After(g.StartedAt)
		case g.Helper:
			return true
		default:
			return w.Kind.isInTurn() && g.StartedAt.Before(w.Since.Add(-eventLag))
		}
	})
	// If none is newer than the last result, the events may merely have been read late.
	if i := slices.IndexFunc(own, w.followsLastResult); i > 0 {
		return own[i:]
	}
	return own
}

func (w Work) followsLastResult(g activity.Group) bool {
	return w.LastResultAt.After(w.Since) || g.StartedAt.After(w.LastResultAt)
}

// stillSince returns when anything last moved that the work may depend on.
func (s *Scene) stillSince(w Work, own []activity.Group) time.Time {
	times := []time.Time{w.ActiveAt, s.Since}
	if w.Kind != Model && !s.Gateway {
		times = append(times, s.Agent.MovedAt)
	}
	// A tool with no command of its own is served by the agent, by a tool server or by an earlier command.
	served := w.Kind != Model && (w.Several || !slices.ContainsFunc(own, w.followsLastResult))
	if served || !s.Gateway {
		times = append(times, s.Traffic.DataAt)
	}
	if served || !w.Kind.isInTurn() {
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
	return (s.Recognised || w.Kind.isInTurn() || s.Agent.Wait.On == activity.Child) && !slices.ContainsFunc(s.Commands, mayWrite)
}

// agentIsElsewhere reports whether the command only relays an agent that runs in a container or on another machine.
func (s *Scene) agentIsElsewhere() bool {
	return !s.Recognised && (s.Agent.Wait.Hidden || s.Agent.Wait.Name == "ssh")
}

func programOf(g *activity.Group) string { return programs.WellKnown(g.Wait.Name) }
