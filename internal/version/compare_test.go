package version

import (
	"cmp"
	"testing"
)

func TestVersionsAreInOrder(t *testing.T) {
	// The rows ascend, and the versions in a row are equal.
	rows := [][]string{
		{"", "0"}, {"1.9"}, {"1.26.1"}, {"1.26.1.1"}, {"22", "v22.0", "22.0.0.0"}, {"22.9"}, {"22.19"}, {"2026.5.20"},
		{"2026.7.1-alpha.3"}, {"2026.7.1-beta.2"}, {"2026.7.1-beta.10"}, {"2026.7.1-rc.1"},
		{"2026.7.1", "v2026.7.1"}, {"2026.7.1-2"}, {"2026.7.1-10"}, {"2026.9.6"}, {"2026.10.1"},
	}
	for i, rowA := range rows {
		for j, rowB := range rows {
			for _, a := range rowA {
				for _, b := range rowB {
					if got, want := Compare(a, b), cmp.Compare(i, j); got != want {
						t.Errorf("Compare(%q, %q) is %d, want %d", a, b, got, want)
					}
				}
			}
		}
	}
}
