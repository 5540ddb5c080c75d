package claude

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"

	"github.com/google/uuid"

	"github.com/clawguest/clawguest/agent/stream"
	"github.com/clawguest/clawguest/agent/turns"
	"github.com/clawguest/clawguest/internal/jsonscan"
)

// protocol is the name of the lines that `--output-format stream-json` prints.
const protocol = "claude"

var (
	_ stream.Named   = Format{}
	_ stream.Amender = Format{}
	_ stream.Ender   = (*decoder)(nil)
)

type object = map[string]any

// Protocols is part of [stream.Named].
func (Format) Protocols() []string { return []string{protocol} }

// FinalEvents returns a result of the Agent SDK's type SDKResultError. Its counts are 0, since only Claude Code knew them.
func (d *decoder) FinalEvents(ending stream.Ending) []any {
	ours := ending.Recognised || ending.Protocol == protocol || ending.Protocol == "" && slices.ContainsFunc(ending.Input, isInput)
	answered := len(ending.Awaited) == 0 && (d.threads.Latest() != nil || d.refusedInResult)
	if !ours || answered {
		return nil
	}
	return []any{object{
		"type": "result", "subtype": "error_during_execution", "is_error": true, "errors": []string{ending.Text},
		"session_id": cmp.Or(d.sessionID, uuid.NewString()), "uuid": uuid.NewString(),
		"duration_ms": 0, "duration_api_ms": 0, "num_turns": 0, "stop_reason": nil, "total_cost_usd": 0,
		"modelUsage": object{}, "permission_denials": []any{},
		"usage": object{
			"input_tokens": 0, "output_tokens": 0, "cache_creation_input_tokens": 0, "cache_read_input_tokens": 0,
			"cache_creation":        object{"ephemeral_1h_input_tokens": 0, "ephemeral_5m_input_tokens": 0},
			"server_tool_use":       object{"web_search_requests": 0, "web_fetch_requests": 0},
			"output_tokens_details": object{"thinking_tokens": 0},
			"service_tier":          "standard", "speed": "standard", "inference_geo": "", "iterations": []any{}, "fallback_credit": nil,
		},
	}}
}

// isInput reports whether a line is a prompt or a request of the kind that Claude Code reads.
func isInput(line []byte) bool {
	var input struct {
		Type    string
		Message struct{ Role string }
		Request struct{ Subtype string }
	}
	return json.Unmarshal(line, &input) == nil &&
		(input.Type == "user" && input.Message.Role == "user" || input.Type == "control_request" && input.Request.Subtype != "")
}

// ErrorPath is part of [stream.Amender].
func (Format) ErrorPath(line []byte) []string {
	var d decoder
	var s jsonscan.Scanner
	s.Reset(bytes.NewReader(line))
	d.Decode(&s)
	switch e := &d.event; {
	case s.Finish() != nil, e.kind != "result", !e.failed(), e.cancelled(), e.startupFailure != "", e.modelError() != (turns.ModelError{}):
		return nil
	case e.text != "":
		return []string{"result"}
	default:
		return []string{"errors", "0"}
	}
}
