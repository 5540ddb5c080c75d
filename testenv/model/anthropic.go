package model

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
)

// anthropic is Anthropic's Messages API.
type anthropic struct{}

func (anthropic) parse(request *Request, _ *http.Request) error {
	var wire struct {
		Model    string
		Stream   bool
		System   content
		Messages []struct {
			Role    string
			Content json.RawMessage
		}
		Tools []struct{ Name string }
	}
	err := json.Unmarshal(request.Body, &wire)
	request.Model, request.stream = wire.Model, wire.Stream
	if wire.System != "" {
		request.add("system", wire.System, false)
	}
	for _, m := range wire.Messages {
		var blocks []struct {
			Type    string
			Content content
		}
		// Content that is a string has no blocks.
		_ = json.Unmarshal(m.Content, &blocks)
		callsTools := false
		for _, block := range blocks {
			callsTools = callsTools || block.Type == "tool_use"
			if block.Type == "tool_result" {
				request.add("tool", block.Content, false)
			}
		}
		var text content
		if err := json.Unmarshal(m.Content, &text); err != nil {
			return err
		}
		if m.Role == "assistant" || strings.TrimSpace(string(text)) != "" {
			request.add(m.Role, text, callsTools)
		}
	}
	for _, tool := range wire.Tools {
		request.Tools = append(request.Tools, tool.Name)
	}
	return err
}

func (anthropic) message(r *Response) object {
	return object{
		"id": fmt.Sprintf("msg_%d", r.number), "type": "message", "role": "assistant", "model": r.Request.Model,
		"content": []object{}, "stop_reason": nil, "stop_sequence": nil, "usage": object{"input_tokens": r.inputTokens, "output_tokens": 5},
	}
}

func (anthropic) block(p *part) object {
	switch p.kind {
	case reasoningPart:
		return object{"type": "thinking", "thinking": p.text, "signature": "c2NyaXB0ZWQ="}
	case toolPart:
		return object{"type": "tool_use", "id": "toolu_" + p.id, "name": p.tool, "input": json.RawMessage(cmp.Or(p.text, "{}"))}
	default:
		return object{"type": "text", "text": p.text}
	}
}

func (a anthropic) begin(r *Response) { r.sendEvent("message_start", object{"message": a.message(r)}) }

func (a anthropic) beginPart(r *Response, p *part) {
	r.sendEvent("content_block_start", object{"index": len(r.parts) - 1, "content_block": a.block(p)})
}

func (anthropic) addToPart(r *Response, p *part, piece string) {
	delta := [...]object{
		textPart:      {"type": "text_delta", "text": piece},
		reasoningPart: {"type": "thinking_delta", "thinking": piece},
		toolPart:      {"type": "input_json_delta", "partial_json": piece},
	}[p.kind]
	r.sendEvent("content_block_delta", object{"index": len(r.parts) - 1, "delta": delta})
}

func (anthropic) endPart(r *Response, _ *part) {
	r.sendEvent("content_block_stop", object{"index": len(r.parts) - 1})
}

var anthropicEndings = [...]string{finished: "end_turn", callsTool: "tool_use", atOutputLimit: "max_tokens", filtered: "refusal"}

func (anthropic) end(r *Response, why ending) {
	r.sendEvent("message_delta", object{"delta": object{"stop_reason": anthropicEndings[why], "stop_sequence": nil}, "usage": object{"output_tokens": 5}})
	r.sendEvent("message_stop", object{})
}

func (a anthropic) whole(r *Response, why ending) object {
	message, blocks := a.message(r), []object{}
	for _, p := range r.parts {
		blocks = append(blocks, a.block(p))
	}
	message["content"], message["stop_reason"] = blocks, anthropicEndings[why]
	return message
}

func (a anthropic) fail(r *Response, p problem) { r.sendEvent("error", a.refusal(p)) }

func (anthropic) refusal(p problem) object {
	return object{"type": "error", "error": object{"type": p.code, "message": p.message}, "request_id": "req_scripted"}
}
