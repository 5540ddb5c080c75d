package stream

import (
	"context"
	"log"
	"path/filepath"
	"time"

	"github.com/clawguest/clawguest/internal/sleep"
	"github.com/clawguest/clawguest/internal/statefile"
	"github.com/clawguest/clawguest/internal/stdio"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
)

// Attach starts reading the agent's output.
func (a *Agent) Attach(streams stdio.Tappable) {
	a.source = streams.Tap(a)
	a.mu.Lock()
	replaying, offset := a.replaying, a.logOffset
	a.mu.Unlock()
	if replaying {
		a.source.Rewind(offset)
	}
}

// Begin is part of [stdio.Tap].
func (a *Agent) Begin(logOffset int64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.invocation, a.startedAt, a.logOffset = agentInvocation(a.options.Formats, a.Command), time.Now(), logOffset
	a.replaying, a.adopted, a.exited, a.editor.stall = false, false, false, nil
	a.tracker.startProcess(a.options.Certain || promised(a.options.Formats, a.Command).Events, a.startedAt)
	a.updateShape()
}

// Stdout is part of [stdio.Tap].
func (a *Agent) Stdout(p []byte) {
	if a.options.FinalEvent && len(p) > 0 {
		a.mu.Lock()
		a.midLine = p[len(p)-1] != '\n'
		a.mu.Unlock()
	}
	a.read(p, (*Tracker).ReadStdout)
}

// Stderr is part of [stdio.Tap].
func (a *Agent) Stderr(p []byte) {
	if a.Shape() == stdio.Events {
		a.read(p, (*Tracker).ReadStderr)
	}
}

// Shape is part of [stdio.Tap].
func (a *Agent) Shape() stdio.Shape { return stdio.Shape(a.shape.Load()) }

// Abandon is part of [stdio.Tap]. The turns that are open get no verdict.
func (a *Agent) Abandon() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.Shape() == stdio.Events && !a.abandoned {
		a.tracker.emit(catalog.StreamOutputShared.Warn(catalog.Facts{}))
	}
	for _, t := range a.tracker.threads.openTurns() {
		t.Dismiss()
	}
	a.abandoned = true
	a.updateShape()
	sleep.Nudge(a.changed)
}

func (a *Agent) read(p []byte, read func(*Tracker, []byte, time.Time)) {
	if a.Shape() == stdio.Plain {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	turnCount := a.tracker.turnCount
	read(a.tracker, p, time.Now())
	a.updateShape()
	if a.tracker.reader.recognised() {
		sleep.Nudge(a.changed)
	}
	if a.tracker.turnCount != turnCount {
		a.editor.stopping = false
		sleep.Nudge(a.turnBegan)
	}
}

func (a *Agent) updateShape() {
	shape := stdio.Undecided
	switch reader := a.tracker.reader; {
	case a.abandoned, reader.gaveUp():
		shape = stdio.Plain
	case reader.expected, reader.recognised():
		shape = stdio.Events
	}
	a.shape.Store(int32(shape))
}

// catchUp judges all that has been printed by now. The caller does not hold mu.
func (a *Agent) catchUp() {
	if a.Shape() != stdio.Plain {
		a.source.CatchUp()
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.replaying {
		// The last guest has already reported the failures that were raised and cleared again.
		a.replaying, a.tracker.reports = false, compact(a.tracker.reports)
	}
}

// AwaitWatch returns once all that has been printed by now is judged and reported.
func (a *Agent) AwaitWatch(context.Context) {
	a.catchUp()
	a.publish()
}

// publish passes on the judge's reports. It is kept apart from reading, so that the output never waits for the journal.
func (a *Agent) publish() {
	a.publishing.Lock()
	defer a.publishing.Unlock()
	a.readFiles()
	a.mu.Lock()
	var reports []report.Report
	if !a.replaying {
		reports = a.tracker.TakeReports()
	}
	installedVersion, program, offset := a.tracker.installedVersion, a.invocation.Path, a.logOffset
	a.mu.Unlock()
	if a.Shape() == stdio.Events && offset != a.savedOffset {
		a.saveLogOffset(offset)
	}
	for _, r := range reports {
		if r.Kind == report.KindAgent && installedVersion != nil {
			r.Run.AgentVersion = ReleaseNumber(installedVersion(program))
		}
		a.host.Emit(r)
	}
}

// logRecord tells a guest that adopts the agent where in the log its output begins.
type logRecord struct {
	Version   int   `json:"version"`
	LogOffset int64 `json:"log_offset"`
}

const (
	logRecordFile    = "stream.json"
	logRecordVersion = 1
)

func (a *Agent) saveLogOffset(offset int64) {
	a.savedOffset = offset
	if err := statefile.Save(filepath.Join(a.host.StateDir, logRecordFile), logRecord{logRecordVersion, offset}); err != nil {
		log.Printf("cannot save %s: %v", logRecordFile, err)
	}
}

// Inherit takes over the cause of the last agent's death, or else arranges to read the log
// of a living one again, which shows its open turn and what became of the others.
func (a *Agent) Inherit(before report.Document, adopted bool) {
	if !adopted {
		for _, failure := range before.Conditions {
			a.noteDeath(&failure)
		}
		return
	}
	record, _ := statefile.Load[logRecord](filepath.Join(a.host.StateDir, logRecordFile), logRecordVersion) // An error gives version 0.
	wasStream := before.Run != nil && before.Run.AgentKind == report.AgentKindStream
	if !wasStream || record.Version != logRecordVersion || record.LogOffset < 0 {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.tracker.reader.expected, a.replaying, a.adopted, a.logOffset = true, true, true, record.LogOffset
	a.updateShape()
}
