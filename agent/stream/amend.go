package stream

// This file adds the cause of an agent's death to the error by which its wrapper reports that death.

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"time"

	"github.com/clawguest/clawguest/internal/stdio"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/wrapper"
	"github.com/clawguest/clawguest/wrapper/finder"
)

const (
	// causePatience is the longest that a wrapper's error waits for the supervisor, which as a rule needs less than two seconds.
	causePatience = 30 * time.Second
	// linePatience is the longest that the start of a line waits for the rest, which may have died with the agent.
	linePatience = time.Second
)

// editor is the [stdio.Editor] of a run with a final event. While the agent's process lives, it holds nothing back. Once
// that has ended it reads whole lines, and keeps an error that names no cause until the supervisor has judged the end.
// The agent's mu guards it.
type editor struct {
	agent      *Agent
	endedAgent func() *finder.Process

	// held has not been passed on, and its first line has been there since heldAt.
	held   []byte
	heldAt time.Time
	// midLine says that the start of the next line has been passed on.
	midLine bool
	// suspect is the process whose end the held lines may be about, and cause is why it died, once that is known.
	suspect *finder.Process
	cause   *report.Failure
	// stopping says that a stop has been asked for since the last turn began, so that the end of a process may never be judged.
	stopping bool
	// stall is why the agent is being ended, if its format is a [Replacer]. It is nil otherwise.
	stall *report.Failure
}

func (e *editor) Edit(p []byte) []byte {
	ended := e.endedAgent()
	e.agent.mu.Lock()
	defer e.agent.mu.Unlock()
	if len(e.held) == 0 {
		e.suspect, e.heldAt = ended, time.Now()
		if !e.undecided() && e.knownCause() == nil && e.stall == nil {
			return e.passed(p)
		}
	}
	e.held = append(e.held, p...)
	return e.release(false)
}

func (e *editor) Held() int {
	e.agent.mu.Lock()
	defer e.agent.mu.Unlock()
	return len(e.held)
}

func (e *editor) End() []byte {
	e.agent.mu.Lock()
	defer e.agent.mu.Unlock()
	return append(e.release(true), e.agent.finalLines()...)
}

// undecided reports whether the agent has ended, and the supervisor has yet to say whether and why it died.
func (e *editor) undecided() bool {
	return e.suspect != nil && !e.suspect.Judged.Load() && e.knownCause() == nil && !e.stopping
}

// knownCause returns the death that an error is about if it comes now, or nil.
func (e *editor) knownCause() *report.Failure {
	if e.cause != nil {
		return e.cause
	}
	return e.agent.tracker.threads.death
}

// explain gives the cause to the lines that are held.
func (e *editor) explain(cause *report.Failure) {
	if len(e.held) > 0 {
		e.cause = cause
	}
}

// release returns the held lines that have no more to wait for. At the end of the output, none has.
func (e *editor) release(atEnd bool) (out []byte) {
	for len(e.held) > 0 {
		line, waited := e.held, time.Since(e.heldAt)
		end := bytes.IndexByte(line, '\n')
		if end >= 0 {
			line = line[:end+1]
		} else if !atEnd && !e.midLine && len(line) < stdio.MaxHeld && waited < linePatience {
			return out
		}
		path := e.errorPath(line)
		if path != nil && e.undecided() && !atEnd && waited < causePatience {
			return out
		}
		e.held, e.heldAt = e.held[len(line):], time.Now()
		if path == nil {
			// A later error may be another turn's.
			e.cause = nil
		} else if cause := e.knownCause(); cause != nil {
			line = appendToText(line, path, "; "+readerText(cause))
		}
		out = append(out, e.passed(e.replaced(line))...)
	}
	e.held, e.cause = nil, nil
	return out
}

// replaced returns the line that takes the place of a cancellation which the guest has caused, and any other line as it is.
func (e *editor) replaced(line []byte) []byte {
	if e.stall == nil || e.midLine {
		return line
	}
	event := e.agent.tracker.reader.chosen.format.(Replacer).ReplaceCancellation(line, Ending{Failure: *e.stall, Text: readerText(e.stall)})
	replacement, err := json.Marshal(event)
	if event == nil || err != nil {
		return line
	}
	return append(replacement, '\n')
}

// stallEnder tells the editor of a stall before the supervisor ends the agent for it.
type stallEnder struct {
	wrapper.Supervised
	agent *Agent
}

func (s stallEnder) EndStalled(end report.Failure) {
	stall := cmp.Or(s.agent.host.Status().Failure, &end)
	s.agent.mu.Lock()
	if chosen := s.agent.tracker.reader.chosen; chosen != nil {
		if _, replaces := chosen.format.(Replacer); replaces {
			s.agent.editor.stall = stall
		}
	}
	s.agent.mu.Unlock()
	s.Supervised.EndStalled(end)
}

func (e *editor) passed(p []byte) []byte {
	if len(p) > 0 {
		e.midLine = p[len(p)-1] != '\n'
	}
	return p
}

// errorPath is [Amender.ErrorPath] for the stream's format.
func (e *editor) errorPath(line []byte) []string {
	chosen := e.agent.tracker.reader.chosen
	if chosen == nil || e.midLine {
		return nil
	}
	if amender, ok := chosen.format.(Amender); ok {
		return amender.ErrorPath(line)
	}
	return nil
}

// appendToText returns a line of JSON with more text at the end of the string that path leads to, and
// no other byte changed. If there is no such string, it returns the line as it is.
func appendToText(line []byte, path []string, more string) []byte {
	decoder := json.NewDecoder(bytes.NewReader(line))
	for _, step := range path {
		if !enter(decoder, step) {
			return line
		}
	}
	token, _ := decoder.Token()
	if _, isText := token.(string); !isText {
		return line
	}
	closingQuote := decoder.InputOffset() - 1
	quoted, _ := json.Marshal(more) // A string always can be.
	return slices.Concat(line[:closingQuote], quoted[1:len(quoted)-1], line[closingQuote:])
}

// enter reads an object or an array up to the value that has that key or index, and reports whether there is one.
func enter(decoder *json.Decoder, step string) bool {
	opener, _ := decoder.Token()
	if opener != json.Delim('{') && opener != json.Delim('[') {
		return false
	}
	for i := 0; decoder.More(); i++ {
		var name json.Token = strconv.Itoa(i)
		if opener == json.Delim('{') {
			name, _ = decoder.Token()
		}
		if name == step {
			return true
		}
		if decoder.Decode(new(json.RawMessage)) != nil {
			return false
		}
	}
	return false
}
