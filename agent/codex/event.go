package codex

import (
	"github.com/clawguest/clawguest/agent/stream"
	"github.com/clawguest/clawguest/internal/jsonscan"
)

// event holds the members of a line that matter, in either form.
type event struct {
	// kind is the type of an event of exec, and method that of app-server's.
	kind, method string
	thread       string
	// subAgent says that the thread has a parent.
	subAgent bool
	version  string
	// turnStatus says how a turn ended.
	turnStatus string
	items      []item

	// message is an error's, and details has the cause of a retry.
	message, details string
	// errorKind is Codex's word for the error.
	errorKind  string
	httpStatus int
	willRetry  bool
}

// item is a part of a turn, such as a message or a tool call.
type item struct {
	kind, id, name, status, source string
	arguments                      stream.Arguments
	output                         stream.Output
	// exited says that there is an exitCode.
	exited   bool
	exitCode int
}

func (e *event) readMember(s *jsonscan.Scanner, key []byte) {
	switch string(key) {
	case "method":
		e.method = s.Text(stream.MaxWord)
	case "params":
		e.readParams(s)
	case "result":
		// The answer to thread/resume is all that names a resumed thread's version.
		s.Member("thread", func() { e.readThread(s) })
	// The rest are exec's.
	case "type":
		e.kind = s.Text(stream.MaxWord)
	case "thread_id":
		e.thread = s.Text(stream.MaxWord)
	case "item":
		e.readItem(s)
	case "message":
		e.message = s.Text(stream.MaxText)
	case "error":
		e.readError(s)
	default:
		s.Skip()
	}
}

func (e *event) readParams(s *jsonscan.Scanner) {
	s.Object(func(key []byte) {
		switch string(key) {
		case "threadId":
			e.thread = s.Text(stream.MaxWord)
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
			e.thread = s.Text(stream.MaxWord)
		case "cliVersion":
			e.version = s.Text(stream.MaxWord)
		case "parentThreadId":
			e.subAgent = s.Text(1) != ""
		default:
			s.Skip()
		}
	})
}

func (e *event) readTurn(s *jsonscan.Scanner) {
	s.Object(func(key []byte) {
		switch string(key) {
		case "status":
			e.turnStatus = s.Text(stream.MaxWord)
		case "error":
			e.readError(s)
		case "items":
			s.Array(func() { e.readItem(s) })
		default:
			s.Skip()
		}
	})
}

func (e *event) readError(s *jsonscan.Scanner) {
	s.Object(func(key []byte) {
		switch string(key) {
		case "message":
			e.message = s.Text(stream.MaxText)
		case "additionalDetails":
			e.details = s.Text(stream.MaxText)
		case "codexErrorInfo":
			e.readErrorInfo(s)
		default:
			s.Skip()
		}
	})
}

// readErrorInfo reads either a word, or an object whose one key is the word.
func (e *event) readErrorInfo(s *jsonscan.Scanner) {
	if s.Peek() != '{' {
		e.errorKind = s.Text(stream.MaxWord)
		return
	}
	s.Object(func(kind []byte) {
		e.errorKind = string(kind)
		s.Member("httpStatusCode", func() { e.httpStatus = stream.ReadCount(s) })
	})
}

func (e *event) readItem(s *jsonscan.Scanner) {
	var it item
	s.Object(func(key []byte) {
		switch string(key) {
		case "type":
			it.kind = s.Text(stream.MaxWord)
		case "id":
			it.id = s.Text(stream.MaxWord)
		case "name", "tool":
			it.name = s.Text(stream.MaxWord)
		case "status":
			it.status = s.Text(stream.MaxWord)
		case "source":
			it.source = s.Text(stream.MaxWord)
		case "exit_code", "exitCode":
			it.exited = s.Peek() != 'n' // Only null starts so.
			it.exitCode = int(s.Number())
		case "command":
			it.arguments.ReadCommand(s)
		case "input", "arguments", "changes":
			it.arguments.Read(s)
		case "text", "content", "aggregated_output", "aggregatedOutput", "contentItems", "result", "error":
			it.output.Read(s)
		default:
			s.Skip()
		}
	})
	if len(e.items) < stream.MaxItems {
		e.items = append(e.items, it)
	}
}
