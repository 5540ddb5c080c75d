package uplink

import (
	"time"
)

// backoff doubles a pause, and spreads it so that a fleet does not return in step.
type backoff struct {
	Delays
	ceiling time.Duration
}

func (b *backoff) next() time.Duration {
	b.ceiling = min(max(2*b.ceiling, b.MinBackoff), b.MaxBackoff)
	return b.ceiling/2 + b.Jitter(b.ceiling/2+1)
}

func (b *backoff) relax() { b.ceiling /= 2 }
