package cluster

import (
	"context"
	"time"

	"github.com/clawguest/clawguest/report/sqlstore"
)

// Single is the [Peers] of a receiver that has its database to itself. It posts only so that the
// latest heartbeats outlast a restart.
type Single struct{ local Local }

// Start implements [Peers].
func (s *Single) Start(_ context.Context, local Local, _ Timing) error {
	s.local = local
	return nil
}

// Run implements [Peers].
func (s *Single) Run(ctx context.Context) error {
	for {
		select {
		case <-time.After(30 * time.Second):
			_ = s.local.Post("", nil) // The receiver logs a failed write.
		case <-ctx.Done():
			return s.local.Post("", nil)
		}
	}
}

// CatchUp implements [Peers].
func (*Single) CatchUp(context.Context) error { return nil }

// Check implements [Peers].
func (*Single) Check(context.Context) (peerLost bool, err error) { return false, nil }

// Health implements [Peers].
func (*Single) Health() error { return nil }

// Notification implements [Peers].
func (*Single) Notification(Update) []sqlstore.Statement { return nil }

// Share implements [Peers].
func (*Single) Share(Update) {}

// Exclusive implements [Peers].
func (*Single) Exclusive(_ context.Context, _ string, do func() error) error { return do() }
