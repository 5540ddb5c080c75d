package turns_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/clawguest/clawguest/agent/turns"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/testenv"
)

var (
	epoch    = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	timeouts = turns.Timeouts{Stall: 2 * time.Minute, Verdict: 5 * time.Second}
	reply    = []turns.Fact{turns.ModelOutput{}, turns.ModelAnswered{Final: true}, turns.Ended{}}
)

// fixture is a connected judge, its clock, and the fold of its reports.
type fixture struct {
	*turns.Judge
	t    *testing.T
	now  time.Time
	fold report.Fold
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{t: t, now: epoch}
	f.Judge = turns.NewJudge(f.fold.Apply, f.now)
	f.Connected(f.now)
	f.CaughtUp()
	return f
}

// start begins a turn a second later, and gives it facts one at a time.
func (f *fixture) start(subject string, facts ...turns.Fact) *turns.Turn {
	f.now = f.now.Add(time.Second)
	turn := f.Open(turns.Session{Subject: subject}, f.now)
	turn.ID = f.now.String()
	f.Observe(turn, f.now, turns.AttemptStarted{})
	for _, fact := range facts {
		f.Observe(turn, f.now, fact)
	}
	return turn
}

func (f *fixture) wait(d time.Duration) {
	f.now = f.now.Add(d)
	f.Advance(f.now, timeouts)
}

// expect compares the active failures, each written as "class/reason".
func (f *fixture) expect(want string) {
	f.t.Helper()
	var got []string
	for _, c := range f.fold.Document("", report.Presence{}).Conditions {
		got = append(got, string(c.Class)+"/"+c.Reason)
	}
	if strings.Join(got, " ") != want {
		f.t.Fatalf("active: %q, want %q", got, want)
	}
}

func named(cause catalog.Cause) string { return string(cause.Class) + "/" + cause.Reason }

func TestVerdicts(t *testing.T) {
	timeout := turns.ModelError{FromText: catalog.TurnCallTimedOut}
	for name, test := range map[string]struct {
		facts []turns.Fact
		want  string
	}{
		"a reply":                     {reply, ""},
		"a status":                    {[]turns.Fact{turns.ModelError{Status: 429}}, named(catalog.TurnRateLimited)},
		"a code outranks a status":    {[]turns.Fact{turns.ModelError{Status: 400, FromCode: catalog.TurnUnpaid}}, named(catalog.TurnUnpaid)},
		"an error with no evidence":   {[]turns.Fact{turns.ModelError{}}, named(catalog.TurnFailed)},
		"a timeout":                   {[]turns.Fact{timeout}, named(catalog.TurnTimedOut)},
		"a timeout of every model":    {[]turns.Fact{timeout, turns.FallbackStarted{}, timeout}, named(catalog.TurnFallbacksTimedOut)},
		"a raw error, then reworded":  {[]turns.Fact{turns.ModelError{Raw: true, MaybeTimeout: true}, timeout}, named(catalog.TurnProviderFailed)},
		"an error that a retry fixes": {append([]turns.Fact{timeout, turns.Retrying{}}, reply...), ""},
		"an abort":                    {[]turns.Fact{turns.Aborted{}, turns.ModelError{}}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.Observe(f.start("a", test.facts...), f.now, turns.Finished{})
			f.expect(test.want)
			if f.Busy() {
				t.Error("the turn has no verdict")
			}
		})
	}
}

func TestAFailureWaitsForAnotherAttemptAndIsClearedByAGoodTurn(t *testing.T) {
	f := newFixture(t)
	f.SessionCreated("older", f.now)
	f.start("a", turns.ModelError{Status: 401}, turns.Ended{})
	f.wait(timeouts.Verdict - 1)
	f.expect("")
	f.wait(1)
	f.expect("model_auth/refused")
	f.start("older", reply...)
	f.expect("model_auth/refused")
	f.SessionCreated("newer", f.now)
	f.start("newer", reply...)
	f.expect("")
}

func TestOnlySilenceWithNoToolRunningIsAStall(t *testing.T) {
	f := newFixture(t)
	turn := f.start("a", turns.ToolStarted{ID: "1"})
	f.wait(time.Hour)
	f.expect("")
	if on := f.Waiting().WaitingOn; on != report.WaitingOnTool {
		t.Errorf("the turn waits on %q", on)
	}
	f.Observe(turn, f.now, turns.ToolFinished{ID: "1"}, turns.Activity{Pause: time.Minute})
	f.Observe(turn, f.now.Add(time.Second), turns.Prompted{Origin: turns.FromClient})
	left := f.NextDeadline(timeouts).Sub(f.now)
	if left != time.Minute+timeouts.Stall {
		t.Errorf("the stall is due in %s", left)
	}
	f.wait(left)
	f.expect("turn_stalled/")
}

func TestAToolLoopOutlastsItsOwnTurn(t *testing.T) {
	f := newFixture(t)
	failed := turns.ToolFinished{Name: "shell", Result: turns.ToolFailed, ExitCode: 1}
	turn := f.start("a", failed, failed, turns.ToolFinished{Name: "patch", Result: turns.ToolChangedFiles}, failed, failed)
	f.expect("")
	f.Observe(turn, f.now, failed)
	f.Observe(turn, f.now, reply...)
	f.expect(named(catalog.TurnErrorLoop))
	f.start("a", reply...)
	f.expect("")
}

func TestAnInterruptionOutlivesTheGuestUntilARequestedTurn(t *testing.T) {
	dir, f := t.TempDir(), newFixture(t)
	f.start("a")
	f.Disconnected(f.now, time.Time{})
	f.AgentEnded(&report.Failure{Class: report.OOMKilled}, f.now)
	turns.OpenStore(dir).Save(f.Judge, f.now)

	f = newFixture(t)
	turns.OpenStore(dir).Restore(f.Judge, nil, f.now)
	f.start("a", append([]turns.Fact{turns.Prompted{Origin: turns.FromRecovery}}, reply...)...)
	f.expect("turn_interrupted/oom_killed")
	f.start("a", reply...)
	f.expect("")
}

func TestTheStoreKeepsItsFormat(t *testing.T) {
	const saved = `{"version":1,"salt":"s","retried":["clawguest-retry-session-1-1767225600000"],` +
		`"open":[{"subject":"session 1","accepted_at":"2026-01-01T00:00:00Z","tool_calls":2}],"watched_until":"2026-01-01T00:00:00Z"}` + "\n"
	path := filepath.Join(t.TempDir(), "turns.json")
	testenv.Must(t, os.WriteFile(path, []byte(saved), 0o600))
	store := turns.OpenStore(filepath.Dir(path))
	store.MarkRetried(report.Failure{Subject: "session 2", At: epoch})
	got, err := os.ReadFile(path)
	testenv.Must(t, err)
	if want := strings.Replace(saved, `000"]`, `000","clawguest-retry-session-2-1767225600000"]`, 1); string(got) != strings.TrimSpace(want) {
		t.Errorf("the file holds %s, want %s", got, want)
	}
}

func TestADamagedStoreIsReplaced(t *testing.T) {
	dir := t.TempDir()
	testenv.Must(t, os.WriteFile(filepath.Join(dir, "turns.json"), []byte(`{"version":`), 0o600))
	if first, second := turns.OpenStore(dir).Subject("key"), turns.OpenStore(dir).Subject("key"); first != second {
		t.Errorf("one session is named %q and then %q", first, second)
	}
}
