package acp

import (
	"fmt"

	"github.com/clawguest/clawguest/agent/claude"
	"github.com/clawguest/clawguest/agent/codex"
	"github.com/clawguest/clawguest/agent/stream"
	"github.com/clawguest/clawguest/internal/jsonscan"
)

// update holds the members that matter of a session's update, or of the tool call in a request for permission.
type update struct {
	kind string
	// text is the start of a piece of a message.
	text string
	// status is that of a tool call or of a compaction.
	status string

	// state is a session's, and ending is there if that is "idle". child is the session of a sub-agent, which they are then about.
	state, child string
	ending       ending

	callID string
	call   details

	// threadStatus and codexError are Codex's extensions. codexError is nil if there is none.
	threadStatus string
	codexError   *codex.Error
}

// details is what updates say of a tool call. Each leaves out what has not changed, so any field may be zero.
type details struct {
	kind, name string
	// input is from rawInput, and title and locations stand in for it where an agent sends none.
	input, title stream.Arguments
	locations    uint32
	// terminal is the id of the terminal that shows the call's output.
	terminal string
	// content, rawOutput and printed are checksums of the three forms of a result.
	content, rawOutput, printed uint32
	exitCode                    int
	// readsAsDenial says that the result has Claude Code's words for a call that its own permissions deny.
	readsAsDenial bool
}

func (u *update) read(s *jsonscan.Scanner) { s.Object(func(key []byte) { u.readMember(s, key) }) }

func (u *update) readMember(s *jsonscan.Scanner, key []byte) {
	switch string(key) {
	case "sessionUpdate":
		u.kind = s.Text(stream.MaxWord)
	case "status":
		u.status = s.Text(stream.MaxWord)
	case "content":
		if s.Peek() == '[' {
			s.Array(func() { u.readContent(s) })
		} else {
			u.readContent(s)
		}
	case "sessionId":
		u.child = s.Text(maxID)
	case "state":
		if s.Peek() == '{' {
			s.Object(func(key []byte) { u.readState(s, key) })
		} else {
			u.readState(s, key)
		}
	case "stopReason", "usage", "error":
		u.readState(s, key)
	case "toolCallId":
		u.callID = s.Text(maxID)
	case "_meta":
		s.Object(func(key []byte) { u.readExtension(s, key) })
	default:
		u.call.readMember(s, key)
	}
}

func (u *update) readState(s *jsonscan.Scanner, key []byte) {
	if string(key) == "state" {
		u.state = s.Text(stream.MaxWord)
	} else {
		u.ending.readMember(s, key)
	}
}

// readContent reads a block of a message, or a part of a call's result.
func (u *update) readContent(s *jsonscan.Scanner) {
	s.Object(func(key []byte) {
		switch string(key) {
		case "text":
			u.text = s.Text(stream.MaxText)
		case "terminalId":
			u.call.terminal = s.Text(maxID)
		case "type", "_meta":
			s.Skip()
		default:
			u.call.content += s.Sum(s.Skip)
		}
	})
}

func (u *update) readExtension(s *jsonscan.Scanner, key []byte) {
	switch string(key) {
	case "terminal_output", "terminal_output_delta", "terminal_exit":
		s.Object(func(key []byte) { u.call.readOutcome(s, key) })
	case "codex":
		s.Object(func(key []byte) {
			switch {
			case string(key) == "threadStatus":
				s.Member("type", func() { u.threadStatus = s.Text(stream.MaxWord) })
			case string(key) == "error" && s.Peek() == '{':
				u.codexError = new(codex.ReadError(s))
			default:
				s.Skip()
			}
		})
	default:
		s.Skip()
	}
}

func (d *details) readMember(s *jsonscan.Scanner, key []byte) {
	switch string(key) {
	case "kind":
		d.kind = s.Text(stream.MaxWord)
	case "name":
		d.name = s.Text(stream.MaxWord)
	case "title":
		d.title.ReadCommand(s)
	case "locations":
		s.Array(func() { d.locations += s.Sum(s.Skip) })
	case "rawInput":
		d.readInput(s)
	case "rawOutput":
		d.readRawOutput(s)
	// The rest are a terminal's.
	case "terminalId":
		d.terminal = s.Text(maxID)
	case "output", "exitStatus":
		s.Object(func(key []byte) { d.readOutcome(s, key) })
	default:
		d.readOutcome(s, key)
	}
}

// readInput reads a call's arguments. Its command counts alone, since a description changes from call to call. null and {} are none.
func (d *details) readInput(s *jsonscan.Scanner) {
	present := s.Peek() == '"' || s.Peek() == '['
	whole := s.Sum(func() {
		s.Object(func(key []byte) {
			present = true
			if string(key) == "command" {
				d.input.ReadCommand(s)
			} else {
				s.Skip()
			}
		})
	})
	if present && d.input.Checksum == 0 {
		d.input.Checksum = whole
	}
}

func (d *details) readRawOutput(s *jsonscan.Scanner) {
	if s.Peek() == '"' {
		text := s.SummedText(stream.MaxText, &d.rawOutput)
		// This is how Claude Code words a command's failure. Any other text leaves the code as it is.
		_, _ = fmt.Sscanf(text, "Exit code %d", &d.exitCode)
		d.readsAsDenial = claude.IsDenial(text)
		return
	}
	d.rawOutput = s.Sum(func() {
		s.Object(func(key []byte) {
			if string(key) == "metadata" {
				s.Object(func(key []byte) { d.readExitCode(s, key) })
			} else {
				d.readExitCode(s, key)
			}
		})
	})
}

// readOutcome reads a member that may be a command's output or its exit code.
func (d *details) readOutcome(s *jsonscan.Scanner, key []byte) {
	if string(key) == "data" {
		s.SummedText(0, &d.printed)
	} else {
		d.readExitCode(s, key)
	}
}

func (d *details) readExitCode(s *jsonscan.Scanner, key []byte) {
	switch string(key) {
	case "exitCode", "exit_code", "exit":
		d.exitCode = stream.ReadCount(s)
	default:
		s.Skip()
	}
}
