package wire

// These tests hold the guest's own encoder and decoder to the generated code.

import (
	"bytes"
	"encoding/json"
	"reflect"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/protocol"
)

// expectGeneratedEncodings checks that the guest writes the protobuf and the JSON that the
// generated code would, with no field that it does not know. It returns what a receiver reads.
func expectGeneratedEncodings(t *testing.T, sent protocol.Delivery) *Delivery {
	t.Helper()
	message, got := protocol.FromDelivery(sent), &Delivery{}
	if err := (proto.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(message.Proto(), got); err != nil {
		t.Fatal(err)
	}
	if want, _ := (proto.MarshalOptions{Deterministic: true}).Marshal(got); !bytes.Equal(message.Proto(), want) {
		t.Fatalf("the guest writes\n%x, want\n%x", message.Proto(), want)
	}
	var ours, theirs any
	want, err := EncodeJSON(got)
	if err != nil || json.Unmarshal(want, &theirs) != nil || json.Unmarshal(message.JSON(), &ours) != nil || !reflect.DeepEqual(ours, theirs) {
		t.Fatalf("the guest writes\n%s, want\n%s, %v", message.JSON(), want, err)
	}
	return got
}

func FuzzGuestEncoder(f *testing.F) {
	f.Add("", int64(0), int64(0), int64(0))
	f.Add("not UTF-8: \xff", int64(-1), int64(-1), int64(120e6))
	f.Add("<\u2028\x00", int64(1)<<62, int64(1e9), int64(5000))
	f.Add("after the year 9999", int64(1), int64(1)<<40, int64(1))
	f.Fuzz(func(t *testing.T, text string, number, seconds, nanos int64) {
		at := time.Unix(seconds, nanos).In(time.FixedZone("", 3600))
		evidence := report.Evidence{ExitCode: new(int(number)), Count: number, PostMortem: &report.PostMortem{Signatures: []string{text}}}
		expectGeneratedEncodings(t, protocol.Delivery{
			Incarnation: text, RunAgeMS: new(uint64(number)), Heartbeat: &report.Heartbeat{}, Sealed: &protocol.Sealed{AgeFile: []byte(text)},
			Reports: []report.Report{{}, {
				At: at, Checks: []report.Check{{}}, Capabilities: map[string]report.Capability{text: {}},
				Failure: &report.Failure{Message: text, Evidence: evidence},
			}},
		})
	})
}

func asGuestSees(a *Answer) protocol.Answer {
	answer := protocol.Answer{CommandWaiting: a.CommandWaiting, SentAtMS: a.SentAtMs}
	if r := a.Receipt; r != nil {
		answer.Receipt = &protocol.Receipt{
			Incarnation: r.Incarnation, Acked: r.Acked, RetryAfterMS: r.RetryAfterMs,
			Superseded: r.Superseded, SnapshotSeq: r.SnapshotSeq, SealedSeq: r.SealedPostmortemSeq,
		}
		for _, c := range r.Commands {
			answer.Receipt.Commands = append(answer.Receipt.Commands, protocol.Command{ID: c.Id, Action: c.Action})
		}
	}
	return answer
}

func FuzzGuestDecoder(f *testing.F) {
	full, _ := proto.Marshal(&Answer{CommandWaiting: true, SentAtMs: 1 << 40, Receipt: &Receipt{
		Incarnation: "é", Acked: 1 << 63, Refusals: []*Refusal{{Seq: 1}}, RetryAfterMs: 3, Commands: []*Command{{Id: "a", Action: "stop"}, {}},
		Superseded: true, SnapshotSeq: new(uint64(0)), SealedPostmortemSeq: 8,
	}})
	for _, seed := range []string{string(full), string(full) + string(full), string(full[:9]), "", "\x0a\x00", "\x08\x01", "\x7a\x01x", `{"receipt": {"commands": [1]}}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = protocol.AnswerFromJSON(data) // it must not panic
		got, err := protocol.AnswerFromProto(data)
		generated := &Answer{}
		if proto.Unmarshal(data, generated) != nil {
			return
		}
		want := asGuestSees(generated)
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("the guest reads %+v, %v; want %v", got, err, generated)
		}
		for _, options := range []protojson.MarshalOptions{{UseProtoNames: true}, {EmitUnpopulated: true, Indent: " "}} {
			text, _ := options.Marshal(generated)
			if got, err := protocol.AnswerFromJSON(text); err != nil || !reflect.DeepEqual(got, want) {
				t.Fatalf("the guest reads %s as %+v, %v", text, got, err)
			}
		}
	})
}

func TestTheGuestRefusesMalformedAnswers(t *testing.T) {
	for _, data := range []string{"\x0a\x05ab", "\x0a\x01\x10", "<html>"} {
		if _, err := protocol.AnswerFromProto([]byte(data)); err == nil {
			t.Errorf("%q passes as protobuf", data)
		}
	}
	for _, data := range []string{"", "[]", `{"receipt": 1}`, `{"receipt": {"acked": -1}}`, `{"receipt": {"commands": {}}}`, `{"command_waiting": "yes"}`} {
		if _, err := protocol.AnswerFromJSON([]byte(data)); err == nil {
			t.Errorf("%q passes as JSON", data)
		}
	}
}
