package uplink

import "time"

// backoff doubles a pause, and spreads it so that a fleet does not return in step.
type backoff struct {
	Delays
	ceiling time.Duration
}

// next returns the next pause, which is at most limit.
func (b *backoff) next(limit time.Duration) time.Duration {
	b.ceiling = min(max(2*b.ceiling, b.MinBackoff), limit)
	return b.ceiling/2 + b.Jitter(b.ceiling/2+1)
}

// relax undoes one doubling.
func (b *backoff) relax() { b.ceiling /= 2 }
