package stream

import (
	"io"

	"github.com/clawguest/clawguest/agent/turns"
	"github.com/clawguest/clawguest/internal/jsonscan"
)

// How much of an event is kept.
const (
	maxWord  = 64
	maxText  = 512
	maxItems = 64
)

// event holds the members that matter of a line in any of the three formats. They come in any
// order, so all are read before the format is known. Its texts may hold task content, and never leave this package.
type event struct {
	// kind is the type of an event of Claude Code or of codex exec, and method that of app-server's.
	kind, subtype, method string
	// thread is the id of the session or thread.
	thread string
	// nested says that it comes from a sub-agent.
	nested  bool
	version string
	// items are the blocks of a message, or the items of a turn.
	items []item

	// text is an error's message, or the reply that ends a turn of Claude Code. details has the cause of a retry.
	text, details string
	// errorKind is the agent's broad word for an error, errorDetail its narrow one, and errorType the provider's.
	errorKind, errorDetail, errorType string
	httpStatus, attempt               int
	willRetry                         bool

	// ending is app-server's status of a turn, or Claude Code's terminal reason.
	ending, stopReason string
	isError            bool
	// structured says that the reply is data rather than text.
	structured bool
	// modelCalls and denials are Claude Code's counts for the turn.
	modelCalls, denials int
}

// item is a text, a tool call or a tool's result.
type item struct {
	kind, id, name, status, source string
	// opening is the start of its text or output, and output a checksum of all of that.
	opening string
	output  uint32
	// arguments is a checksum of a call's, and waits says that it is a command that sleeps.
	arguments uint32
	waits     bool
	isError   bool
	// exited says that there is an exitCode.
	exited   bool
	exitCode int
}

// decode reads one line, and reports whether it was JSON.
func (e *event) decode(s *jsonscan.Scanner, source io.Reader) bool {
	*e = event{items: e.items[:0]}
	s.Reset(source)
	s.Object(func(key []byte) { e.readMember(s, key) })
	return s.Finish() == nil
}

func (e *event) readMember(s *jsonscan.Scanner, key []byte) {
	switch string(key) {
	case "type":
		e.kind = s.Text(maxWord)
	case "subtype":
		e.subtype = s.Text(maxWord)
	case "method":
		e.method = s.Text(maxWord)
	case "session_id", "thread_id":
		e.thread = s.Text(maxWord)
	case "parent_tool_use_id":
		e.nested = s.Text(1) != ""
	case "claude_code_version":
		e.version = s.Text(maxWord)
	case "params":
		e.readParams(s)
	case "item":
		e.readItem(s)
	case "message":
		if s.Peek() == '{' {
			s.Member("content", func() { s.Array(func() { e.readItem(s) }) })
		} else {
			e.text = s.Text(maxText)
		}
	case "result":
		if s.Peek() == '{' {
			// The answer to thread/resume is all that names the thread's version.
			s.Member("thread", func() { e.readThread(s) })
		} else {
			e.text = s.Text(maxText)
		}
	case "error":
		e.readError(s)
	case "api_error":
		e.errorDetail = s.Text(maxWord)
	case "api_error_type":
		e.errorType = s.Text(maxWord)
	case "api_error_status", "error_status":
		e.httpStatus = readCount(s)
	case "attempt":
		e.attempt = readCount(s)
	case "terminal_reason":
		e.ending = s.Text(maxWord)
	case "stop_reason":
		e.stopReason = s.Text(maxWord)
	case "is_error":
		e.isError = s.IsTrue()
	case "structured_output":
		e.structured = s.Peek() != 'n'
		s.Skip()
	case "num_turns":
		e.modelCalls = readCount(s)
	case "permission_denials":
		s.Array(func() { e.denials++; s.Skip() })
	default:
		s.Skip()
	}
}

// readCount returns 0 for a number that no status or count can be.
func readCount(s *jsonscan.Scanner) int {
	if n := s.Number(); n > 0 && n < 1e6 {
		return int(n)
	}
	return 0
}

func (e *event) readParams(s *jsonscan.Scanner) {
	s.Object(func(key []byte) {
		switch string(key) {
		case "threadId":
			e.thread = s.Text(maxWord)
		case "thread":
			e.readThread(s)
		case "turn":
			e.readTurn(s)
		case "item":
			e.readItem(s)
		case "error":
			e.readError(s)
		case "willRetry":
			e.willRetry = s.IsTrue()
		default:
			s.Skip()
		}
	})
}

func (e *event) readThread(s *jsonscan.Scanner) {
	s.Object(func(key []byte) {
		switch string(key) {
		case "id":
			e.thread = s.Text(maxWord)
		case "cliVersion":
			e.version = s.Text(maxWord)
		case "parentThreadId":
			e.nested = s.Text(1) != ""
		default:
			s.Skip()
		}
	})
}

func (e *event) readTurn(s *jsonscan.Scanner) {
	s.Object(func(key []byte) {
		switch string(key) {
		case "status":
			e.ending = s.Text(maxWord)
		case "error":
			e.readError(s)
		case "items":
			s.Array(func() { e.readItem(s) })
		default:
			s.Skip()
		}
	})
}

// readError reads Claude Code's word, or Codex's object.
func (e *event) readError(s *jsonscan.Scanner) {
	if s.Peek() != '{' {
		e.errorKind = s.Text(maxWord)
		return
	}
	s.Object(func(key []byte) {
		switch string(key) {
		case "message":
			e.text = s.Text(maxText)
		case "additionalDetails":
			e.details = s.Text(maxText)
		case "codexErrorInfo":
			if s.Peek() != '{' {
				e.errorKind = s.Text(maxWord)
				return
			}
			s.Object(func(kind []byte) {
				e.errorKind = string(kind)
				s.Member("httpStatusCode", func() { e.httpStatus = readCount(s) })
			})
		default:
			s.Skip()
		}
	})
}

func (e *event) readItem(s *jsonscan.Scanner) {
	var it item
	s.Object(func(key []byte) {
		switch string(key) {
		case "type":
			it.kind = s.Text(maxWord)
		case "id", "tool_use_id":
			it.id = s.Text(maxWord)
		case "name", "tool":
			it.name = s.Text(maxWord)
		case "status":
			it.status = s.Text(maxWord)
		case "source":
			it.source = s.Text(maxWord)
		case "is_error":
			it.isError = s.IsTrue()
		case "exit_code", "exitCode":
			it.exited = s.Peek() != 'n'
			it.exitCode = int(s.Number())
		case "command":
			it.readCommand(s)
		case "input", "arguments", "changes":
			// A command's description changes from call to call, so the command alone counts.
			if all := s.Sum(func() { s.Member("command", func() { it.readCommand(s) }) }); it.arguments == 0 {
				it.arguments = all
			}
		case "text", "content", "aggregated_output", "aggregatedOutput", "contentItems", "result", "error":
			it.readOutput(s)
		default:
			s.Skip()
		}
	})
	if len(e.items) < maxItems {
		e.items = append(e.items, it)
	}
}

func (it *item) readCommand(s *jsonscan.Scanner) {
	it.waits = turns.Waits(s.SummedText(maxText, &it.arguments))
}

func (it *item) readOutput(s *jsonscan.Scanner) {
	if s.Peek() == '"' {
		it.opening = s.SummedText(maxText, &it.output)
	} else {
		it.output += s.Sum(s.Skip)
	}
}
