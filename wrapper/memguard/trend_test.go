package memguard

import (
	"math/rand/v2"
	"testing"
	"time"
)

// climb feeds a trend the samples that it asks for, as memory grows from a level to a peak and stays
// there. It returns the room at which the guard would pause, or false if it never would.
func climb(limit, from, peak int64, rate float64, begins time.Duration) (room int64, paused bool) {
	t, start := trend{limit: limit}, time.Unix(1, 0)
	end := begins + time.Duration(float64(peak)/rate*float64(time.Second)) + 5*time.Second
	for now := time.Duration(0); now < end; now += t.schedule() {
		t.add(start.Add(now), min(peak, from+int64(rate*max(0, now-begins).Seconds())))
		if t.runningOut() {
			return t.room(), true
		}
	}
	return 0, false
}

func TestGrowthIsPausedInTimeAndNoSooner(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 4))
	for range 300 {
		limit := int64(512+random.IntN(8<<10)) * mebibyte
		from, begins := random.Int64N(limit*8/10), time.Duration(random.Int64N(int64(4*time.Second)))
		rate := float64(20+random.IntN(2028)) * mebibyte
		if room, paused := climb(limit, from, 2*limit, rate, begins); !paused || room < int64(rate*0.020) {
			t.Errorf("from %d of %d MiB at %.0f MiB/s, the pause comes with %d bytes left", from/mebibyte, limit/mebibyte, rate/mebibyte, room)
		}
		if _, paused := climb(limit, 0, limit*49/100, rate, begins); paused {
			t.Errorf("a job that peaks at 49%% of %d MiB is paused", limit/mebibyte)
		}
		if _, paused := climb(limit, 0, limit*85/100, min(rate, 200*mebibyte), begins); paused {
			t.Errorf("a job that grows at an ordinary pace to 85%% of %d MiB is paused", limit/mebibyte)
		}
		if _, paused := climb(limit, limit*999/1000, limit*999/1000, rate, begins); paused {
			t.Errorf("a job that is steady at 99.9%% of %d MiB is paused", limit/mebibyte)
		}
	}
	if _, paused := climb(1<<30, 0, 1<<30*97/100, 50*mebibyte, 0); paused {
		t.Error("a job that creeps up to 97% is paused")
	}
}

func TestAGuardWhoseSamplesComeLatePausesSooner(t *testing.T) {
	pauseRoomAfter := func(late time.Duration) int64 {
		tr, now := trend{limit: 1 << 30}, time.Unix(1, 0)
		tr.add(now, 0)
		tr.due = now.Add(time.Second - late)
		tr.add(now.Add(time.Second), 100*mebibyte)
		return tr.pauseRoom() / mebibyte
	}
	if punctual, late := pauseRoomAfter(0), pauseRoomAfter(100*time.Millisecond); punctual != 33 || late != 233 {
		t.Errorf("the pauses come with %d and %d MiB left, want 33 and 233", punctual, late)
	}
}

func TestOneHugePageIsNoBurst(t *testing.T) {
	pausesAfter := func(step int64) bool {
		tr, now := trend{limit: 512 * mebibyte}, time.Unix(1, 0)
		tr.add(now, 480*mebibyte)
		tr.add(now.Add(3*time.Millisecond), 480*mebibyte+step)
		return tr.runningOut()
	}
	if one, three := pausesAfter(hugePage), pausesAfter(3*hugePage); one || !three {
		t.Errorf("at 94%%, the guard pauses after one huge page: %t, and after three: %t", one, three)
	}
}
