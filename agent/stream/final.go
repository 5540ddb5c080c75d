package stream

// This file has the final event: the last line of a run that fails while its reader waits.

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"log"
	"os"
	"slices"

	"github.com/clawguest/clawguest/internal/stdio"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/wrapper/finder"
)

// Protocols lists the names of the formats' protocols.
func Protocols(formats []Format) (names []string) {
	for _, format := range formats {
		if named, ok := format.(Named); ok {
			names = append(names, named.Protocols()...)
		}
	}
	return names
}

// readerText words a failure for the agent's reader.
func readerText(failure *report.Failure) string {
	text := "clawguest: " + failure.Message + " (" + string(failure.Class) + ")."
	if failure.Remedy != "" {
		text += " " + failure.Remedy
	}
	return text
}

// Editor returns what adds the run's failure to the agent's stdout, or nil unless that was asked for.
// endedAgent returns the agent's own process beneath a wrapper if that has ended, and otherwise nil.
func (a *Agent) Editor(endedAgent func() *finder.Process) stdio.Editor {
	a.editor.agent, a.editor.endedAgent = a, endedAgent // A verdict that waits for a death needs this too.
	if !a.options.FinalEvent {
		return nil
	}
	return &a.editor
}

// RunFailed notes the failure for the final event, which the editor's End then gives. If no process was
// started it waits for the reader's first line, since a reader may attach late, and its line may show the format.
func (a *Agent) RunFailed(ctx context.Context, failure report.Failure) {
	if a.source != nil {
		a.catchUp()
	}
	program := promised(a.options.Formats, a.Command)
	ending := &Ending{Failure: failure, Text: readerText(&failure), Protocol: cmp.Or(a.options.Protocol, program.Protocol)}
	a.mu.Lock()
	started := a.started
	a.mu.Unlock()
	if !started && a.options.Stdin && !program.OneShot() && len(a.options.Formats) > 0 {
		ending.Input = stdio.FirstLines(ctx, os.Stdin, a.options.PromptWait)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.ending = ending
}

// finalLines returns the final event, and nothing after the first call. The caller holds mu.
func (a *Agent) finalLines() []byte {
	ending, k := a.ending, a.tracker
	a.ending = nil
	if ending == nil || a.abandoned {
		return nil
	}
	k.EndOutput(k.now)
	events := k.FinalEvents(*ending)
	if len(events) == 0 {
		return nil
	}
	var lines bytes.Buffer
	if a.midLine {
		lines.WriteByte('\n')
	}
	encoder := json.NewEncoder(&lines)
	encoder.SetEscapeHTML(false)
	for _, event := range events {
		if err := encoder.Encode(event); err != nil {
			log.Printf("cannot write the final event: %v", err)
		}
	}
	return lines.Bytes()
}

// FinalEvents asks the decoders for the events that tell the reader of a failed run. It sets the ending's Recognised and Awaited.
func (k *Tracker) FinalEvents(ending Ending) []any {
	ending.Recognised, ending.Awaited = k.reader.recognised(), k.threads.awaited()
	for _, c := range k.reader.candidates {
		if ender, ok := c.decoder.(Ender); ok {
			if events := ender.FinalEvents(ending); len(events) > 0 {
				return events
			}
		}
	}
	return nil
}

// awaited returns the turns, oldest first, whose end the reader has yet to be shown.
func (ts *Threads) awaited() (list []*Turn) {
	for _, thread := range ts.byID {
		if t := thread.turn; t != nil && t.prompted() && (t.open || t.unanswered) {
			list = append(list, t)
		}
	}
	slices.SortFunc(list, func(a, b *Turn) int { return a.begunAt.Compare(b.begunAt) })
	return list
}

// AnswerLate records that the stream has shown the end of a turn, and reports whether the guest had already ended it for a death or a stall.
func (t *Turn) AnswerLate() (late bool) {
	late, t.unanswered = t.unanswered, false
	return late
}
