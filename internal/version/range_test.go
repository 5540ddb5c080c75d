package version

import (
	"slices"
	"strings"
	"testing"
)

func TestRanges(t *testing.T) {
	for _, c := range []struct{ text, least, in, out string }{
		{">=22.22.3 <23 || >=24.15.0 <25 || >=25.9.0", "22.22.3", "22.22.3 24.15.0 25.9.0 30.0.0", "22.22.2 23.0.0 24.11.1 25.2.0"},
		{">=24.16.0 <25 || >=26.1.0", "24.16.0", "24.16.0 24.99.0 26.1.0", "22.23.0 25.2.0 26.0.9"},
		{"^22.12 || ~24.1.3 || ^0.2.3", "0.2.3", "22.12.0 22.99.0 24.1.9 0.2.9", "22.11.0 23.0.0 24.2.0 0.3.0"},
		{"22.x || 24 || =25.1.0", "22", "22.0.0 24.9.0 25.1.0", "23.0.0 25.1.1"},
		{"> 22 <= v24.1", "23", "23.0.0 24.1.9", "22.9.0 24.2.0"},
		{"20.1 - 22", "20.1", "20.1.0 22.9.9", "20.0.9 23.0.0"},
		{"*", "0", "0.0.1 99.0.0", ""},
	} {
		r, err := ParseRange(c.text)
		if err != nil || r.Least() != c.least ||
			slices.ContainsFunc(strings.Fields(c.in), func(v string) bool { return !r.Holds(v) }) || slices.ContainsFunc(strings.Fields(c.out), r.Holds) {
			t.Errorf("%q is read as %+v, %v", c.text, r.spans, err)
		}
	}
	if r, _ := ParseRange("^24.16 || >=26.1.0"); r.String() != "24.16 to below 25, or 26.1.0 and up" {
		t.Errorf("in words: %s", r)
	}
	for _, text := range []string{"latest", ">=", "=>22", ">=22.0.0-0"} {
		if _, err := ParseRange(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func FuzzRange(f *testing.F) {
	f.Add(">=22.22.3 <23 || ^0.0 || 1 - 2.x", "22.23.0")
	f.Fuzz(func(t *testing.T, text, version string) {
		if r, err := ParseRange(text); err == nil && r.Holds(version) && Compare(version, r.Least()) < 0 {
			t.Errorf("%q holds %q, which is below %q", text, version, r.Least())
		}
	})
}
