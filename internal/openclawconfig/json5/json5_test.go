package json5

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"
)

func TestJSON5BecomesStrictJSON(t *testing.T) {
	for text, want := range map[string]string{
		"\ufeff// note\r\n{z: 1, /* c */ 'a': [1,2,],}": `{"z":1,"a":[1,2]}`,
		`[0x1F, +1, .5, 5., -0]`:                        `[31,1,0.5,5,-0]`,
		`[12345678901234567890123, 1.10, 1e400]`:        `[12345678901234567890123,1.10,1e400]`,
		"['it\\'s \"x\"', 'a\\\nb', '\\x41']":           `["it's \"x\"","ab","\u0041"]`,
		"//\x00\n1":                                     `1`,
		`{"<é>": "\ud83d\ude00"}`:                       `{"<é>":"\ud83d\ude00"}`,
	} {
		if v, err := Parse([]byte(text)); err != nil || v.String() != want {
			t.Errorf("%q gives %s, %v; want %s", text, v, err, want)
		}
	}
}

func TestErrorsHaveALine(t *testing.T) {
	for text, line := range map[string]int{"": 1, "{\n a: 1\n b: 2}": 3, "{}\n{}": 2, "[\n'open]": 2, "[01]": 1, "\n/* open": 2} {
		_, err := Parse([]byte(text))
		if syntax, ok := errors.AsType[*SyntaxError](err); !ok || syntax.Line != line {
			t.Errorf("%q gives %v, want an error on line %d", text, err, line)
		}
	}
}

func TestUTF16IsNamedInTheError(t *testing.T) {
	for _, text := range []string{"{\x00}\x00", "\x00{\x00}", "\xff\xfe{\x00}\x00", "\xfe\xff\x00{\x00}"} {
		if _, err := Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), "UTF-16") {
			t.Errorf("%q gives %v, want an error that names UTF-16", text, err)
		}
	}
}

func decode(text []byte) (value any, err error) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	err = decoder.Decode(&value)
	return value, err
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(`{"a": [1.0, "\u00e9\ud800", null], "a": {}}`))
	f.Add([]byte("{a: 'b', /**/ $c: [-0xF, .1e+2,],} // d"))
	f.Fuzz(func(t *testing.T, text []byte) {
		v, err := Parse(text)
		if err != nil {
			return
		}
		written := v.Indented()
		if again, err := Parse(written); !json.Valid(written) || err != nil || !bytes.Equal(again.Indented(), written) {
			t.Fatalf("%q is written as %q, which gives %v", text, written, err)
		}
		if json.Valid(text) {
			want, _ := decode(text)
			if got, _ := decode(written); !reflect.DeepEqual(got, want) {
				t.Fatalf("%q is written as %q", text, written)
			}
		}
	})
}
