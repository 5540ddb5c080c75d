package turns_test

import (
	"slices"
	"testing"
	"time"

	"github.com/clawguest/clawguest/agent/turns"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
)

func (f *fixture) delegate(parent *turns.Turn, facts ...turns.Fact) *turns.Turn {
	child := f.Delegate(parent, turns.SubAgentSubject("b"), f.now)
	f.Observe(child, f.now, facts...)
	return child
}

func TestAnEndingIsJudgedOnWhatHappenedInTheTurn(t *testing.T) {
	denied, good := call(1, turns.ToolDenied), command(2, 0, 0)
	deniedEdit := []turns.Fact{turns.ToolStarted{Checksum: 3, Edits: true}, turns.ToolFinished{Result: turns.ToolDenied}}
	for name, test := range map[string]struct {
		facts []turns.Fact
		want  string
	}{
		"an answer with no call":        {nil, ""},
		"a search that finds nothing":   {command(1, 0, 1), ""},
		"a denial and another way":      {slices.Concat(denied, good), ""},
		"work, and then a denial":       {slices.Concat(good, denied), ""},
		"a denied edit and another way": {slices.Concat(deniedEdit, good), ""},
		"an edit, and a denied one":     {slices.Concat(call(4, turns.ToolChangedFiles), deniedEdit), ""},
		"a sandbox that is got round":   {slices.Concat(call(1, turns.ToolSandboxFailed), good), ""},

		"a denial that is seen after the end": {slices.Concat(reply, denied[1:]), named(catalog.TurnAllDenied)},
		"only denials":                        {slices.Concat(denied, denied), named(catalog.TurnAllDenied)},
		"a denial that looked like none":      {append(command(1, 0, 1), turns.DenialsListed{Count: 1}), named(catalog.TurnAllDenied)},
		"reading, and then a denied edit":     {slices.Concat(good, deniedEdit), named(catalog.TurnEditsDenied)},
		"a sandbox that does not work":        {call(1, turns.ToolSandboxFailed), named(catalog.TurnSandboxFailed)},
		"a loop, which is named alone":        {slices.Repeat(denied, 3), named(catalog.TurnDeniedLoop)},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.start("a", slices.Concat(test.facts, reply)...)
			f.expect(test.want)
			f.start("a", reply...)
			f.expect("")
		})
	}
}

func TestASubAgentsCallsCountForItsParent(t *testing.T) {
	for result, want := range map[turns.ToolResult]string{turns.ToolDenied: named(catalog.TurnAllDenied), turns.ToolSucceeded: ""} {
		f := newFixture(t)
		parent := f.start("a", append(call(1, turns.ToolDenied), turns.ToolStarted{ID: "d", Delegates: true})...)
		f.delegate(parent, append(call(2, result), reply...)...)
		f.expect("")
		f.Observe(parent, f.now, append([]turns.Fact{turns.ToolFinished{ID: "d", Result: turns.ToolSucceeded}}, reply...)...)
		f.expect(want)
	}
}

func TestATurnWaitsOnWhatItsSubAgentWaitsOn(t *testing.T) {
	f := newFixture(t)
	parent := f.start("a")
	child := f.delegate(parent, turns.ToolStarted{ID: "1"})
	f.wait(time.Hour)
	f.expect("")
	if waits, shown := f.Waits(), f.Waiting(); len(waits) != 1 || waits[0].Of != child || shown.WaitingOn != report.WaitingOnTool || shown.Running != 1 {
		t.Errorf("the waits are %+v, and the status has %+v", waits, shown)
	}
	f.Observe(child, f.now, append([]turns.Fact{turns.ToolFinished{ID: "1"}}, reply...)...)
	f.wait(timeouts.Stall - 1)
	f.expect("")
	f.wait(1)
	f.expect(named(catalog.TurnStalled))
}

func TestATurnThatIsStillStuckStaysShown(t *testing.T) {
	for name, begin := range map[string]func(*fixture) *turns.Turn{
		"in another session": func(f *fixture) *turns.Turn { return f.start("a") },
		"of a sub-agent":     func(f *fixture) *turns.Turn { return f.delegate(f.start("a", reply...)) },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			stuck := begin(f)
			f.wait(time.Hour)
			f.SessionCreated("new", f.now.Add(time.Second))
			f.start("new", reply...)
			f.expect(named(catalog.TurnStalled))
			f.Observe(stuck, f.now, turns.Aborted{})
			f.start("new", reply...)
			f.expect("")
		})
	}
}

func TestAFollowUpClearsASubAgentsFailureOnlyByWorking(t *testing.T) {
	f, followUp := newFixture(t), []turns.Fact{turns.Prompted{Origin: turns.FromAgent}}
	f.delegate(f.start("a", reply...), turns.ModelError{Status: 402}, turns.Finished{})
	noted := f.start("a", slices.Concat(followUp, reply)...)
	f.expect(named(catalog.TurnUnpaid))
	if f.FailureOf(noted) == nil {
		t.Error("the follow-up has no failure")
	}
	f.start("a", slices.Concat(followUp, command(1, 0, 0), reply)...)
	f.expect("")
}

func TestADeathInterruptsTheTurnThatASubAgentWorksFor(t *testing.T) {
	f := newFixture(t)
	f.delegate(f.start("a", reply...))
	f.Disconnected(f.now, time.Time{})
	f.AgentEnded(&report.Failure{Class: report.Killed}, f.now)
	f.expect("turn_interrupted/killed")
}

func TestCompactionsWithNoEditBetweenAreAWarning(t *testing.T) {
	f := newFixture(t)
	turn := f.start("a")
	for n := range uint32(12) {
		f.Observe(turn, f.now, append(call(n+1, turns.ToolChangedFiles), turns.Compacted{})...)
	}
	f.expectWarnings()
	f.Observe(turn, f.now, slices.Concat(slices.Repeat([]turns.Fact{turns.Compacted{}}, 4), reply)...)
	f.expectWarnings(catalog.TurnKeepsCompacting.Note(catalog.Facts{Evidence: report.Evidence{Count: 5}}).Message)
	f.start("a")
	f.expectWarnings()
}
