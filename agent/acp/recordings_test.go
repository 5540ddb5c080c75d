package acp_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/testenv/acpclient"
	"github.com/clawguest/clawguest/testenv/cli"
	"github.com/clawguest/clawguest/testenv/replay"
)

// playInPieces plays a transcript with each line cut into pieces of that size.
func playInPieces(transcript string, size int) *replay.Replay {
	r := replay.New()
	for line := range strings.Lines(transcript) {
		read := r.ReadStdout
		if strings.HasPrefix(line, "> ") {
			read = r.ReadStdin
		}
		r.Clock = r.Clock.Add(time.Millisecond)
		for piece := range slices.Chunk([]byte(line[min(2, len(line)):]), size) {
			read(piece, r.Clock)
		}
	}
	return r
}

func TestRecordingsOfTheRealAgents(t *testing.T) {
	for _, target := range acpclient.Targets() {
		recordings := acpclient.LoadRecordings(t, target)
		for _, scenario := range acpclient.Scenarios(target) {
			t.Run(target.String()+"_"+scenario.Name, func(t *testing.T) {
				transcript := recordings[scenario.Name]
				if transcript == "" || strings.Contains(transcript, "clawguest-") {
					t.Fatal("there is no recording, or it has a path of the machine; run TestScenariosOnEachAgent in test/acp with -record")
				}
				for _, size := range []int{7, 1 << 20} {
					checkOutcome(t, playInPieces(transcript, size), target, scenario)
				}
			})
		}
	}
}

func checkOutcome(t *testing.T, r *replay.Replay, target acpclient.Target, scenario acpclient.Scenario) {
	want := scenario.Want
	switch {
	case scenario.Kills:
		r.AgentDied(&report.Failure{Class: report.Killed}, r.Clock)
		want = "turn_interrupted/killed"
	case scenario.WaitingOn == report.WaitingOnLock:
		// Only the kernel shows that a command is stuck.
		if waiting := r.Waiting(); waiting.WaitingOn != report.WaitingOnTool {
			t.Errorf("the turn waits on %+v", waiting)
		}
		want = ""
	case scenario.WaitingOn == "" && r.OpenTurns() > 0:
		t.Error("the turn has not ended")
	}
	doc := r.Wait(time.Hour).Expect(t, want).Status()
	for _, raised := range r.Reports() {
		if f := raised.Failure; f != nil && !cli.Matches(f, want) {
			t.Errorf("%+v was raised", f)
		}
		if run := raised.Run; run != nil && (run.AgentName == "" || run.AgentVersion != target.Version) {
			t.Errorf("the run is %+v", run)
		}
	}
	if want != "" && doc.Failure != nil && doc.Failure.Evidence.WaitingOn != scenario.WaitingOn {
		t.Errorf("the failure is %+v", doc.Failure)
	}
}

func TestRetriesShowBeforeTheTurnEnds(t *testing.T) {
	for _, target := range acpclient.Targets() {
		if target.Program != cli.CodexACP && target.Program != cli.Gemini {
			continue
		}
		r := playInPieces(acpclient.LoadRecordings(t, target)["500"], 1<<20)
		warns := func(r report.Report) bool {
			return r.Kind == report.KindWarning && r.Warning.Code == catalog.TurnCallFailed.Code && strings.Contains(r.Warning.Message, "provider_error")
		}
		if !slices.ContainsFunc(r.Reports(), warns) || len(r.Status().Warnings) > 0 {
			t.Errorf("%s gives %+v", target, r.Reports())
		}
	}
}

// FuzzConversation checks that no text of either side reaches a report, and that it does not matter how the lines are cut up.
func FuzzConversation(f *testing.F) {
	for _, target := range acpclient.Targets() {
		for _, name := range []string{"500", "denied", "cancelled"} {
			f.Add(acpclient.LoadRecordings(f, target)[name], uint8(7))
		}
	}
	for _, version := range []int{1, 2} {
		lines := slices.Concat(opening(version, "CANARY"), []string{
			prompt(1, "CANARY"), state("CANARY", `"running"`), subAgent("CANARY", "CANARY2", `{"state":"running"}`), subAgent("CANARY2", "CANARY", "null"),
			ask(1, "CANARY", "terminal/wait_for_exit"), askPermission(2, "CANARY2", "CANARY"), choose(2, "no"), cancel("CANARY2"),
		}, slices.Repeat(calls("CANARY", "CANARY", "failed", "CANARY"), 5), []string{fail(1, `{"code":-32603,"message":"CANARY","data":{"errorName":"CANARY"}}`)})
		f.Add(strings.Join(lines, "\n")+"\n", uint8(0))
	}
	f.Fuzz(func(t *testing.T, transcript string, size uint8) {
		outcome := func(size int) string {
			r := playInPieces(transcript, size)
			r.EndOutput(r.Clock)
			if _, err := json.Marshal(r.FinalEvents(ending)); err != nil {
				t.Fatal(err)
			}
			summary := fmt.Sprint(r.OpenTurns())
			for _, failure := range r.Wait(time.Second).Status().Conditions {
				summary += " " + failure.CauseID
			}
			if text, _ := json.Marshal(r.Reports()); strings.Contains(string(text), "CANARY") || r.OpenTurns() < 0 {
				t.Fatalf("%d turns are open, after %s", r.OpenTurns(), text)
			}
			return summary
		}
		if whole, inPieces := outcome(len(transcript)+1), outcome(int(size)+1); whole != inPieces {
			t.Fatalf("whole it gives %q, and in pieces %q", whole, inPieces)
		}
	})
}
