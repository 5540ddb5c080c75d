package model

import (
	"encoding/json"
	"fmt"
	"net/http"
)

// chat is OpenAI's Chat Completions API.
type chat struct{}

func (chat) parse(request *Request, _ *http.Request) error {
	var wire struct {
		Model    string
		Stream   bool
		Messages []struct {
			Role      string
			Content   content
			ToolCalls []json.RawMessage `json:"tool_calls"`
		}
		Tools []struct{ Function struct{ Name string } }
	}
	err := json.Unmarshal(request.Body, &wire)
	request.Model, request.stream = wire.Model, wire.Stream
	for _, m := range wire.Messages {
		request.add(m.Role, m.Content, len(m.ToolCalls) > 0)
	}
	for _, tool := range wire.Tools {
		request.Tools = append(request.Tools, tool.Function.Name)
	}
	return err
}

func (chat) begin(*Response)            {}
func (chat) beginPart(*Response, *part) {}
func (chat) endPart(*Response, *part)   {}

func (c chat) addToPart(r *Response, p *part, piece string) {
	delta := object{"role": "assistant"}
	c.put(delta, p, piece)
	r.sendData(c.completion(r, "chat.completion.chunk", object{"delta": delta}))
}

// put adds text, which is all of a part or its latest piece, to a message.
func (chat) put(message object, p *part, text string) {
	if p.kind != toolPart {
		key := [...]string{textPart: "content", reasoningPart: "reasoning_content"}[p.kind]
		earlier, _ := message[key].(string)
		message[key] = earlier + text
		return
	}
	call := object{"index": 0, "function": object{"arguments": text}}
	if text == p.text {
		call = object{"index": 0, "id": p.id, "type": "function", "function": object{"name": p.tool, "arguments": text}}
	}
	message["tool_calls"] = []object{call}
}

var chatEndings = [...]string{finished: "stop", callsTool: "tool_calls", atOutputLimit: "length", filtered: "content_filter"}

func (c chat) end(r *Response, why ending) {
	r.sendData(c.completion(r, "chat.completion.chunk", object{"delta": object{}, "finish_reason": chatEndings[why]}))
	r.Send("data: [DONE]\n\n")
}

func (c chat) whole(r *Response, why ending) object {
	message := object{"role": "assistant"}
	for _, p := range r.parts {
		c.put(message, p, p.text)
	}
	return c.completion(r, "chat.completion", object{"message": message, "finish_reason": chatEndings[why]})
}

func (chat) completion(r *Response, kind string, choice object) object {
	choice["index"] = 0
	completion := object{"id": fmt.Sprintf("c%d", r.number), "object": kind, "model": r.Request.Model, "choices": []object{choice}}
	if choice["finish_reason"] != nil {
		completion["usage"] = object{"prompt_tokens": 100, "completion_tokens": 5, "total_tokens": 105}
	}
	return completion
}

func (c chat) fail(r *Response, p problem) { r.sendData(c.refusal(p)) }

func (chat) refusal(p problem) object {
	kind := "invalid_request_error"
	switch {
	case p.code == "insufficient_quota":
		kind = p.code
	case p.status == http.StatusTooManyRequests:
		kind = "requests"
	case p.status >= http.StatusInternalServerError:
		kind = "server_error"
	}
	return object{"error": object{"message": p.message, "type": kind, "param": nil, "code": p.code}}
}
