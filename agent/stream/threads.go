package stream

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/clawguest/clawguest/agent/turns"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
)

// OnlyThread is the id to use in a format whose process runs one turn at a time.
const OnlyThread = "only"

// maxThreads limits the threads that are remembered.
const maxThreads = 64

// Threads is where a [Decoder] records what one process is doing. A thread is a session, which runs
// one turn at a time. Its id may be any text of the agent's, since a report has only a hash of it.
type Threads struct {
	tracker *Tracker
	byID    map[string]thread
	// latest is the turn that began last, sub-agents aside, and open counts all that have not ended.
	latest *Turn
	open   int
	// brokenOff is the last turn that had no ending of its own, or nil. endedAt is when a turn last ended.
	brokenOff *Turn
	endedAt   time.Time
	// These are from the [Identity]. ownsStreams holds until the process has been looked for, and ownArgv is then its command line, or nil.
	longLived, keepsSessions, ownsStreams bool
	ownArgv                               []string
	// setUpSince is from [Threads.AwaitSetUp], or zero.
	setUpSince time.Time
	// unread is the latest read that is still to be done, or nil.
	unread *laterRead
	// refusal is why the process would not start, or nil.
	refusal *report.Failure
	// death is what ended the agent beneath a wrapper, until the wrapper begins a turn with another.
	death *report.Failure
	// relayed is from the [Identity].
	relayed bool
	// worked says that a turn has really begun, unlike one that [Threads.FailPrompt] records.
	worked bool
}

type thread struct {
	// parent is the id of the thread that a sub-agent's thread works for. It is empty for any other.
	parent string
	// turn is the thread's latest, or nil.
	turn *Turn
}

// Identify records which program is running, and reports it if that is new. An identity with
// no name never replaces one that has been reported.
func (ts *Threads) Identify(identity Identity) {
	ts.longLived = ts.longLived || identity.LongLived
	ts.keepsSessions = ts.keepsSessions || identity.KeepsSessions
	ts.ownsStreams = ts.ownsStreams || identity.OwnsStreams
	k := ts.tracker
	ts.relayed = ts.relayed || identity.Relayed
	if identity.Name == "" && k.described.AgentKind != "" {
		return
	}
	k.installedVersion = identity.InstalledVersion
	ts.describe(identity.Name, ReleaseNumber(identity.Version))
}

// describe reports what is known of the agent, if that is new.
func (ts *Threads) describe(name, version string) {
	k := ts.tracker
	run := report.Run{
		AgentKind: report.AgentKindStream, AgentName: name, AgentVersion: version,
		Unprompted: k.turnCount == 0 && (k.takesPrompts || ts.longLived),
		NoRestart:  k.restartable != nil && !k.restartable(),
	}
	if run != k.described {
		k.described = run
		k.emit(report.Report{Kind: report.KindAgent, Run: new(run)})
	}
}

// ReleaseNumber returns the three numbers that a version starts with, or "".
func ReleaseNumber(version string) string {
	if version == "" {
		return ""
	}
	var major, minor, patch uint16
	if _, err := fmt.Sscanf(version, "%d.%d.%d", &major, &minor, &patch); err != nil {
		return ""
	}
	return fmt.Sprintf("%d.%d.%d", major, minor, patch)
}

// RefusedToStart records why the process is about to exit before any turn. name must be from a closed list.
func (ts *Threads) RefusedToStart(cause catalog.Cause, name string) {
	ts.refusal = new(cause.Failure(catalog.Facts{Subject: report.Agent, Name: name}))
}

// Create records a new thread. A good turn in it clears the failures of earlier ones.
func (ts *Threads) Create(id string) {
	k := ts.tracker
	k.judge.SessionCreated(k.store.Subject(id), k.now)
}

// Delegate records that a thread is a sub-agent's, and works for the thread parent. Call it before Begin.
func (ts *Threads) Delegate(id, parent string) {
	if id != parent {
		ts.put(id, thread{parent, ts.byID[id].turn})
	}
}

// IsSubAgent reports whether Delegate has been called for a thread.
func (ts *Threads) IsSubAgent(id string) bool { return ts.byID[id].parent != "" }

// Begin opens a turn in a thread. If the thread has an open turn, its end was missed, and it gets no verdict.
func (ts *Threads) Begin(id string) *Turn {
	ts.death, ts.worked = nil, true
	return ts.begin(id)
}

// FailPrompt records a prompt that a wrapper has failed before any turn began, as a turn of its own, and returns that.
// If the wrapper's agent has died and no other has taken its place, that death is the cause.
func (ts *Threads) FailPrompt(id string, failure turns.ModelError) *Turn {
	t := ts.begin(id)
	if ts.death == nil {
		t.BreakOff(failure)
	} else {
		t.end()
		ts.tracker.judge.CutShort(t.judged, ts.death, ts.tracker.now)
	}
	return t
}

func (ts *Threads) begin(id string) *Turn {
	if missed := ts.Open(id); missed != nil {
		missed.end()
		ts.brokenOff = missed
	}
	k, parentID := ts.tracker, ts.byID[id].parent
	t := &Turn{threads: ts, subAgent: parentID != "", open: true, begunAt: k.now}
	switch subject, parent := k.store.Subject(id), ts.Last(parentID); {
	case !t.subAgent:
		t.judged, ts.latest = k.judge.Open(turns.Session{Subject: subject}, k.now), t
	case parent == nil:
		t.judged = k.judge.Open(turns.Session{Subject: turns.SubAgentSubject(subject), Background: true}, k.now)
	default:
		t.judged = k.judge.Delegate(parent.judged, turns.SubAgentSubject(subject), k.now)
	}
	k.turnCount++
	if k.described.Unprompted {
		ts.describe(k.described.AgentName, k.described.AgentVersion)
	}
	ts.put(id, thread{parentID, t})
	t.Observe(turns.AttemptStarted{})
	ts.open++
	return t
}

// Open returns a thread's turn if that has not ended, and otherwise nil.
func (ts *Threads) Open(id string) *Turn {
	if t := ts.Last(id); t != nil && t.open {
		return t
	}
	return nil
}

// Last returns a thread's latest turn, ended or not, or nil.
func (ts *Threads) Last(id string) *Turn { return ts.byID[id].turn }

// Latest returns the turn that began last in any thread but a sub-agent's, ended or not, or nil.
func (ts *Threads) Latest() *Turn { return ts.latest }

// Sole returns the latest turn if it is the only open one, and otherwise nil. A line that is
// not parsed far enough to find its thread can only belong to this turn.
func (ts *Threads) Sole() *Turn {
	if ts.open == 1 && ts.latest != nil && ts.latest.open {
		return ts.latest
	}
	return nil
}

// Find returns an open turn that matches, or nil.
func (ts *Threads) Find(match func(*Turn) bool) *Turn {
	for id := range ts.byID {
		if t := ts.Open(id); t != nil && match(t) {
			return t
		}
	}
	return nil
}

// put stores a thread, and makes room for it if need be.
func (ts *Threads) put(id string, value thread) {
	if _, known := ts.byID[id]; !known && len(ts.byID) == maxThreads {
		ts.forgetOne()
	}
	ts.byID[id] = value
}

// forgetOne removes the thread whose turn began first: if possible one whose turn has ended,
// and otherwise one with an open turn. A thread that has yet to begin a turn goes last.
func (ts *Threads) forgetOne() {
	rank := func(id string) (int, int64) {
		switch t := ts.Last(id); {
		case t == nil:
			return 2, 0
		case t.open:
			return 1, t.begunAt.UnixNano()
		default:
			return 0, t.begunAt.UnixNano()
		}
	}
	id := slices.MinFunc(slices.Collect(maps.Keys(ts.byID)), func(a, b string) int {
		rankA, beganA := rank(a)
		rankB, beganB := rank(b)
		return cmp.Or(cmp.Compare(rankA, rankB), cmp.Compare(beganA, beganB), cmp.Compare(a, b))
	})
	if t := ts.Open(id); t != nil {
		t.Dismiss()
	}
	delete(ts.byID, id)
}
