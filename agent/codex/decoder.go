package codex

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/clawguest/clawguest/agent/claude"
	"github.com/clawguest/clawguest/agent/stream"
	"github.com/clawguest/clawguest/agent/turns"
	"github.com/clawguest/clawguest/internal/jsonscan"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
)

// maxPoll is how long Codex may wait in silence for a command that it has left running.
const maxPoll = 5 * time.Minute

// decoder follows one process. Those of app-server may run the turns of several threads side by side.
type decoder struct {
	threads *stream.Threads
	event   event
	// appServer says which form was recognised.
	appServer bool
	// translated says that harness-server has put another program's events into this format.
	translated bool
	// lastThread is the latest thread that was started and is no sub-agent's.
	lastThread string
	// failedWithoutThread says that a prompt has failed before there was a thread for it.
	failedWithoutThread bool
	// refusals are calls from the log that no turn has been given yet.
	refusals []turns.ToolFinished
	// sandboxWorks says that a command has run, so that words of bubblewrap's in an output are not about Codex's sandbox.
	sandboxWorks bool
	// limitResetsAt is from the last word on the plan's limits.
	limitResetsAt time.Time
	// session is the file of the latest thread, or nil.
	session *sessionFile
}

// state is a turn's Data.
type state struct {
	thread, turnID string
	// These count the turn's denied calls, by where they were seen.
	deniedInItems, deniedInLog int
	// showedCommand says that an item has shown how a command ended.
	showedCommand bool
}

func stateOf(t *stream.Turn) *state { return t.Data.(*state) }

var (
	_ stream.Skimmer   = (*decoder)(nil)
	_ stream.LogReader = (*decoder)(nil)
)

func (d *decoder) Decode(s *jsonscan.Scanner) {
	d.event = event{items: d.event.items[:0]}
	s.Object(func(key []byte) { d.event.readMember(s, key) })
}

func (d *decoder) Recognise(expected bool) bool {
	e := &d.event
	if e.kind == "thread.started" && e.thread != "" || expected && strings.HasPrefix(e.kind, "turn.") {
		return true
	}
	opens := e.thread != "" && (e.method == "thread/started" || e.method == "turn/started" || e.kind == "" && e.version != "")
	// A wrapper that cannot start its agent prints nothing but errors.
	failsPrompt := e.method == "error" && e.message != "" && (expected || e.thread != "" && e.turnID != "")
	d.appServer = opens || failsPrompt || expected && strings.HasPrefix(e.method, "turn/")
	return d.appServer
}

// Skim knows app-server's pieces of a reply or of a command's output, which only show progress.
func (d *decoder) Skim(start []byte) bool {
	t := d.threads.Sole()
	rest, isItem := bytes.CutPrefix(start, []byte(`{"method":"item/`))
	if t == nil || !isItem || !d.appServer {
		return false
	}
	// Their methods end in "/delta" or in "Delta".
	if end := bytes.IndexByte(rest, '"'); end < 0 || !bytes.HasSuffix(rest[:end], []byte("elta")) {
		return false
	}
	t.Skimmed()
	return true
}

func (d *decoder) Apply() {
	identity := d.identity()
	d.threads.Identify(identity)
	d.translated = d.translated || identity.Relayed
	if d.event.kind == "thread.started" {
		d.session = &sessionFile{thread: d.event.thread}
	}
	if !d.appServer {
		d.event.renameForAppServer()
	}
	d.applyNotification(&d.event)
}

func (d *decoder) identity() stream.Identity {
	version := d.event.version
	switch {
	case !d.appServer:
		return stream.Identity{Name: Name, InstalledVersion: installedVersion}
	case version == claude.Name:
		// harness-server has the program's name in place of a version.
		return stream.Identity{Name: claude.Name, LongLived: true, Relayed: true}
	case stream.ReleaseNumber(version) != "":
		return stream.Identity{Name: Name, Version: version, LongLived: true}
	default:
		return stream.Identity{LongLived: true, Relayed: version != ""}
	}
}

// renameForAppServer turns an event of exec into the notification that app-server has for it.
func (e *event) renameForAppServer() {
	e.thread, e.method = stream.OnlyThread, strings.ReplaceAll(e.kind, ".", "/")
	switch e.kind {
	case "turn.failed":
		e.method, e.turnStatus = "turn/completed", "failed"
	case "error":
		notice, isRetry := strings.CutPrefix(e.message, "Reconnecting...")
		if !isRetry {
			e.method = "" // turn.failed repeats it.
			return
		}
		_, details, _ := strings.Cut(notice, "(")
		e.willRetry, e.details = true, strings.TrimSuffix(details, ")")
	}
}

func (d *decoder) applyNotification(e *event) {
	switch e.method {
	case "thread/started":
		if e.parent == "" {
			d.threads.Create(e.thread)
			d.lastThread, d.failedWithoutThread = e.thread, false
		} else {
			d.threads.Delegate(e.thread, e.parent)
		}
		return
	case "turn/started":
		// No thread/started announces a sub-agent, and its turn may begin before the call that spawned it has its result.
		root := d.threads.Find(func(t *stream.Turn) bool { return e.rootTurnID != "" && stateOf(t).turnID == e.rootTurnID })
		if root != nil && !d.threads.IsSubAgent(e.thread) {
			d.threads.Delegate(e.thread, stateOf(root).thread)
		}
		if d.failedWithoutThread {
			// A thread that is resumed is not announced, and its good turn must clear that failure too.
			d.threads.Create(e.thread)
			d.failedWithoutThread = false
		}
		stateOf(d.begin(e.thread)).turnID = e.turnID
		return
	case "account/rateLimits/updated":
		d.limitResetsAt = e.limitResetsAt
		return
	}
	t := d.turnOf(e)
	switch {
	case t == nil && e.method == "error" && !e.willRetry && !slices.Contains(requestErrors, e.errorKind):
		d.failOutsideTurn(e)
	case t == nil:
	case e.method == "turn/completed":
		d.endTurn(t, e)
	case e.method == "error" && e.willRetry:
		t.Observe(e.failedCall())
	case e.method == "error" && slices.Contains(requestErrors, e.errorKind):
	case e.method == "error":
		d.failTurn(t, e)
	case e.method == "thread/tokenUsage/updated":
		// The model has been given its results, so a command with none has been left running.
		t.Observe(turns.CallSucceeded{})
		t.LeaveRunning("commandExecution", maxPoll)
	case strings.HasSuffix(e.method, "/requestApproval"), strings.HasSuffix(e.method, "/requestUserInput"), e.method == "mcpServer/elicitation/request":
		t.ApprovalRequested()
	case e.method == "serverRequest/resolved":
		t.ApprovalAnswered()
	case (e.method == "item/started" || e.method == "item/completed") && len(e.items) == 1:
		d.applyItem(t, e.items[0], e.method == "item/completed")
	case strings.HasPrefix(e.method, "item/"):
		t.Observe(turns.Activity{})
	}
}

// turnOf returns the turn that an event is about, or nil. Only a turn's end can be about one that is not open.
func (d *decoder) turnOf(e *event) *stream.Turn {
	if t := d.threads.Open(e.thread); t != nil || e.method != "turn/completed" {
		return t
	}
	switch last := d.threads.Last(e.thread); {
	case last == nil:
		// An adopted agent's turn/started may be gone from the log.
		return d.begin(e.thread)
	case last.AwaitsVerdict():
		return last
	default:
		last.AnswerLate()
		return nil
	}
}

// failOutsideTurn handles an error that will not be retried, while its thread has no open turn. That is how
// harness-server fails a prompt for which it has no agent, no thread or no turn.
func (d *decoder) failOutsideTurn(e *event) {
	last := d.threads.Last(e.thread)
	switch {
	case !d.appServer, d.threads.IsSubAgent(e.thread):
		return
	case last != nil && last.AnswerLate():
		return
	case last != nil && e.turnID != "" && e.turnID == stateOf(last).turnID:
		return // It repeats what ended that turn.
	}
	failure := e.modelError()
	// No provider has answered, so words that only resemble one's, such as a model provider that is "not found" in the config, name no cause.
	if vague := failure.FromCode.Class == "" || failure.FromCode.Class == report.ModelError; vague && e.errorKind == "" && failure.Status == 0 || failure == (turns.ModelError{}) {
		failure.FromCode = catalog.StreamTurnNotBegun
	}
	d.failedWithoutThread = d.failedWithoutThread || e.thread != d.lastThread && last == nil
	d.threads.FailPrompt(e.thread, failure).Data = &state{thread: e.thread}
}

func (d *decoder) begin(thread string) *stream.Turn {
	t := d.threads.Begin(thread)
	t.Data = &state{thread: thread}
	d.applyRefusals()
	return t
}

func (d *decoder) endTurn(t *stream.Turn, e *event) {
	switch e.turnStatus {
	case "interrupted":
		t.Cancel()
	case "failed":
		d.failTurn(t, e)
	default:
		t.Replied = t.Replied || slices.ContainsFunc(e.items, isReply)
		d.checkSandbox(t)
		t.Complete()
	}
}

// checkSandbox looks for commands that the sandbox could not start, if none has been seen to run. Codex
// prints no item for one whose error reads like a denial, such as bubblewrap's "Operation not permitted".
func (d *decoder) checkSandbox(t *stream.Turn) {
	s := stateOf(t)
	if d.sandboxWorks || s.showedCommand || d.threads.IsSubAgent(s.thread) {
		return
	}
	if d.appServer && (d.session == nil || d.session.thread != s.thread) {
		d.session = &sessionFile{thread: s.thread}
	}
	if d.session != nil {
		t.ReadLater(d.session.readSandboxFailures)
	}
}

func (d *decoder) failTurn(t *stream.Turn, e *event) {
	failure := e.modelError()
	if failure.FromCode == catalog.TurnUsageLimit {
		t.Observe(turns.LimitResets{At: cmp.Or(d.limitResetsAt, resetTime(e.message, t.BegunAt()))})
	}
	// harness-server gives an error with no kind and no known words when its agent has died.
	if d.appServer && failure.FromCode.Class == "" && e.errorKind == "" {
		t.BreakOff(failure)
	} else {
		t.Fail(failure)
	}
}
