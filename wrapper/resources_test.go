package wrapper

import (
	"testing"
	"time"

	"github.com/clawguest/clawguest/internal/cgroup"
)

func TestTheGaugesRestOnlyWhileMemoryIsStill(t *testing.T) {
	var pace gaugePace
	for _, step := range []struct {
		at      time.Duration
		usedMiB int64
		want    time.Duration
	}{
		{0, 400, longInterval},
		{restAfter - time.Second, 410, longInterval},
		{restAfter, 390, slowInterval},
		{restAfter + 10*time.Second, 420, slowInterval},
		// A slow leak adds up.
		{restAfter + 20*time.Second, 440, longInterval},
		{2*restAfter + 20*time.Second, 440, slowInterval},
		{time.Hour, 700, shortInterval},
		{2 * time.Hour, 700, shortInterval},
	} {
		memory := cgroup.Memory{Limit: 1000 * mebibyte, Used: step.usedMiB * mebibyte}
		if got := pace.interval(time.Unix(1, 0).Add(step.at), memory); got != step.want {
			t.Errorf("%d MiB after %v gives %v, want %v", step.usedMiB, step.at, got, step.want)
		}
	}
}
