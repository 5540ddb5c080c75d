package model

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync/atomic"
	"time"
)

// Reply answers one request. A test can write its own, to choose among the others
// by what [Response.Request] holds, or to send raw bytes.
type Reply func(*Response)

// Text ends the turn with text.
func Text(text string) Reply { return Slow(0, text) }

// Slow ends the turn with pieces of text, pausing between them.
func Slow(pause time.Duration, pieces ...string) Reply {
	return func(r *Response) {
		if r.write(part{kind: textPart}, pause, pieces...) {
			r.finish(finished)
		}
	}
}

// Empty ends the turn with no content at all.
func Empty() Reply { return func(r *Response) { r.finish(finished) } }

// Truncated sends text that is cut off at the model's output limit.
func Truncated(text string) Reply {
	return Midway(text, func(r *Response) { r.finish(atOutputLimit) })
}

// Filtered sends text that the provider's safety filter cuts off.
func Filtered(text string) Reply {
	return Midway(text, func(r *Response) { r.finish(filtered) })
}

// WithInputTokens reports a request of that size, which makes Claude Code and Codex compact a session that is nearly full.
func WithInputTokens(tokens int, reply Reply) Reply {
	return func(r *Response) {
		r.inputTokens = tokens
		reply(r)
	}
}

// Reasoning streams that many pieces of reasoning, pausing between them, and goes on with then.
func Reasoning(pause time.Duration, pieces int, then Reply) Reply {
	return func(r *Response) {
		if r.write(part{kind: reasoningPart}, pause, slices.Repeat([]string{"Thinking. "}, pieces)...) {
			then(r)
		}
	}
}

// Midway sends the start of a text, and goes on with then. A refusal then comes
// inside the stream, after the status 200.
func Midway(text string, then Reply) Reply {
	return func(r *Response) {
		r.write(part{kind: textPart}, 0, text)
		then(r)
	}
}

// Call calls a tool. On the Responses API, its name may start with a namespace and a dot.
func Call(tool string, args map[string]any) Reply { return SlowCall(0, 1, tool, args) }

// SlowCall streams a tool call's arguments in that many pieces, pausing between them.
func SlowCall(pause time.Duration, pieces int, tool string, args map[string]any) Reply {
	text, cut := []rune(encode(args)), make([]string, pieces)
	for i := range cut {
		cut[i] = string(text[i*len(text)/pieces : (i+1)*len(text)/pieces])
	}
	return func(r *Response) {
		if r.write(part{kind: toolPart, tool: tool}, pause, cut...) {
			r.finish(callsTool)
		}
	}
}

// Exec runs a command with the agent's shell tool: Claude Code's, Codex's, opencode's, Gemini CLI's or else OpenClaw's.
func Exec(command string) Reply {
	return func(r *Response) {
		switch {
		case slices.Contains(r.Request.Tools, "Bash"):
			Call("Bash", object{"command": command})(r)
		case slices.Contains(r.Request.Tools, "exec_command"):
			// Without the longer wait, Codex hands a command back unfinished after 10 s.
			Call("exec_command", object{"cmd": command, "yield_time_ms": 30_000})(r)
		case slices.Contains(r.Request.Tools, "bash"):
			Call("bash", object{"command": command, "description": "A command"})(r)
		case slices.Contains(r.Request.Tools, "run_shell_command"):
			Call("run_shell_command", object{"command": command})(r)
		default:
			Call("exec", object{"command": command})(r)
		}
	}
}

// Elevated calls OpenClaw's exec tool with the elevated flag.
func Elevated(command string) Reply {
	return Call("exec", object{"command": command, "elevated": true})
}

// NoHeaders takes the request and sends nothing at all.
func NoHeaders() Reply { return (*Response).Hold }

// Silence sends the headers of a stream and then nothing.
func Silence() Reply {
	return func(r *Response) {
		r.Send("")
		r.Hold()
	}
}

// Stall sends the start of a text and then nothing.
func Stall(text string) Reply { return Midway(text, (*Response).Hold) }

// Cut sends the start of a text, and closes the stream with no last event.
func Cut(text string) Reply { return Midway(text, func(*Response) {}) }

// KeepAlives sends comments for ever, and never an event.
func KeepAlives() Reply {
	return func(r *Response) {
		for r.Send(": keep-alive\n\n"); r.Wait(200 * time.Millisecond); {
			r.Send(": keep-alive\n\n")
		}
	}
}

// HangUp drops the connection without an answer.
func HangUp() Reply {
	return func(*Response) { panic(http.ErrAbortHandler) }
}

// Raw answers with exactly this.
func Raw(status int, contentType, body string) Reply {
	return func(r *Response) {
		r.writer.Header().Set("Content-Type", contentType)
		r.writer.WriteHeader(status)
		_, _ = io.WriteString(r.writer, body)
	}
}

// RetrySoon asks the agent not to back off from a refusal.
func RetrySoon(refusal Reply) Reply {
	return func(r *Response) {
		r.writer.Header().Set("Retry-After-Ms", "10")
		refusal(r)
	}
}

// HTMLPage answers as a firewall or proxy in front of the provider does.
func HTMLPage(status int) Reply {
	return Raw(status, "text/html; charset=UTF-8",
		fmt.Sprintf("<!DOCTYPE html><html><head><title>%d %s</title></head><body><h1>This request was stopped.</h1></body></html>", status, http.StatusText(status)))
}

// ByModel gives [Fallback] one reply and any other model another.
func ByModel(primary, fallback Reply) Reply {
	return func(r *Response) {
		if r.Request.Model == Fallback {
			fallback(r)
		} else {
			primary(r)
		}
	}
}

// AtFirst gives the first n requests one reply, and the rest another.
func AtFirst(n int, first, rest Reply) Reply {
	var seen atomic.Int64
	return func(r *Response) {
		if seen.Add(1) <= int64(n) {
			first(r)
		} else {
			rest(r)
		}
	}
}

// After holds reply back until release is closed, so that a test decides how long a turn runs.
func After(release <-chan struct{}, reply Reply) Reply {
	return func(r *Response) {
		select {
		case <-release:
			reply(r)
		case <-r.ctx.Done():
		}
	}
}
