package claude

import (
	"bytes"
	"cmp"
	"strings"

	"github.com/clawguest/clawguest/agent/stream"
	"github.com/clawguest/clawguest/agent/turns"
	"github.com/clawguest/clawguest/internal/jsonscan"
	"github.com/clawguest/clawguest/report/catalog"
)

// decoder follows one process, which runs one turn at a time.
type decoder struct {
	threads *stream.Threads
	event   event

	// The rest is about the current turn. sessionID is from its init event.
	sessionID string
	// errorKind is that of its last message.
	errorKind string
	// denialAnnounced says that the next result of a tool that is an error is a denial.
	denialAnnounced bool
}

var _ stream.Skimmer = (*decoder)(nil)

func (d *decoder) Decode(s *jsonscan.Scanner) {
	d.event = event{blocks: d.event.blocks[:0]}
	s.Object(func(key []byte) { d.event.readMember(s, key) })
}

func (d *decoder) Recognise(expected bool) bool {
	e := &d.event
	opens := e.kind == "system" && e.sessionID != "" && (e.subtype == "init" || strings.HasPrefix(e.subtype, "hook_"))
	return opens || expected && (e.kind == "system" || e.kind == "assistant" || e.kind == "result")
}

// Skim knows the pieces of a reply and of the model's reasoning, which only show progress.
func (d *decoder) Skim(start []byte) bool {
	t := d.threads.Sole()
	if t == nil {
		return false
	}
	piece, isPiece := bytes.CutPrefix(start, []byte(`{"type":"stream_event","event":{`))
	switch {
	case isPiece && bytes.HasPrefix(piece, []byte(`"type":"ping"`)):
		// A keep-alive is no progress.
	case isPiece:
		d.threads.RepliesAreStreamed()
		t.Skimmed()
	case bytes.HasPrefix(start, []byte(`{"type":"system","subtype":"thinking_tokens"`)):
		t.Skimmed()
	default:
		return false
	}
	return true
}

func (d *decoder) Apply() {
	e, t := &d.event, d.threads.Open(stream.OnlyThread)
	if e.version != "" {
		d.threads.Identify(stream.Identity{Name: Name, Version: e.version})
	}
	if e.kind == "system" && e.subtype == "init" {
		// A turn that compacts its session may say init again.
		if t == nil || d.sessionID != e.sessionID {
			d.begin(e.sessionID)
		}
		return
	}
	if t == nil {
		// A turn can fail before its init, and an adopted agent's init may be gone from the log.
		if e.fromSubAgent || e.kind != "result" && e.kind != "assistant" {
			return
		}
		t = d.begin("")
	}
	switch {
	case e.kind == "system":
		d.applyNotice(t, e)
	case e.kind == "stream_event", e.kind == "tool_progress", e.fromSubAgent:
		t.Observe(turns.Activity{})
	case e.kind == "assistant":
		d.applyMessage(t, e)
	case e.kind == "user":
		for _, result := range e.blocks {
			if result.kind == "tool_result" {
				d.finishTool(t, result)
			}
		}
	case e.kind == "result":
		d.endTurn(t, e)
	}
}

func (d *decoder) begin(sessionID string) *stream.Turn {
	d.sessionID, d.errorKind, d.denialAnnounced = sessionID, "", false
	return d.threads.Begin(stream.OnlyThread)
}

func (d *decoder) applyNotice(t *stream.Turn, e *event) {
	switch e.subtype {
	case "api_retry":
		failure := e.modelError()
		// A timeout and a refused connection look the same until the last try.
		t.Observe(turns.CallFailed{Cause: cmp.Or(failure.FromCode, catalog.StreamNoAnswer), Status: failure.Status, Attempt: e.attempt})
	case "model_fallback":
		// The judge reports it only if the turn then ends well.
		t.Observe(turns.FallbackAnswered{})
	case "permission_denied":
		d.denialAnnounced = true
	case "status", "thinking_tokens", "compact_boundary":
		t.Observe(turns.Activity{})
	}
}

func (d *decoder) applyMessage(t *stream.Turn, e *event) {
	d.errorKind = e.errorKind
	if e.errorKind != "" {
		return // The message is Claude Code's own, and the result follows it.
	}
	t.Observe(turns.ModelOutput{}, turns.CallSucceeded{})
	for _, b := range e.blocks {
		switch b.kind {
		case "text":
			t.Replied = t.Replied || strings.TrimSpace(b.output.Opening) != ""
		case "tool_use":
			t.StartTool(stream.Call{ID: b.id, Name: b.name, Arguments: b.arguments})
		}
	}
}

func (d *decoder) endTurn(t *stream.Turn, e *event) {
	// The result lists every denied call, also those that were not recognised at the time.
	for range min(e.denials-t.Denials(), stream.MaxItems) {
		t.Observe(turns.ToolFinished{Result: turns.ToolDenied})
	}
	switch {
	case strings.HasPrefix(e.terminalReason, "aborted"):
		t.Cancel()
	case e.isError, strings.HasPrefix(e.subtype, "error"):
		e.errorKind = d.errorKind
		// A wrapper may end the turn of an agent that has died with an error of its own.
		if failure := e.modelError(); failure == (turns.ModelError{}) {
			t.BreakOff(failure)
		} else {
			t.Fail(failure)
		}
	case e.stopReason == "max_tokens":
		t.Fail(turns.ModelError{FromCode: catalog.TurnOutputLimit})
	case e.modelCalls == 0 && !t.Replied && e.text == "":
		// A command such as /clear calls no model, so it shows nothing of one.
		t.Dismiss()
	default:
		// A turn that something else ended on purpose, such as a hook, needs no reply.
		endedOnPurpose := e.terminalReason != "" && e.terminalReason != "completed"
		t.Replied = t.Replied || e.text != "" || e.structured || endedOnPurpose
		t.Complete()
	}
}
