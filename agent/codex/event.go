package codex

import (
	"strings"
	"time"

	"github.com/clawguest/clawguest/agent/stream"
	"github.com/clawguest/clawguest/internal/capped"
	"github.com/clawguest/clawguest/internal/jsonscan"
)

// event holds the members of a line that matter, in either form.
type event struct {
	// kind is the type of an event of exec, and method that of app-server's.
	kind, method string
	thread       string
	// parent is the thread that a sub-agent's thread works for.
	parent  string
	version string
	// turnID names a turn, and rootTurnID the turn that a sub-agent's works for in the end.
	turnID, rootTurnID string
	// limitResetsAt is when the last of the plan's limits that are used up starts afresh, or zero.
	limitResetsAt time.Time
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
	// runsBwrap says that the command itself names bubblewrap.
	runsBwrap bool
	// subAgents are the threads that the item is about. subAgentError is the message of one that has failed, and failedSubAgent its thread.
	subAgents                     []string
	failedSubAgent, subAgentError string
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
		case "turnId":
			e.turnID = s.Text(stream.MaxWord)
		case "thread":
			e.readThread(s)
		case "turn":
			e.readTurn(s)
		case "item":
			e.readItem(s)
		case "error":
			e.readError(s)
		case "rateLimits":
			s.Object(func([]byte) { e.readLimit(s) })
		case "willRetry":
			e.willRetry = s.IsTrue()
		default:
			s.Skip()
		}
	})
}

// readLimit reads one of the plan's limits, or passes over any other value.
func (e *event) readLimit(s *jsonscan.Scanner) {
	var usedPercent float64
	var resetsAt time.Time
	s.Object(func(key []byte) {
		switch string(key) {
		case "usedPercent":
			usedPercent = s.Number()
		case "resetsAt":
			resetsAt = stream.ReadTime(s)
		default:
			s.Skip()
		}
	})
	if usedPercent >= 100 && resetsAt.After(e.limitResetsAt) {
		e.limitResetsAt = resetsAt
	}
}

func (e *event) readThread(s *jsonscan.Scanner) {
	s.Object(func(key []byte) {
		switch string(key) {
		case "id":
			e.thread = s.Text(stream.MaxWord)
		case "cliVersion":
			e.version = s.Text(stream.MaxWord)
		case "parentThreadId":
			e.parent = s.Text(stream.MaxWord)
		default:
			s.Skip()
		}
	})
}

func (e *event) readTurn(s *jsonscan.Scanner) {
	s.Object(func(key []byte) {
		switch string(key) {
		case "id":
			e.turnID = s.Text(stream.MaxWord)
		case "rootTurnId":
			e.rootTurnID = s.Text(stream.MaxWord)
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
		case "willRetry":
			e.willRetry = s.IsTrue()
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
		case "name", "tool", "kind":
			it.name = s.Text(stream.MaxWord)
		case "status":
			it.status = s.Text(stream.MaxWord)
		case "source":
			it.source = s.Text(stream.MaxWord)
		case "exit_code", "exitCode":
			it.exited = s.Peek() != 'n' // Only null starts so.
			it.exitCode = int(s.Number())
		case "command":
			it.runsBwrap = strings.Contains(it.arguments.ReadCommand(s), "bwrap")
		case "prompt":
			// A call that gives a sub-agent work has a prompt. One that only waits has null.
			s.SummedText(0, &it.arguments.Checksum)
		case "receiverThreadIds":
			s.Array(func() { it.subAgents = capped.Append(it.subAgents, s.Text(stream.MaxWord), stream.MaxItems) })
		case "agentThreadId":
			it.subAgents = []string{s.Text(stream.MaxWord)}
		case "agents_states":
			s.Object(func(thread []byte) { it.readSubAgentState(s, string(thread)) })
		case "input", "arguments", "changes", "query":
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

func (it *item) readSubAgentState(s *jsonscan.Scanner, thread string) {
	var status, message string
	s.Object(func(key []byte) {
		switch string(key) {
		case "status":
			status = s.Text(stream.MaxWord)
		case "message":
			message = s.Text(stream.MaxText)
		default:
			s.Skip()
		}
	})
	if status == "errored" {
		it.failedSubAgent, it.subAgentError = thread, message
	}
}
