package turnwatch

import (
	"bytes"
	"cmp"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/clawguest/clawguest/agent/openclaw/callfeed"
	"github.com/clawguest/clawguest/agent/openclaw/wsclient"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/gateway/scenario"
)

// unguarded ends the name of a release that was recorded without the guard plugin.
const unguarded = "-unguarded"

func recordingPath(release string) string { return filepath.Join("testdata", release+".jsonl.gz") }

// cue is an event or a record of the plugin's, and its time since the replay began.
type cue struct {
	at    time.Duration
	event wsclient.Event
	calls *callfeed.Record
}

// tape is one recorded session.
type tape struct {
	name, session string
	guarded       bool
	cues          []cue
	// idle is when the gateway stopped listing the session as active, and approval,
	// unless 0, when it began to wait for an approval.
	idle, approval time.Duration
}

// library holds the tapes of each release that a test has loaded.
var library = map[string][]tape{}

func loadAll(t *testing.T, release string) []tape {
	if library[release] == nil {
		for _, recording := range scenario.Load(t, recordingPath(release)) {
			library[release] = append(library[release], decode(t, recording, !strings.HasSuffix(release, unguarded)))
		}
	}
	return slices.Clone(library[release])
}

func decode(t *testing.T, recording scenario.Recording, guarded bool) tape {
	ms := func(n int64) time.Duration { return time.Duration(n) * time.Millisecond }
	tp := tape{name: recording.Scenario, guarded: guarded, idle: ms(recording.IdleMS), approval: ms(recording.ApprovalMS)}
	var decoder wsclient.Decoder
	for _, entry := range recording.Entries {
		next := cue{at: ms(entry.MS), calls: entry.Calls}
		if entry.Calls == nil {
			var err error
			next.event, err = decoder.Decode(bytes.NewReader(entry.Frame))
			testenv.Must(t, err)
		}
		tp.session, tp.cues = cmp.Or(tp.session, next.event.Session), append(tp.cues, next)
	}
	return tp
}

func load(t *testing.T, release, name string) tape {
	tapes := loadAll(t, release)
	i := slices.IndexFunc(tapes, func(tp tape) bool { return tp.name == name })
	if i < 0 {
		t.Fatalf("%s was not recorded on %s", name, release)
	}
	return tapes[i].from(0, time.Second)
}

// from moves the tape so that its turn begins at a time, and its session is created at another.
func (tp tape) from(created, begins time.Duration) tape {
	first := slices.IndexFunc(tp.cues, func(c cue) bool { return c.event.Reason != "create" })
	shift := begins - tp.cues[first].at
	tp.cues, tp.idle = slices.Clone(tp.cues), tp.idle+shift
	if tp.approval != 0 {
		tp.approval += shift
	}
	for i := range tp.cues {
		tp.cues[i].at += shift
		if i < first {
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

// limits are --model-timeout and --stall-after.
type limits struct{ modelTimeout, stallAfter time.Duration }

// replay runs a tracker over tapes on a clock of its own, and for a day after them.
// Each report's At is when the judge made it.
func replay(limits limits, tapes ...tape) (reports []report.Report) {
	var cues []cue
	for _, tp := range tapes {
		cues = append(cues, tp.cues...)
	}
	slices.SortStableFunc(cues, func(a, b cue) int { return cmp.Compare(a.at, b.at) })
	now := epoch
	tr := newTracker(func(r report.Report) { r.At = now; reports = append(reports, r) }, func(key string) string { return key[max(0, len(key)-12):] }, now)
	tr.setModels(Models{Timeout: limits.modelTimeout, Chains: map[string][]string{
		"rescued": {"rescued/main", "mock/backup"}, "doomed": {"doomed/main", "doomed/backup"},
	}})
	tr.stallAfter, tr.calls.connected = limits.stallAfter, tapes[0].guarded
	tr.connected(now)
	tr.advance(now)
	tr.listed(nil, now)
	for _, c := range append(cues, cue{at: cues[len(cues)-1].at + 24*time.Hour}) {
		for wake := tr.nextWake(); !wake.IsZero() && wake.Before(epoch.Add(c.at)); wake = tr.nextWake() {
			var all, asking []wsclient.Session
			now = later(now, wake)
			for _, tp := range tapes {
				session := wsclient.Session{Key: tp.session, Active: now.Sub(epoch) < tp.idle}
				all = append(all, session)
				if tp.approval != 0 && now.Sub(epoch) >= tp.approval {
					asking = append(asking, session)
				}
			}
			if tr.advance(now) {
				tr.listed(all, now)
			}
			if tr.approvalsDue(now) {
				tr.approvalsListed(asking, now)
			}
		}
		now = epoch.Add(c.at)
		if c.calls != nil {
			tr.recorded(*c.calls, now)
		} else {
			tr.observe(&c.event, now)
		}
	}
	return reports
}

func (tp tape) said(reports []report.Report) []string {
	return said(reports, tp.session[len(tp.session)-12:])
}

// eachRecordedRelease runs test on every file of recordings.
func eachRecordedRelease(t *testing.T, test func(t *testing.T, release string)) {
	paths, _ := filepath.Glob(recordingPath("*"))
	if len(paths) == 0 {
		t.Fatal("there are no recordings")
	}
	for _, path := range paths {
		release := strings.TrimSuffix(filepath.Base(path), ".jsonl.gz")
		t.Run(release, func(t *testing.T) { test(t, release) })
	}
}

func eachGuardedRelease(t *testing.T, test func(t *testing.T, release string)) {
	eachRecordedRelease(t, func(t *testing.T, release string) {
		if !strings.HasSuffix(release, unguarded) {
			test(t, release)
		}
	})
}

func TestRecordedScenarios(t *testing.T) {
	eachRecordedRelease(t, func(t *testing.T, release string) {
		for _, tp := range loadAll(t, release) {
			tp = tp.from(0, time.Second)
			reports := replay(limits{}, tp)
			expectScenario(t, release, tp.name, tp.said(reports))
			for _, r := range reports {
				if delay := r.At.Sub(epoch.Add(max(tp.end(), tp.idle))); delay > 10*time.Second {
					t.Errorf("%s is judged %s after its end", tp.name, delay)
				}
			}
		}
	})
}

func TestConcurrentTurnsDoNotMix(t *testing.T) {
	eachRecordedRelease(t, func(t *testing.T, release string) {
		tapes := loadAll(t, release)
		for seed := range uint64(3) {
			random := rand.New(rand.NewPCG(seed, 0))
			for i := range tapes {
				tapes[i] = tapes[i].from(0, time.Second+time.Duration(random.Int64N(int64(5*time.Second))))
			}
			reports := replay(limits{}, tapes...)
			for _, tp := range tapes {
				expectScenario(t, release, tp.name, tp.said(reports))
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
				if left := statusAfter(replay(limits{}, failed, c.next)).Conditions; (len(left) == 0) != c.clears {
					t.Errorf("after %s and %s, %v is active", name, what, left)
				}
			}
		}
	})
}

// The recording ends with a late abort, which would dismiss any error before it.
func TestAnOverflowThatWasCompactedAwayIsNoFailure(t *testing.T) {
	tp := load(t, "2026.7.35", "compacted")
	tp.cues = slices.DeleteFunc(tp.cues, func(c cue) bool { return isAbort(&c.event) })
	tp.idle = tp.end()
	expectScenario(t, "2026.7.35", tp.name, tp.said(replay(limits{}, tp)))
}

func TestALostEndStillGetsItsVerdict(t *testing.T) {
	eachRecordedRelease(t, func(t *testing.T, release string) {
		for _, name := range []string{"healthy", "timeout-keep-alives", "http-401"} {
			tp := load(t, release, name)
			tp.cues = slices.DeleteFunc(tp.cues, func(c cue) bool {
				return c.event.Name == wsclient.Chat || c.event.Phase == "end" || c.event.Phase == "error" || c.event.Phase == "fallback_step"
			})
			// 2026.9.6 retries for so long that a stall would come first.
			expectScenario(t, release, name, tp.said(replay(limits{stallAfter: time.Hour}, tp)))
		}
	})
}

func TestSilenceIsAStallUnlessAToolRuns(t *testing.T) {
	eachRecordedRelease(t, func(t *testing.T, release string) {
		cutAfter := func(last func(*wsclient.Event) bool) tape {
			tp := load(t, release, "healthy")
			// The turn may have been queued behind others, which this replay lacks.
			start := slices.IndexFunc(tp.cues, func(c cue) bool { return isStart(&c.event) })
			tp.cues, tp.idle = tp.cues[start:1+slices.IndexFunc(tp.cues, func(c cue) bool { return last(&c.event) })], 1000*time.Hour
			return tp
		}
		silent := cutAfter(isStart)
		for limits, want := range map[limits]time.Duration{
			{modelTimeout: 10 * time.Second}: 2 * time.Minute, {modelTimeout: 5 * time.Minute}: 10 * time.Minute, {stallAfter: 90 * time.Second}: 90 * time.Second,
		} {
			reports := replay(limits, silent)
			if len(reports) != 1 || reports[0].Failure.Class != report.TurnStalled || reports[0].At.Sub(epoch)-silent.end() != want {
				t.Errorf("with %+v, silence gives %+v", limits, reports)
			}
		}
		working := cutAfter(func(e *wsclient.Event) bool { return e.Name == wsclient.ToolUse })
		if reports := replay(limits{}, working); len(reports) > 0 {
			t.Errorf("a long tool call gives %+v", reports[0].Failure)
		}
	})
}

func TestATurnThatHangsInACompactionStaysShownAfterANewSessionsGoodTurn(t *testing.T) {
	hanging := 0
	eachGuardedRelease(t, func(t *testing.T, release string) {
		if release == "2026.5.20" {
			return // It has no recording of an overflow.
		}
		tp := load(t, release, "context-overflow")
		compacts := slices.IndexFunc(tp.cues, func(c cue) bool { return c.event.Stream == "compaction" })
		if compacts < 0 {
			return // The release announces no compaction.
		}
		hanging++
		tp.cues, tp.idle = tp.cues[:compacts+1], 1000*time.Hour
		if doc := statusAfter(replay(limits{}, tp, load(t, release, "healthy").from(time.Hour, time.Hour))); doc.Failure == nil {
			t.Error("the new session's turn has cleared the failure")
		}
	})
	if hanging == 0 {
		t.Error("no recording has a compaction")
	}
}
