// Package stdio carries what supervised processes print: to the guest's own
// streams, to a log file, or through a terminal. It keeps the last few kilobytes,
// because a runtime such as Node reports running out of heap nowhere else. A [Tap] can
// read all of the agent's output as it passes.
package stdio

import (
	"bytes"
	"context"
	"os/exec"
	"slices"
)

// tailBytes holds Node's heap message and the stack trace that follows it.
const tailBytes = 16 << 10

// Streams are the standard streams of a run's processes. They last across restarts.
type Streams interface {
	// ConnectAgent sets the streams of a new agent, and starts a new tail. Call release
	// once the process has started or failed to.
	ConnectAgent(cmd *exec.Cmd) (release func())
	// ConnectSidecar sets the stdout and stderr of a sidecar, neither of which is the agent's stdout.
	ConnectSidecar(cmd *exec.Cmd) (release func())
	// Tail returns the end of what has been printed up to now. It does not wait
	// for the streams to be closed, since a descendant may hold them for ever.
	Tail() []byte
	// Close passes on what is left. What the reader has not taken when ctx ends, and what
	// background jobs print later, is passed on by a process that outlives the guest.
	Close(ctx context.Context)
}

// Relayed is [Streams] that may pass the agent's output on to the guest's stderr.
type Relayed interface {
	// AwaitStderr returns once what the agent has printed by now has reached that.
	AwaitStderr()
}

// dropCutLine drops the first line of a full tail, unless it is the only one. Its start
// is missing, and a secret that is cut in half has no shape that a redactor knows.
func dropCutLine(tail []byte) []byte {
	if _, rest, _ := bytes.Cut(tail, []byte("\n")); len(tail) == tailBytes && len(rest) > 0 {
		return rest
	}
	return tail
}

// joinTails puts each stream's tail on lines of its own.
func joinTails(tails ...[]byte) []byte {
	return bytes.Join(slices.DeleteFunc(tails, func(tail []byte) bool { return len(tail) == 0 }), []byte("\n"))
}
