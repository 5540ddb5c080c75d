package report

// A slot is one fact of a status, such as a check's result or an active failure.
// A report fills or empties slots whatever they held before, so only the last
// report to write a slot matters. That is what lets [Essential] drop the others.
type slot struct {
	kind          slotKind
	name, subject string
}

type slotKind uint8

const (
	slotRun slotKind = iota
	slotRunEnd
	slotAgent
	slotLabels
	slotLastFailure
	slotCondition
	slotWarning
	slotProcess
	slotCheck
	slotCapability
)

// conditionSlot gives a check or the agent one failure at a time, since a newer
// verdict on it replaces the older. Troubles of a living agent stand side by side.
func conditionSlot(class Class, status Status, subject string) slot {
	if status == StatusModelTimeout || status == StatusDegraded {
		return slot{slotCondition, string(class), subject}
	}
	return verdictSlot(subject)
}

func verdictSlot(subject string) slot { return slot{kind: slotCondition, subject: subject} }

// writes calls set for each slot that r fills, or empties with nil.
func (r *Report) writes(set func(slot, any)) {
	switch r.Kind {
	case KindRunStarted:
		set(slot{kind: slotRun}, orZero(r.Run))
		if len(r.Labels) > 0 {
			set(slot{kind: slotLabels}, r.Labels)
		}
	case KindRunEnded:
		set(slot{kind: slotRunEnd}, orZero(r.Run))
	case KindAgent:
		set(slot{kind: slotAgent}, orZero(r.Run))
	case KindChecks:
		r.writeChecks(set)
	case KindProcess:
		r.writeProcess(set)
	case KindFailure:
		r.writeProcess(set)
		r.writeFailure(set)
	case KindRecovered:
		r.writeRecovery(set)
	case KindWarning:
		if r.Warning != nil {
			set(slot{slotWarning, r.Warning.Code, r.Warning.Subject}, *r.Warning)
		}
	case KindWarningCleared:
		if r.Warning != nil {
			set(slot{slotWarning, r.Warning.Code, r.Warning.Subject}, nil)
		}
	case KindNotice, KindCommand:
	}
}

func (r *Report) writeChecks(set func(slot, any)) {
	for _, check := range r.Checks {
		if check.Result == Pass && check.Reason == Withdrawn {
			set(slot{kind: slotCheck, name: check.Name}, nil)
		} else {
			set(slot{kind: slotCheck, name: check.Name}, check)
		}
		// No check can bring a dead agent back, whatever it is called.
		if check.Result != Fail && check.Name != Agent {
			set(verdictSlot(check.Name), nil)
		}
	}
	for name, capability := range r.Capabilities {
		set(slot{kind: slotCapability, name: name}, capability)
	}
}

func (r *Report) writeProcess(set func(slot, any)) {
	if r.Process == nil {
		return
	}
	set(slot{kind: slotProcess, name: r.Process.Name}, *r.Process)
	// Readiness ends the cause of a restart, and so does a stop that was asked for.
	settled := r.Process.State == ProcessRunning || r.Process.State == ProcessStopped
	if r.Process.Name == Agent && settled {
		set(verdictSlot(Agent), nil)
	}
}

func (r *Report) writeFailure(set func(slot, any)) {
	if r.Failure == nil {
		return
	}
	failure := *r.Failure
	if failure.At.IsZero() {
		failure.At = r.At
	}
	set(conditionSlot(failure.Class, failure.status(), failure.Subject), failure)
	if !exitedAfterTurn(failure) {
		set(slot{kind: slotLastFailure}, failure)
	}
}

func (r *Report) writeRecovery(set func(slot, any)) {
	if r.Recovery == nil {
		return
	}
	class, subject := r.Recovery.Class, r.Recovery.Subject
	info, known := class.Info()
	if !known {
		info.Status = StatusDegraded
	}
	set(conditionSlot(class, info.Status, subject), nil)
}

func orZero[T any](p *T) (value T) {
	if p != nil {
		value = *p
	}
	return value
}

// forgetRun removes the slots that a new run starts without.
func forgetRun[V any](slots map[slot]V) {
	for s := range slots {
		if s.kind != slotLastFailure {
			delete(slots, s)
		}
	}
}

// Essential returns the reports, in order, that fold to the same status as all of
// them do. It also keeps those for which keep, if not nil, returns true. A journal
// or a store bounds its size by dropping the rest.
func Essential(reports []Report, keep func(Report) bool) []Report {
	type writer struct {
		index  int
		filled bool
	}
	last := map[slot]writer{}
	for i := range reports {
		if reports[i].Kind == KindRunStarted {
			forgetRun(last)
		}
		reports[i].writes(func(s slot, value any) { last[s] = writer{i, value != nil} })
	}
	needed := make([]bool, len(reports))
	for _, w := range last {
		needed[w.index] = needed[w.index] || w.filled
	}
	var essential []Report
	for i, r := range reports {
		if !needed[i] && (keep == nil || !keep(r)) {
			continue
		}
		essential = append(essential, r)
		// What a kept report wrote must still be undone by the report that undid it.
		r.writes(func(s slot, _ any) {
			if w, ok := last[s]; ok {
				needed[w.index] = true
			}
		})
	}
	return essential
}
