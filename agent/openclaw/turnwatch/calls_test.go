package turnwatch

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/clawguest/clawguest/agent/openclaw/callfeed"
	"github.com/clawguest/clawguest/agent/openclaw/wsclient"
	"github.com/clawguest/clawguest/agent/turns"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
)

func statusAfter(reports []report.Report) report.Document {
	var fold report.Fold
	for _, r := range reports {
		fold.Apply(r)
	}
	return fold.Document("", report.Presence{})
}

// unplugged is the tape as it would be without the guard plugin.
func (tp tape) unplugged() tape {
	tp.guarded, tp.cues = false, slices.DeleteFunc(slices.Clone(tp.cues), func(c cue) bool { return c.calls != nil })
	return tp
}

// reworded is the tape as a release would give it that has other words for every error.
func (tp tape) reworded() tape {
	tp.cues = slices.Clone(tp.cues)
	for i := range tp.cues {
		e := &tp.cues[i].event
		for _, text := range []*string{
			&e.Ending.Error, &e.Ending.Kind, &e.Fallback.Reason, &e.Fallback.Detail, &e.Message.Error, &e.Tool.Error, &e.Tool.DenialText, &e.Tool.Opening,
		} {
			if *text != "" {
				*text = "other words"
			}
		}
	}
	return tp
}

func TestVerdictsDoNotDependOnOpenClawsWording(t *testing.T) {
	// Only OpenClaw's words say what happened in these. Without them, a tool that does not exist takes five calls to be a loop.
	needWords := []string{"dns-failure", "unknown-model", "unknown-tool"}
	eachGuardedRelease(t, func(t *testing.T, release string) {
		for _, tp := range loadAll(t, release) {
			if !slices.Contains(needWords, tp.name) {
				tp = tp.from(0, time.Second).reworded()
				expectScenario(t, release, tp.name, tp.said(replay(limits{}, tp)))
			}
		}
	})
}

func TestRecordsMayComeBeforeOrAfterTheGatewaysEvents(t *testing.T) {
	eachGuardedRelease(t, func(t *testing.T, release string) {
		for _, tp := range loadAll(t, release) {
			for _, skew := range []time.Duration{-500 * time.Millisecond, 100 * time.Millisecond} {
				skewed := tp.from(0, time.Second)
				for i, c := range skewed.cues {
					if c.calls != nil {
						skewed.cues[i].at += skew
					}
				}
				reports := replay(limits{}, skewed)
				expectScenario(t, release, tp.name, tp.said(reports))
				if left := statusAfter(reports).Warnings; len(left) > 0 {
					t.Errorf("%s leaves the warning %+v", tp.name, left)
				}
			}
		}
	})
}

func TestAFailedCallShowsAtOnceAndItsVerdictOnceTheGatewayIsIdle(t *testing.T) {
	eachGuardedRelease(t, func(t *testing.T, release string) {
		for _, name := range []string{"timeout-keep-alives", "firewall-page", "http-500"} {
			tp := load(t, release, name)
			failed := tp.cues[slices.IndexFunc(tp.cues, func(c cue) bool { return c.calls != nil && c.calls.Failures > 0 })]
			reports := replay(limits{}, tp)
			if first := reports[0]; first.Warning == nil || first.Warning.Code != "model_retrying" || first.At.Sub(epoch) != failed.at {
				t.Errorf("the first report on %s is %+v, and its call failed at %s", name, first, failed.at)
			}
			verdict := reports[slices.IndexFunc(reports, func(r report.Report) bool { return r.Failure != nil })]
			if delay := verdict.At.Sub(epoch) - max(tp.idle, tp.end()); delay > endingPollInterval {
				t.Errorf("%s is judged %s after the gateway is idle", name, delay)
			}
		}
	})
}

func TestFlowingBytesAreProgress(t *testing.T) {
	stalled := func(reports []report.Report) bool {
		return slices.ContainsFunc(reports, func(r report.Report) bool { return r.Failure != nil && r.Failure.Class == report.TurnStalled })
	}
	eachGuardedRelease(t, func(t *testing.T, release string) {
		for _, name := range []string{"long-reasoning", "long-tool-call"} {
			// Ten minutes more of the reply, of which OpenClaw's events show nothing.
			const extra = 10 * time.Minute
			tp := load(t, release, name)
			i := slices.IndexFunc(tp.cues, func(c cue) bool { return c.calls != nil && c.calls.Bytes > 0 })
			for later := i + 1; later < len(tp.cues); later++ {
				tp.cues[later].at += extra
			}
			tp.idle += extra
			for at, record := time.Second, *tp.cues[i].calls; at < extra; at += time.Second {
				record.Bytes++
				tp.cues = append(tp.cues, cue{at: tp.cues[i].at + at, calls: new(record)})
			}
			slices.SortStableFunc(tp.cues, func(a, b cue) int { return cmp.Compare(a.at, b.at) })
			if with, without := stalled(replay(limits{}, tp)), stalled(replay(limits{}, tp.unplugged())); with || !without {
				t.Errorf("%s stalls with the plugin: %v, and without it: %v", name, with, without)
			}
		}
	})
}

func TestBackgroundRunsNeitherClearNorPoseAsTheWork(t *testing.T) {
	const work, cron, subAgent = "agent:main:dashboard:the-work", "agent:main:cron:a-nightly-job", "agent:main:subagent:the-sub-agent"
	eachGuardedRelease(t, func(t *testing.T, release string) {
		at := func(hour time.Duration, name, session string) tape {
			tp := load(t, release, name).from(0, hour*time.Hour).into(session)
			tp.cues = append([]cue{{at: tp.cues[0].at, event: wsclient.Event{Name: wsclient.SessionChanged, Session: session, Reason: "create"}}}, tp.cues...)
			return tp
		}
		heartbeat := func(tp tape) tape {
			for i, c := range tp.cues {
				if c.calls != nil {
					tp.cues[i].calls = new(*c.calls)
					tp.cues[i].calls.Scheduled = true
				}
			}
			return tp
		}
		for what, c := range map[string]struct {
			tapes []tape
			want  string
		}{
			"a good cron run":           {[]tape{at(1, "firewall-page", work), at(2, "healthy", cron)}, "intercepted"},
			"a good sub-agent":          {[]tape{at(1, "firewall-page", work), at(2, "healthy", subAgent)}, "intercepted"},
			"a good heartbeat":          {[]tape{at(1, "firewall-page", work), heartbeat(at(2, "healthy", work))}, "intercepted"},
			"a failed heartbeat":        {[]tape{heartbeat(at(1, "firewall-page", work))}, ""},
			"a failed cron run":         {[]tape{at(1, "firewall-page", cron)}, "scheduled_run_failed"},
			"a cron job that recovered": {[]tape{at(1, "firewall-page", cron), at(2, "healthy", cron)}, ""},
			"a failed sub-agent":        {[]tape{at(1, "firewall-page", subAgent)}, "intercepted, not to be retried"},
			"a parent that goes on":     {[]tape{at(2, "firewall-page", subAgent), at(3, "healthy", work).into(work)}, ""},
		} {
			var got []string
			doc := statusAfter(replay(limits{}, c.tapes...))
			for _, failure := range doc.Conditions {
				got = append(got, failure.Reason)
				if !failure.Retryable {
					got = append(got, "not to be retried")
				}
			}
			for _, warning := range doc.Warnings {
				got = append(got, warning.Code)
			}
			if strings.Join(got, ", ") != c.want {
				t.Errorf("%s leaves %q, want %q", what, got, c.want)
			}
		}
	})
}

func TestATurnThatFailedUnwatchedGetsItsCauseFromThePlugin(t *testing.T) {
	l := newDriver(t)
	l.receive(begin("1", turns.FromClient)...)
	started := l.now.UnixMilli()
	l.newGuest()
	l.feedOpened(l.now)
	l.recorded(callfeed.Record{
		Run: callfeed.Digest("1"), Session: callfeed.Digest(key), AtMS: started + 1,
		Requests: 1, Failures: 1, Failure: callfeed.Failure{Status: 400, Code: "unmatched_tool_result"},
	}, l.now)
	l.connect(wsclient.Session{Key: key, Status: "timeout", StartedMS: started})
	l.answerHistory(wsclient.Event{Session: key})
	l.expect("model_error/history_rejected")
	if l.fold.Document("", report.Presence{}).Failure.Retryable {
		t.Error("a rejected history is called retryable")
	}
}

func TestAnAbsentPluginLeavesTheGatewaysAccount(t *testing.T) {
	l := newDriver(t)
	l.feedOpened(l.now)
	l.receive(begin("1", turns.FromClient)...)
	l.feedClosed(l.now)
	l.receive(wsclient.Event{Name: wsclient.Chat, Session: key, Run: "1", State: "error", Ending: wsclient.Ending{Error: "LLM request timed out."}})
	l.advance(l.now.Add(verdictTimeout))
	l.expect(noFallback)
}

func TestAnApprovalThatNobodyCanGiveIsReported(t *testing.T) {
	for name, tool := range map[string]wsclient.Tool{
		"pending":  {Status: "approval-pending"},
		"expired":  {Status: "failed", Opening: "Exec denied (gateway id=1, approval-timeout): make"},
		"headless": {Status: "error", Error: "exec denied: Headless runs cannot wait for interactive exec approval."},
	} {
		tool.Name = "exec"
		if !slices.Contains(toolFacts("result", tool), turns.Fact(turns.ApprovalRequested{})) {
			t.Errorf("a request that is %s is passed over", name)
		}
	}
	if lacksApproval(wsclient.Tool{Status: "completed", Opening: "Exec denied (gateway id=1, approval-timeout): make"}) {
		t.Error("a command's own output is taken for a denial")
	}
}

func TestTheGuestKnowsEveryCodeThatThePluginSends(t *testing.T) {
	source, err := os.ReadFile(filepath.Join(testenv.Root(t), "policy/plugin/answers.js"))
	testenv.Must(t, err)
	_, list, _ := strings.Cut(string(source), "CODES = new Set([")
	list, _, _ = strings.Cut(list, "]")
	codes := strings.FieldsFunc(list, func(r rune) bool { return strings.ContainsRune("\", \n", r) })
	unknown := slices.DeleteFunc(slices.Clone(codes), func(code string) bool { return turns.Answer{Code: code}.Cause().Class != "" })
	if len(codes) == 0 || len(unknown) > 0 {
		t.Errorf("of the plugin's %d codes, the judge does not know %q", len(codes), unknown)
	}
}
