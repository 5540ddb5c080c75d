package waits

import (
	"slices"
	"time"

	"github.com/clawguest/clawguest/internal/activity"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
)

var silentModel = Verdict{Cause: catalog.TurnStalled, WaitingOn: report.WaitingOnModel}

// name returns what the work waits on, given its own commands, or the zero value if it may wait for ever.
func (s *Scene) name(w Work, own []activity.Group, still time.Time) Verdict {
	switch {
	case s.ReaderBehind:
		return Verdict{Cause: catalog.StallOnReader, WaitingOn: report.WaitingOnReader}
	case w.Kind == Approval && len(own) == 0:
		return Verdict{Cause: catalog.TurnAwaitsApproval, WaitingOn: report.WaitingOnApproval}
	case w.Kind == Exit:
		return s.nameExit(own, still)
	case w.Kind == WholeRun && !s.Recognised && s.Attended && s.Agent.Wait.Terminal:
		return Verdict{}
	case w.Kind == WholeRun && !s.Recognised && (s.Agent.Wait.On == activity.Timer || s.Agent.Wait.On == activity.Lock):
		return s.nameGroup(&s.Agent, still)
	}
	// One wait that may end by itself is enough, since the others may be waiting for it.
	for i := range own {
		if v := s.nameGroup(&own[i], still); v.Cause.ID == "" {
			return v
		}
	}
	if w.Kind == Model {
		own = slices.DeleteFunc(own, func(g activity.Group) bool { return g.Helper })
	}
	switch {
	case len(own) > 0 && (s.Gateway || !s.Traffic.UnansweredAt.After(own[len(own)-1].StartedAt)):
		return s.nameGroup(likeliest(own), still)
	case w.Kind == Tool && len(own) == 0:
		return s.nameToolCall(w, still)
	case w.Kind.isInTurn():
		return s.nameModel(still)
	default:
		return s.nameAgent(w, still)
	}
}

// likeliest returns the command that is most likely the stuck one: the newest, unless that is a server which another may have started.
func likeliest(commands []activity.Group) *activity.Group {
	for i, g := range slices.Backward(commands) {
		if g.Wait.On != activity.Clients {
			return &commands[i]
		}
	}
	return &commands[len(commands)-1]
}

// nameGroup names the wait of a command, or of an agent that is not known.
func (s *Scene) nameGroup(g *activity.Group, still time.Time) Verdict {
	v := Verdict{Command: g, Program: programOf(g)}
	if g == &s.Agent {
		v.Command, v.Program = nil, report.Agent
	}
	switch g.Wait.On {
	case activity.Timer:
		v.Warning, v.WaitingOn = catalog.WaitOnTimer, report.WaitingOnTimer
		return v
	case activity.Lock:
		v.Cause, v.WaitingOn = catalog.StallOnLock, report.WaitingOnLock
	case activity.Network:
		v.Cause, v.WaitingOn = catalog.StallOnNetwork, report.WaitingOnNetwork
	case activity.Clients:
		v.Cause, v.WaitingOn = catalog.StallOnServer, report.WaitingOnServer
	case activity.Input:
		v.Cause, v.WaitingOn = catalog.StallOnInput, report.WaitingOnInput
	default:
		v.Cause, v.WaitingOn = catalog.StallInCommand, report.WaitingOnTool
	}
	// A wait that cannot be traced may be for a job in the background, as when its log is followed.
	jobWorks := g.Wait.On == activity.Unknown && slices.ContainsFunc(s.Commands, func(job activity.Group) bool {
		return !job.Helper && s.isRecent(job.MovedAt, still)
	})
	switch {
	case jobWorks, s.isRecent(g.Wait.PeerMovedAt, still):
		v.Cause, v.Warning = catalog.Cause{}, catalog.WaitOnBusyPeer
	case g.Wait.Hidden:
		v.Cause, v.Warning = catalog.Cause{}, catalog.WaitOnHiddenWork
	}
	return v
}

// isRecent reports whether something else has moved in the later half of the time that the work has stood still.
func (s *Scene) isRecent(movedAt, still time.Time) bool {
	return movedAt.After(still.Add(s.At.Sub(still) / 2))
}

func (s *Scene) nameModel(still time.Time) Verdict {
	// The model may be served on this machine.
	if !s.Gateway && s.Agent.Wait.On == activity.Network && s.isRecent(s.Agent.Wait.PeerMovedAt, still) {
		return Verdict{Warning: catalog.WaitOnBusyPeer, WaitingOn: report.WaitingOnModel, Program: report.Agent}
	}
	return silentModel
}

// nameToolCall names the wait of a call that has started no command.
func (s *Scene) nameToolCall(w Work, still time.Time) Verdict {
	for i := range s.Commands {
		if v := s.nameGroup(&s.Commands[i], still); v.Cause.ID == "" {
			return v
		}
	}
	switch {
	case w.Elsewhere, s.agentIsElsewhere():
		return Verdict{Warning: catalog.WaitOnHiddenWork, WaitingOn: report.WaitingOnTool}
	case !s.Recognised && s.Agent.Wait.On != activity.Child && s.Agent.Wait.On != activity.Unknown:
		return s.nameGroup(&s.Agent, still)
	case w.Polls:
		return Verdict{Warning: catalog.WaitOnTimer, WaitingOn: report.WaitingOnTimer, Program: report.Agent}
	default:
		return Verdict{Cause: catalog.StallInToolCall, WaitingOn: report.WaitingOnTool}
	}
}

// nameAgent names the wait of an agent whose events show none, and which waits for no command.
func (s *Scene) nameAgent(w Work, still time.Time) Verdict {
	wait := s.Agent.Wait
	switch {
	case wait.On == activity.Output:
		return Verdict{Cause: catalog.StallOnReader, WaitingOn: report.WaitingOnReader}
	case wait.On == activity.Input && w.Requested:
		return Verdict{Cause: catalog.StallAtStart, WaitingOn: report.WaitingOnTool}
	case wait.On == activity.Input && s.Attended:
		return Verdict{}
	case wait.On == activity.Input && !s.isRecent(wait.PeerMovedAt, still):
		return Verdict{Cause: catalog.StallOnStdin, WaitingOn: report.WaitingOnInput}
	case !s.Recognised && wait.On == activity.Child && len(s.Commands) > 0:
		return s.nameGroup(&s.Commands[len(s.Commands)-1], still)
	case !s.Recognised, wait.On == activity.Lock, wait.On == activity.Input:
		return s.nameGroup(&s.Agent, still)
	case w.Kind == Start && wait.On == activity.Network:
		return Verdict{Cause: catalog.StallAtStart, WaitingOn: report.WaitingOnNetwork}
	case w.Kind == Start:
		return Verdict{Cause: catalog.StallAtStart, WaitingOn: report.WaitingOnTool}
	case wait.On == activity.Network, s.SocketsHidden:
		return s.nameModel(still)
	case len(s.Commands) > 0:
		return s.nameToolCall(w, still)
	default:
		return Verdict{Cause: catalog.StallInCommand, WaitingOn: report.WaitingOnTool, Program: report.Agent}
	}
}

// nameExit names what holds a run open after a one-shot agent's turn.
func (s *Scene) nameExit(jobs []activity.Group, still time.Time) Verdict {
	if !s.Recognised {
		return s.nameWrapper(still)
	}
	v := Verdict{Cause: catalog.StallAtExit, WaitingOn: report.WaitingOnTool}
	for i := range jobs {
		v = s.nameGroup(&jobs[i], still)
		if v.Cause.ID == "" {
			v.Warning = catalog.WaitAfterAnswer
			return v
		}
		v.Cause = catalog.StallHeldOpen
	}
	return v
}

// nameWrapper names the wait of a wrapper whose agent has ended. It may be waiting for its next
// job, in almost any way, so only a wait that cannot be for that is a failure.
func (s *Scene) nameWrapper(still time.Time) Verdict {
	v := s.nameGroup(&s.Agent, still)
	v.Program = programOf(&s.Agent)
	switch on := s.Agent.Wait.On; {
	case on == activity.Lock, on == activity.Network && v.Program == "git":
		return v
	case on == activity.Network:
		v.Cause, v.Warning = catalog.Cause{}, catalog.WaitAfterAnswer
		return v
	default:
		return Verdict{}
	}
}
