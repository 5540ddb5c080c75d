package turnwatch

import (
	"bytes"
	"cmp"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/clawguest/clawguest/internal/agent/openclaw/wsclient"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
	releases "github.com/clawguest/clawguest/testenv/gateway"
	"github.com/clawguest/clawguest/testenv/gateway/scenario"
)

func recordingPath(release, name string) string {
	return filepath.Join("testdata", release, name+".jsonl")
}

// cue is an event, and its time since the replay began.
type cue struct {
	at    time.Duration
	event wsclient.Event
}

// tape is one recorded session.
type tape struct {
	name, session string
	cues          []cue
	// idle is when the gateway stopped listing the session as active.
	idle time.Duration
}

func load(t *testing.T, release, name string) tape {
	recording := scenario.Load(t, recordingPath(release, name))
	loaded := tape{name: name, idle: recording.Idle}
	var decoder wsclient.Decoder
	for _, entry := range recording.Entries {
		event, err := decoder.Decode(bytes.NewReader(entry.Frame))
		testenv.Must(t, err)
		loaded.session = cmp.Or(loaded.session, event.Session)
		loaded.cues = append(loaded.cues, cue{entry.After(), event})
	}
	return loaded
}

// from moves the tape so that its turn begins at a time, and its session is created at another.
func (tp tape) from(created, begins time.Duration) tape {
	first := slices.IndexFunc(tp.cues, func(c cue) bool { return c.event.Reason != "create" })
	shift := begins - tp.cues[first].at
	tp.cues, tp.idle = slices.Clone(tp.cues), tp.idle+shift
	for i := range tp.cues {
		if tp.cues[i].at += shift; i < first {
			tp.cues[i].at = created
		}
	}
	return tp
}

// into plays the tape in another session.
func (tp tape) into(session string) tape {
	tp.session, tp.cues = session, slices.DeleteFunc(slices.Clone(tp.cues), func(c cue) bool { return c.event.Reason == "create" })
	for i := range tp.cues {
		tp.cues[i].event.Session, tp.cues[i].event.Message.First = session, false
	}
	return tp
}

func (tp tape) end() time.Duration { return tp.cues[len(tp.cues)-1].at }

var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// replay runs a tracker over tapes on a clock of its own, and for a day after them.
// Each report's At is when the judge made it.
func replay(timeout time.Duration, tapes ...tape) (reports []report.Report) {
	var cues []cue
	for _, tp := range tapes {
		cues = append(cues, tp.cues...)
	}
	slices.SortStableFunc(cues, func(a, b cue) int { return cmp.Compare(a.at, b.at) })
	now := epoch
	tr := newTracker(func(r report.Report) { r.At = now; reports = append(reports, r) }, func(key string) string { return key[max(0, len(key)-12):] }, now)
	tr.setModels(Models{Timeout: timeout, Chains: map[string][]string{
		"rescued": {"rescued/main", "mock/backup"}, "doomed": {"doomed/main", "doomed/backup"},
	}})
	tr.connected(now)
	tr.advance(now)
	tr.listed(nil, now)
	for _, c := range append(cues, cue{at: cues[len(cues)-1].at + 24*time.Hour}) {
		for wake := tr.nextWake(); !wake.IsZero() && wake.Before(epoch.Add(c.at)); wake = tr.nextWake() {
			if now = later(now, wake); tr.advance(now) {
				var sessions []wsclient.Session
				for _, tp := range tapes {
					sessions = append(sessions, wsclient.Session{Key: tp.session, Active: now.Sub(epoch) < tp.idle})
				}
				tr.listed(sessions, now)
			}
		}
		now = epoch.Add(c.at)
		tr.observe(&c.event, now)
	}
	return reports
}

func (tp tape) said(reports []report.Report) []string {
	return said(reports, tp.session[len(tp.session)-12:])
}

func eachRecordedRelease(t *testing.T, test func(t *testing.T, release string)) {
	for _, release := range releases.Supported() {
		t.Run(release, func(t *testing.T) { test(t, release) })
	}
}

func TestRecordedScenarios(t *testing.T) {
	eachRecordedRelease(t, func(t *testing.T, release string) {
		for _, s := range scenario.All() {
			tp := load(t, release, s.Name).from(0, time.Second)
			reports := replay(0, tp)
			expectScenario(t, s.Name, tp.said(reports))
			for _, r := range reports {
				if delay := r.At.Sub(epoch.Add(max(tp.end(), tp.idle))); delay > 10*time.Second {
					t.Errorf("%s is judged %s after its end", s.Name, delay)
				}
			}
		}
	})
}

func TestConcurrentTurnsDoNotMix(t *testing.T) {
	eachRecordedRelease(t, func(t *testing.T, release string) {
		var tapes []tape
		for _, s := range scenario.All() {
			tapes = append(tapes, load(t, release, s.Name))
		}
		for seed := range uint64(20) {
			random := rand.New(rand.NewPCG(seed, 0))
			for i := range tapes {
				tapes[i] = tapes[i].from(0, time.Second+time.Duration(random.Int64N(int64(5*time.Second))))
			}
			reports := replay(0, tapes...)
			for _, tp := range tapes {
				expectScenario(t, tp.name, tp.said(reports))
			}
		}
	})
}

func TestWhichTurnsClearAFailure(t *testing.T) {
	eachRecordedRelease(t, func(t *testing.T, release string) {
		const afterwards = time.Hour
		healthy, aborted := load(t, release, "healthy"), load(t, release, "abort")
		for _, name := range []string{"timeout-silence", "http-401", "elevated-loop"} {
			failed := load(t, release, name).from(time.Second, 2*time.Second)
			for what, c := range map[string]struct {
				next   tape
				clears bool
			}{
				"a good turn in the same session": {healthy.from(0, afterwards).into(failed.session), true},
				"a good turn in a newer session":  {healthy.from(afterwards, afterwards), true},
				"a good turn in an older session": {healthy.from(0, afterwards), false},
				"an abort in the same session":    {aborted.from(0, afterwards).into(failed.session), false},
			} {
				var fold report.Fold
				for _, r := range replay(0, failed, c.next) {
					fold.Apply(r)
				}
				if left := fold.Document("", report.Presence{}).Conditions; (len(left) == 0) != c.clears {
					t.Errorf("after %s and %s, %v is in force", name, what, left)
				}
			}
		}
	})
}

func TestALostEndStillGetsItsVerdict(t *testing.T) {
	eachRecordedRelease(t, func(t *testing.T, release string) {
		for _, name := range []string{"healthy", "timeout-keep-alives", "http-401"} {
			tp := load(t, release, name).from(0, time.Second)
			tp.cues = slices.DeleteFunc(tp.cues, func(c cue) bool {
				return c.event.Name == wsclient.Chat || c.event.Phase == "end" || c.event.Phase == "error" || c.event.Phase == "fallback_step"
			})
			expectScenario(t, name, tp.said(replay(0, tp)))
		}
	})
}

func TestSilenceIsAStallUnlessAToolRuns(t *testing.T) {
	eachRecordedRelease(t, func(t *testing.T, release string) {
		cutAfter := func(last func(*wsclient.Event) bool) tape {
			tp := load(t, release, "healthy").from(0, time.Second)
			tp.cues, tp.idle = tp.cues[:1+slices.IndexFunc(tp.cues, func(c cue) bool { return last(&c.event) })], 1000*time.Hour
			return tp
		}
		silent := cutAfter(isStart)
		for timeout, want := range map[time.Duration]time.Duration{10 * time.Second: 2 * time.Minute, 5 * time.Minute: 10 * time.Minute} {
			reports := replay(timeout, silent)
			if len(reports) != 1 || reports[0].Failure.Class != report.TurnStalled || reports[0].At.Sub(epoch)-silent.end() != want {
				t.Errorf("with a timeout of %s, silence gives %+v", timeout, reports)
			}
		}
		working := cutAfter(func(e *wsclient.Event) bool { return e.Name == wsclient.ToolUse })
		if reports := replay(0, working); len(reports) > 0 {
			t.Errorf("a long tool call gives %+v", reports[0].Failure)
		}
	})
}
