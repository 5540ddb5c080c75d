package wsclient

import (
	"cmp"
	"io"
	"strings"

	"github.com/clawguest/clawguest/internal/turns"
)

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
type Decoder struct{ s scanner }

// Decode reads r to its end as one frame.
func (d *Decoder) Decode(r io.Reader) (Event, error) {
	f, err := d.frame(r)
	return f.Event, err
}

func (d *Decoder) frame(r io.Reader) (frame, error) {
	var f frame
	s := &d.s
	s.reset(r)
	s.object(func(key []byte) {
		switch string(key) {
		case "type":
			f.kind = s.text(maxWord)
		case "id":
			f.id = s.text(maxWord)
		case "ok":
			f.ok = s.isTrue()
		case "event":
			f.Name = s.text(maxWord)
		case "payload":
			f.readPayload(s)
		case "error":
			f.readRefusal(s)
		default:
			s.skip()
		}
	})
	if err := s.finish(); err != nil {
		return frame{}, err
	}
	return f, nil
}

func (f *frame) readRefusal(s *scanner) {
	s.object(func(key []byte) {
		switch string(key) {
		case "code":
			f.code = s.text(maxWord)
		case "details":
			s.member("code", func() { f.detail = s.text(maxWord) })
		default:
			s.skip()
		}
	})
}

// member calls read for the one key of an object that matters.
func (s *scanner) member(name string, read func()) {
	s.object(func(key []byte) {
		if string(key) == name {
			read()
		} else {
			s.skip()
		}
	})
}

func (e *Event) readPayload(s *scanner) {
	s.object(func(key []byte) {
		switch string(key) {
		case "sessionKey":
			e.Session = s.text(maxID)
		case "runId":
			e.Run = s.text(maxID)
		case "isHeartbeat":
			e.Heartbeat = s.isTrue()
		case "stream":
			e.Stream = s.text(maxWord)
		case "state":
			e.State = s.text(maxWord)
		case "reason":
			e.Reason = s.text(maxWord)
		case "stopReason":
			e.Ending.StopReason = s.text(maxWord)
		case "errorMessage":
			e.Ending.Error = s.text(maxText)
		case "errorKind":
			e.Ending.Kind = s.text(maxWord)
		case "data":
			s.object(func(key []byte) { e.readData(s, key) })
		case "message":
			e.Message.read(s)
		case "messages":
			s.array(func() {
				var next Message
				next.read(s)
				if next.Origin = cmp.Or(next.Origin, e.Message.Origin); next.Role != "system" {
					e.Message = next
				}
			})
		case "messageSeq":
			e.Message.First = s.number() == 1
		case "sessions":
			s.array(func() { e.readSession(s) })
		default:
			s.skip()
		}
	})
}

func (e *Event) readData(s *scanner, key []byte) {
	switch string(key) {
	case "phase":
		e.Phase = s.text(maxWord)
	case "reason":
		e.Reason = s.text(maxWord)
	case "delayMs":
		e.RetryDelayMS = s.number()

	case "aborted":
		e.Ending.Aborted = s.isTrue()
	case "stopReason":
		e.Ending.StopReason = s.text(maxWord)
	case "status":
		e.Ending.Status = s.text(maxWord)
	case "livenessState":
		e.Ending.Liveness = s.text(maxWord)
	case "timeoutPhase":
		e.Ending.TimeoutPhase = s.text(maxWord)
	case "error":
		e.Ending.Error = s.text(maxText)
	case "errorObservation":
		s.member("failoverReason", func() { e.Ending.Kind = s.text(maxWord) })

	case "fallbackStepFinalOutcome":
		e.Fallback.Outcome = s.text(maxWord)
	case "fallbackStepFromModel":
		e.Fallback.From = s.text(maxText)
	case "fallbackStepToModel":
		e.Fallback.To = s.text(maxText)
	case "fallbackStepFromFailureReason":
		e.Fallback.Reason = s.text(maxWord)
	case "fallbackStepFromFailureDetail":
		e.Fallback.Detail = s.text(maxText)

	case "name":
		e.Tool.Name = s.text(maxWord)
	case "toolCallId":
		e.Tool.Call = s.text(maxText)
	case "args":
		s.member("elevated", func() { e.Tool.Elevated = s.isTrue() })
	case "result":
		s.member("details", func() { e.Tool.readDetails(s) })
	default:
		s.skip()
	}
}

func (t *Tool) readDetails(s *scanner) {
	s.object(func(key []byte) {
		switch string(key) {
		case "status":
			t.Status = s.text(maxWord)
		case "error":
			t.Error = s.summedText(maxText, &t.Checksum)
		case "deniedReason":
			t.Denial = s.text(maxWord)
		case "reason":
			t.DenialText = s.summedText(maxText, &t.Checksum)
		case "aggregated":
			s.summedText(0, &t.Checksum)
		case "exitCode":
			t.ExitCode = int(s.number())
		default:
			s.skip()
		}
	})
}

// recoveryOpening begins the gateway's own prompt. Before 2026.9.6 nothing else marks it.
const recoveryOpening = "[System] Your previous turn was interrupted"

func (m *Message) read(s *scanner) {
	var opening, kind, source string
	s.object(func(key []byte) {
		switch string(key) {
		case "role":
			m.Role = s.text(maxWord)
		case "stopReason":
			m.StopReason = s.text(maxWord)
		case "errorMessage":
			m.Error = s.text(maxText)
		case "timestamp":
			m.AtMS = int64(s.number())
		case "content":
			opening = readOpening(s)
		case "provenance":
			s.object(func(key []byte) {
				switch string(key) {
				case "kind":
					kind = s.text(maxWord)
				case "sourceTool":
					source = s.text(maxWord)
				default:
					s.skip()
				}
			})
		default:
			s.skip()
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
func readOpening(s *scanner) (opening string) {
	if s.peek() != '[' {
		return s.text(maxWord)
	}
	first := true
	s.array(func() {
		if first {
			s.member("text", func() { opening = s.text(maxWord) })
		} else {
			s.skip()
		}
		first = false
	})
	return opening
}

func (e *Event) readSession(s *scanner) {
	var session Session
	s.object(func(key []byte) {
		switch string(key) {
		case "key":
			session.Key = s.text(maxID)
		case "hasActiveRun":
			session.Active = s.isTrue()
		case "status":
			session.Status = s.text(maxWord)
		case "abortedLastRun":
			session.Aborted = s.isTrue()
		case "startedAt":
			session.StartedMS = int64(s.number())
		default:
			s.skip()
		}
	})
	if session.Key != "" && len(e.Sessions) < maxSessions {
		e.Sessions = append(e.Sessions, session)
	}
}
