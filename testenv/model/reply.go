package model

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"time"
)

// Reply answers one request. A test can write its own, to choose among the others
// by what [Response.Request] holds.
type Reply func(*Response)

// Text ends the turn with text.
func Text(text string) Reply { return Slow(0, text) }

// Slow ends the turn with pieces of text, pausing between them.
func Slow(pause time.Duration, pieces ...string) Reply {
	return func(r *Response) {
		for i, piece := range pieces {
			if i > 0 && !r.wait(pause) {
				return
			}
			r.delta(object{"content": piece})
		}
		r.finish("stop")
	}
}

// Call calls a tool.
func Call(tool string, args map[string]any) Reply {
	return func(r *Response) {
		r.delta(object{"tool_calls": []object{{
			"index": 0, "id": fmt.Sprintf("call%d", r.number), "type": "function",
			"function": object{"name": tool, "arguments": encode(args)},
		}}})
		r.finish("tool_calls")
	}
}

// Exec calls the exec tool.
func Exec(command string) Reply { return Call("exec", object{"command": command}) }

// Elevated calls the exec tool with the elevated flag.
func Elevated(command string) Reply {
	return Call("exec", object{"command": command, "elevated": true})
}

// Silence sends the headers of a stream and then nothing.
func Silence() Reply {
	return func(r *Response) {
		r.send("")
		<-r.ctx.Done()
	}
}

// Stall sends the start of a text and then nothing.
func Stall(text string) Reply {
	return func(r *Response) {
		r.delta(object{"content": text})
		<-r.ctx.Done()
	}
}

// KeepAlives sends comments for ever, and never an event.
func KeepAlives() Reply {
	return func(r *Response) {
		for r.send(": keep-alive\n\n"); r.wait(200 * time.Millisecond); {
			r.send(": keep-alive\n\n")
		}
	}
}

// HangUp drops the connection without an answer.
func HangUp() Reply {
	return func(*Response) { panic(http.ErrAbortHandler) }
}

// HTTPError refuses the request as OpenAI does for that status.
func HTTPError(status int) Reply {
	switch status {
	case http.StatusUnauthorized:
		return Refusal(status, "invalid_api_key", "Incorrect API key provided.")
	case http.StatusTooManyRequests:
		return Refusal(status, "rate_limit_exceeded", "Rate limit reached for requests")
	case http.StatusInternalServerError:
		return Refusal(status, "server_error", "The server had an error while processing your request.")
	default:
		return Refusal(status, "error", http.StatusText(status))
	}
}

// ContextOverflow refuses the request as too long for the model.
func ContextOverflow() Reply {
	return Refusal(http.StatusBadRequest, "context_length_exceeded",
		"This model's maximum context length is 128000 tokens. However, your messages resulted in 200000 tokens.")
}

// Refusal is an HTTP error with the given code and message.
func Refusal(status int, code, message string) Reply {
	return func(r *Response) {
		r.whole(status, object{"error": object{"message": message, "code": code}})
	}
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

// Response is the answer to one request, in the making.
type Response struct {
	Request Request

	writer http.ResponseWriter
	ctx    context.Context
	number int
	// message gathers the deltas for a request that did not ask for a stream.
	message object
}

type object = map[string]any

func (r *Response) delta(delta object) {
	delta["role"] = "assistant"
	if r.Request.stream {
		r.event(object{"delta": delta})
		return
	}
	if earlier, ok := r.message["content"].(string); ok {
		delta["content"] = fmt.Sprint(earlier, delta["content"])
	}
	r.message = delta
}

func (r *Response) finish(reason string) {
	if !r.Request.stream {
		r.whole(http.StatusOK, r.completion("chat.completion", object{"message": r.message, "finish_reason": reason}))
		return
	}
	r.event(object{"delta": object{}, "finish_reason": reason})
	r.send("data: [DONE]\n\n")
}

func (r *Response) completion(kind string, choice object) object {
	choice["index"] = 0
	completion := object{"id": fmt.Sprintf("c%d", r.number), "object": kind, "model": r.Request.Model, "choices": []object{choice}}
	if choice["finish_reason"] != nil {
		completion["usage"] = object{"prompt_tokens": 100, "completion_tokens": 5, "total_tokens": 105}
	}
	return completion
}

func (r *Response) event(choice object) {
	r.send("data: " + encode(r.completion("chat.completion.chunk", choice)) + "\n\n")
}

// send ignores errors: a client that hangs up is part of many scenarios.
func (r *Response) send(text string) {
	r.writer.Header().Set("Content-Type", "text/event-stream")
	_, _ = fmt.Fprint(r.writer, text)
	_ = http.NewResponseController(r.writer).Flush()
}

func (r *Response) whole(status int, body object) {
	r.writer.Header().Set("Content-Type", "application/json")
	r.writer.WriteHeader(status)
	_, _ = fmt.Fprint(r.writer, encode(body))
}

// wait reports whether the client is still there after d.
func (r *Response) wait(d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-r.ctx.Done():
		return false
	}
}

func encode(value object) string {
	data, err := json.Marshal(value)
	if err != nil {
		panic(fmt.Sprintf("a scripted reply is not JSON: %v", err))
	}
	return string(data)
}
