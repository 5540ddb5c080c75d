package warnings_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/clawguest/clawguest/internal/warnings"
	"github.com/clawguest/clawguest/report"
)

func TestOnlyChangesAreReported(t *testing.T) {
	var got []string
	set := warnings.NewSet(func(r report.Report) {
		sign := map[report.Kind]string{report.KindWarning: "+", report.KindWarningCleared: "-"}[r.Kind]
		got = append(got, fmt.Sprint(sign, r.Warning.Code, r.Warning.Subject, r.Warning.Message))
	})
	expect := func(step string, want ...string) {
		t.Helper()
		if !slices.Equal(got, want) {
			t.Errorf("%s reports %q, want %q", step, got, want)
		}
		got = nil
	}
	a1, a2, b := report.Note{Code: "a", Subject: "1"}, report.Note{Code: "a", Subject: "2"}, report.Note{Code: "b"}

	if !set.Raise(a1) || set.Raise(a1) || !set.Raise(a2) {
		t.Error("Raise is wrong about what has changed")
	}
	expect("raising", "+a1", "+a2")
	a1.Message = "!"
	set.Raise(a1)
	set.Raise(a1)
	expect("a new text", "+a1!")
	set.Replace(a2, b)
	expect("replacing", "+b", "-a1")
	set.Clear("a", "2")
	set.Clear("a", "2")
	expect("clearing", "-a2")
	if set.Has("a", "2") || !set.Has("b", "") {
		t.Error("Has is wrong about what is active")
	}
	set.ClearAll()
	expect("clearing all", "-b")
}
