package claude

import (
	"github.com/clawguest/clawguest/agent/stream"
	"github.com/clawguest/clawguest/internal/jsonscan"
)

// event holds the members of a line that matter.
type event struct {
	kind, subtype string
	sessionID     string
	version       string
	// fromSubAgent says that the event has a parent tool call.
	fromSubAgent bool
	// blocks is the content of a message.
	blocks []block

	// errorKind is Claude Code's broad word for an error, errorDetail its narrow one, and errorType the provider's.
	errorKind, errorDetail, errorType string
	httpStatus, attempt               int

	// The rest is from the result that ends a turn. text is the reply, or the error's message.
	text                       string
	terminalReason, stopReason string
	isError                    bool
	// structured says that the reply is data rather than text.
	structured          bool
	modelCalls, denials int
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
		e.fromSubAgent = s.Text(1) != ""
	case "claude_code_version":
		e.version = s.Text(stream.MaxWord)
	case "message":
		s.Member("content", func() { s.Array(func() { e.readBlock(s) }) })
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
	case "result":
		e.text = s.Text(stream.MaxText)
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
