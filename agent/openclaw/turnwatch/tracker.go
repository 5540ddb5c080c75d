package turnwatch

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/clawguest/clawguest/agent/openclaw/callfeed"
	"github.com/clawguest/clawguest/agent/openclaw/wsclient"
	"github.com/clawguest/clawguest/agent/turns"
	"github.com/clawguest/clawguest/internal/warnings"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
)

// tracker matches the gateway's events to turns, feeds the judge, and decides what to
// ask the gateway. Like the judge it reads no clock and uses no connection.
type tracker struct {
	judge *turns.Judge
	// subjectOf returns the name in reports for a session's key.
	subjectOf func(key string) string
	// modelTimeout is [Models.Timeout].
	modelTimeout time.Duration
	// stallAfter is [Options.StallAfter].
	stallAfter time.Duration
	// runs has an entry for each of the judge's turns.
	runs    map[*turns.Turn]*run
	calls   pluginCalls
	poll    poll
	catchUp catchUp
	// markedAt is when each interrupted session was last listed as marked for resuming.
	markedAt map[string]time.Time
	// resumeWarning holds at most one warning, about a turn that the gateway resumes by itself.
	resumeWarning *warnings.Set
	// gatewayRunning says that there is a gateway to connect to.
	gatewayRunning bool
}

// run is what only the tracker needs to know of a turn. "Run" is OpenClaw's word for one.
type run struct {
	// compacted says that OpenClaw has compacted the context after an overflow.
	compacted bool
	// overflowPassed says that the attempt after that has finished with no error.
	overflowPassed bool
	// polledAt is when the session list last left the turn running.
	polledAt time.Time
	// listable says that the session list shows the turn while it runs: a client sent
	// it, or it has been listed as active.
	listable bool
	// firstFailedAt is when a model call of the turn first failed, or zero.
	firstFailedAt time.Time
	// heartbeat says that OpenClaw began the run by itself in a session that people use, and ended that it has said the run is over.
	heartbeat, ended bool
	// digest is the plugin's number for the run. Until that is known, a turn that was found
	// in progress has in unnamedIn the plugin's number for its session.
	digest, unnamedIn uint64
	// calls is the plugin's record that the judge last heard of.
	calls    callfeed.Record
	approval approvalCheck
}

func newTracker(emit func(report.Report), nameOf func(key string) string, now time.Time) *tracker {
	subjectOf := func(key string) string {
		if isSubAgent(key) {
			return turns.SubAgentSubject(nameOf(key))
		}
		return nameOf(key)
	}
	tr := &tracker{
		judge: turns.NewJudge(emit, now), subjectOf: subjectOf, resumeWarning: warnings.NewSet(emit),
		runs: map[*turns.Turn]*run{}, markedAt: map[string]time.Time{},
	}
	tr.judge.OnInterrupt, tr.judge.Remedies = tr.pollForResume, catalog.OpenClawRemedies
	return tr
}

func (tr *tracker) setModels(models Models) {
	tr.modelTimeout, tr.judge.Models = models.Timeout, models.Chains
}

// observe handles one event, or one answer to a request.
func (tr *tracker) observe(e *wsclient.Event, now time.Time) {
	switch e.Name {
	case wsclient.SessionList:
		if e.Refused {
			tr.listRefused(now)
		} else {
			tr.listed(e.Sessions, now)
		}
	case wsclient.History:
		tr.historyReceived(e, now)
	case wsclient.Approvals:
		tr.approvalsListed(e.Sessions, now)
	case wsclient.Shutdown:
		tr.catchUp.shutdownAt = now
	case wsclient.SessionChanged:
		if e.Session != "" && (e.Reason == "create" || e.Reason == "new" || e.Reason == "reset") {
			tr.judge.SessionCreated(tr.subjectOf(e.Session), now)
		}
		if e.Session != "" && e.Reason == "send" {
			tr.runs[tr.accept(e.Session, now)].listable = true
		}
	case wsclient.Transcript:
		// No other event announces a session that a message creates.
		subject := tr.subjectOf(e.Session)
		if e.Message.First && tr.judge.SessionCreatedAt(subject).IsZero() {
			tr.judge.SessionCreated(subject, now)
		}
		// On 2026.9.6 a stored prompt is the first sign of a turn.
		if e.Session != "" && e.Run == "" && e.Message.Role == "user" && tr.latestIn(subject, tr.ownsPrompt) == nil {
			tr.accept(e.Session, now)
		}
		fallthrough
	case wsclient.Agent, wsclient.Chat, wsclient.ToolUse:
		if t := tr.turnOf(e, now); t != nil {
			tr.judge.Observe(t, now, tr.translate(t, e)...)
			r := tr.runs[t]
			r.heartbeat = r.heartbeat || e.Heartbeat
			r.ended = r.ended || isLifecycle(e) && (e.Phase == "end" || e.Phase == "error")
			if e.Name == wsclient.ToolUse {
				tr.noteTool(t, e, now)
			}
		}
	}
}

// ownsPrompt reports whether a prompt that is stored now belongs to t, and so begins no turn.
func (tr *tracker) ownsPrompt(t *turns.Turn) bool {
	return t.Pending() || tr.runs[t].heartbeat && !tr.runs[t].ended && t == tr.latestIn(t.Session().Subject, func(*turns.Turn) bool { return true })
}

// turnOf returns the turn that an event belongs to, or nil. It opens one if the event shows that it runs.
func (tr *tracker) turnOf(e *wsclient.Event, now time.Time) *turns.Turn {
	// 2026.5.20 leaves the session out of a run's events after its first "end".
	if t := tr.judge.Latest(func(t *turns.Turn) bool { return e.Run != "" && t.ID == e.Run }); t != nil || e.Session == "" {
		return t
	}
	subject := tr.subjectOf(e.Session)
	if e.Run == "" {
		// Before 2026.9.6 a message does not name its run.
		return tr.latestIn(subject, func(*turns.Turn) bool { return true })
	}
	t := tr.latestIn(subject, func(t *turns.Turn) bool { return t.ID == "" && t.Open() })
	if !opensTurn(e) {
		if t != nil && t.State() == turns.StateAccepted && e.Name == wsclient.Chat && e.State == "final" {
			tr.judge.Observe(t, now, turns.Dismissed{}) // the prompt was a slash command
		}
		return nil
	}
	if t == nil {
		t = tr.open(e.Session, now)
	}
	tr.identify(t, e.Run, now)
	return t
}

// opensTurn reports whether an event proves that a turn exists, even one that failed before
// its start or began before the connection. A chat "final" alone is a slash command's reply.
func opensTurn(e *wsclient.Event) bool {
	return isLifecycle(e) || e.Name == wsclient.ToolUse || e.Stream == "assistant" || e.Stream == "run_status" ||
		e.Name == wsclient.Chat && e.State == "error"
}

// latestIn returns a session's newest turn that matches, or nil.
func (tr *tracker) latestIn(subject string, match func(*turns.Turn) bool) *turns.Turn {
	return tr.judge.Latest(func(t *turns.Turn) bool { return t.Session().Subject == subject && match(t) })
}

// accept returns the turn for a prompt that the gateway has taken: the session's open
// turn, which the prompt joins, or else a new one. A new gateway can take 10 s to start it.
func (tr *tracker) accept(key string, now time.Time) *turns.Turn {
	if t := tr.latestIn(tr.subjectOf(key), (*turns.Turn).Open); t != nil {
		return t
	}
	return tr.track(tr.judge.Accept(tr.session(key), now), now)
}

// openUnnamed opens a turn that the session list shows, which does not give its run's id.
func (tr *tracker) openUnnamed(session wsclient.Session, now time.Time) *turns.Turn {
	t := tr.open(session.Key, now)
	tr.runs[t].unnamedIn = callfeed.Digest(session.Key)
	tr.judge.Observe(t, now, tr.recordedFacts(session)...)
	return t
}

func (tr *tracker) open(key string, now time.Time) *turns.Turn {
	return tr.track(tr.judge.Open(tr.session(key), now), now)
}

// track adds a new turn to runs, and removes those that the judge has dropped.
func (tr *tracker) track(t *turns.Turn, now time.Time) *turns.Turn {
	maps.DeleteFunc(tr.runs, func(old *turns.Turn, _ *run) bool { return !slices.Contains(tr.judge.Turns(), old) })
	tr.runs[t] = &run{}
	if tr.calls.connected {
		// If the turn has made calls already, the plugin has a record of it, which is applied next.
		tr.judge.Observe(t, now, turns.NoCallYet{})
	}
	return t
}

// session describes the session with a key of the form "agent:ID:…".
func (tr *tracker) session(key string) turns.Session {
	agentID, _, _ := strings.Cut(strings.TrimPrefix(key, "agent:"), ":")
	return turns.Session{Subject: tr.subjectOf(key), Profile: agentID, Background: isBackground(key)}
}

// isBackground reports whether a session's key is that of a sub-agent or a cron job.
func isBackground(key string) bool { return isSubAgent(key) || strings.Contains(key, ":cron:") }

func isSubAgent(key string) bool {
	return strings.Contains(key, ":subagent:") || strings.Contains(key, ":acp:")
}
