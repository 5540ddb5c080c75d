package acp

import (
	"encoding/json"
	"strconv"
	"strings"

	"github.com/clawguest/clawguest/agent/stream"
	"github.com/clawguest/clawguest/internal/capped"
	"github.com/clawguest/clawguest/internal/jsonscan"
)

// maxID is how many bytes of an id are kept. The protocol sets no limit, and ids may differ only at their end.
const maxID = stream.MaxText

// message holds the members of a line that matter, in either direction.
type message struct {
	isRPC bool
	// id is in JSON, which keeps 1 and "1" apart. It is empty for a notification.
	id, method string
	// version is the protocol's, in initialize and its answer.
	version int
	// session is the one that the parameters or the result name.
	session string

	// These are from a request's parameters.

	// isCommand says that a prompt is a slash command.
	isCommand bool
	// target is the id of the request that is cancelled.
	target string
	// rejections are the ids of the options that deny a permission.
	rejections []string
	update     update

	// These are from a response.

	// describesAgent says that the result has a member that only the answer to initialize has.
	describesAgent          bool
	agentName, agentVersion string
	// option is the one that the client has chosen.
	option string
	ending ending
}

// ending says how a turn ended: in the answer to its prompt, or from version 2 on in a change of state.
type ending struct {
	stopReason string
	// calledModel says that tokens were used.
	calledModel bool
	// failure is nil unless there is an error.
	failure *rpcError
}

func (m *message) isInitialize() bool {
	return m.isRPC && m.id != "" && m.method == "initialize" && m.version > 0
}

func (m *message) isResponse() bool { return m.id != "" && m.method == "" }

func (m *message) read(s *jsonscan.Scanner) {
	*m = message{}
	s.Object(func(key []byte) {
		switch string(key) {
		case "jsonrpc":
			m.isRPC = s.Text(stream.MaxWord) == "2.0"
		case "id":
			m.id = readID(s)
		case "method":
			m.method = s.Text(stream.MaxWord)
		case "params":
			s.Object(func(key []byte) { m.readParameter(s, key) })
		case "result":
			s.Object(func(key []byte) { m.readResult(s, key) })
		case "error":
			m.ending.failure = readError(s)
		default:
			s.Skip()
		}
	})
}

// readID returns a request's id in JSON, or "" for a value that is none.
func readID(s *jsonscan.Scanner) string {
	switch first := s.Peek(); {
	case first == '"':
		quoted, _ := json.Marshal(s.Text(maxID)) // Any string can be marshalled.
		return string(quoted)
	case first == '-', first >= '0' && first <= '9':
		return strconv.FormatFloat(s.Number(), 'f', -1, 64)
	default:
		s.Skip()
		return ""
	}
}

func (m *message) readParameter(s *jsonscan.Scanner, key []byte) {
	switch string(key) {
	case "protocolVersion":
		m.version = stream.ReadCount(s)
	case "sessionId":
		m.session = s.Text(maxID)
	case "update", "toolCall":
		m.update.read(s)
	case "prompt":
		s.Array(func() { s.Member("text", func() { m.isCommand = s.Text(1) == "/" || m.isCommand }) })
	case "requestId":
		m.target = readID(s)
	case "subject":
		s.Object(func(key []byte) {
			if string(key) == "toolCall" {
				m.update.read(s)
			} else {
				m.update.readMember(s, key)
			}
		})
	case "options":
		s.Array(func() { m.readOption(s) })
	default:
		s.Skip()
	}
}

func (m *message) readOption(s *jsonscan.Scanner) {
	var id, kind string
	s.Object(func(key []byte) {
		switch string(key) {
		case "optionId":
			id = s.Text(maxID)
		case "kind":
			kind = s.Text(stream.MaxWord)
		default:
			s.Skip()
		}
	})
	if strings.HasPrefix(kind, "reject_") {
		m.rejections = capped.Append(m.rejections, id, stream.MaxItems)
	}
}

func (m *message) readResult(s *jsonscan.Scanner, key []byte) {
	switch string(key) {
	case "protocolVersion":
		m.version = stream.ReadCount(s)
	case "agentCapabilities", "authMethods":
		m.describesAgent = true
		s.Skip()
	case "agentInfo", "info":
		m.describesAgent = true
		s.Object(func(key []byte) {
			switch string(key) {
			case "name":
				m.agentName = s.Text(stream.MaxWord)
			case "version":
				m.agentVersion = strings.TrimPrefix(s.Text(stream.MaxWord), "v")
			default:
				s.Skip()
			}
		})
	case "sessionId":
		m.session = s.Text(maxID)
	case "outcome":
		s.Member("optionId", func() { m.option = s.Text(maxID) })
	default:
		m.ending.readMember(s, key)
	}
}

func (e *ending) readMember(s *jsonscan.Scanner, key []byte) {
	switch string(key) {
	case "stopReason":
		e.stopReason = s.Text(stream.MaxWord)
	case "usage":
		s.Member("totalTokens", func() { e.calledModel = s.Number() > 0 })
	case "error":
		e.failure = readError(s)
	default:
		s.Skip()
	}
}
