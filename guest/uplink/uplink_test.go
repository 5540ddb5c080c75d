package uplink

import (
	"math/rand/v2"
	"testing"
	"time"
)

func TestHeartbeatsOfGuestsWhoseClocksAgreeComeInGroups(t *testing.T) {
	const interval = 5 * time.Second
	const step = interval / beatSlots
	random, now, moments := rand.New(rand.NewPCG(1, 2)), time.Now(), map[int64]bool{}
	for range 5000 {
		wanted := now.Add(time.Duration(random.Int64N(int64(interval))))
		moved := alignBeat(wanted, step)
		moments[moved.UnixNano()] = true
		if moved.Sub(wanted).Abs() > step/2 {
			t.Fatalf("%v is moved to %v", wanted, moved)
		}
		if moved == moved.Round(0) { //nolint:staticcheck // Only == sees the monotonic reading.
			t.Fatal("the monotonic reading is lost, so a clock that is set back would hold up heartbeats")
		}
	}
	if len(moments) < beatSlots || len(moments) > beatSlots+1 {
		t.Errorf("the guests beat at %d moments, want about %d", len(moments), beatSlots)
	}
}
