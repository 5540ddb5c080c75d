package stream

import (
	"fmt"
	"strconv"
	"time"

	"github.com/clawguest/clawguest/agent/turns"
	"github.com/clawguest/clawguest/report"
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
	// latest is the turn that began last, and open counts those that have not ended.
	latest *Turn
	open   int
	// brokenOff is the last turn that had no ending of its own, or nil. endedAt is when a turn last ended.
	brokenOff *Turn
	endedAt   time.Time
	// longLived is from the [Identity].
	longLived bool
}

type thread struct {
	subAgent bool
	// turn is the thread's latest, or nil.
	turn *Turn
}

// Identify records which program is running, and reports it if that is new. An identity with
// no name never replaces one that has been reported.
func (ts *Threads) Identify(identity Identity) {
	ts.longLived = ts.longLived || identity.LongLived
	k := ts.tracker
	if identity.Name == "" && k.described.AgentKind != "" {
		return
	}
	k.installedVersion = identity.InstalledVersion
	run := report.Run{AgentKind: report.AgentKindStream, AgentName: identity.Name, AgentVersion: ReleaseNumber(identity.Version)}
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

// RepliesAreStreamed records that the process shows a reply as it is written, so that silence proves a stall.
func (ts *Threads) RepliesAreStreamed() { ts.tracker.judge.UnstreamedReplies = false }

// Create records a new thread. A good turn in it clears the failures of earlier ones, unless it is a sub-agent's.
func (ts *Threads) Create(id string, subAgent bool) {
	ts.put(id, thread{subAgent, ts.byID[id].turn})
	if k := ts.tracker; !subAgent {
		k.judge.SessionCreated(k.store.Subject(id), k.now)
	}
}

// Begin opens a turn in a thread. If the thread has an open turn, its end was missed, and it gets no verdict.
func (ts *Threads) Begin(id string) *Turn {
	if missed := ts.Open(id); missed != nil {
		missed.end()
		ts.brokenOff = missed
	}
	k, subAgent := ts.tracker, ts.byID[id].subAgent
	session := turns.Session{Subject: k.store.Subject(id), Background: subAgent}
	if subAgent {
		session.Subject = turns.SubAgentSubject(session.Subject)
	}
	t := &Turn{threads: ts, judged: k.judge.Open(session, k.now), open: true, begunAt: k.now}
	k.turnCount++
	t.judged.ID = strconv.Itoa(k.turnCount)
	ts.put(id, thread{subAgent, t})
	t.Observe(turns.AttemptStarted{})
	ts.latest, k.failure = t, nil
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

// Latest returns the turn that began last in any thread, ended or not, or nil.
func (ts *Threads) Latest() *Turn { return ts.latest }

// Sole returns the latest turn if it is the only open one, and otherwise nil. A line that is
// not parsed far enough to find its thread can only belong to this turn.
func (ts *Threads) Sole() *Turn {
	if ts.open == 1 && ts.latest.open {
		return ts.latest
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

// forgetOne removes a thread, if possible one with no open turn.
func (ts *Threads) forgetOne() {
	var id string
	for id = range ts.byID {
		if ts.Open(id) == nil {
			break
		}
	}
	if t := ts.Open(id); t != nil {
		t.Dismiss()
	}
	delete(ts.byID, id)
}
