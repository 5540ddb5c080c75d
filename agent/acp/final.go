package acp

import (
	"encoding/json"
	"slices"

	"github.com/clawguest/clawguest/agent/stream"
)

var (
	_ stream.Named    = Format{}
	_ stream.Amender  = Format{}
	_ stream.Replacer = Format{}
	_ stream.Ender    = (*decoder)(nil)
)

type object = map[string]any

// Protocols is part of [stream.Named].
func (Format) Protocols() []string { return []string{protocol} }

// FinalEvents answers each of the client's open requests with an error. From version 2 on a prompt is
// answered as soon as it is taken, so such a turn is ended by a change of state that has the same error.
func (d *decoder) FinalEvents(ending stream.Ending) (events []any) {
	requests := d.requests
	if len(requests) == 0 {
		requests = requestsIn(ending.Input, ending.Protocol == protocol)
	}
	for _, r := range requests {
		events = append(events, failRequest(r.id, ending))
	}
	if d.version < 2 {
		return events
	}
	for _, t := range ending.Awaited {
		if s := stateOf(t); s.taken {
			events = append(events, failSession(s.session, ending))
		}
	}
	return events
}

// ReplaceCancellation is part of [stream.Replacer].
func (Format) ReplaceCancellation(line []byte, ending stream.Ending) any {
	switch m := parse(line); {
	case m.isResponse() && m.ending.stopReason == "cancelled":
		return failRequest(m.id, ending)
	case m.update.kind == "state_update" && m.update.ending.stopReason == "cancelled":
		return failSession(m.session, ending)
	default:
		return nil
	}
}

func errorOf(ending stream.Ending) object {
	return object{"code": internalError, "message": ending.Text, "data": object{"class": ending.Failure.Class, "reason": ending.Failure.Reason}}
}

func failRequest(id string, ending stream.Ending) object {
	return object{"jsonrpc": "2.0", "id": json.RawMessage(id), "error": errorOf(ending)}
}

func failSession(session string, ending stream.Ending) object {
	update := object{"sessionUpdate": "state_update", "state": "idle", "stopReason": "error", "error": errorOf(ending)}
	return object{"jsonrpc": "2.0", "method": "session/update", "params": object{"sessionId": session, "update": update}}
}

// requestsIn returns the requests among lines that no agent has read, if those are expected to be this protocol's or show that they are.
func requestsIn(lines [][]byte, expected bool) (requests []request) {
	if !expected && !slices.ContainsFunc(lines, Format{}.Opens) {
		return nil
	}
	for _, line := range lines {
		if m := parse(line); m.isRPC && m.id != "" && m.method != "" {
			requests = append(requests, request{id: m.id})
		}
	}
	return requests
}

// ErrorPath is part of [stream.Amender].
func (Format) ErrorPath(line []byte) []string {
	m := parse(line)
	failure, path := m.ending.failure, []string{"error", "message"}
	if m.update.kind == "state_update" {
		failure, path = m.update.ending.failure, []string{"params", "update", "error", "message"}
	}
	if !m.isRPC || failure == nil {
		return nil
	}
	// The line does not say which adapter has printed it.
	for _, adapter := range []string{claudeAgent, codexAgent} {
		if !mayBeDeath((&decoder{agent: adapter}).modelError(failure)) {
			return nil
		}
	}
	return path
}
