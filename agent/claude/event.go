package claude

import (
	"strings"
	"time"

	"github.com/clawguest/clawguest/agent/stream"
	"github.com/clawguest/clawguest/internal/jsonscan"
)

// event holds the members of a line that matter.
type event struct {
	kind, subtype string
	sessionID     string
	version       string
	// parentCall is the tool call that a sub-agent's event, or a tool's heartbeat, belongs to.
	parentCall string
	// call is the tool call that a notice or a request is about.
	call string
	// piece is the type of a piece of a reply, and request the subtype of a request to the reader.
	piece, request string
	task           task
	// rejected says that the permissions turned down the call whose result this is.
	rejected bool
	// blocks is the content of a message.
	blocks []block

	// errorKind is Claude Code's broad word for an error, errorDetail its narrow one, and errorType the provider's.
	errorKind, errorDetail, errorType string
	httpStatus, attempt               int
	// limitReached says that the plan's usage limit has been reached, and limitResetsAt is when that ends, or zero.
	limitReached  bool
	limitResetsAt time.Time

	// The rest is from the result that ends a turn. text is the reply, or the error's message.
	text                       string
	terminalReason, stopReason string
	isError                    bool
	// structured says that the reply is data rather than text.
	structured          bool
	modelCalls, denials int
	// origin says what began the turn, if no prompt did.
	origin string
	// startupFailure is why Claude Code refuses to start.
	startupFailure string
	// subAgentsKilled counts those that Claude Code has stopped unasked, in all its turns.
	// countsSubAgents says that the release gives that count.
	subAgentsKilled int
	countsSubAgents bool
}

// cancelled reports whether a result is that of a turn which someone interrupted.
func (e *event) cancelled() bool { return strings.HasPrefix(e.terminalReason, "aborted") }

// failed reports whether a result is an error.
func (e *event) failed() bool { return e.isError || strings.HasPrefix(e.subtype, "error") }

// task is what an event says of a sub-agent or a background job.
type task struct {
	id, kind, status string
	// ambient says that it is housekeeping, and no part of the work.
	ambient bool
}

// block is a text, a tool call or a tool's result.
type block struct {
	kind, id, name string
	arguments      stream.Arguments
	output         stream.Output
	isError        bool
}

func (e *event) readMember(s *jsonscan.Scanner, key []byte) {
	switch string(key) {
	case "type":
		e.kind = s.Text(stream.MaxWord)
	case "subtype":
		e.subtype = s.Text(stream.MaxWord)
	case "session_id":
		e.sessionID = s.Text(stream.MaxWord)
	case "parent_tool_use_id":
		e.parentCall = s.Text(stream.MaxWord)
	case "tool_use_id":
		e.call = s.Text(stream.MaxWord)
	case "event":
		s.Member("type", func() { e.piece = s.Text(stream.MaxWord) })
	case "request", "subagent_retry", "patch", "rate_limit_info", "usage_limit":
		e.readNested(s, string(key))
	case "task_id", "agent_id":
		e.task.id = s.Text(stream.MaxWord)
	case "task_type":
		e.task.kind = s.Text(stream.MaxWord)
	case "status":
		e.task.status = s.Text(stream.MaxWord)
	case "ambient":
		e.task.ambient = s.IsTrue()
	case "tool_result_meta":
		s.Array(func() {
			s.Member("permission_decision", func() { s.Member("decision", func() { e.rejected = s.Text(stream.MaxWord) == "reject" }) })
		})
	case "claude_code_version":
		e.version = s.Text(stream.MaxWord)
	case "message":
		s.Object(func(key []byte) {
			switch string(key) {
			case "content":
				s.Array(func() { e.readBlock(s) })
			case "stop_reason":
				e.stopReason = s.Text(stream.MaxWord)
			default:
				s.Skip()
			}
		})
	case "error":
		e.errorKind = s.Text(stream.MaxWord)
	case "api_error":
		e.errorDetail = s.Text(stream.MaxWord)
	case "api_error_type":
		e.errorType = s.Text(stream.MaxWord)
	case "api_error_status", "error_status":
		e.httpStatus = stream.ReadCount(s)
	case "attempt":
		e.attempt = stream.ReadCount(s)
	default:
		e.readResultMember(s, key)
	}
}

// readNested reads the members that matter of an object inside the event.
func (e *event) readNested(s *jsonscan.Scanner, object string) {
	s.Object(func(key []byte) {
		switch object + "." + string(key) {
		case "request.subtype":
			e.request = s.Text(stream.MaxWord)
		case "request.tool_use_id":
			e.call = s.Text(stream.MaxWord)
		case "subagent_retry.agent_id":
			e.task.id = s.Text(stream.MaxWord)
		case "subagent_retry.attempt":
			e.attempt = stream.ReadCount(s)
		case "subagent_retry.error_status":
			e.httpStatus = stream.ReadCount(s)
		case "subagent_retry.error_category":
			e.errorKind = s.Text(stream.MaxWord)
		case "patch.status":
			e.task.status = s.Text(stream.MaxWord)
		case "rate_limit_info.status":
			e.limitReached = s.Text(stream.MaxWord) == "rejected"
		case "rate_limit_info.resetsAt":
			e.limitResetsAt = stream.ReadTime(s)
		case "usage_limit.resets_at":
			e.limitReached, e.limitResetsAt = true, stream.ReadTime(s)
		default:
			s.Skip()
		}
	})
}

// readResultMember reads a member of the event that ends a turn.
func (e *event) readResultMember(s *jsonscan.Scanner, key []byte) {
	switch string(key) {
	case "result":
		e.text = s.Text(stream.MaxText)
	case "origin":
		s.Member("kind", func() { e.origin = s.Text(stream.MaxWord) })
	case "startup_failure_reason":
		e.startupFailure = s.Text(stream.MaxWord)
	case "subagent_stats":
		e.countsSubAgents = true
		s.Member("killed", func() { s.Member("system", func() { e.subAgentsKilled = stream.ReadCount(s) }) })
	case "terminal_reason":
		e.terminalReason = s.Text(stream.MaxWord)
	case "stop_reason":
		e.stopReason = s.Text(stream.MaxWord)
	case "is_error":
		e.isError = s.IsTrue()
	case "structured_output":
		e.structured = s.Peek() != 'n' // Only null starts so.
		s.Skip()
	case "num_turns":
		e.modelCalls = stream.ReadCount(s)
	case "permission_denials":
		s.Array(func() {
			e.denials++
			s.Skip()
		})
	default:
		s.Skip()
	}
}

func (e *event) readBlock(s *jsonscan.Scanner) {
	var b block
	s.Object(func(key []byte) {
		switch string(key) {
		case "type":
			b.kind = s.Text(stream.MaxWord)
		case "id", "tool_use_id":
			b.id = s.Text(stream.MaxWord)
		case "name":
			b.name = s.Text(stream.MaxWord)
		case "is_error":
			b.isError = s.IsTrue()
		case "input":
			b.arguments.Read(s)
		case "text", "content":
			b.output.Read(s)
		default:
			s.Skip()
		}
	})
	if len(e.blocks) < stream.MaxItems {
		e.blocks = append(e.blocks, b)
	}
}
