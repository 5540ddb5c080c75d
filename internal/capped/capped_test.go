package capped_test

import (
	"slices"
	"testing"

	"github.com/clawguest/clawguest/internal/capped"
)

func TestAppendKeepsTheLatest(t *testing.T) {
	for _, c := range []struct{ list, want []int }{
		{nil, []int{9}},
		{[]int{1, 2}, []int{1, 2, 9}},
		{[]int{1, 2, 3}, []int{2, 3, 9}},
		{[]int{1, 2, 3, 4, 5}, []int{4, 5, 9}},
	} {
		if got := capped.Append(slices.Clone(c.list), 9, 3); !slices.Equal(got, c.want) {
			t.Errorf("%v gives %v, want %v", c.list, got, c.want)
		}
	}
}
