package json5

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/clawguest/clawguest/testenv"
)

func parse(t *testing.T, text string) *Value {
	t.Helper()
	v, err := Parse([]byte(text))
	testenv.Must(t, err)
	return v
}

func patch(t *testing.T, text string, want *Value) string {
	t.Helper()
	patched, err := Patch([]byte(text), want)
	testenv.Must(t, err)
	return string(patched)
}

func TestPatchFollowsTheLayoutAndCanBeUndone(t *testing.T) {
	for _, c := range []struct{ text, value, want string }{
		{`{}`, `{a: [1, 2]}`, `{"a": [1, 2]}`},
		{"{\n}\n", `{a: [1], b: {}}`, "{\n  \"a\": [\n    1\n  ],\n  \"b\": {}\n}\n"},
		{"{\r\n\ta: 0x1 // one\r\n}", `{b: {c: 2}, a: 1}`, "{\r\n\ta: 0x1, // one\r\n\t\"b\": {\r\n\t\t\"c\": 2\r\n\t}\r\n}"},
		{"\ufeff/* top */ { a: ['x',], } // end", `{a: ["x", "y"], b: 1}`, "\ufeff/* top */ { a: ['x', \"y\",], \"b\": 1, } // end"},
		{`{m: 'x' /* why */}`, `{m: {primary: "x"}}`, `{m: {"primary": "x"} /* why */}`},
		{`{a: 1, a: 2}`, `{a: 3}`, `{a: 1, a: 3}`},
		{`[{id: 'a'}, {id: 'b'}]`, `[{id: "a"}, {id: "b", on: true}]`, `[{id: 'a'}, {id: 'b', "on": true}]`},
	} {
		got := patch(t, c.text, parse(t, c.value))
		if back := patch(t, got, parse(t, c.text)); got != c.want || back != c.text {
			t.Errorf("%q with %s gives %q, and then %q", c.text, c.value, got, back)
		}
	}
}

func TestPatchKeepsTheCommentsOfWhatGoes(t *testing.T) {
	for _, c := range []struct{ text, value, want string }{
		{"{\n a: 1,\n // about b\n b: [ // list\n  2],\n c: 3\n}", `{a: 1, c: 3}`, "{\n a: 1,\n // about b\n // list\n c: 3\n}"},
		{"{a: 1, b /* k */ : [ // l\n]}", `{a: 1}`, "{a: 1 /* k */ // l\n}"},
		{"{a: {// l\n}}", `{a: 1}`, "{// l\na: 1}"},
	} {
		if got := patch(t, c.text, parse(t, c.value)); got != c.want {
			t.Errorf("%q with %s gives %q", c.text, c.value, got)
		}
	}
}

// survey returns a document's comments, sorted, and whether it repeats a key.
func survey(text string) (comments []string, repeats bool) {
	collect := func(t trivia) {
		for p := (&parser{source: string(t)}); p.rest() != ""; comments = append(comments, p.comment()) {
			p.takeWhile(isSpace)
		}
	}
	var walk func(*node)
	walk = func(n *node) {
		keys := map[string]bool{}
		for _, e := range n.elements {
			repeats, keys[e.key.Text()] = repeats || e.key != nil && keys[e.key.Text()], true
			collect(e.before + e.labelTrivia + e.beforeComma)
			walk(e.value)
		}
		collect(n.tail)
	}
	p := &parser{source: text}
	collect(p.trivia())
	walk(p.node())
	collect(p.trivia())
	slices.Sort(comments)
	return slices.DeleteFunc(comments, func(c string) bool { return c == "" }), repeats
}

// grow adds something to every object and array in v.
func grow(v *Value) *Value {
	for _, key := range v.Keys() {
		grow(v.Get(key))
	}
	if v.Kind() == Object && v.Get("new") == nil {
		v.Set("new", NewArray(NewInt(1), NewObject()))
	} else if v.Kind() == Array {
		v.SetItems(append(v.Items(), NewString("new")))
	}
	return v
}

func FuzzPatch(f *testing.F) {
	f.Add("// a\n{a /* b */ : [1 /* c */ , 2 // d\u2028], 'b': {\r\n},}", `{"b": [], "c": {"d": 1}}`)
	f.Add(`{"a": [{"b": 1}, []], "a": {}}`, `{"a": [{"c": 2}, [3]]}`)
	f.Add("[ // a\r[/**/]]", `1`)
	f.Add("10//\x00", `0`)
	f.Fuzz(func(t *testing.T, text, other string) {
		own, err := Parse([]byte(text))
		want, otherErr := Parse([]byte(other))
		if err != nil || otherErr != nil || strings.Count(text, "[")+strings.Count(text, "{") > maxDepth/2 {
			return
		}
		if grown := patch(t, text, grow(own.Clone())); patch(t, grown, own) != text || !parse(t, grown).Equal(grow(own.Clone())) {
			t.Fatalf("%q grows to %q, and comes back as %q", text, grown, patch(t, grown, own))
		}
		got := patch(t, text, want)
		before, repeats := survey(text)
		if value := parse(t, got); !repeats && !value.Equal(want) || json.Valid([]byte(text)) && json.Valid([]byte(other)) && !json.Valid([]byte(got)) {
			t.Fatalf("%q with %q gives %q", text, other, got)
		}
		if after, _ := survey(got); !slices.Equal(before, after) {
			t.Fatalf("%q with %q loses a comment: %q", text, other, got)
		}
	})
}
