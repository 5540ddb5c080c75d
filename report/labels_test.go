package report_test

import (
	"maps"
	"strings"
	"testing"

	"github.com/clawguest/clawguest/report"
)

func FuzzParseLabels(f *testing.F) {
	for _, seed := range []string{"team=a", " app.kubernetes.io/name = a=b ", "=a", "a", "a=\n", "é=1", "a=\xff", "a=" + strings.Repeat("x", 254)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, pair string) {
		labels, err := report.ParseLabels([]string{pair})
		if err != nil {
			return
		}
		for key, value := range labels {
			written := key + "=" + value
			again, err := report.ParseLabels([]string{written})
			if err != nil || !maps.Equal(again, labels) || strings.ContainsAny(written, "\n\x00") || len(value) > report.MaxLabelValueBytes {
				t.Errorf("%q gives %q, and that gives %q, %v", pair, labels, again, err)
			}
		}
	})
}
