package wire

import (
	"math/rand/v2"
	"reflect"
	"strconv"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/clawguest/clawguest/report"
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
	case reflect.Uint64:
		v.SetUint(random.Uint64())
	default:
		v.SetInt(random.Int64N(3) * 1000)
	}
}

func TestEveryFieldSurvivesBothEncodings(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 100 {
		var sent report.Report
		var beat report.Heartbeat
		fill(reflect.ValueOf(&sent).Elem(), random)
		fill(reflect.ValueOf(&beat).Elem(), random)
		delivery := &Delivery{Reports: []*Report{FromReport(sent)}, Heartbeat: FromHeartbeat(beat)}

		asJSON, asProto := &Delivery{}, &Delivery{}
		text, _ := EncodeJSON(delivery)
		binary, _ := proto.Marshal(delivery)
		if DecodeJSON(text, asJSON) != nil || proto.Unmarshal(binary, asProto) != nil {
			t.Fatalf("cannot decode %s", text)
		}
		for _, got := range []*Delivery{asJSON, asProto} {
			if !reflect.DeepEqual(ToReport(sent.Incarnation, got.Reports[0]), sent) || !reflect.DeepEqual(ToHeartbeat(got.Heartbeat), beat) {
				t.Fatalf("%s arrived as %v", text, got)
			}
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
