package turnwatch

import (
	"cmp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/clawguest/clawguest/agent/openclaw/wsclient"
	"github.com/clawguest/clawguest/agent/turns"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
)

const key = "agent:main:dashboard:1"

// driver drives a tracker through connections and gateways, with its store in a folder.
type driver struct {
	*tracker
	t            *testing.T
	now          time.Time
	store        *turns.Store
	fold         report.Fold
	dir, session string
}

func newDriver(t *testing.T) *driver {
	l := &driver{t: t, now: epoch, dir: t.TempDir(), session: key}
	l.newGuest()
	l.connect()
	return l
}

func (l *driver) newGuest() {
	l.fold, l.store = report.Fold{}, turns.OpenStore(l.dir)
	l.tracker = newTracker(l.fold.Apply, l.store.Subject, l.now)
	l.store.Restore(l.judge, nil, l.now)
	l.gatewayRunning = true
	l.judge.ExpectResumes()
}

func (l *driver) receive(events ...wsclient.Event) {
	for _, e := range events {
		l.now = l.now.Add(100 * time.Millisecond)
		l.observe(&e, l.now)
		l.reportResumes()
		l.store.Save(l.judge, l.now)
	}
}

func (l *driver) connect(sessions ...wsclient.Session) {
	l.now = l.now.Add(10 * time.Second)
	l.connected(l.now)
	l.list(sessions...)
}

func (l *driver) list(sessions ...wsclient.Session) {
	l.advance(l.now)
	l.receive(wsclient.Event{Name: wsclient.SessionList, Sessions: sessions})
}

// answerHistory fails unless the tracker requests the session's history.
func (l *driver) answerHistory(history wsclient.Event) {
	l.t.Helper()
	if asked := l.nextHistoryRequest(l.now); asked != key {
		l.t.Fatalf("the tracker asks about %q", asked)
	}
	history.Name = wsclient.History
	l.receive(history)
}

func (l *driver) kill() {
	l.disconnected(l.now)
	l.judge.AgentEnded(&report.Failure{Class: report.OOMKilled}, l.now)
	l.store.Save(l.judge, l.now)
}

// expect compares the active failures and warnings, such as "turn_interrupted/oom_killed turn_resumed".
func (l *driver) expect(want string) {
	l.t.Helper()
	var got []string
	doc := l.fold.Document("", report.Presence{})
	for _, f := range doc.Conditions {
		got = append(got, string(f.Class)+"/"+f.Reason)
		if f.Subject != l.store.Subject(l.session) {
			l.t.Errorf("%s is about %q", f.Class, f.Subject)
		}
	}
	for _, w := range doc.Warnings {
		got = append(got, w.Code)
	}
	if strings.Join(got, " ") != want {
		l.t.Fatalf("active: %q, want %q", got, want)
	}
}

var sent = wsclient.Event{Name: wsclient.SessionChanged, Session: key, Reason: "send"}

func begin(run string, origin turns.Origin) []wsclient.Event {
	return []wsclient.Event{
		sent, {Name: wsclient.Agent, Session: key, Run: run, Stream: "lifecycle", Phase: "start"},
		{Name: wsclient.Transcript, Session: key, Message: wsclient.Message{Role: "user", Origin: origin}},
	}
}

func finish(run string) []wsclient.Event {
	return []wsclient.Event{
		{Name: wsclient.Agent, Session: key, Run: run, Stream: "assistant"},
		{Name: wsclient.Agent, Session: key, Run: run, Stream: "lifecycle", Phase: "end", Ending: wsclient.Ending{StopReason: "stop"}},
	}
}

func TestADeathInterruptsJustTheOpenTurns(t *testing.T) {
	eachRecordedRelease(t, func(t *testing.T, release string) {
		tp := load(t, release, "healthy")
		cues := tp.cues
		first := slices.IndexFunc(cues, func(c cue) bool {
			return c.event.Reason == "send" || c.event.Message.Role == "user" || isStart(&c.event)
		})
		last := slices.IndexFunc(cues, func(c cue) bool { return isLifecycle(&c.event) && c.event.Phase == "end" })
		for cut := range cues {
			l := newDriver(t)
			l.session = tp.session
			for _, c := range cues[:cut+1] {
				l.receive(c.event)
			}
			l.kill()
			l.expect(map[bool]string{true: "turn_interrupted/oom_killed"}[cut >= first && cut < last])
		}
	})
}

func TestOnlyATurnThatWasAskedForClearsAnInterruption(t *testing.T) {
	l := newDriver(t)
	l.receive(begin("1", turns.FromClient)...)
	l.kill()
	l.connect(wsclient.Session{Key: key, Status: "running", Aborted: true})
	l.answerHistory(wsclient.Event{Message: wsclient.Message{Role: "toolResult", Origin: turns.FromClient}})
	l.expect("turn_interrupted/oom_killed turn_resuming")
	l.receive(begin("2", turns.FromRecovery)...)
	l.expect("turn_interrupted/oom_killed turn_resuming")
	l.receive(finish("2")...)
	l.expect("turn_interrupted/oom_killed turn_resumed")
	l.receive(slices.Concat(begin("3", turns.FromAgent), finish("3"))...)

	l.newGuest()
	l.connect(wsclient.Session{Key: key, Status: "done"})
	l.expect("turn_interrupted/oom_killed turn_resumed")
	l.receive(slices.Concat(begin("4", turns.FromClient), finish("4"))...)
	l.expect("")
	l.newGuest()
	l.expect("")
}

func TestTheWarningHasNoGapAsTheGatewayResumes(t *testing.T) {
	const warned, settled = "turn_interrupted/oom_killed turn_resuming", "turn_interrupted/oom_killed"
	start := wsclient.Event{Name: wsclient.Agent, Session: key, Run: "2", Stream: "lifecycle", Phase: "start"}
	prompt := func(origin turns.Origin) []wsclient.Event {
		return []wsclient.Event{start, {Name: wsclient.Transcript, Session: key, Message: wsclient.Message{Role: "user", Origin: origin}}}
	}
	for name, test := range map[string]struct {
		events []wsclient.Event
		after  time.Duration
		want   string
	}{
		"no event yet":             {nil, 5 * time.Second, warned},
		"no event ever":            {nil, 20 * time.Second, settled},
		"no prompt yet":            {[]wsclient.Event{start}, 20 * time.Second, warned},
		"no prompt ever":           {[]wsclient.Event{start}, 40 * time.Second, settled},
		"the gateway's own prompt": {prompt(turns.FromRecovery), 40 * time.Second, warned},
		"a client's prompt":        {prompt(turns.FromClient), 20 * time.Second, settled},
	} {
		t.Run(name, func(t *testing.T) {
			l := newDriver(t)
			l.receive(begin("1", turns.FromClient)...)
			l.kill()
			l.connect(wsclient.Session{Key: key, Status: "running", Aborted: true})
			l.answerHistory(wsclient.Event{Message: wsclient.Message{Role: "toolResult", Origin: turns.FromClient}})
			l.receive(test.events...)
			l.now = l.now.Add(test.after)
			l.list(wsclient.Session{Key: key, Status: "running", Active: test.events != nil})
			l.expect(test.want)
		})
	}
}

func TestATurnThatWasResumedUnseenClearsNothing(t *testing.T) {
	l := newDriver(t)
	l.receive(begin("1", turns.FromClient)...)
	l.newGuest()
	l.connect(wsclient.Session{Key: key, Active: true, Status: "running"})
	l.answerHistory(wsclient.Event{Message: wsclient.Message{Role: "toolResult", Origin: turns.FromRecovery}})
	l.expect("turn_interrupted/unwatched turn_resuming")
	l.receive(finish("2")...)
	l.expect("turn_interrupted/unwatched turn_resumed")
}

func TestAnAbortIsAnInterruptionOnlyAtAShutdown(t *testing.T) {
	for pause, want := range map[time.Duration]string{time.Second: "turn_interrupted/oom_killed", time.Minute: ""} {
		l := newDriver(t)
		l.receive(append(begin("1", turns.FromClient), wsclient.Event{Name: wsclient.Chat, Session: key, Run: "1", State: "aborted"})...)
		l.now = l.now.Add(pause)
		l.kill()
		l.expect(want)
	}
}

func TestWhatNobodyCanContinueIsNotInterrupted(t *testing.T) {
	for name, events := range map[string][]wsclient.Event{
		"a slash command": {sent, {Name: wsclient.Chat, Session: key, Run: "1", State: "final"}},
		"a heartbeat":     {{Name: wsclient.Agent, Session: key, Run: "1", Stream: "lifecycle", Phase: "start", Heartbeat: true}},
		"a sub-agent":     {{Name: wsclient.Agent, Session: "agent:main:subagent:1", Run: "1", Stream: "lifecycle", Phase: "start"}},
	} {
		t.Run(name, func(t *testing.T) {
			l := newDriver(t)
			l.receive(events...)
			l.kill()
			l.expect("")
		})
	}
}

// The rows and messages are those that the releases give.
func TestATurnThatEndedUnseenGetsItsVerdict(t *testing.T) {
	reply := func(stop, text string) wsclient.Message {
		return wsclient.Message{Role: "assistant", StopReason: stop, Error: text, Origin: turns.FromClient}
	}
	for name, test := range map[string]struct {
		status  string
		aborted bool
		last    wsclient.Message
		refused bool
		want    string
	}{
		"a reply":                        {status: "done", last: reply("stop", "")},
		"5.20's idle timeout":            {status: "done", last: reply("aborted", "LLM idle timeout (3s): no response"), want: "model_timeout/no_fallback"},
		"5.20's request timeout":         {status: "running", last: reply("error", "request timed out"), want: "model_timeout/no_fallback"},
		"5.20's 401":                     {status: "running", last: reply("error", "401 Incorrect API key"), want: "model_auth/refused"},
		"5.20's abort":                   {status: "failed", last: reply("aborted", "Request was aborted")},
		"7.1's timeout":                  {status: "timeout", last: reply("error", ""), want: "model_timeout/no_fallback"},
		"7.1's error":                    {status: "failed", last: reply("error", ""), want: "model_error/unclassified"},
		"7.1's abort":                    {status: "killed", aborted: true, last: reply("stop", "")},
		"a kill in a tool call":          {status: "running", last: reply("toolUse", ""), want: "turn_interrupted/unwatched turn_resuming"},
		"a kill that 7.1 cannot resume":  {status: "failed", aborted: true, last: reply("toolUse", ""), want: "turn_interrupted/unwatched turn_resuming"},
		"a timeout, with no transcript":  {status: "timeout", refused: true, want: "model_timeout/no_fallback"},
		"a good end, with no transcript": {status: "done", refused: true},
	} {
		for _, when := range []string{"began before the gap", "began in the gap", "began before the guest's death"} {
			t.Run(name+", "+when, func(t *testing.T) {
				l := newDriver(t)
				if when != "began in the gap" {
					l.receive(begin("1", turns.FromClient)...)
				}
				started := l.now.UnixMilli()
				if when == "began before the guest's death" {
					l.newGuest()
				} else {
					l.disconnected(l.now)
				}
				if when == "began in the gap" {
					started += 1000
				}
				l.catchUp.sameGateway = !strings.HasPrefix(name, "a kill")
				l.connect(wsclient.Session{Key: key, Status: test.status, Aborted: test.aborted, StartedMS: started})
				test.last.AtMS = cmp.Or(map[bool]int64{true: -1}[test.refused], started+1)
				l.answerHistory(wsclient.Event{Message: test.last, Refused: test.refused})
				l.expect(test.want)

				// It is judged once.
				l.newGuest()
				l.connect(wsclient.Session{Key: key, Status: test.status, Aborted: test.aborted, StartedMS: started})
				if asked := l.nextHistoryRequest(l.now); asked != "" {
					t.Error("the next guest judges it again")
				}
			})
		}
	}
}

func TestAnUnlistedTurnOfALivingGatewayIsFollowed(t *testing.T) {
	l := newDriver(t)
	l.receive(begin("1", turns.FromClient)...)
	l.disconnected(l.now)
	l.connect(wsclient.Session{Key: key, Status: "running"})
	l.answerHistory(wsclient.Event{Message: wsclient.Message{Role: "assistant", StopReason: "toolUse"}})
	l.expect("")
	l.advance(l.now.Add(time.Hour))
	l.expect("turn_stalled/")
}

func TestAPromptThatNeverStartedIsNotJudgedByTheTurnBefore(t *testing.T) {
	l := newDriver(t)
	before := l.now.Add(-time.Minute).UnixMilli()
	l.receive(sent)
	l.newGuest()
	l.connect(wsclient.Session{Key: key, Status: "done", StartedMS: before})
	l.answerHistory(wsclient.Event{Message: wsclient.Message{Role: "assistant", StopReason: "stop", AtMS: before + 1}})
	l.list(wsclient.Session{Key: key, Status: "done", StartedMS: before})
	l.expect("turn_interrupted/unwatched")
}

func TestARefusedListIsAskedForAgain(t *testing.T) {
	l := newDriver(t)
	l.receive(append(begin("1", turns.FromClient), wsclient.Event{Name: wsclient.Agent, Run: "1", Stream: "lifecycle", Phase: "error"})...)
	l.now = l.nextWake()
	if !l.advance(l.now) {
		t.Fatal("the tracker does not ask about a turn that is ending")
	}
	l.receive(wsclient.Event{Name: wsclient.SessionList, Refused: true})
	l.advance(l.now)
	l.expect("model_error/unclassified")
	if wake := l.nextWake(); wake.Sub(l.now) != endingPollInterval || !l.advance(wake) {
		t.Errorf("the next question comes after %s", wake.Sub(l.now))
	}
}

func TestALoopThatTheGuardEndedIsClearedByItsOwnTurn(t *testing.T) {
	for third, want := range map[string]string{"completed": "", "blocked": "tool_policy_loop/"} {
		l := newDriver(t)
		l.receive(begin("1", turns.FromClient)...)
		for _, status := range []string{"blocked", "blocked", third} {
			tool := wsclient.Tool{Name: "exec", Call: "call", Elevated: true, Status: status, Denial: "plugin-before-tool-call", DenialText: "elevated exec is unavailable"}
			l.receive(wsclient.Event{Name: wsclient.ToolUse, Run: "1", Phase: "start", Tool: tool}, wsclient.Event{Name: wsclient.ToolUse, Run: "1", Phase: "result", Tool: tool})
		}
		l.expect("tool_policy_loop/")
		l.receive(finish("1")...)
		l.expect(want)
	}
}

func TestFailuresHaveOpenClawsOwnRemedies(t *testing.T) {
	l := newDriver(t)
	l.receive(begin("1", turns.FromClient)...)
	l.judge.Advance(l.now.Add(time.Hour), l.timeouts())
	l.kill()
	var remedies string
	for _, failure := range l.fold.Document("", report.Presence{}).Conditions {
		public, _ := catalog.Public(failure)
		if public.Remedy != failure.Remedy {
			t.Errorf("a hub would say %q in place of %q", public.Remedy, failure.Remedy)
		}
		remedies += failure.Remedy
	}
	if !strings.Contains(remedies, "--model-timeout") || !strings.Contains(remedies, "Retry the turn") {
		t.Errorf("the remedies for a stall and an interruption are %q", remedies)
	}
}
