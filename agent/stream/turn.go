package stream

import (
	"slices"
	"strconv"
	"time"

	"github.com/clawguest/clawguest/agent/turns"
	"github.com/clawguest/clawguest/internal/capped"
	"github.com/clawguest/clawguest/report/catalog"
)

const (
	// onlyThread stands for the session of a format that has one turn at a time.
	onlyThread = "only"
	maxThreads = 64
)

// thread is a session.
type thread struct {
	subAgent bool
	// turn is its latest, or nil.
	turn *turn
}

// turn adds what the translation needs to the judge's turn.
type turn struct {
	*turns.Turn
	// open says that the stream has yet to show its end.
	open bool
	// progressed says that deltas have come that the judge has not been told of.
	progressed         bool
	replied, cancelled bool

	running []item
	// toolsWork says that the last call to finish succeeded.
	toolsWork bool
	// denials counts the denied calls that the judge knows of.
	denials int

	// Of Claude Code: its session's id, the error of its last message, and whether it has just announced a denial.
	session, errorKind string
	deniedNext         bool

	// Of Codex: the commands that it has left running, each source's count of denials, and when it asked for an approval.
	background               []string
	deniedItems, deniedInLog int
	askedAt                  time.Time
}

// startThread records a new session. A good turn in it clears the failures of earlier ones.
func (k *tracker) startThread(id string, subAgent bool) {
	k.putThread(id, thread{subAgent, k.threads[id].turn})
	if !subAgent {
		k.judge.SessionCreated(k.store.Subject(id), k.now)
	}
}

// putThread makes room by forgetting a thread, if possible one with no open turn.
func (k *tracker) putThread(id string, value thread) {
	if _, known := k.threads[id]; !known && len(k.threads) == maxThreads {
		var victim string
		for victim = range k.threads {
			if k.openTurn(victim) == nil {
				break
			}
		}
		if t := k.openTurn(victim); t != nil {
			k.end(t, turns.Dismissed{})
		}
		delete(k.threads, victim)
	}
	k.threads[id] = value
}

// openTurn returns the thread's turn if that has not ended, and otherwise nil.
func (k *tracker) openTurn(id string) *turn {
	if t := k.threads[id].turn; t != nil && t.open {
		return t
	}
	return nil
}

// begin opens a turn, in place of any of the thread's whose end was missed.
func (k *tracker) begin(id string) *turn {
	if missed := k.openTurn(id); missed != nil {
		k.end(missed)
	}
	subAgent := k.threads[id].subAgent
	session := turns.Session{Subject: k.store.Subject(id), Background: subAgent}
	if subAgent {
		session.Subject = turns.SubAgentSubject(session.Subject)
	}
	t := &turn{Turn: k.judge.Open(session, k.now), open: true}
	k.turnCount++
	t.ID = strconv.Itoa(k.turnCount)
	k.putThread(id, thread{subAgent, t})
	k.observe(t, turns.AttemptStarted{})
	k.latest, k.failure = t, nil
	k.open++
	k.applyRefusals()
	return t
}

func (k *tracker) observe(t *turn, facts ...turns.Fact) {
	if t.open && len(t.background) > 0 {
		facts = append(facts, turns.Activity{Pause: maxPoll})
	}
	k.judge.Observe(t.Turn, k.now, facts...)
}

func (k *tracker) startTool(t *turn, call item) {
	t.running = capped.Append(t.running, call, maxItems)
	k.observe(t, turns.ToolStarted{ID: call.id, Checksum: call.arguments, Waits: call.waits})
}

// runningTool returns the name of the tool that a call uses, or "".
func (t *turn) runningTool(id string) string {
	if i := slices.IndexFunc(t.running, func(call item) bool { return call.id == id }); i >= 0 {
		return t.running[i].name
	}
	return ""
}

func (k *tracker) finishTool(t *turn, result turns.ToolFinished) {
	t.running = slices.DeleteFunc(t.running, func(call item) bool { return call.id == result.ID })
	t.toolsWork = result.Result == turns.ToolSucceeded || result.Result == turns.ToolChangedFiles
	if result.Result == turns.ToolDenied {
		t.denials++
	}
	k.observe(t, result)
}

// complete ends a turn that the agent counts as a success.
func (k *tracker) complete(t *turn) {
	if t.replied {
		k.end(t, turns.ModelOutput{}, turns.ModelAnswered{Final: true}, turns.Finished{})
	} else {
		k.fail(t, turns.ModelError{FromCode: catalog.TurnEmpty})
	}
}

func (k *tracker) fail(t *turn, failure turns.ModelError) { k.end(t, failure, turns.Finished{}) }

func (k *tracker) cancel(t *turn) {
	t.cancelled, k.failure = true, nil
	k.end(t, turns.Aborted{})
}

// end closes a turn with its last facts.
func (k *tracker) end(t *turn, facts ...turns.Fact) {
	if t.open {
		t.open, t.running, t.background = false, nil, nil
		k.open--
	}
	k.observe(t, facts...)
}
