package intake

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/clawguest/clawguest/report/wire"
)

func encodings(t testing.TB, d *wire.Delivery) map[*Format][]byte {
	binary, binaryErr := proto.Marshal(d)
	text, textErr := wire.EncodeJSON(d)
	if err := errors.Join(binaryErr, textErr); err != nil {
		t.Fatal(err)
	}
	return map[*Format][]byte{&Protobuf: binary, &JSON: text}
}

func withEvidence(p *wire.PostMortem) *wire.Delivery {
	return &wire.Delivery{Reports: []*wire.Report{{Failure: &wire.Failure{Evidence: &wire.Evidence{Postmortem: p}}}}}
}

func TestPartsAreCountedBeforeDecoding(t *testing.T) {
	var l Limiter
	defer l.Open("c1", func() {})()
	for delivery, want := range map[*wire.Delivery]error{
		{Reports: slices.Repeat([]*wire.Report{{}}, MaxParts)}:                          ErrTooLarge,
		{Reports: []*wire.Report{{Checks: slices.Repeat([]*wire.Check{{}}, MaxParts)}}}: ErrTooLarge,
		withEvidence(&wire.PostMortem{Signatures: make([]string, MaxParts)}):            ErrTooLarge,
		{Reports: slices.Repeat([]*wire.Report{{}}, MaxParts-1)}:                        nil,
		{Incarnation: strings.Repeat(`{"\[`, MaxParts)}:                                 nil,
	} {
		for format, data := range encodings(t, delivery) {
			got, release, err := l.decode(t.Context(), "c1", data, *format)
			if !errors.Is(err, want) || err == nil && !proto.Equal(got, delivery) {
				t.Errorf("%.40q gives %v, want %v", data, err, want)
			}
			if err == nil {
				release()
			}
		}
	}
}

func TestAGuestHasOneLargeDeliveryAndFewCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var l Limiter
		var ended []int
		for i := range MaxOpen + 2 {
			defer l.Open("c1", func() { ended = append(ended, i) })()
		}
		if !slices.Equal(ended, []int{0, 1}) {
			t.Errorf("the calls that were ended are %v", ended)
		}
		defer l.Open("c2", func() {})()
		large := []byte(strings.Repeat(" ", 2*Small) + "{}")
		waits := func(id string, data []byte) bool {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			_, _, err := l.decode(ctx, id, data, JSON)
			return errors.Is(err, context.DeadlineExceeded)
		}
		if got := []bool{waits("c1", large), waits("c1", large), waits("c1", []byte("{}")), waits("c2", large)}; !slices.Equal(got, []bool{false, true, false, false}) {
			t.Errorf("the deliveries that wait are %v", got)
		}
	})
}

// FuzzCount checks that no encoding of a delivery hides parts from the count.
func FuzzCount(f *testing.F) {
	for _, data := range encodings(f, withEvidence(&wire.PostMortem{Signatures: []string{"a", ""}, Memory: []*wire.MemorySample{{}, {}}})) {
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, format := range []Format{JSON, Protobuf} {
			counted, d := format.count(data), &wire.Delivery{}
			if format.decode(data, d) != nil {
				continue
			}
			var parts int
			for _, r := range slices.Concat(d.Reports, d.Snapshot.GetReports()) {
				p := r.GetFailure().GetEvidence().GetPostmortem()
				parts += 1 + len(r.Checks) + len(r.Capabilities) + len(p.GetMemory()) + len(p.GetLargest()) + len(p.GetSignatures())
			}
			if parts > counted {
				t.Fatalf("%d parts were counted, and there are %d", counted, parts)
			}
		}
	})
}

func TestAnErrorDoesNotRepeatTheBody(t *testing.T) {
	var l Limiter
	defer l.Open("c1", func() {})()
	text := strings.Repeat("TASK-TEXT", 100_000)
	for _, body := range []string{text, `{"after": "` + text + `"}`, `{"reports": "` + text + `"}`, `{"incarnation": "TASK-TEXT` + "\xff" + `"}`} {
		_, _, err := l.decode(t.Context(), "c1", []byte(body), JSON)
		if !errors.Is(err, ErrMalformed) || strings.Contains(err.Error(), "TASK") || !strings.Contains(err.Error(), "JSON (line 1:") {
			t.Errorf("%.20s gives %.200v", body, err)
		}
	}
}
