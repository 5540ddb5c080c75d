package turns

import (
	"slices"
	"strings"
	"time"

	"github.com/clawguest/clawguest/internal/capped"
	"github.com/clawguest/clawguest/report/catalog"
)

const (
	// loopLength is how often a call that cannot run must come to make a loop.
	loopLength = 3
	// failingRepeats and idleRepeats are how often a call that runs must fail, or succeed, with the
	// same result. Both leave room for running a flaky test again, or for checking on a slow job.
	failingRepeats = 5
	idleRepeats    = 20
	// maxPolling is how long a turn may poll a job whose answer never changes.
	maxPolling = time.Hour
	// maxRepeats limits the calls that are remembered, and so the length of a cycle that is found.
	maxRepeats = 16
	// gitFatal is git's exit code when it cannot go on, as when a remote refuses a push.
	gitFatal = 128
)

// outcome is a call with its result.
type outcome struct {
	tool              string
	arguments, output uint32
	result            ToolResult
	exitCode          int
	// refusedPush says that git could not push. Neither another spelling of the command nor
	// the commands in between fix that, so such calls are compared by their result alone.
	refusedPush bool
}

func outcomeOf(call ToolStarted, result ToolFinished) outcome {
	o := outcome{tool: result.Name, arguments: call.Checksum, output: result.Checksum, result: result.Result, exitCode: result.ExitCode}
	switch {
	case o.result == ToolMalformed:
		o.arguments, o.output = 0, 0 // Such a call has no arguments that a tool could read.
	case o.result == ToolRanAndFailed && o.exitCode == gitFatal && call.Pushes:
		o.arguments, o.refusedPush = 0, true
	}
	return o
}

// repeat counts an outcome since the turn last did something new.
type repeat struct {
	outcome
	count int
	since time.Time
	// polled says that the turn has waited between the repeats.
	polled bool
}

// repeats finds calls that come again and again with the same result, alone or in a cycle.
// It is oldest first.
type repeats []repeat

// isNew reports whether a call did something that the turn has not just done, which may change what other calls find.
func (rs repeats) isNew(o outcome) bool {
	failedBefore := func(r repeat) bool {
		return r.tool == o.tool && r.arguments == o.arguments && r.count > 0 && !r.result.succeeded()
	}
	switch {
	case !o.result.ran():
		return false
	case o.arguments == 0 && !o.refusedPush, o.result.succeeded() && slices.ContainsFunc(rs, failedBefore):
		return true
	default:
		return rs.index(o) < 0
	}
}

func (rs repeats) index(o outcome) int {
	return slices.IndexFunc(rs, func(r repeat) bool { return r.outcome == o })
}

// restart begins the counts afresh. Those of refused pushes go on, unless pushesToo is set.
func (rs repeats) restart(pushesToo bool) {
	for i, r := range rs {
		if pushesToo || !r.refusedPush {
			rs[i] = repeat{outcome: r.outcome}
		}
	}
}

// add counts an outcome, and returns the loop that it completes. waited says that the call slept or polled.
func (rs *repeats) add(o outcome, waited bool, now time.Time) loop {
	i := rs.index(o)
	if i < 0 {
		*rs = capped.Append(*rs, repeat{outcome: o}, maxRepeats)
		i = len(*rs) - 1
	}
	r := &(*rs)[i]
	r.count++
	if r.count == 1 {
		r.since = now
	}
	for other := range *rs {
		(*rs)[other].polled = (*rs)[other].polled || waited
	}
	cause, limit := o.result.loopLimit()
	mayPoll := r.polled && !o.refusedPush && (r.count < idleRepeats || now.Sub(r.since) < maxPolling)
	if r.count < limit || mayPoll {
		return loop{}
	}
	return loop{cause: cause, count: r.count, ofPushes: o.refusedPush}
}

// loopLimit returns the loop that repeats of a result make, and how many it takes.
func (r ToolResult) loopLimit() (catalog.Cause, int) {
	switch r {
	case ToolDenied:
		return catalog.TurnDeniedLoop, loopLength
	case ToolMalformed:
		return catalog.TurnMalformedLoop, loopLength
	case ToolFailed:
		return catalog.TurnErrorLoop, loopLength
	case ToolRanAndFailed:
		return catalog.TurnErrorLoop, failingRepeats
	default:
		return catalog.TurnNoProgress, idleRepeats
	}
}

// Waits reports whether a shell command sleeps or waits, as one that polls a job does.
func Waits(command string) bool { return hasWord(command, "sleep", "wait", "watch") }

// Pushes reports whether a shell command has git push.
func Pushes(command string) bool { return hasWord(command, "git") && hasWord(command, "push") }

func hasWord(command string, words ...string) bool {
	for word := range strings.FieldsFuncSeq(command, func(r rune) bool { return strings.ContainsRune(" \t\n;&|()'\"", r) }) {
		if slices.Contains(words, strings.TrimPrefix(word, "--")) {
			return true
		}
	}
	return false
}
