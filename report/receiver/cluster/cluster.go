// Package cluster is the interface between a receiver and the other replicas on its database.
// A receiver on SQLite has none, and uses [Single].
//
// It is exported for clawguest-hub, which implements [Peers] on PostgreSQL, and is not Go API.
package cluster

import (
	"context"
	"time"

	"github.com/clawguest/clawguest/report/sqlstore"
)

// JobTimeout is how long a replica may take over a job in [Peers.Exclusive].
const JobTimeout = 10 * time.Second

// Peers keeps a receiver in step with the other replicas. It is safe for concurrent use.
type Peers interface {
	// Start is called once, when the receiver has loaded the living guests.
	Start(ctx context.Context, local Local, timing Timing) error
	// Run calls [Local.Post] now and then until ctx ends. It then does so once more, and returns that call's error.
	Run(ctx context.Context) error
	// CatchUp passes on what the others have posted. The receiver calls it before a read.
	CatchUp(ctx context.Context) error
	// Check is called before each search for silent guests. An error means that heartbeats may be
	// missing, so no guest is judged. peerLost means that a replica has stopped since the last call.
	Check(ctx context.Context) (peerLost bool, err error)
	// Health returns an error while the receiver must turn guests away.
	Health() error
	// Notification returns statements that tell the others of a write as it is committed.
	Notification(Update) []sqlstore.Statement
	// Share adds an update to the next post.
	Share(Update)
	// Exclusive calls do, unless another replica is doing the job of that name.
	Exclusive(ctx context.Context, job string, do func() error) error
}

// Local is what a receiver does for its [Peers].
type Local interface {
	// Post adds one row to the update log, with those updates and then the heartbeats that no row has yet.
	Post(author string, updates []Update) error
	// Learn takes in another replica's update, which may be a repeat.
	Learn(Update)
	// Reload compares the guests in memory with the database, after updates may have been missed.
	Reload(ctx context.Context) error
}

// Timing has a receiver's intervals.
type Timing struct {
	// OfflineAfter and Grace are the receiver's options of those names.
	OfflineAfter, Grace time.Duration
	// Tick is how often the receiver searches for silent guests.
	Tick time.Duration
	// Late is the gap between two ticks, or between two posts of a replica, that means trouble.
	Late time.Duration
}
