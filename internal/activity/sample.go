// Package activity samples an agent's process tree, without privileges. A [Sample] says when
// each part of the tree last moved, and what the parts that stand still are blocked on.
package activity

import (
	"time"

	"github.com/clawguest/clawguest/internal/proc"
)

// Sample is what the kernel shows of an agent's tree. The zero value shows nothing.
type Sample struct {
	// Since is when the sampler began. Nothing is known of the time before. At is when it took this sample.
	Since, At time.Time
	// Agent is the agent's own processes, with any wrappers and launchers above them.
	Agent Group
	// Recognised says that a known agent's program runs. Otherwise the command itself stands for the agent.
	Recognised bool
	// Commands are the other processes, oldest first.
	Commands []Group

	// SocketsHidden says that the kernel does not show sockets, so that Traffic is unknown.
	SocketsHidden bool
	// Traffic is that of the agent's own outgoing connections.
	Traffic Traffic
}

// Traffic says when connections last carried something.
type Traffic struct {
	// DataAt is the last time of more than keep-alives, and BytesAt that of anything at all.
	DataAt, BytesAt time.Time
	// AskedAt is when a request was last sent on a connection that is still open, or zero.
	AskedAt time.Time
	// UnansweredAt is the same for a request that has got no more than the head of an answer.
	UnansweredAt time.Time
}

// Group is a process with its descendants.
type Group struct {
	// Processes has parents before their children.
	Processes []proc.ID
	StartedAt time.Time
	// MovedAt is when they last used the processor, read, wrote, or started or ended a process.
	MovedAt time.Time
	// Helper marks a group that serves the agent, and is not a command of its: a tool server, or a wrapper's filter.
	Helper bool
	// Wait is zero for a command that has moved since the sample before.
	Wait Wait
}

// Wait is what a group is blocked on.
type Wait struct {
	On Object
	// Name is the kernel's name for the process that is blocked. It may come from the task.
	Name string
	// Terminal says that one of the processes waits for a key.
	Terminal bool
	// HasPeer says that another process has the other end of the pipe or connection, or has the locked file open.
	HasPeer bool
	// PeerMovedAt is when such a process last worked, or zero.
	PeerMovedAt time.Time
	// Hidden says that the work may go on where the sampler cannot see it: under another user, or in a container engine.
	Hidden bool
}

// Object is a kind of thing to be blocked on.
type Object uint8

// The objects. Where a group's processes wait on several, the last of this list explains the others.
const (
	// Child is a wait for another process of the tree.
	Child Object = iota
	// Output is a write to a pipe that is full.
	Output
	// Input is a read from a pipe or a terminal.
	Input
	// Unknown is anything else.
	Unknown
	// Clients is a server that nobody calls.
	Clients
	// Network is a connection that brings nothing.
	Network
	Timer
	Lock
)
