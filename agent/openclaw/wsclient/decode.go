package wsclient

import (
	"cmp"
	"io"
	"strings"

	"github.com/clawguest/clawguest/agent/turns"
	"github.com/clawguest/clawguest/internal/jsonscan"
)

// ErrMalformed says that a frame is not JSON. The connection is still usable.
var ErrMalformed = jsonscan.ErrMalformed

// frame is an event or the response to a request.
type frame struct {
	Event
	// kind is "event" or "res".
	kind string
	id   string
	ok   bool
	// code and detail are those of a refusal.
	code, detail string
}

// Decoder turns frames into events, in memory that does not grow with a frame's
// size. The zero value is ready for use.
type Decoder struct{ s jsonscan.Scanner }

// Decode reads r to its end as one frame.
func (d *Decoder) Decode(r io.Reader) (Event, error) {
	f, err := d.frame(r)
	return f.Event, err
}

func (d *Decoder) frame(r io.Reader) (frame, error) {
	var f frame
	s := &d.s
	s.Reset(r)
	s.Object(func(key []byte) {
		switch string(key) {
		case "type":
			f.kind = s.Text(maxWord)
		case "id":
			f.id = s.Text(maxWord)
		case "ok":
			f.ok = s.IsTrue()
		case "event":
			f.Name = s.Text(maxWord)
		case "payload":
			f.readPayload(s)
		case "error":
			f.readRefusal(s)
		default:
			s.Skip()
		}
	})
	if err := s.Finish(); err != nil {
		return frame{}, err
	}
	return f, nil
}

func (f *frame) readRefusal(s *jsonscan.Scanner) {
	s.Object(func(key []byte) {
		switch string(key) {
		case "code":
			f.code = s.Text(maxWord)
		case "details":
			s.Member("code", func() { f.detail = s.Text(maxWord) })
		default:
			s.Skip()
		}
	})
}

func (e *Event) readPayload(s *jsonscan.Scanner) {
	s.Object(func(key []byte) {
		switch string(key) {
		case "sessionKey":
			e.Session = s.Text(maxID)
		case "runId":
			e.Run = s.Text(maxID)
		case "isHeartbeat":
			e.Heartbeat = s.IsTrue()
		case "stream":
			e.Stream = s.Text(maxWord)
		case "state":
			e.State = s.Text(maxWord)
		case "reason":
			e.Reason = s.Text(maxWord)
		case "stopReason":
			e.Ending.StopReason = s.Text(maxWord)
		case "errorMessage":
			e.Ending.Error = s.Text(maxText)
		case "errorKind":
			e.Ending.Kind = s.Text(maxWord)
		case "data":
			s.Object(func(key []byte) { e.readData(s, key) })
		case "message":
			e.Message.read(s)
		case "messages":
			s.Array(func() {
				var next Message
				next.read(s)
				next.Origin = cmp.Or(next.Origin, e.Message.Origin)
				if next.Role != "system" {
					e.Message = next
				}
			})
		case "messageSeq":
			e.Message.First = s.Number() == 1
		case "sessions":
			s.Array(func() { e.readSession(s) })
		default:
			s.Skip()
		}
	})
}

func (e *Event) readData(s *jsonscan.Scanner, key []byte) {
	switch string(key) {
	case "phase":
		e.Phase = s.Text(maxWord)
	case "reason":
		e.Reason = s.Text(maxWord)
	case "delayMs":
		e.RetryDelayMS = s.Number()

	case "aborted":
		e.Ending.Aborted = s.IsTrue()
	case "stopReason":
		e.Ending.StopReason = s.Text(maxWord)
	case "status":
		e.Ending.Status = s.Text(maxWord)
	case "timeoutPhase":
		e.Ending.TimeoutPhase = s.Text(maxWord)
	case "error":
		e.Ending.Error = s.Text(maxText)
	case "errorObservation":
		s.Member("failoverReason", func() { e.Ending.Kind = s.Text(maxWord) })

	case "fallbackStepFinalOutcome":
		e.Fallback.Outcome = s.Text(maxWord)
	case "fallbackStepFromModel":
		e.Fallback.From = s.Text(maxText)
	case "fallbackStepToModel":
		e.Fallback.To = s.Text(maxText)
	case "fallbackStepFromFailureReason":
		e.Fallback.Reason = s.Text(maxWord)
	case "fallbackStepFromFailureDetail":
		e.Fallback.Detail = s.Text(maxText)

	case "name":
		e.Tool.Name = s.Text(maxWord)
	case "toolCallId":
		e.Tool.Call = s.Text(maxText)
	case "args":
		e.Tool.Arguments = s.Sum(func() { e.Tool.readArguments(s) })
	case "isError":
		e.Tool.IsError = s.IsTrue()
	case "result":
		e.Tool.readResult(s)
	default:
		s.Skip()
	}
}

// recoveryOpening begins the gateway's own prompt. Before 2026.9.6 nothing else marks it.
const recoveryOpening = "[System] Your previous turn was interrupted"

func (m *Message) read(s *jsonscan.Scanner) {
	var opening, kind, source string
	s.Object(func(key []byte) {
		switch string(key) {
		case "role":
			m.Role = s.Text(maxWord)
		case "stopReason":
			m.StopReason = s.Text(maxWord)
		case "errorMessage":
			m.Error = s.Text(maxText)
		case "timestamp":
			m.AtMS = int64(s.Number())
		case "content":
			opening = readOpening(s)
		case "provenance":
			s.Object(func(key []byte) {
				switch string(key) {
				case "kind":
					kind = s.Text(maxWord)
				case "sourceTool":
					source = s.Text(maxWord)
				default:
					s.Skip()
				}
			})
		default:
			s.Skip()
		}
	})
	switch {
	case m.Role != "user":
	case source == "main_session_restart_recovery", strings.HasPrefix(opening, recoveryOpening):
		m.Origin = turns.FromRecovery
	case kind == "internal_system", kind == "inter_session":
		m.Origin = turns.FromAgent
	default:
		m.Origin = turns.FromClient
	}
}

// readOpening returns the start of a message's content, which is a string or a list of parts.
func readOpening(s *jsonscan.Scanner) (opening string) {
	if s.Peek() != '[' {
		return s.Text(maxText)
	}
	first := true
	s.Array(func() {
		if first {
			s.Member("text", func() { opening = s.Text(maxText) })
		} else {
			s.Skip()
		}
		first = false
	})
	return opening
}

func (e *Event) readSession(s *jsonscan.Scanner) {
	var session Session
	s.Object(func(key []byte) {
		switch string(key) {
		case "key":
			session.Key = s.Text(maxID)
		case "hasActiveRun":
			session.Active = s.IsTrue()
		case "status":
			session.Status = s.Text(maxWord)
		case "abortedLastRun":
			session.Aborted = s.IsTrue()
		case "startedAt":
			session.StartedMS = int64(s.Number())
		default:
			s.Skip()
		}
	})
	if session.Key != "" && len(e.Sessions) < maxSessions {
		e.Sessions = append(e.Sessions, session)
	}
}
