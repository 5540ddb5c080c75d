package stream

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/clawguest/clawguest/agent/turns"
	"github.com/clawguest/clawguest/report/catalog"
)

// claudeTools are the only tools of Claude Code that a report names. True marks those that change files.
var claudeTools = map[string]bool{
	"Bash": false, "Read": false, "Glob": false, "Grep": false, "WebFetch": false, "WebSearch": false,
	"Edit": true, "MultiEdit": true, "Write": true, "NotebookEdit": true,
}

// applyClaude translates an event of Claude Code, which runs one turn at a time.
func (k *tracker) applyClaude(e *event) {
	t := k.openTurn(onlyThread)
	if e.kind == "system" && e.subtype == "init" {
		// A turn that compacts its session may say init again.
		if t == nil || t.session != e.thread {
			k.begin(onlyThread).session = e.thread
		}
		return
	}
	if t == nil {
		// A turn can fail before its init, and an adopted agent's init may be gone from the log.
		if e.nested || e.kind != "result" && e.kind != "assistant" {
			return
		}
		t = k.begin(onlyThread)
	}
	switch {
	case e.kind == "system":
		k.applyClaudeNotice(t, e)
	case e.kind == "stream_event", e.kind == "tool_progress", e.nested:
		k.observe(t, turns.Activity{})
	case e.kind == "assistant":
		k.applyClaudeMessage(t, e)
	case e.kind == "user":
		for _, result := range e.items {
			if result.kind == "tool_result" {
				k.finishClaudeTool(t, result)
			}
		}
	case e.kind == "result":
		k.endClaudeTurn(t, e)
	}
}

func (k *tracker) applyClaudeNotice(t *turn, e *event) {
	switch e.subtype {
	case "api_retry":
		failure := e.modelError()
		// A timeout and a refused connection look the same until the last try.
		k.observe(t, turns.CallFailed{Cause: cmp.Or(failure.FromCode, catalog.StreamNoAnswer), Status: failure.Status, Attempt: e.attempt})
	case "model_fallback":
		// The judge tells of it only if the turn then ends well.
		k.observe(t, turns.FallbackAnswered{})
	case "permission_denied":
		t.deniedNext = true
	case "status", "thinking_tokens", "compact_boundary":
		k.observe(t, turns.Activity{})
	}
}

func (k *tracker) applyClaudeMessage(t *turn, e *event) {
	// A message with an error is Claude Code's own, and the result follows it.
	if t.errorKind = e.errorKind; e.errorKind != "" {
		return
	}
	k.observe(t, turns.ModelOutput{}, turns.CallSucceeded{})
	for _, block := range e.items {
		switch block.kind {
		case "text":
			t.replied = t.replied || strings.TrimSpace(block.opening) != ""
		case "tool_use":
			k.startTool(t, block)
		}
	}
}

// denialPhrases are in what Claude Code tells the model of a denied call. Older releases have no other sign until the turn's end.
var denialPhrases = []string{"requested permissions to", "Permission to use ", "was blocked. For security", "requires approval", "require approval"}

func (k *tracker) finishClaudeTool(t *turn, result item) {
	finished := turns.ToolFinished{ID: result.id, Checksum: result.output}
	name := t.runningTool(result.id)
	changesFiles, known := claudeTools[name]
	if known {
		finished.Name = name
	}
	_, notACommand := fmt.Sscanf(result.opening, "Exit code %d", &finished.ExitCode)
	holds := func(phrase string) bool { return strings.Contains(result.opening, phrase) }
	switch {
	case !result.isError && changesFiles:
		finished.Result = turns.ToolChangedFiles
	case !result.isError:
		finished.Result = turns.ToolSucceeded
	case notACommand == nil:
		finished.Result = turns.ToolRanAndFailed
	case t.deniedNext, slices.ContainsFunc(denialPhrases, holds):
		finished.Result, t.deniedNext = turns.ToolDenied, false
	case holds("<tool_use_error>InputValidationError"), holds("<tool_use_error>Error: No such tool"):
		finished.Result = turns.ToolMalformed
	case holds("<tool_use_error>Cancelled"), holds("<tool_use_error>Sibling tool call errored"):
		// It was dropped because a call beside it failed.
	case name == "Bash", !known:
		// This may be a denial in unknown words, or an answer that is merely bad news.
		finished.Result = turns.ToolRanAndFailed
	default:
		finished.Result = turns.ToolFailed
	}
	k.finishTool(t, finished)
}

func (k *tracker) endClaudeTurn(t *turn, e *event) {
	for range min(e.denials-t.denials, maxItems) {
		k.observe(t, turns.ToolFinished{Result: turns.ToolDenied})
	}
	ordinary := e.ending == "" || e.ending == "completed"
	switch {
	case strings.HasPrefix(e.ending, "aborted"):
		k.cancel(t)
	case e.isError, strings.HasPrefix(e.subtype, "error"):
		e.errorKind = t.errorKind
		k.fail(t, e.modelError())
	case e.stopReason == "max_tokens":
		k.fail(t, turns.ModelError{FromCode: catalog.TurnOutputLimit})
	case e.modelCalls == 0 && !t.replied && e.text == "":
		// A command such as /clear calls no model, so it shows nothing of one.
		k.end(t, turns.Dismissed{})
	default:
		t.replied = t.replied || e.text != "" || e.structured || !ordinary
		k.complete(t)
	}
}
