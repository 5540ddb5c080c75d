package acp_test

// This file has the lines that tests put conversations together from. Each starts with its direction, as in a transcript.

import (
	"fmt"

	"github.com/clawguest/clawguest/testenv/replay"
)

func fromClient(format string, args ...any) string {
	return `> {"jsonrpc":"2.0",` + fmt.Sprintf(format, args...) + "}"
}

func fromAgent(format string, args ...any) string {
	return `< {"jsonrpc":"2.0",` + fmt.Sprintf(format, args...) + "}"
}

func opening(version int, agent string) []string {
	return []string{
		fromClient(`"id":0,"method":"initialize","params":{"protocolVersion":%d}`, version),
		fromAgent(`"id":0,"result":{"protocolVersion":%d,%q:{"name":%q,"version":"3.2.1"}}`, version, map[int]string{1: "agentInfo", 2: "info"}[version], agent),
	}
}

// connect opens a conversation with an agent that nothing is known of.
func connect(version int) *replay.Replay { return replay.New().Converse(opening(version, "novel")...) }

func prompt(id int, session string) string {
	return fromClient(`"id":%d,"method":"session/prompt","params":{"sessionId":%q,"prompt":[{"type":"text","text":"Go."}]}`, id, session)
}

func cancel(session string) string {
	return fromClient(`"method":"session/cancel","params":{"sessionId":%q}`, session)
}

func stop(id int, reason string) string {
	return fromAgent(`"id":%d,"result":{"stopReason":%q}`, id, reason)
}
func taken(id int) string                { return fromAgent(`"id":%d,"result":{"messageId":"m"}`, id) }
func fail(id int, failure string) string { return fromAgent(`"id":%d,"error":%s`, id, failure) }

func update(session, kind, members string) string {
	return fromAgent(`"method":"session/update","params":{"sessionId":%q,"update":{"sessionUpdate":%q,%s}}`, session, kind, members)
}

func say(session, text string) string {
	return update(session, "agent_message_chunk", fmt.Sprintf(`"content":{"type":"text","text":%q}`, text))
}

func state(session, members string) string {
	return update(session, "state_update", `"state":`+members)
}

func subAgent(parent, child, state string) string {
	return update(parent, "subagent_update", fmt.Sprintf(`"sessionId":%q,"state":%s`, child, state))
}

// calls is a whole tool call whose arguments come after it has been announced.
func calls(session, kind, status, command string) []string {
	return []string{
		update(session, "tool_call", fmt.Sprintf(`"toolCallId":"c","title":"A tool","kind":%q,"status":"pending","rawInput":{}`, kind)),
		update(session, "tool_call_update", fmt.Sprintf(`"toolCallId":"c","status":"in_progress","rawInput":{"command":%q}`, command)),
		update(session, "tool_call_update", fmt.Sprintf(`"toolCallId":"c","status":%q,"content":[{"type":"content","content":{"type":"text","text":"So."}}]`, status)),
	}
}

func ask(id int, session, method string) string {
	return fromAgent(`"id":%d,"method":%q,"params":{"sessionId":%q}`, id, method, session)
}

func askPermission(id int, session, call string) string {
	return fromAgent(`"id":%d,"method":"session/request_permission","params":{"sessionId":%q,"toolCall":{"toolCallId":%q,"title":"make"},`+
		`"options":[{"optionId":"yes","kind":"allow_once"},{"optionId":"no","kind":"reject_once"}]}`, id, session, call)
}

func choose(id int, option string) string {
	return fromClient(`"id":%d,"result":{"outcome":{"outcome":"selected","optionId":%q}}`, id, option)
}
