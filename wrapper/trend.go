package wrapper

import "time"

const (
	// fastestGrowth, in bytes a second, is the pace for which the guard's next look comes in time to kill.
	// It need not be as sure to steer in time, since the kernel takes the largest process anyway.
	fastestGrowth, fastestSteered = 2 << 30, 1 << 30
	// The guard looks at most this often while memory is steady, and while it is running out.
	steadyLook, urgentLook = 25 * time.Millisecond, 2 * time.Millisecond
	// reactionTime allows for the guard to get a processor, and for its signal to take effect.
	reactionTime = 80 * time.Millisecond
	// rateMemory is how long a burst of growth is remembered, since allocation comes in fits and starts.
	rateMemory = 250 * time.Millisecond
	// hugePage is the largest batch, in bytes, in which a process takes memory.
	hugePage = 2 << 20
	// lagMemory is how long a late look is remembered, and maxLag the most that one counts for.
	lagMemory, maxLag = 10 * time.Second, 500 * time.Millisecond
)

// trend follows the use of memory, and says when to look again and when to act. It does no I/O.
type trend struct {
	limit, used int64
	at          time.Time
	// rate is the recent growth, in bytes a second.
	rate float64
	// mostRoom is the greatest headroom since the guard last acted.
	mostRoom int64
	// lag is how late the guard's looks have recently come, as on a slow or throttled processor.
	lag time.Duration
	// due is when the next look should come, or zero.
	due time.Time
}

func (t *trend) add(now time.Time, used int64) {
	if elapsed := now.Sub(t.at); !t.at.IsZero() && elapsed > 0 {
		fading := t.rate * float64(rateMemory) / float64(rateMemory+elapsed)
		// The kernel counts in batches, so two readings close together overstate the rate.
		span := max(elapsed, urgentLook)
		if used-t.used < 2*hugePage {
			span = max(elapsed, steadyLook)
		}
		t.rate = max(fading, float64(used-t.used)/span.Seconds())
		t.lag = time.Duration(float64(t.lag) * float64(lagMemory) / float64(lagMemory+elapsed))
	}
	if !t.due.IsZero() {
		t.lag = min(max(t.lag, now.Sub(t.due)), maxLag)
	}
	t.used, t.at = used, now
	t.mostRoom = max(t.mostRoom, t.room())
}

func (t *trend) room() int64 { return t.limit - t.used }

// within is how much will be taken in d, at the recent rate.
func (t *trend) within(d time.Duration) int64 { return int64(t.rate * d.Seconds()) }

// margin is the headroom at which to act: little for slow growth, and never so much that a large healthy job is ended.
func (t *trend) margin() int64 {
	least := min(max(t.limit/64, 4<<20), 64<<20)
	return min(least+t.within(reactionTime+2*t.lag), t.limit*8/100)
}

// short reports whether it is time to steer the kernel.
func (t *trend) short() bool { return t.used >= t.limit/2 || t.within(time.Second) > t.room() }

// critical reports whether the kernel is about to kill. The headroom must also have halved since the
// guard last acted, so that a victim has time to free its memory, and a full but steady sandbox is left alone.
func (t *trend) critical() bool { return t.room() < min(t.margin(), t.mostRoom/2) }

// pressed reports whether one late look could miss the time to act.
func (t *trend) pressed() bool { return t.within(2*t.lag) > t.room()-t.margin() }

// nextLook is the time in which the fastest growth would use up the headroom.
func (t *trend) nextLook(mayKill bool) time.Duration {
	room, least, fastest := t.room(), 4*steadyLook, float64(fastestSteered)
	if mayKill {
		room, least, fastest = room-t.margin(), steadyLook, fastestGrowth
	}
	if t.within(4*least) > room && t.rate > 1<<20 {
		least = urgentLook
	}
	return max(least, time.Duration(float64(room)/max(fastest, 2*t.rate)*float64(time.Second)))
}
