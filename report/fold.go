package report

import (
	"cmp"
	"maps"
	"slices"
)

// Fold turns one incarnation's reports into its status. The zero value has seen
// none. A Fold is not safe for concurrent use.
type Fold struct {
	incarnation string
	seq         uint64
	slots       map[slot]any
}

// Apply takes in the next report. Gaps in Seq are fine; order is the caller's duty.
func (f *Fold) Apply(r Report) {
	if f.slots == nil {
		f.slots = map[slot]any{}
	}
	f.incarnation, f.seq = r.Incarnation, r.Seq
	if r.Kind == KindRunStarted {
		forgetRun(f.slots)
	}
	r.writes(func(s slot, value any) {
		if value == nil {
			delete(f.slots, s)
		} else {
			f.slots[s] = value
		}
	})
}

// Seq is that of the last report applied.
func (f *Fold) Seq() uint64 { return f.seq }

// Size is the number of facts held: failures, warnings, checks and so on. A
// receiver watches it to bound what one guest can make it remember.
func (f *Fold) Size() int { return len(f.slots) }

// Document gives the status of the guest called id.
func (f *Fold) Document(id string, presence Presence) Document {
	doc := Document{ID: id, Incarnation: f.incarnation, LastSeen: presence.LastSeen}
	f.fillFacts(&doc)

	agent, _ := f.slots[slot{kind: slotProcess, name: Agent}].(Process)
	_, started := f.slots[slot{kind: slotRun}]
	_, ended := f.slots[slot{kind: slotRunEnd}]
	run := runState{agent: agent.State, open: started && !ended && agent.State != ProcessStopped}
	doc.Conditions = run.active(doc.Conditions)

	if run.open && !presence.Alive {
		doc.Status, doc.Terminal = StatusOffline, !presence.MayReturn
		if len(doc.Conditions) == 0 {
			doc.Conditions = append(doc.Conditions, guestLost(presence))
		}
	} else {
		doc.Status = run.status(doc.Conditions)
		doc.Terminal = !run.open && doc.Status != StatusIdle
	}
	if len(doc.Conditions) > 0 {
		highest := doc.Conditions[0]
		doc.Failure = &highest
	}
	if run.open && presence.Alive {
		doc.Memory = presence.Heartbeat.Memory
		if run.agent == ProcessRunning {
			doc.Turn = presence.Heartbeat.Turn
		}
	}
	return doc
}

// fillFacts copies the slots into doc, in an order that depends on them alone.
func (f *Fold) fillFacts(doc *Document) {
	// Lists are empty rather than null, to spare readers of the JSON a test.
	doc.Conditions, doc.Warnings, doc.Processes, doc.Checks = []Failure{}, []Note{}, []Process{}, []Check{}
	doc.Capabilities = map[string]Capability{}
	for _, name := range []string{CapabilityElevated, CapabilityBrowser, CapabilityFile, CapabilityProcess} {
		doc.Capabilities[name] = Capability{State: Unknown, Reason: "not probed yet"}
	}
	for s, value := range f.slots {
		switch value := value.(type) {
		case Failure:
			if s.kind == slotLastFailure {
				doc.LastFailure = &value
			} else {
				doc.Conditions = append(doc.Conditions, value)
			}
		case map[string]string:
			doc.Labels = maps.Clone(value)
		case Note:
			doc.Warnings = append(doc.Warnings, value)
		case Process:
			doc.Processes = append(doc.Processes, value)
		case Capability:
			doc.Capabilities[s.name] = value
		case Check:
			doc.Checks = append(doc.Checks, value)
			if value.Result == Warn {
				doc.Warnings = append(doc.Warnings, Note{value.Reason, value.Name, value.Message, value.Remedy})
			}
		}
	}
	if run, ok := f.slots[slot{kind: slotRun}].(Run); ok {
		end, _ := f.slots[slot{kind: slotRunEnd}].(Run)
		run.ExitCode, run.StopSignal = end.ExitCode, end.StopSignal
		if agent, ok := f.slots[slot{kind: slotAgent}].(Run); ok {
			run.AgentKind, run.AgentName, run.AgentVersion = agent.AgentKind, agent.AgentName, agent.AgentVersion
			run.Unprompted, run.NoRestart = agent.Unprompted, agent.NoRestart
		}
		doc.Run = &run
	}
	slices.SortFunc(doc.Checks, func(a, b Check) int { return cmp.Compare(a.Name, b.Name) })
	slices.SortFunc(doc.Warnings, func(a, b Note) int {
		return cmp.Or(cmp.Compare(a.Code, b.Code), cmp.Compare(a.Subject, b.Subject), cmp.Compare(a.Message, b.Message))
	})
	slices.SortFunc(doc.Processes, func(a, b Process) int {
		return cmp.Or(trueFirst(a.Name == Agent, b.Name == Agent), cmp.Compare(a.Name, b.Name))
	})
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	default:
		return 1
	}
}

func guestLost(presence Presence) Failure {
	info, _ := GuestLost.Info()
	return Failure{
		Class: GuestLost, Status: info.Status, Message: info.Summary, Remedy: info.Remedy,
		Retryable: info.Retryable, At: presence.LastSeen,
	}
}
