package memguard

import "time"

const (
	mebibyte = 1 << 20
	// noise is the most, in bytes, by which a reading changes with no growth behind it: the kernel counts in batches.
	noise = 256 << 10
	// hugePage is the largest piece, in bytes, in which a process takes memory.
	hugePage = 2 * mebibyte

	// fastestGrowth, in bytes a second, is the fastest growth that the sampling is scheduled to catch.
	fastestGrowth = 4 << 30
	// Samples come at most this often while memory is steady, and while it is running out.
	steadyInterval, urgentInterval = 25 * time.Millisecond, 2 * time.Millisecond
	// reactionTime allows for the guard to get a processor and deal with the suspects.
	reactionTime = 20 * time.Millisecond
	// The guard pauses if the room would be gone in pauseTime. A pause costs no work, so it comes long before the guard has to decide anything.
	pauseTime = 250 * time.Millisecond
	// A guard that is short of a processor pauses sooner. A snapshot has been seen to stall for stallPerLag times as long as a sample came late.
	stallPerLag = 20
	// The guard is in a hurry once the room would last less than hurryFactor times the time at which it pauses.
	hurryFactor = 4
	// rateMemory is how long a burst of growth is remembered, since allocation comes in bursts.
	rateMemory = 250 * time.Millisecond
	// lagMemory is how long a late sample is remembered, and maxLag the most that one counts for.
	lagMemory, maxLag = 10 * time.Second, 500 * time.Millisecond
)

// trend follows the memory in use, and says when to sample again and when to pause. It does no I/O.
type trend struct {
	limit, used int64
	at          time.Time
	// rate is the recent growth, in bytes a second.
	rate float64
	// least is the lowest use since the guard last acted.
	least int64
	// lag is how late samples have recently come, as on a busy or throttled processor.
	lag time.Duration
	// due is when the next sample should come, or zero.
	due time.Time
}

func (t *trend) add(now time.Time, used int64) {
	if t.at.IsZero() {
		t.resume(now, used)
		return
	}
	elapsed := now.Sub(t.at)
	// Two readings close together overstate the rate, unless they differ by more than a batch.
	span := max(elapsed, urgentInterval)
	if used-t.used < 2*hugePage {
		span = max(elapsed, steadyInterval)
	}
	t.rate = max(t.rate*fade(rateMemory, elapsed), float64(used-t.used)/span.Seconds())
	t.lag = time.Duration(float64(t.lag) * fade(lagMemory, elapsed))
	if !t.due.IsZero() {
		t.lag = min(max(t.lag, now.Sub(t.due)), maxLag)
	}
	t.used, t.at, t.least = used, now, min(t.least, used)
}

// fade is the share that is left, after elapsed, of something that is remembered for about memory.
func fade(memory, elapsed time.Duration) float64 { return float64(memory) / float64(memory+elapsed) }

// resume takes the first sample after a time in which growth was held back, which says nothing of the rate.
func (t *trend) resume(now time.Time, used int64) { t.used, t.at, t.least = used, now, used }

func (t *trend) room() int64 { return t.limit - t.used }

// within is how much will be taken in d, at the recent rate.
func (t *trend) within(d time.Duration) int64 { return int64(t.rate * d.Seconds()) }

// reserve is the room that the kernel and the guest need for themselves under that limit.
func reserve(limit int64) int64 { return max(3*mebibyte, limit/256) }

// longestStall is how long the guard must expect to be held up while commands compete with it.
func (t *trend) longestStall() time.Duration { return pauseTime + stallPerLag*t.lag }

// pauseRoom is the room at which growing processes are paused.
func (t *trend) pauseRoom() int64 {
	return min(2*reserve(t.limit)+t.within(t.longestStall()), t.limit/2)
}

// runningOut reports whether it is time to pause. A sandbox that is full but steady is left alone.
func (t *trend) runningOut() bool { return t.room() < t.pauseRoom() && t.used > t.least+noise }

// hurried reports whether memory goes so fast that the guard cannot afford a stall.
func (t *trend) hurried() bool { return t.within(hurryFactor*t.longestStall()) > t.room() }

// short reports whether it is time to steer the kernel.
func (t *trend) short() bool { return t.used >= t.limit/2 || t.hurried() }

// schedule returns the time from this sample to the next. That leaves time to react to growth
// at the fastest rate, and is at most an eighth of the time that is left at the recent rate.
func (t *trend) schedule() time.Duration {
	lasts := func(rate float64) time.Duration {
		return time.Duration(float64(t.room()) / rate * float64(time.Second))
	}
	wait := max(lasts(fastestGrowth)-reactionTime, steadyInterval)
	if t.rate > mebibyte {
		wait = min(wait, max(lasts(t.rate)/8, urgentInterval))
	}
	t.due = t.at.Add(wait)
	return wait
}
