package turns_test

import (
	"slices"
	"testing"
	"time"

	"github.com/clawguest/clawguest/agent/turns"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
)

// expectWarnings compares the messages of the active warnings.
func (f *fixture) expectWarnings(want ...string) {
	f.t.Helper()
	var got []string
	for _, warning := range f.fold.Document("", report.Presence{}).Warnings {
		got = append(got, warning.Message)
	}
	if !slices.Equal(got, want) {
		f.t.Fatalf("warnings: %q, want %q", got, want)
	}
}

func TestTheCauseOfAnAnswer(t *testing.T) {
	for answer, want := range map[turns.Answer]catalog.Cause{
		{Status: 403}:                                  catalog.TurnUnauthorized,
		{Status: 403, HTML: true}:                      catalog.TurnIntercepted,
		{Status: 200, HTML: true}:                      catalog.TurnIntercepted,
		{Status: 502, HTML: true}:                      catalog.TurnProviderStatus,
		{Status: 429}:                                  catalog.TurnRateLimited,
		{Status: 429, Code: "insufficient_quota"}:      catalog.TurnUnpaid,
		{Status: 400, Code: "API_KEY_INVALID"}:         catalog.TurnUnauthorized,
		{Status: 400, Code: "context_length_exceeded"}: catalog.TurnOverflowed,
		{Status: 400, Code: "unmatched_tool_result"}:   catalog.TurnHistoryRejected,
		{Status: 400, Code: "anything else"}:           catalog.TurnProviderStatus,
		{Status: 529, Code: "overloaded_error"}:        catalog.TurnProviderStatus,
		{Status: 200, Code: "overloaded_error"}:        catalog.TurnProviderFailed,
		{Status: 200}:                                  {},
	} {
		if got := answer.Cause(); got != want {
			t.Errorf("%+v gives %q, want %q", answer, got.Sentence, want.Sentence)
		}
	}
}

func TestAFailedCallShowsAtOnce(t *testing.T) {
	for name, test := range map[string]struct {
		ending []turns.Fact
		want   string
	}{
		"until a good call":         {[]turns.Fact{turns.ModelAnswered{}}, ""},
		"until an abort":            {[]turns.Fact{turns.Aborted{}}, ""},
		"until the verdict":         {[]turns.Fact{turns.ModelError{Status: 401}, turns.Finished{}}, named(catalog.TurnUnauthorized)},
		"and explains a bare error": {[]turns.Fact{turns.ModelError{}, turns.Finished{}}, named(catalog.TurnRateLimited)},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.start("older and healthy")
			turn := f.start("a", turns.CallFailed{Cause: catalog.TurnCallTimedOut})
			f.expectWarnings("model call failed with model_timeout/timed_out on attempt 1, and the turn is not over yet")
			f.Observe(turn, f.now, turns.CallFailed{Status: 429})
			f.expectWarnings("model call failed with model_rate_limited (HTTP 429) on attempt 2, and the turn is not over yet")
			if got := f.Waiting(); got.Attempt != 2 || got.Class != report.ModelRateLimited || got.HTTPStatus != 429 || got.Running != 2 {
				t.Errorf("the turn shows as %+v", got)
			}
			f.expect("")
			f.Observe(turn, f.now, test.ending...)
			f.expectWarnings()
			f.expect(test.want)
			if got := f.Waiting(); got.Attempt != 0 {
				t.Errorf("the turn still shows as %+v", got)
			}
		})
	}
}

func TestEndlessRetriesRaiseTheirCauseAndBytesAreProgress(t *testing.T) {
	f := newFixture(t)
	turn := f.start("a", turns.CallFailed{Status: 500})
	for range 10 {
		f.Observe(turn, f.now, turns.BytesReceived{})
		f.wait(timeouts.Stall / 2)
	}
	f.expect("")
	for range 2 {
		f.Observe(turn, f.now, turns.CallFailed{Cause: catalog.TurnProviderUnreachable})
		f.wait(timeouts.Stall / 2)
	}
	f.expect(named(catalog.TurnProviderUnreachable))
}

func TestAHangAfterEndlessRetriesIsAStallUntilTheTurnMoves(t *testing.T) {
	f := newFixture(t)
	turn := f.start("a", turns.CallFailed{Status: 429})
	f.wait(timeouts.Stall)
	f.expect(named(catalog.TurnRateLimited))
	for range 2 {
		f.Observe(turn, f.now, turns.ModelOutput{}, turns.CallSucceeded{})
		f.expect("")
		f.wait(timeouts.Stall)
		f.expect(named(catalog.TurnStalled))
	}
}

func TestAnApprovalShowsUntilItIsAnswered(t *testing.T) {
	f := newFixture(t)
	turn := f.start("a", turns.ToolStarted{ID: "1"}, turns.ApprovalRequested{})
	f.expect(named(catalog.TurnAwaitsApproval))
	if on := f.Waiting().WaitingOn; on != report.WaitingOnApproval {
		t.Errorf("the turn waits on %q", on)
	}
	f.Observe(turn, f.now, turns.ApprovalAnswered{})
	f.expect("")
	f.Observe(turn, f.now, turns.ApprovalRequested{}, turns.ToolFinished{ID: "1"})
	f.Observe(turn, f.now, reply...)
	f.expect(named(catalog.TurnAwaitsApproval))
}

func TestCallsThatAreSeenOutrankTheAgentsAccount(t *testing.T) {
	started, answered := turns.CallStarted{}, turns.CallSucceeded{}
	timeout := turns.ModelError{FromText: catalog.TurnCallTimedOut}
	refusal := func(status int) turns.CallFailed { return turns.CallFailed{Status: status} }
	for name, test := range map[string]struct {
		facts []turns.Fact
		want  catalog.Cause
	}{
		"an error that is called a timeout":       {[]turns.Fact{started, refusal(500), timeout}, catalog.TurnProviderStatus},
		"a timeout that is called a success":      {[]turns.Fact{started, turns.CallFailed{Cause: catalog.TurnCallTimedOut}, turns.Ended{}}, catalog.TurnTimedOut},
		"a vague refusal that the agent can read": {[]turns.Fact{started, refusal(400), turns.ModelError{FromText: catalog.TurnOverflowed}}, catalog.TurnOverflowed},
		"a timeout after good calls":              {[]turns.Fact{started, refusal(500), answered, timeout}, catalog.TurnDeadline},
		"a timeout with no call":                  {[]turns.Fact{turns.NoCallYet{}, timeout}, catalog.TurnNoModelCall},
		"a timeout of calls that are unseen":      {[]turns.Fact{turns.NoCallYet{}, turns.CallsUnseen{}, timeout}, catalog.TurnTimedOut},
		"a reply at the output limit":             {[]turns.Fact{started, turns.CallSucceeded{Truncated: true}, turns.Ended{}}, catalog.TurnOutputLimit},
		"an abort that nobody asked for":          {[]turns.Fact{started, turns.ModelAborted{}, turns.Ended{}}, catalog.TurnCutShort},
		"a turn that the agent dropped":           {[]turns.Fact{started, answered, turns.ModelAnswered{}}, catalog.TurnCutShort},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.Observe(f.start("a", test.facts...), f.now, turns.Finished{})
			f.expect(named(test.want))
			f.expectWarnings()
		})
	}
}

func TestAProviderThatIsNoLongerCalledKeepsTheCauseOfItsRefusal(t *testing.T) {
	f := newFixture(t)
	auth := turns.ModelError{FromCode: catalog.TurnUnauthorized}
	f.start("a", turns.CallStarted{}, turns.CallFailed{Cause: catalog.TurnIntercepted, Status: 403}, auth, turns.Finished{})
	f.start("a", turns.NoCallYet{}, auth, turns.Finished{})
	f.expect(named(catalog.TurnIntercepted))
}

func TestAPromptThatNeverStartsIsAStallUnlessItIsQueued(t *testing.T) {
	f := newFixture(t)
	ahead := f.start("a", turns.ToolStarted{})
	f.Accept(turns.Session{Subject: "b"}, f.now)
	f.wait(time.Hour)
	f.Observe(ahead, f.now, reply...)
	f.wait(timeouts.Stall - 1)
	f.expect("")
	f.wait(1)
	f.expect(named(catalog.TurnStalled))
}
