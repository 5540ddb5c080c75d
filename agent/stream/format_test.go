package stream_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/clawguest/clawguest/agent"
	"github.com/clawguest/clawguest/agent/command"
	"github.com/clawguest/clawguest/agent/formats"
	"github.com/clawguest/clawguest/agent/stream"
	"github.com/clawguest/clawguest/agent/turns"
	"github.com/clawguest/clawguest/internal/jsonscan"
	"github.com/clawguest/clawguest/internal/stdio"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv/replay"
)

// toyFormat is a whole format, written with nothing but what the package exports.
type toyFormat struct{}

func (toyFormat) ParseCommand(c stream.Command) stream.Invocation {
	if c.Program() != "toy" {
		return stream.Invocation{}
	}
	return stream.Invocation{Name: "toy", Events: c.Has("--events")}
}

func (toyFormat) NewDecoder(threads *stream.Threads) stream.Decoder {
	return &toyDecoder{threads: threads}
}

type toyDecoder struct {
	threads      *stream.Threads
	step, thread string
}

func (d *toyDecoder) Decode(s *jsonscan.Scanner) {
	d.step, d.thread = "", ""
	s.Object(func(key []byte) {
		switch string(key) {
		case "toy":
			d.step = s.Text(stream.MaxWord)
		case "in":
			d.thread = s.Text(stream.MaxWord)
		default:
			s.Skip()
		}
	})
}

func (d *toyDecoder) Recognise(expected bool) bool {
	return d.step == "begin" || expected && d.step != ""
}

func (d *toyDecoder) Apply() {
	d.threads.Identify(stream.Identity{Name: "toy", Version: "1.2.3-beta"})
	switch t := d.threads.Open(d.thread); {
	case d.step == "begin":
		d.threads.Begin(d.thread)
	case d.step == "create":
		d.threads.Create(d.thread)
	case t == nil:
	case d.step == "call":
		t.StartTool(stream.Call{ID: "c", Arguments: stream.Arguments{Checksum: 1}})
	case d.step == "call failed":
		t.FinishTool(turns.ToolFinished{ID: "c", Result: turns.ToolFailed})
	case d.step == "refused":
		t.Fail(turns.ModelError{Status: 401})
	case d.step == "broke":
		t.BreakOff(turns.ModelError{})
	case d.step == "done":
		t.Replied = true
		t.Complete()
	}
}

// toy returns a line of the format.
func toy(step, thread string) string { return fmt.Sprintf(`{"toy":%q,"in":%q}`, step, thread) }

func TestANewFormatIsJudgedLikeTheOthers(t *testing.T) {
	begin, done := toy("begin", "a"), toy("done", "a")
	r := replay.New(toyFormat{})
	r.Print(begin, done).Expect(t, "")
	if run := r.Status().Run; run.AgentKind != report.AgentKindStream || run.AgentName != "toy" || run.AgentVersion != "1.2.3" {
		t.Errorf("the agent is %+v", run)
	}
	r.Print(begin, toy("refused", "a")).Expect(t, "model_auth/refused").Print(begin, done).Expect(t, "")
	r.Print(begin).Wait(replay.Stall).Expect(t, "turn_stalled").Print(done).Expect(t, "")
	r.Print(begin, toy("call", "a")).Wait(time.Hour).Expect(t, "")
	r.Print(slices.Repeat([]string{toy("call failed", "a"), toy("call", "a")}, 3)...).Expect(t, "tool_error_loop")
	r.AgentDied(&report.Failure{Class: report.OOMKilled}, r.Clock)
	r.Expect(t, "turn_interrupted/oom_killed")

	replay.New().Print(begin, toy("refused", "a")).Expect(t, "")
}

func TestANewFormatsCommandIsAStreamBeforeItPrints(t *testing.T) {
	for line, want := range map[string]stdio.Shape{"toy --events": stdio.Events, "timeout 1h toy --events": stdio.Events, "toy": stdio.Undecided} {
		options := stream.Options{Formats: append(formats.All(), toyFormat{})}
		if a := stream.New(command.Agent{Command: strings.Fields(line)}, options, agent.Host{}); a.Shape() != want {
			t.Errorf("%s has the shape %d, want %d", line, a.Shape(), want)
		}
	}
}

func TestTheEarliestLineDecidesTheFormat(t *testing.T) {
	toys := toy("begin", "a") + "\n" + toy("refused", "a")
	claudes := `{"type":"system","subtype":"init","session_id":"s"}` + "\n" + `{"type":"result","is_error":true,"api_error_status":429}`
	for output, want := range map[string]string{toys + "\n" + claudes: "model_auth", claudes + "\n" + toys: "model_rate_limited"} {
		r := replay.New(toyFormat{}).Print(output).Expect(t, want)
		if conditions := r.Status().Conditions; len(conditions) != 1 {
			t.Errorf("the failures are %+v", conditions)
		}
	}
}

func TestALineLongerThanAnyBufferIsRecognised(t *testing.T) {
	r := replay.New(toyFormat{})
	line := `{"padding":"` + strings.Repeat("x", 200<<10) + `","toy":"begin","in":"a"}` + "\n"
	for piece := range slices.Chunk([]byte(line), 4096) {
		r.ReadStdout(piece, r.Clock)
	}
	r.Print(toy("refused", "a")).Expect(t, "model_auth")
}

func TestOnlyTheStartOfTheOutputCanShowAFormat(t *testing.T) {
	for _, test := range []struct{ before, want string }{
		{strings.Repeat("text\n", stream.MaxOpeningLines-2), "model_auth"},
		{strings.Repeat("text\n", stream.MaxOpeningLines-1), ""},
		{strings.Repeat("x", stream.MaxOpeningBytes-1), "model_auth"},
		{strings.Repeat("x", stream.MaxOpeningBytes), ""},
	} {
		replay.New(toyFormat{}).Print(test.before, toy("begin", "a"), toy("refused", "a")).Expect(t, test.want)
	}
}

func TestAMalformedLineChangesNothing(t *testing.T) {
	torn := strings.TrimSuffix(toy("refused", "a"), "}")
	replay.New(toyFormat{}).Print(toy("begin", "a"), torn).Expect(t, "").Print(torn+"}").Expect(t, "model_auth")
}
