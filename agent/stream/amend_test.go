package stream

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
)

func TestOnlyTheTextAtThePathIsAddedTo(t *testing.T) {
	for line, want := range map[string]string{
		`{"x":{"a":["no"]}, "a" : [ "one", "t\"wo\\" ] }` + "\r\n": `{"x":{"a":["no"]}, "a" : [ "one", "t\"wo\\; \"more\"" ] }` + "\r\n",
		`{"a":{"1":""}}`:       `{"a":{"1":"; \"more\""}}`,
		`{"a":["one"]}`:        "",
		`{"a":["one",2]}`:      "",
		`{"a":["one",["two"]]`: "",
		`{"a":["one","tw`:      "",
		`{"a":"1"}`:            "",
	} {
		if want == "" {
			want = line
		}
		if got := string(appendToText([]byte(line), []string{"a", "1"}, `; "more"`)); got != want {
			t.Errorf("%s becomes %s", line, got)
		}
	}
}

func FuzzAppendToText(f *testing.F) {
	f.Add([]byte(`{"params":{"error":{"message":"gone"}}}`), "params.error.message")
	f.Add([]byte(`{"errors":["\u00e9", 1e999]}`), "errors.0")
	f.Fuzz(func(t *testing.T, line []byte, path string) {
		const more = "\x7fmore\x7f"
		got := appendToText(bytes.Clone(line), strings.Split(path, "."), more)
		if bytes.Contains(line, []byte{0x7f}) {
			return
		}
		if json.Valid(got) != json.Valid(line) || !bytes.Equal(bytes.Replace(got, []byte(more), nil, 1), line) {
			t.Errorf("%q becomes %q", line, got)
		}
	})
}
