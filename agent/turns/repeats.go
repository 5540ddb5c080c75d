package turns

import (
	"slices"
	"strings"
	"time"

	"github.com/clawguest/clawguest/internal/capped"
	"github.com/clawguest/clawguest/report/catalog"
)

const (
	// failingRepeats and idleRepeats are how often a call must fail, or succeed, with the same
	// result to make a loop. Both leave room for running a flaky test again, or for checking on a slow job.
	failingRepeats = 5
	idleRepeats    = 20
	// maxPolling is how long a turn may poll a job whose answer never changes.
	maxPolling = time.Hour
	// maxRepeats limits the calls that are remembered, and so the length of a cycle that is found.
	maxRepeats = 16
	// gitFatal is git's exit code when it cannot go on, as when a remote refuses it. Neither
	// another spelling of the command nor the commands in between fix that, so such calls are
	// compared by their result alone.
	gitFatal = 128
)

// outcome is a call with its result.
type outcome struct {
	tool              string
	arguments, result uint32
	exitCode          int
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

// add records a call that ran, and returns the loop that it completes.
func (rs *repeats) add(call ToolStarted, result ToolFinished, now time.Time) loop {
	failed := result.Result == ToolRanAndFailed
	seen := outcome{result.Name, call.Checksum, result.Checksum, result.ExitCode}
	fatal := failed && seen.exitCode == gitFatal
	if fatal {
		seen.arguments = 0
	}
	i := slices.IndexFunc(*rs, func(r repeat) bool { return r.outcome == seen })
	if i < 0 || call.Checksum == 0 && !fatal {
		rs.restart(result.Result == ToolChangedFiles)
	}
	if i < 0 {
		*rs = capped.Append(*rs, repeat{outcome: seen}, maxRepeats)
		i = len(*rs) - 1
	}
	r := &(*rs)[i]
	r.count++
	if r.count == 1 {
		r.since = now
	}
	for other := range *rs {
		(*rs)[other].polled = (*rs)[other].polled || call.Waits
	}
	switch {
	case r.polled && !fatal && (r.count < idleRepeats || now.Sub(r.since) < maxPolling):
		return loop{}
	case failed && r.count >= failingRepeats:
		return loop{catalog.TurnErrorLoop, r.count}
	case r.count >= idleRepeats:
		return loop{catalog.TurnNoProgress, r.count}
	default:
		return loop{}
	}
}

// restart begins the counts afresh after a new call, which may have changed what the others find.
func (rs repeats) restart(changedFiles bool) {
	for i, r := range rs {
		if changedFiles || r.exitCode != gitFatal {
			rs[i] = repeat{outcome: r.outcome}
		}
	}
}

// Waits reports whether a shell command sleeps or waits, as one that polls a job does.
func Waits(command string) bool {
	for word := range strings.FieldsFuncSeq(command, func(r rune) bool { return strings.ContainsRune(" \t\n;&|()'\"", r) }) {
		switch strings.TrimPrefix(word, "--") {
		case "sleep", "wait", "watch":
			return true
		}
	}
	return false
}
