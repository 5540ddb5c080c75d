package model

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
)

// google is the Gemini API's generateContent.
type google struct{}

func (google) parse(request *Request, r *http.Request) error {
	var wire struct {
		SystemInstruction struct{ Parts content }
		Contents          []struct {
			Role  string
			Parts []struct {
				Text             content
				FunctionCall     *struct{}
				FunctionResponse *struct {
					Response struct{ Output, Error content }
				}
			}
		}
		Tools []struct{ FunctionDeclarations []struct{ Name string } }
	}
	err := json.Unmarshal(request.Body, &wire)
	name, method, _ := strings.Cut(r.PathValue("call"), ":")
	request.Model, request.stream = name, method == "streamGenerateContent"
	if wire.SystemInstruction.Parts != "" {
		request.add("system", wire.SystemInstruction.Parts, false)
	}
	for _, m := range wire.Contents {
		var text content
		callsTools := false
		for _, p := range m.Parts {
			text, callsTools = text+p.Text, callsTools || p.FunctionCall != nil
			if result := p.FunctionResponse; result != nil {
				request.add("tool", result.Response.Output+result.Response.Error, false)
			}
		}
		if m.Role == "model" {
			request.add("assistant", text, callsTools)
		} else if text != "" {
			request.add("user", text, false)
		}
	}
	for _, group := range wire.Tools {
		for _, tool := range group.FunctionDeclarations {
			request.Tools = append(request.Tools, tool.Name)
		}
	}
	return err
}

func (google) begin(*Response)            {}
func (google) beginPart(*Response, *part) {}

// addToPart sends an empty text for a piece of a tool call, since this API sends a call whole.
func (g google) addToPart(r *Response, p *part, piece string) {
	if p.kind == toolPart {
		r.sendData(g.answer(r, "", &part{}))
	} else {
		r.sendData(g.answer(r, "", &part{kind: p.kind, text: piece}))
	}
}

func (g google) endPart(r *Response, p *part) {
	if p.kind == toolPart {
		r.sendData(g.answer(r, "", p))
	}
}

var googleEndings = [...]string{finished: "STOP", callsTool: "STOP", atOutputLimit: "MAX_TOKENS", filtered: "SAFETY"}

func (g google) end(r *Response, why ending) { r.sendData(g.answer(r, googleEndings[why])) }

func (g google) whole(r *Response, why ending) object {
	return g.answer(r, googleEndings[why], r.parts...)
}

func (google) answer(r *Response, finishReason string, parts ...*part) object {
	list := []object{}
	for _, p := range parts {
		if p.kind == toolPart {
			list = append(list, object{"functionCall": object{"id": p.id, "name": p.tool, "args": json.RawMessage(p.text)}})
		} else {
			list = append(list, object{"text": p.text, "thought": p.kind == reasoningPart})
		}
	}
	candidate := object{"index": 0, "content": object{"role": "model", "parts": list}}
	if finishReason != "" {
		candidate["finishReason"] = finishReason
	}
	return object{
		"candidates": []object{candidate}, "modelVersion": r.Request.Model, "responseId": fmt.Sprintf("r%d", r.number),
		"usageMetadata": object{"promptTokenCount": 100, "candidatesTokenCount": 5, "totalTokenCount": 105},
	}
}

func (g google) fail(r *Response, p problem) { r.sendData(g.refusal(p)) }

func (google) refusal(p problem) object {
	body := object{"code": p.status, "message": p.message, "status": p.code}
	if p.message == googleBadKey {
		body["details"] = []object{{"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": "API_KEY_INVALID", "domain": "googleapis.com"}}
	}
	return object{"error": body}
}
