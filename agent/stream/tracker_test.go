package stream_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/clawguest/clawguest/agent/stream"
	"github.com/clawguest/clawguest/testenv/cli"
	"github.com/clawguest/clawguest/testenv/replay"
)

func TestAFloodOfTurnsIsBounded(t *testing.T) {
	r := replay.New(toyFormat{})
	for i := range 2000 {
		r.Print(toy("begin", fmt.Sprint("open", i)), toy("begin", "a"), toy("refused", "a"))
	}
	if threads, open := r.CountThreads(); len(r.Reports()) > stream.MaxReports || threads > stream.MaxThreads || open != r.OpenTurns() {
		t.Errorf("%d reports and %d threads are kept, and %d of %d open turns", len(r.Reports()), threads, open, r.OpenTurns())
	}
	r.Expect(t, "model_auth")
}

func TestAFloodOfOneReportPushesOutNoOther(t *testing.T) {
	r := replay.New(toyFormat{}).Print(toy("begin", "first"), toy("refused", "first"))
	r.Print(slices.Repeat([]string{toy("begin", "a"), toy("refused", "a")}, 2*stream.MaxReports)...)
	if conditions := r.Status().Conditions; len(conditions) != 2 {
		t.Errorf("the failures are %+v", conditions)
	}
}

func TestATurnWhoseEndWasMissedIsNotLeftOpen(t *testing.T) {
	r := replay.New(toyFormat{}).Print(toy("begin", "a"), toy("begin", "a"), toy("done", "a")).Wait(time.Hour).Expect(t, "")
	if r.OpenTurns() != 0 {
		t.Errorf("%d turns are open", r.OpenTurns())
	}
}

func TestAStallThatEndedWellIsNotWhyTheAgentExited(t *testing.T) {
	r := replay.New(toyFormat{}).Print(toy("begin", "a")).Wait(time.Hour).Expect(t, "turn_stalled").Print(toy("done", "a"))
	if cause := r.ExitCause(r.Clock); cause != nil {
		t.Errorf("the cause is %+v", cause)
	}
}

func TestAStreamThatIsRestartedIsStillAStream(t *testing.T) {
	r := replay.New(toyFormat{}).Print(toy("begin", "a"), toy("done", "a"))
	r.Restart(r.Clock)
	r.Print(slices.Repeat([]string{"a banner"}, stream.MaxOpeningLines)...).Print(toy("begin", "a"), toy("refused", "a")).Expect(t, "model_auth")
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
			r := replay.New()
			for piece := range slices.Chunk([]byte(output), pieceSize) {
				r.ReadStdout(piece, r.Clock)
			}
			r.EndOutput(r.Clock)
			doc := r.Wait(time.Second).Status()
			if text, _ := json.Marshal(r.Reports()); bytes.Contains(text, []byte("CANARY")) {
				t.Fatalf("the agent's text is in %s", text)
			}
			if threads, open := r.CountThreads(); open != r.OpenTurns() || threads > stream.MaxThreads {
				t.Fatalf("%d of %d threads have an open turn, and the count is %d", open, threads, r.OpenTurns())
			}
			summary := fmt.Sprint(r.DecoderType(), r.TurnCount())
			for _, failure := range doc.Conditions {
				summary += " " + string(failure.Class)
			}
			return summary
		}
		if whole, inPieces := outcome(len(output)+1), outcome(int(size)+1); whole != inPieces && len(output) < stream.MaxOpeningBytes {
			t.Fatalf("whole it gives %q, and in pieces %q", whole, inPieces)
		}
	})
}

func BenchmarkTracker(b *testing.B) {
	for _, release := range cli.Newest() {
		for _, form := range release.Forms() {
			b.Run(form.Name, func(b *testing.B) {
				r, output := replay.New(), []byte(cli.LoadRecordings(b, release, form)["healthy"].Stdout)
				b.SetBytes(int64(len(output)))
				for b.Loop() {
					r.ReadStdout(output, r.Clock)
				}
			})
		}
	}
}

func TestAFloodOfFailuresLosesNoRecovery(t *testing.T) {
	r := replay.New(toyFormat{})
	for _, sessions := range []int{20, 400, 2000} {
		for i := range sessions {
			id := fmt.Sprint(sessions, "-", i)
			r.Print(toy("begin", id), toy("refused", id))
		}
		r.Expect(t, "model_auth")
	}
	r.Print(toy("create", "new"), toy("begin", "new"), toy("done", "new")).Expect(t, "")
}
