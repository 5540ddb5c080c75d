package stream

// This file has how the agent's process is found beneath a wrapper when its program has a name that no format knows.

import (
	"slices"

	"github.com/clawguest/clawguest/internal/stdio"
)

// FlagMatcher is a [Format] whose programs can be told by their arguments alone.
type FlagMatcher interface {
	// AsksForEvents reports whether the arguments are those that make a program print this format.
	AsksForEvents(Command) bool
}

// IsWrapper is part of [finder.Wrappers]. Once the stream has shown that such a wrapper prints it, that may have any name.
func (a *Agent) IsWrapper(argv []string) bool {
	a.mu.Lock()
	relayed := a.tracker.threads.relayed
	a.mu.Unlock()
	return ParseCommand(a.options.Formats, argv).Relays || relayed && !promised(a.options.Formats, a.Command).Relays
}

// isUnnamedProgram reports whether a command line asks a program for events, while no program of a known name has been seen.
// Where the command itself has such arguments, it is the agent or passes them on, so a match beneath it may be a mere tool.
func (a *Agent) isUnnamedProgram(argv []string) bool {
	if a.Shape() != stdio.Events || !a.asksForEvents(argv) || a.asksForEvents(a.Command) || promised(a.options.Formats, argv).Name != "" {
		return false
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.invocation.Name == ""
}

func (a *Agent) asksForEvents(argv []string) bool {
	return len(argv) > 1 && slices.ContainsFunc(a.options.Formats, func(format Format) bool {
		matcher, ok := format.(FlagMatcher)
		return ok && matcher.AsksForEvents(Command{Path: argv[0], Args: argv[1:]})
	})
}
