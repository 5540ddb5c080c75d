package model

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"time"
)

// dialect is all that differs between the APIs.
type dialect interface {
	// parse fills in the request from its Body.
	parse(*Request, *http.Request) error

	// These send a stream's events. A part is begun, added to and ended, and is the last of [Response.parts] meanwhile.
	begin(*Response)
	beginPart(*Response, *part)
	addToPart(r *Response, p *part, piece string)
	endPart(*Response, *part)
	end(*Response, ending)
	fail(*Response, problem)

	// whole and refusal are the bodies of answers that are not streamed.
	whole(*Response, ending) object
	refusal(problem) object
}

type object = map[string]any

// part is a stretch of a reply that is of one kind. For a tool call, text is the arguments.
type part struct {
	kind           partKind
	id, tool, text string
}

type partKind int

const (
	textPart partKind = iota
	reasoningPart
	toolPart
)

// ending is why a reply ends.
type ending int

const (
	finished ending = iota
	callsTool
	atOutputLimit
	filtered
)

// Response is the answer to one request, in the making.
type Response struct {
	Request Request

	dialect dialect
	writer  http.ResponseWriter
	ctx     context.Context
	number  int
	// inputTokens is the size of the request that the answer reports.
	inputTokens int
	// begun says that the stream's first event is out.
	begun bool
	parts []*part
}

// Writer is for a reply that writes its own status, headers and body.
func (r *Response) Writer() http.ResponseWriter { return r.writer }

// Send writes raw text to an event stream, at once. It ignores errors: a client that
// hangs up is part of many scenarios.
func (r *Response) Send(text string) {
	r.writer.Header().Set("Content-Type", "text/event-stream")
	_, _ = fmt.Fprint(r.writer, text)
	_ = http.NewResponseController(r.writer).Flush()
}

// Wait reports whether the client is still there after d.
func (r *Response) Wait(d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-r.ctx.Done():
		return false
	}
}

// Hold returns when the client is gone.
func (r *Response) Hold() { <-r.ctx.Done() }

// write adds a part, pausing between its pieces. It reports whether the client is still there.
func (r *Response) write(p part, pause time.Duration, pieces ...string) bool {
	p.id = fmt.Sprintf("call%dp%d", r.number, len(r.parts))
	if r.Request.stream {
		r.endLastPart()
	}
	r.parts = append(r.parts, &p)
	if r.Request.stream {
		r.dialect.beginPart(r, &p)
	}
	for i, piece := range pieces {
		if i > 0 && !r.Wait(pause) {
			return false
		}
		p.text += piece
		if r.Request.stream {
			r.dialect.addToPart(r, &p, piece)
		}
	}
	return true
}

func (r *Response) begin() {
	if r.Request.stream && !r.begun {
		r.begun = true
		r.dialect.begin(r)
	}
}

func (r *Response) endLastPart() {
	r.begin()
	if len(r.parts) > 0 {
		r.dialect.endPart(r, r.parts[len(r.parts)-1])
	}
}

func (r *Response) finish(why ending) {
	if !r.Request.stream {
		r.sendWhole(http.StatusOK, r.dialect.whole(r, why))
		return
	}
	r.endLastPart()
	r.dialect.end(r, why)
}

// refuse answers with an HTTP error, or with an error event once the stream has begun.
func (r *Response) refuse(p problem) {
	if r.begun {
		r.dialect.fail(r, p)
	} else {
		r.sendWhole(p.status, r.dialect.refusal(p))
	}
}

func (r *Response) sendWhole(status int, body object) {
	r.writer.Header().Set("Content-Type", "application/json")
	r.writer.WriteHeader(status)
	_, _ = fmt.Fprint(r.writer, encode(body))
}

func (r *Response) sendData(data object) { r.Send("data: " + encode(data) + "\n\n") }

// sendEvent sends an event that has its type both as its name and in its data.
func (r *Response) sendEvent(kind string, data object) {
	data["type"] = kind
	r.Send("event: " + kind + "\ndata: " + encode(data) + "\n\n")
}

func encode(value object) string {
	data, err := json.Marshal(value)
	if err != nil {
		panic(fmt.Sprintf("a scripted reply is not JSON: %v", err))
	}
	return string(data)
}
