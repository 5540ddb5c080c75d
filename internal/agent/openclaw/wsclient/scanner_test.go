package wsclient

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
func whole(s *scanner) any {
	switch s.peek() {
	case '{':
		members := map[string]any{}
		s.object(func(key []byte) {
			name := string(key)
			members[name] = whole(s)
		})
		return members
	case '[':
		items := []any{}
		s.array(func() { items = append(items, whole(s)) })
		return items
	case '"':
		return s.text(1 << 20)
	case 't', 'f':
		return s.isTrue()
	case 'n':
		s.skip()
		return nil
	default:
		return s.number()
	}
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
	var d Decoder
	f.Fuzz(func(t *testing.T, data []byte) {
		s, valid := &d.s, json.Valid(data)
		for _, source := range []io.Reader{bytes.NewReader(data), iotest.DataErrReader(iotest.OneByteReader(bytes.NewReader(data)))} {
			s.reset(source)
			s.skip()
			if err := s.finish(); (err == nil) != valid {
				t.Fatalf("skipping gives %v, but valid = %t", err, valid)
			}
		}
		if _, err := d.Decode(bytes.NewReader(data)); (err == nil) != valid {
			t.Fatalf("decoding gives %v, but valid = %t", err, valid)
		}

		var want any
		if json.Unmarshal(data, &want) != nil || !utf8.Valid(data) || !withinLimits(data) {
			return
		}
		s.reset(iotest.OneByteReader(bytes.NewReader(data)))
		if got := whole(s); s.finish() != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("read %#v, want %#v", got, want)
		}
		if text, ok := want.(string); ok {
			var sum uint32
			s.reset(bytes.NewReader(data))
			if got := s.summedText(3, &sum); got != text[:min(3, len(text))] || sum != crc32.ChecksumIEEE([]byte(text)) {
				t.Fatalf("start and checksum of %q are %q and %x", text, got, sum)
			}
		}
	})
}

func TestNestingIsBoundedAsInEncodingJSON(t *testing.T) {
	for _, depth := range []int{maxDepth - 2, maxDepth - 1} {
		data := `{"payload":{"x":` + strings.Repeat("[", depth) + strings.Repeat("]", depth) + `}}`
		if _, err := new(Decoder).Decode(strings.NewReader(data)); (err == nil) != json.Valid([]byte(data)) {
			t.Errorf("at depth %d: %v, but valid = %t", depth+2, err, json.Valid([]byte(data)))
		}
	}
}

func TestBrokenConnectionIsNotAMalformedFrame(t *testing.T) {
	for _, start := range []string{`{"type":"ev`, `{"type":oops`, `{}`} {
		_, err := new(Decoder).Decode(io.MultiReader(strings.NewReader(start), iotest.ErrReader(io.ErrClosedPipe)))
		if !errors.Is(err, io.ErrClosedPipe) || errors.Is(err, ErrMalformed) {
			t.Errorf("after %s: %v, want the connection's error", start, err)
		}
	}
}
