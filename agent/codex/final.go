package codex

import (
	"bytes"
	"cmp"
	"encoding/json"

	"github.com/clawguest/clawguest/agent/stream"
	"github.com/clawguest/clawguest/agent/turns"
	"github.com/clawguest/clawguest/internal/jsonscan"
)

// The names of the protocols. harness-server prints app-server's notifications, and takes no requests.
const (
	execProtocol      = "codex-exec"
	appServerProtocol = "codex-app-server"
	harnessProtocol   = "harness-server"
)

const (
	// internalError is JSON-RPC's code for a request that fails through no fault of its own.
	internalError = -32603
	// noID stands for a thread or a turn that never began.
	noID = "clawguest"
)

var (
	_ stream.Named   = Format{}
	_ stream.Amender = Format{}
	_ stream.Ender   = (*decoder)(nil)
)

type object = map[string]any

// Protocols is part of [stream.Named].
func (Format) Protocols() []string { return []string{execProtocol, appServerProtocol, harnessProtocol} }

// FinalEvents is part of [stream.Ender].
func (d *decoder) FinalEvents(ending stream.Ending) (events []any) {
	protocol, request := d.protocol(ending), openingRequest(ending.Input)
	switch {
	case len(ending.Awaited) == 0 && d.threads.Latest() != nil:
		return nil
	case protocol == execProtocol:
		return []any{object{"type": "turn.failed", "error": object{"message": ending.Text}}}
	case request != nil && (protocol == appServerProtocol || protocol == ""):
		return []any{object{"id": request, "error": object{"code": internalError, "message": ending.Text}}}
	case protocol != appServerProtocol && protocol != harnessProtocol:
		return nil
	}
	failure := object{"message": ending.Text, "codexErrorInfo": "other", "additionalDetails": nil}
	errorIn := func(thread, turn string) object {
		return object{"method": "error", "params": object{"error": failure, "willRetry": false, "threadId": cmp.Or(thread, noID), "turnId": cmp.Or(turn, noID)}}
	}
	if len(ending.Awaited) == 0 {
		return []any{errorIn(d.lastThread, "")}
	}
	for _, t := range ending.Awaited {
		s := stateOf(t)
		if protocol == harnessProtocol {
			// Centaur takes a failed turn/completed for a success if the turn has printed any answer.
			events = append(events, errorIn(s.thread, s.turnID))
			continue
		}
		turn := object{"id": cmp.Or(s.turnID, noID), "status": "failed", "error": failure, "items": []any{}, "itemsView": "notLoaded"}
		events = append(events, object{"method": "turn/completed", "params": object{"threadId": s.thread, "turn": turn}})
	}
	return events
}

// protocol returns the one that the reader expects. What has been printed outranks the command line.
func (d *decoder) protocol(ending stream.Ending) string {
	switch {
	case !ending.Recognised:
		return ending.Protocol
	case !d.appServer:
		return execProtocol
	case ending.Protocol == harnessProtocol, ending.Protocol == "" && d.translated:
		return harnessProtocol
	default:
		return appServerProtocol
	}
}

// openingRequest returns the id of app-server's request initialize, or nil if the input has none.
// Other protocols have a request of that name, which gives their version.
func openingRequest(input [][]byte) json.RawMessage {
	for _, line := range input {
		var request struct {
			ID     json.RawMessage
			Method string
			Params struct{ ClientInfo, ProtocolVersion json.RawMessage }
		}
		if json.Unmarshal(line, &request) == nil && request.Method == "initialize" && request.Params.ClientInfo != nil && request.Params.ProtocolVersion == nil {
			return request.ID
		}
	}
	return nil
}

// ErrorPath is part of [stream.Amender].
func (Format) ErrorPath(line []byte) []string {
	var d decoder
	var s jsonscan.Scanner
	s.Reset(bytes.NewReader(line))
	d.Decode(&s)
	switch e := &d.event; {
	case s.Finish() != nil, e.errorKind != "" && e.errorKind != "other", e.modelError() != (turns.ModelError{}):
		return nil
	case e.method == "error" && !e.willRetry, e.method == "turn/failed":
		return []string{"params", "error", "message"}
	case e.method == "turn/completed" && e.turnStatus == "failed":
		return []string{"params", "turn", "error", "message"}
	case e.kind == "turn.failed":
		return []string{"error", "message"}
	default:
		return nil
	}
}
