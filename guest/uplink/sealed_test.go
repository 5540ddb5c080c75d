package uplink

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/report/wire"
	"github.com/clawguest/clawguest/testenv"
)

func TestASealedPostMortemFollowsItsCauseAndHoldsUpNothing(t *testing.T) {
	for name, c := range map[string]struct {
		// answer is told how many times the post-mortem has come.
		answer func(receipt *wire.Receipt, times int) error
		times  int
		acked  bool
	}{
		"a hub that keeps it":     {func(r *wire.Receipt, _ int) error { r.SealedPostmortemSeq = 2; return nil }, 1, true},
		"a hub that keeps none":   {func(*wire.Receipt, int) error { return nil }, 1, false},
		"a proxy that refuses it": {func(*wire.Receipt, int) error { return errors.New("too large") }, sealedTries, false},
		"a hub over its rate": {func(r *wire.Receipt, times int) error {
			if times == 1 {
				r.RetryAfterMs = 5
			} else {
				r.SealedPostmortemSeq = 2
			}
			return nil
		}, 2, true},
	} {
		var held uint64
		var times int
		exchange := func(_ context.Context, d *wire.Delivery) (*wire.Answer, error) {
			if len(d.Reports) > 0 {
				held = d.Reports[len(d.Reports)-1].Seq
			}
			answer := &wire.Answer{Receipt: &wire.Receipt{Incarnation: d.Incarnation, Acked: held}}
			if d.SealedPostmortem == nil {
				return answer, nil
			}
			times++
			if d.SealedPostmortem.Seq != 2 || held != 3 || len(d.Reports) > 0 || !slices.Equal(d.SealedPostmortem.AgeFile, []byte("age")) {
				t.Errorf("%s, holding %d, gets %+v", name, held, d)
			}
			return answer, c.answer(answer.Receipt, times)
		}
		g := newGuest(t, "https://hub", func(o *Options) { o.Exchange = exchange })
		death := catalog.AgentCrashed.Raise(catalog.Facts{Subject: report.Agent})
		death.Failure.At = time.Now()
		g.notice(1)
		g.journal.Append(death)
		g.notice(1)
		g.journal.SetSealed(death.Failure.At, []byte("age"))
		testenv.Must(t, g.flush())
		if unsent, _ := g.journal.Sealed("https://hub"); times != c.times || (unsent == 0) != c.acked {
			t.Errorf("%s got it %d times, and lacks that of seq %d", name, times, unsent)
		}
		if unsent, _ := g.journal.Sealed("https://another"); unsent != 2 {
			t.Errorf("after %s, another hub lacks that of seq %d", name, unsent)
		}
	}
}

func TestASealedPostMortemOfAnotherJournalIsNotSent(t *testing.T) {
	g := newGuest(t, "https://hub")
	g.journal.Append(catalog.AgentCrashed.Raise(catalog.Facts{Subject: report.Agent}))
	g.journal.SetSealed(time.Now().Add(-time.Hour), []byte("age"))
	if seq, _ := g.journal.Sealed("https://hub"); seq != 0 {
		t.Errorf("it passes for that of seq %d", seq)
	}
}
