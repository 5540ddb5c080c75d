package stream

// This file has what a format needs whose turns begin on stdin.

import (
	"bytes"
	"os"
	"slices"
	"time"

	"github.com/clawguest/clawguest/internal/activity"
	"github.com/clawguest/clawguest/internal/jsonscan"
	"github.com/clawguest/clawguest/internal/proc"
	"github.com/clawguest/clawguest/internal/sleep"
	"github.com/clawguest/clawguest/internal/stdio"
)

// InputFormat is a [Format] whose decoder is an [InputReader].
type InputFormat interface {
	// Opens reports whether a whole line is the first that the format's reader writes.
	Opens(line []byte) bool
}

// InputReader is a [Decoder] that also reads what the reader writes to the agent, where that can be seen.
// Lines may come before the format is recognised, and must then begin no turn.
type InputReader interface {
	// DecodeInput is like Decode, for a line of stdin.
	DecodeInput(*jsonscan.Scanner)
	// ApplyInput records what that line shows, and reports whether it is one of the format's. Until
	// the format is recognised, a line that is not ends the reading.
	ApplyInput() (isOwn bool)
}

var _ stdio.InputTap = (*Agent)(nil)

// InputShape is part of [stdio.InputTap].
func (a *Agent) InputShape(start []byte) stdio.Shape {
	line, _, isWhole := bytes.Cut(bytes.TrimLeft(start, " \t\r\n"), []byte("\n"))
	program, shape := promised(a.options.Formats, a.Command), stdio.Plain
	for _, format := range a.options.Formats {
		input, readsInput := format.(InputFormat)
		switch {
		case !readsInput:
		case program.Converses, input.Opens(line):
			return stdio.Events
		case !program.Events && !isWhole && (len(line) == 0 || line[0] == '{'):
			shape = stdio.Undecided
		}
	}
	return shape
}

// Stdin is part of [stdio.InputTap].
func (a *Agent) Stdin(p []byte) { a.read(p, (*Tracker).ReadStdin) }

// ReadStdin judges the next bytes of stdin.
func (k *Tracker) ReadStdin(p []byte, now time.Time) {
	k.now = now
	for _, c := range k.reader.candidates {
		if c.inputReader != nil && !c.inputForeign {
			c.stdin.write(p)
		}
	}
}

// readInput reads a line of stdin. It has a scanner of its own, since a line of stdout may be half read.
func (c *candidate) readInput(l *line) {
	if c.inputForeign || c.rejected() || len(bytes.TrimSpace(l.start)) == 0 {
		return
	}
	if c.inputScanner == nil {
		c.inputScanner = new(jsonscan.Scanner)
	}
	c.inputScanner.Reset(l)
	c.inputReader.DecodeInput(c.inputScanner)
	isOwn := c.inputScanner.Finish() == nil && c.inputReader.ApplyInput()
	c.inputForeign = !isOwn && c.reader.chosen != c && !c.reader.expected
}

// AwaitSetUp says whether the reader waits for an answer without which it can begin no turn.
func (ts *Threads) AwaitSetUp(awaited bool) {
	switch {
	case !awaited:
		ts.setUpSince = time.Time{}
	case ts.setUpSince.IsZero():
		ts.setUpSince = ts.tracker.now
	}
}

// findOwnProcess looks, once for each process, for an agent that is known only by its [Identity].
func (a *Agent) findOwnProcess() {
	a.mu.Lock()
	threads := a.tracker.threads
	wanted := threads.ownsStreams
	threads.ownsStreams = false
	a.mu.Unlock()
	if !wanted {
		return
	}
	argv := streamsOwner(proc.Scan())
	a.mu.Lock()
	defer a.mu.Unlock()
	threads.ownArgv = argv
	// The supervisor searches for the agent's process at this, and may have stopped searching by now.
	sleep.Nudge(a.turnBegan)
}

// streamsOwner returns the command line of the newest process that has the command's stdin and stdout, and has
// written something. Those above it are launchers. It returns nil for a process that only relays to another machine.
func streamsOwner(machine proc.Table) (argv []string) {
	stdin := proc.ID{PID: os.Getpid()}.File(0)
	i := slices.IndexFunc(machine, func(p proc.Stat) bool { return p.Parent == os.Getpid() && p.File(0) == stdin })
	if i < 0 {
		return nil
	}
	command := machine[i]
	var owner proc.Stat
	for _, p := range machine.Trees(func(p proc.Stat) bool { return p.ID == command.ID }) {
		io, _ := p.IO()
		if p.Started >= owner.Started && !p.Forked && io.Written > 0 && p.File(0) == stdin && p.File(1) == command.File(1) {
			owner = p
		}
	}
	if owner.PID == 0 || activity.WorksElsewhere(owner.Name) {
		return nil
	}
	return owner.Argv()
}

// isAgent reports whether a command line is that of the agent's own process, or of a launcher of it. The caller does not hold mu.
func (a *Agent) isAgent(argv []string) bool {
	program := agentInvocation(a.options.Formats, argv)
	a.mu.Lock()
	defer a.mu.Unlock()
	switch threads := a.tracker.threads; {
	case threads.ownArgv != nil && slices.Equal(argv, threads.ownArgv):
		return true
	case threads.ownArgv != nil && program.Converses:
		return false // It has launched that process, however long ago.
	case threads.keepsSessions:
		// An adapter also runs its program for other things than turns, such as to check a login.
		return program.Name != "" && program.Events
	default:
		return program.Name != ""
	}
}
