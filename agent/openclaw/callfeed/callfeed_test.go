package callfeed

import (
	"slices"
	"strings"
	"testing"
)

const header = `{"version":1}` + "\n"

func TestRead(t *testing.T) {
	const line = `{"run":7,"failures":2,"failure":{"status":429,"code":"insufficient_quota"},"later_field":1}` + "\n"
	record := Record{Run: 7, Failures: 2, Failure: Failure{Status: 429, Code: "insufficient_quota"}}
	for name, test := range map[string]struct {
		text          string
		want          []Record
		opened, fails bool
	}{
		"records":         {header + line + line, []Record{record, record}, true, false},
		"nothing":         {"", nil, false, false},
		"another format":  {`{"version":2}` + "\n" + line, nil, false, true},
		"a broken line":   {header + line + "{\n" + line, []Record{record}, true, true},
		"an endless line": {header + strings.Repeat(" ", 1<<20), nil, true, true},
	} {
		var got []Record
		opened := false
		err := Read(strings.NewReader(test.text), func() { opened = true }, func(r Record) { got = append(got, r) })
		if !slices.Equal(got, test.want) || opened != test.opened || (err != nil) != test.fails {
			t.Errorf("%s gives %+v, opened %v, error %v", name, got, opened, err)
		}
	}
}

func TestDigestIsThePlugins(t *testing.T) {
	// SHA-256 of "abc" begins ba7816bf8f01. policy/plugin/calls.test.js expects the same.
	if got := Digest("abc"); got != 0xba7816bf8f01 {
		t.Errorf("the digest is %x", got)
	}
}
