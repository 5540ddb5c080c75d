package wire

import (
	"math/rand/v2"
	"reflect"
	"strconv"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/protocol"
)

// fill sets every field, so that one added to a report and not to the wire fails the test.
func fill(v reflect.Value, random *rand.Rand) {
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), random)
	case reflect.Struct:
		if v.Type() == reflect.TypeFor[time.Time]() {
			v.Set(reflect.ValueOf(time.Unix(random.Int64N(1<<32), random.Int64N(1e9)).UTC()))
			return
		}
		for _, field := range v.Fields() {
			fill(field, random)
		}
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0), random)
	case reflect.Map:
		key, item := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		fill(key, random)
		fill(item, random)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(key, item)
	case reflect.String:
		v.SetString("é<" + strconv.Itoa(random.Int()))
	case reflect.Bool:
		v.SetBool(random.IntN(2) == 0)
	case reflect.Uint64, reflect.Uint32, reflect.Uint8:
		v.SetUint(random.Uint64())
	default:
		v.SetInt((random.Int64N(4) - 1) * 1000)
	}
}

func TestEveryFieldSurvivesBothEncodings(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 100 {
		var sent protocol.Delivery
		fill(reflect.ValueOf(&sent).Elem(), random)
		got := expectGeneratedEncodings(t, sent)
		arrived := protocol.Delivery{
			Incarnation: got.Incarnation, After: got.After, More: got.More, Runner: got.Runner, WaitMS: got.WaitMs, RunAgeMS: got.RunAgeMs,
			Reports:   []report.Report{ToReport(sent.Reports[0].Incarnation, got.Reports[0])},
			Heartbeat: new(ToHeartbeat(got.Heartbeat)),
			Snapshot:  &protocol.Snapshot{Seq: got.Snapshot.Seq, Reports: []report.Report{ToReport(sent.Snapshot.Reports[0].Incarnation, got.Snapshot.Reports[0])}},
			Sealed:    &protocol.Sealed{Seq: got.SealedPostmortem.Seq, AgeFile: got.SealedPostmortem.AgeFile},
		}
		if !reflect.DeepEqual(arrived, sent) || !proto.Equal(FromReport(sent.Reports[0]), got.Reports[0]) || !proto.Equal(FromHeartbeat(*sent.Heartbeat), got.Heartbeat) {
			t.Fatalf("%+v arrived as %v", sent, got)
		}
	}
}

func FuzzCredentials(f *testing.F) {
	f.Add("claw/é 1%", "token")
	f.Fuzz(func(t *testing.T, id, token string) {
		headers := Headers(id, token)
		if got, _ := Credentials(func(name string) string { return headers[name] }); got != id {
			t.Errorf("the id %q arrives as %q", id, got)
		}
	})
}
