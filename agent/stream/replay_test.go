package stream

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/clawguest/clawguest/agent/turns"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv/cli"
)

var epoch = time.Unix(1_800_000_000, 0)

// replay is a tracker with a clock, and the status that its reports lead to.
type replay struct {
	*tracker
	clock time.Time
	all   []report.Report
}

func newReplay() *replay {
	r := &replay{tracker: newTracker(epoch), clock: epoch}
	r.startProcess(false, false, epoch)
	return r
}

func (r *replay) print(lines ...string) *replay {
	for _, line := range lines {
		r.clock = r.clock.Add(time.Millisecond)
		r.readStdout([]byte(line+"\n"), r.clock)
	}
	return r
}

func (r *replay) wait(d time.Duration) *replay {
	r.clock = r.clock.Add(d)
	r.advance(r.clock, turns.Timeouts{Stall: time.Minute, Verdict: verdictDelay})
	return r
}

func (r *replay) status() report.Document {
	r.all, r.reports = append(r.all, r.reports...), nil
	var fold report.Fold
	fold.Apply(report.Report{Kind: report.KindRunStarted})
	for _, next := range r.all {
		fold.Apply(next)
	}
	return fold.Document("", report.Presence{Alive: true})
}

// expect checks the highest failure in force, as a [cli.Scenario] words it.
func (r *replay) expect(t *testing.T, want string) *replay {
	t.Helper()
	if got := r.status().Failure; !cli.Matches(got, want) {
		t.Errorf("the failure is %+v, want %q", got, want)
	}
	return r
}

func eachRecording(t *testing.T, test func(*testing.T, cli.Release, cli.Form, cli.Scenario, cli.Recording)) {
	for _, release := range slices.Concat(cli.Newest(), cli.Older()) {
		for _, form := range release.Forms() {
			recordings := cli.LoadRecordings(t, release, form)
			for _, scenario := range cli.Scenarios(form) {
				t.Run(release.String()+"_"+form.Name+"_"+scenario.Name, func(t *testing.T) {
					if recordings[scenario.Name].Stdout == "" {
						t.Fatal("there is no recording; run TestCompatScenarios in test/stream with -record")
					}
					test(t, release, form, scenario, recordings[scenario.Name])
				})
			}
		}
	}
}

// The output arrives in pieces of any size, and stderr before or after all of stdout.
func TestRecordings(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	eachRecording(t, func(t *testing.T, release cli.Release, _ cli.Form, scenario cli.Scenario, recording cli.Recording) {
		for _, largest := range []int{30, 300, 1 << 20} {
			r, stderrFirst := newReplay(), largest == 300
			if stderrFirst {
				r.readStderr([]byte(recording.Stderr), epoch)
			}
			for rest := []byte(recording.Stdout); len(rest) > 0; {
				n := min(len(rest), 1+random.IntN(largest))
				r.readStdout(rest[:n], epoch)
				rest = rest[n:]
			}
			if !stderrFirst {
				r.readStderr([]byte(recording.Stderr), epoch)
			}
			r.wait(time.Hour).expect(t, scenario.Outcome(release)).endOutput(epoch)
			if ended := r.open == 0; ended != scenario.Ends(release) {
				t.Errorf("the turn has ended: %t", ended)
			}
			for _, raised := range r.all {
				if f := raised.Failure; f != nil && (!cli.Matches(f, scenario.Outcome(release)) || f.Retryable || strings.Contains(strings.ToLower(f.Remedy), "retry")) {
					t.Errorf("%+v was raised", f)
				}
			}
		}
	})
}

// Beneath Centaur's harness-server, all that is left of Claude Code's error is its text.
func TestClaudesErrorsAsCentaurPassesThemOn(t *testing.T) {
	eachRecording(t, func(t *testing.T, release cli.Release, form cli.Form, scenario cli.Scenario, recording cli.Recording) {
		var result struct {
			IsError bool `json:"is_error"`
			Result  json.RawMessage
		}
		lines := slices.Collect(strings.Lines(recording.Stdout))
		if form != cli.ClaudeLongLived || json.Unmarshal([]byte(lines[len(lines)-1]), &result) != nil || !result.IsError || result.Result == nil {
			return
		}
		r := newReplay().print(`{"method":"thread/started","params":{"thread":{"id":"a","cliVersion":"claude-code"}}}`, started("a"),
			completed("a", `"status":"failed","error":{"message":`+string(result.Result)+`,"codexErrorInfo":null}`))
		if run := r.expect(t, scenario.Outcome(release)).status().Run; run.AgentName != claudeName || run.AgentVersion != "" {
			t.Errorf("the agent is %+v", run)
		}
	})
}

// FuzzTracker checks that no output breaks the reader, that its pieces do not matter, and that none of it is reported.
func FuzzTracker(f *testing.F) {
	for _, release := range cli.Newest() {
		for _, form := range release.Forms() {
			for _, name := range []string{"healthy", "401", "failing-calls"} {
				f.Add(cli.LoadRecordings(f, release, form)[name].Stdout, uint8(7))
			}
		}
	}
	f.Add(`{"type":"system","subtype":"init","session_id":"CANARY","claude_code_version":"1.2.3-CANARY"}`+"\n"+
		`{"type":"system","subtype":"api_retry","error":"CANARY","attempt":-1}`+"\n"+`{"type":"result","is_error":true,"result":"CANARY"}`, uint8(0))
	f.Fuzz(func(t *testing.T, output string, size uint8) {
		outcome := func(pieceSize int) string {
			r := newReplay()
			for piece := range slices.Chunk([]byte(output), pieceSize) {
				r.readStdout(piece, epoch)
			}
			r.endOutput(epoch)
			doc := r.wait(time.Second).status()
			if text, _ := json.Marshal(r.all); bytes.Contains(text, []byte("CANARY")) {
				t.Fatalf("the agent's text is in %s", text)
			}
			open := 0
			for id := range r.threads {
				if r.openTurn(id) != nil {
					open++
				}
			}
			if open != r.open || len(r.threads) > maxThreads {
				t.Fatalf("%d of %d threads have an open turn, and the count is %d", open, len(r.threads), r.open)
			}
			summary := fmt.Sprint(r.format, r.turnCount)
			for _, failure := range doc.Conditions {
				summary += " " + string(failure.Class)
			}
			return summary
		}
		if whole, inPieces := outcome(len(output)+1), outcome(int(size)+1); whole != inPieces && len(output) < maxOpeningBytes {
			t.Fatalf("whole it gives %q, and in pieces %q", whole, inPieces)
		}
	})
}

func BenchmarkTracker(b *testing.B) {
	for _, release := range cli.Newest() {
		for _, form := range release.Forms() {
			b.Run(form.Name, func(b *testing.B) {
				r, output := newReplay(), []byte(cli.LoadRecordings(b, release, form)["healthy"].Stdout)
				b.SetBytes(int64(len(output)))
				for b.Loop() {
					r.readStdout(output, epoch)
				}
			})
		}
	}
}
