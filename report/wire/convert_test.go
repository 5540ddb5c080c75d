package wire

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/clawguest/clawguest/report"
)

// skippedBetween lists the fields that would be lost between two types, in either direction.
func skippedBetween[A, B any]() []string {
	var m mapping
	m.copier(reflect.TypeFor[A](), reflect.TypeFor[B]())
	m.copier(reflect.TypeFor[B](), reflect.TypeFor[A]())
	slices.Sort(m.skipped)
	return slices.Compact(m.skipped)
}

func TestTheStructsAndTheProtoAgree(t *testing.T) {
	const inTheDelivery = "report.Report has the field incarnation, and wire.Report does not"
	for _, problem := range slices.Concat(skippedBetween[report.Report, Report](), skippedBetween[report.Heartbeat, Heartbeat]()) {
		if problem != inTheDelivery {
			t.Errorf("%s; give the field in proto/ the struct's JSON name and type, and run make generate", problem)
		}
	}
}

func TestADisagreementIsFound(t *testing.T) {
	type note struct {
		Code    int    `json:"code"`
		Subject string `json:"subject"`
		Message string `json:"message"`
		Extra   string `json:"extra,omitempty"`
		Local   string `json:"-"`
	}
	want := []string{
		"code is int in wire.note, and string in wire.Note",
		"code is string in wire.Note, and int in wire.note",
		"wire.Note has the field remedy, and wire.note does not",
		"wire.note has the field extra, and wire.Note does not",
	}
	if got := skippedBetween[note, Note](); !slices.Equal(got, want) {
		t.Errorf("the mapping skips %q", got)
	}
}

// fill sets every field that travels. Numbers are often zero, which an optional field must keep.
func fill(v reflect.Value, random *rand.Rand) {
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), random)
	case reflect.Struct:
		if v.Type() == timeType {
			v.Set(reflect.ValueOf(time.Unix(random.Int64N(1<<32), random.Int64N(1e9)).UTC()))
			return
		}
		for i := range v.NumField() {
			if field := v.Type().Field(i); field.IsExported() && field.Tag.Get("json") != "-" {
				fill(v.Field(i), random)
			}
		}
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 2, 2))
		fill(v.Index(0), random)
		fill(v.Index(1), random)
	case reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
		for range 2 {
			key, item := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
			fill(key, random)
			fill(item, random)
			v.SetMapIndex(key, item)
		}
	case reflect.String:
		v.SetString("é<" + strconv.Itoa(random.Int()))
	case reflect.Bool:
		v.SetBool(random.IntN(2) == 0)
	case reflect.Uint64:
		v.SetUint(random.Uint64())
	case reflect.Float64:
		v.SetFloat(random.Float64())
	default:
		v.SetInt((random.Int64N(4) - 1) * 1000)
	}
}

// arrivals returns what a receiver reads of a delivery, as protobuf and as JSON.
func arrivals(t *testing.T, sent *Delivery) []*Delivery {
	t.Helper()
	var all []*Delivery
	for _, codec := range []struct {
		encode func(proto.Message) ([]byte, error)
		decode func([]byte, proto.Message) error
	}{{proto.Marshal, proto.Unmarshal}, {EncodeJSON, DecodeJSON}} {
		data, err := codec.encode(sent)
		if err != nil {
			t.Fatal(err)
		}
		arrived := &Delivery{}
		if err := codec.decode(data, arrived); err != nil {
			t.Fatal(err)
		}
		all = append(all, arrived)
	}
	return all
}

func TestEveryFieldSurvivesBothEncodings(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for i := range 100 {
		// The first round leaves every field unset.
		var r report.Report
		var h report.Heartbeat
		if i > 0 {
			fill(reflect.ValueOf(&r).Elem(), random)
			fill(reflect.ValueOf(&h).Elem(), random)
		}
		for _, got := range arrivals(t, &Delivery{Reports: []*Report{FromReport(r)}, Heartbeat: FromHeartbeat(h)}) {
			if !reflect.DeepEqual(ToReport(r.Incarnation, got.Reports[0]), r) || !reflect.DeepEqual(ToHeartbeat(got.Heartbeat), h) {
				t.Fatalf("%+v and %+v arrived as %v", r, h, got)
			}
		}
	}
}

func TestAMessageThatNoGuestSendsIsReadSafely(t *testing.T) {
	message := &Report{
		At: &timestamppb.Timestamp{Seconds: 1 << 60}, Checks: []*Check{nil}, Capabilities: map[string]*Capability{"file": nil}, Failure: &Failure{},
	}
	want := report.Report{Checks: []report.Check{{}}, Capabilities: map[string]report.Capability{"file": {}}, Failure: &report.Failure{}}
	if got := ToReport("", message); !reflect.DeepEqual(got, want) {
		t.Errorf("the report is %+v", got)
	}
	if got := ToHeartbeat(nil); !reflect.DeepEqual(got, report.Heartbeat{}) {
		t.Errorf("no heartbeat gives %+v", got)
	}
}

func FuzzAnyReportCanBeSent(f *testing.F) {
	f.Add("", int64(0), int64(0))
	f.Add("not UTF-8: \xff", int64(-1), int64(120e6))
	f.Add("<\u2028\x00", int64(1e9), int64(5000))
	f.Add("after the year 9999", int64(1)<<40, int64(1))
	f.Fuzz(func(t *testing.T, text string, seconds, nanos int64) {
		sent := &Delivery{Reports: []*Report{FromReport(report.Report{
			At: time.Unix(seconds, nanos).In(time.FixedZone("", 3600)), Capabilities: map[string]report.Capability{text: {}},
			Failure: &report.Failure{Message: text, Evidence: report.Evidence{PostMortem: &report.PostMortem{Signatures: []string{text}}}},
		})}}
		for _, got := range arrivals(t, sent) {
			if !proto.Equal(got, sent) {
				t.Errorf("%v arrived as %v", sent, got)
			}
		}
	})
}

func BenchmarkConversion(b *testing.B) {
	failure := FromReport(report.Report{
		Seq: 1, At: time.Now(), Kind: report.KindFailure, Process: &report.Process{Name: report.Agent, State: report.ProcessStopped},
		Failure: &report.Failure{Class: "crashed", Message: "the agent exited with code 1", Remedy: "Restart it.", At: time.Now()},
	})
	heartbeat := FromHeartbeat(report.Heartbeat{Memory: &report.Memory{UsedBytes: 1, LimitBytes: 2}})
	b.Run("failure", func(b *testing.B) {
		for b.Loop() {
			ToReport("a1", failure)
		}
	})
	b.Run("heartbeat", func(b *testing.B) {
		for b.Loop() {
			ToHeartbeat(heartbeat)
		}
	})
}
