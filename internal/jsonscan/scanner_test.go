package jsonscan

import (
	"bytes"
	"encoding/json"
	"errors"
	"hash/crc32"
	"io"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"
)

var documents = []string{
	``, ` `, `{}`, `[]`, `null`, `tru`, `truee`, `0`, `-0.5e+3`, `01`, `1.`, `-`, `1e`, `1e999`, `"\u12"`, `"\x"`, "\"\n\"", "0\x00",
	`{"a":1,}`, `[1,]`, `[,1]`, `{"a"}`, `{"a":}`, `{1:2}`, `[1 2]`, `{"a":1]`, `[[],{}]]`, `{} {}`, `"open`, "\"\xff\"",
	` { "a" : [ 1 , { "b" : null } , false ] , "a" : "again" } `,
	`"\"\\\/\b\f\n\r\t\u00e9\u00C9"`, `"\ud83d\ude00"`, `"\ud83d"`, `"\ud83dx"`, `"\ude00\ud83d\ud83d\ude00"`, `"\ud83d\n"`,
	`{"type":"event","event":"agent","payload":{"runId":"r","data":{"phase":"end","aborted":true,"args":{"elevated":true}}}}`,
	strings.Repeat("9", 40),
}

// whole reads a value with the scanner's typed methods, as encoding/json would.
func whole(s *Scanner) any {
	switch s.Peek() {
	case '{':
		members := map[string]any{}
		s.Object(func(key []byte) {
			name := string(key)
			members[name] = whole(s)
		})
		return members
	case '[':
		items := []any{}
		s.Array(func() { items = append(items, whole(s)) })
		return items
	case '"':
		return s.Text(1 << 20)
	case 't', 'f':
		return s.IsTrue()
	case 'n':
		s.Skip()
		return nil
	default:
		return s.Number()
	}
}

// readPayload enters two objects, and skips what is in them.
func readPayload(s *Scanner, source io.Reader) error {
	s.Reset(source)
	s.Member("payload", func() { s.Member("x", s.Skip) })
	return s.Finish()
}

// withinLimits reports whether the scanner keeps all of every key and number in data.
func withinLimits(data []byte) bool {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	for {
		token, err := decoder.Token()
		if err != nil {
			return true
		}
		number, _ := token.(json.Number)
		text, _ := token.(string)
		if isKey := bytes.HasPrefix(bytes.TrimSpace(data[decoder.InputOffset():]), []byte(":")); len(number) > maxNumber || isKey && len(text) > maxKey {
			return false
		}
	}
}

func FuzzScannerAgreesWithEncodingJSON(f *testing.F) {
	for _, document := range documents {
		f.Add([]byte(document))
	}
	s := new(Scanner)
	f.Fuzz(func(t *testing.T, data []byte) {
		valid := json.Valid(data)
		for _, source := range []io.Reader{bytes.NewReader(data), iotest.DataErrReader(iotest.OneByteReader(bytes.NewReader(data)))} {
			s.Reset(source)
			sum := s.Sum(s.Skip)
			if err := s.Finish(); (err == nil) != valid {
				t.Fatalf("skipping gives %v, but valid = %t", err, valid)
			}
			if want := crc32.ChecksumIEEE(bytes.TrimSpace(data)); valid && sum != want {
				t.Fatalf("the checksum is %x, want %x", sum, want)
			}
		}
		if err := readPayload(s, bytes.NewReader(data)); (err == nil) != valid {
			t.Fatalf("decoding gives %v, but valid = %t", err, valid)
		}

		var want any
		if json.Unmarshal(data, &want) != nil || !utf8.Valid(data) || !withinLimits(data) {
			return
		}
		s.Reset(iotest.OneByteReader(bytes.NewReader(data)))
		if got := whole(s); s.Finish() != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("read %#v, want %#v", got, want)
		}
		if text, ok := want.(string); ok {
			var sum uint32
			s.Reset(bytes.NewReader(data))
			if got := s.SummedText(3, &sum); got != text[:min(3, len(text))] || sum != crc32.ChecksumIEEE([]byte(text)) {
				t.Fatalf("start and checksum of %q are %q and %x", text, got, sum)
			}
		}
	})
}

func TestNestingIsBoundedAsInEncodingJSON(t *testing.T) {
	for _, depth := range []int{maxDepth - 2, maxDepth - 1} {
		data := `{"payload":{"x":` + strings.Repeat("[", depth) + strings.Repeat("]", depth) + `}}`
		if err := readPayload(new(Scanner), strings.NewReader(data)); (err == nil) != json.Valid([]byte(data)) {
			t.Errorf("at depth %d: %v, but valid = %t", depth+2, err, json.Valid([]byte(data)))
		}
	}
}

func TestBrokenConnectionIsNotMalformedInput(t *testing.T) {
	for _, start := range []string{`{"type":"ev`, `{"type":oops`, `{}`} {
		err := readPayload(new(Scanner), io.MultiReader(strings.NewReader(start), iotest.ErrReader(io.ErrClosedPipe)))
		if !errors.Is(err, io.ErrClosedPipe) || errors.Is(err, ErrMalformed) {
			t.Errorf("after %s: %v, want the connection's error", start, err)
		}
	}
}
