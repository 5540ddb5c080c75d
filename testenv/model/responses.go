package model

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"strings"
)

// responses is OpenAI's Responses API.
type responses struct{}

func (responses) parse(request *Request, _ *http.Request) error {
	var wire struct {
		Model        string
		Stream       bool
		Instructions content
		Input        []struct {
			Type, Role      string
			Content, Output content
		}
		Tools []struct{ Name, Type string }
	}
	err := json.Unmarshal(request.Body, &wire)
	request.Model, request.stream = wire.Model, wire.Stream
	if wire.Instructions != "" {
		request.add("system", wire.Instructions, false)
	}
	for _, item := range wire.Input {
		switch {
		case item.Role != "":
			request.add(item.Role, item.Content, false)
		case strings.HasSuffix(item.Type, "_call"):
			request.add("assistant", "", true)
		case strings.HasSuffix(item.Type, "_call_output"):
			request.add("tool", item.Output, false)
		}
	}
	for _, tool := range wire.Tools {
		request.Tools = append(request.Tools, cmp.Or(tool.Name, tool.Type))
	}
	return err
}

func (responses) response(r *Response, status string) object {
	return object{"id": fmt.Sprintf("resp_%d", r.number), "object": "response", "model": r.Request.Model, "status": status, "output": []object{}}
}

func (responses) item(p *part, status string) object {
	item := object{"id": "item_" + p.id, "status": status}
	texts := func(kind string) []object {
		if status != "completed" {
			return []object{}
		}
		return []object{{"type": kind, "text": p.text, "annotations": []object{}}}
	}
	switch p.kind {
	case textPart:
		maps.Copy(item, object{"type": "message", "role": "assistant", "content": texts("output_text")})
	case reasoningPart:
		maps.Copy(item, object{"type": "reasoning", "summary": texts("summary_text")})
	case toolPart:
		maps.Copy(item, object{"type": "function_call", "call_id": p.id, "name": p.tool, "arguments": p.text})
		if namespace, name, found := strings.Cut(p.tool, "."); found {
			item["namespace"], item["name"] = namespace, name
		}
	}
	return item
}

// partEvent sends an event about the last part.
func (responses) partEvent(r *Response, p *part, kind string, data object) {
	maps.Copy(data, object{"item_id": "item_" + p.id, "output_index": len(r.parts) - 1, "content_index": 0, "summary_index": 0})
	r.sendEvent("response."+kind, data)
}

func (d responses) begin(r *Response) {
	r.sendEvent("response.created", object{"response": d.response(r, "in_progress")})
}

func (d responses) beginPart(r *Response, p *part) {
	d.partEvent(r, p, "output_item.added", object{"item": d.item(p, "in_progress")})
	switch p.kind {
	case textPart:
		d.partEvent(r, p, "content_part.added", object{"part": object{"type": "output_text", "text": "", "annotations": []object{}}})
	case reasoningPart:
		d.partEvent(r, p, "reasoning_summary_part.added", object{"part": object{"type": "summary_text", "text": ""}})
	}
}

func (d responses) addToPart(r *Response, p *part, piece string) {
	kind := [...]string{textPart: "output_text", reasoningPart: "reasoning_summary_text", toolPart: "function_call_arguments"}[p.kind]
	d.partEvent(r, p, kind+".delta", object{"delta": piece})
}

func (d responses) endPart(r *Response, p *part) {
	d.partEvent(r, p, "output_item.done", object{"item": d.item(p, "completed")})
}

func (d responses) end(r *Response, why ending) {
	whole := d.whole(r, why)
	r.sendEvent(fmt.Sprint("response.", whole["status"]), object{"response": whole})
}

func (d responses) whole(r *Response, why ending) object {
	whole := d.response(r, "completed")
	if reason := map[ending]string{atOutputLimit: "max_output_tokens", filtered: "content_filter"}[why]; reason != "" {
		whole["status"], whole["incomplete_details"] = "incomplete", object{"reason": reason}
	}
	output := []object{}
	for _, p := range r.parts {
		output = append(output, d.item(p, "completed"))
	}
	whole["output"], whole["usage"] = output, object{"input_tokens": r.inputTokens, "output_tokens": 5, "total_tokens": r.inputTokens + 5}
	return whole
}

func (d responses) fail(r *Response, p problem) {
	failed := d.response(r, "failed")
	failed["error"] = object{"code": p.code, "message": p.message}
	r.sendEvent("response.failed", object{"response": failed})
}

func (responses) refusal(p problem) object { return chat{}.refusal(p) }
