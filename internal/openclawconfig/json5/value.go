// Package json5 reads JSON5 into a tree that can be edited, and puts the edits back
// into the text with [Patch]. Decoding into maps and floats would lose the comments,
// the order of keys and the spelling of numbers.
package json5

import (
	"bytes"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
)

// Kind is the type of a value.
type Kind uint8

// The kinds of value. Absent is that of a nil *Value.
const (
	Absent Kind = iota
	Null
	Bool
	Number
	String
	Array
	Object
)

// Value is a node of a document. Methods that only read accept a nil receiver,
// which stands for an absent value, so that look-ups can be chained.
type Value struct {
	kind Kind
	// literal is a scalar's spelling in strict JSON, and text is a string's content.
	literal, text string
	// spelling is a scalar's spelling in the document that it was read from.
	spelling string
	items    []*Value
	members  []member
}

type member struct{ key, value *Value }

// NewString returns a string.
func NewString(s string) *Value {
	var literal strings.Builder
	encoder := json.NewEncoder(&literal)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(s) // A string always encodes.
	return &Value{kind: String, literal: strings.TrimSuffix(literal.String(), "\n"), text: s}
}

// NewBool returns true or false.
func NewBool(b bool) *Value { return &Value{kind: Bool, literal: strconv.FormatBool(b)} }

// NewInt returns a number.
func NewInt(n int64) *Value { return &Value{kind: Number, literal: strconv.FormatInt(n, 10)} }

// NewArray returns an array of items.
func NewArray(items ...*Value) *Value { return &Value{kind: Array, items: items} }

// NewObject returns an empty object.
func NewObject() *Value { return &Value{kind: Object} }

// Kind returns v's type.
func (v *Value) Kind() Kind {
	if v == nil {
		return Absent
	}
	return v.kind
}

// Text returns the content of a string, and "" for anything else.
func (v *Value) Text() string {
	if v == nil {
		return ""
	}
	return v.text
}

// Spelling returns a scalar as its document wrote it, such as 'off' or 0x10, and anything else as strict JSON.
func (v *Value) Spelling() string {
	if v != nil && v.spelling != "" {
		return v.spelling
	}
	return v.String()
}

// Is reports whether v is the boolean b.
func (v *Value) Is(b bool) bool { return v.Kind() == Bool && v.literal == strconv.FormatBool(b) }

// Float returns a number's value, and 0 for anything else.
func (v *Value) Float() float64 {
	if v.Kind() != Number {
		return 0
	}
	f, _ := strconv.ParseFloat(v.literal, 64) // Out of range gives an infinity, as in JavaScript.
	return f
}

// Items returns a copy of the list of an array's items.
func (v *Value) Items() []*Value {
	if v == nil {
		return nil
	}
	return slices.Clone(v.items)
}

// SetItems replaces the items of an array.
func (v *Value) SetItems(items []*Value) { v.items = items }

// Strings returns those of an array's items that are strings.
func (v *Value) Strings() []string {
	var texts []string
	for _, item := range v.Items() {
		if item.kind == String {
			texts = append(texts, item.text)
		}
	}
	return texts
}

// Keys returns an object's keys, in order.
func (v *Value) Keys() []string {
	if v == nil {
		return nil
	}
	keys := make([]string, len(v.members))
	for i, m := range v.members {
		keys[i] = m.key.text
	}
	return keys
}

func (v *Value) index(key string) int {
	return slices.IndexFunc(v.members, func(m member) bool { return m.key.text == key })
}

// Get follows path down from v. In an array, a step is an index in decimal.
func (v *Value) Get(path ...string) *Value {
	for _, step := range path {
		switch v.Kind() {
		case Object:
			i := v.index(step)
			if i < 0 {
				return nil
			}
			v = v.members[i].value
		case Array:
			i, err := strconv.Atoi(step)
			if err != nil || i < 0 || i >= len(v.items) {
				return nil
			}
			v = v.items[i]
		default:
			return nil
		}
	}
	return v
}

// Set gives an object's key a value. A new key goes last.
func (v *Value) Set(key string, value *Value) {
	if i := v.index(key); i >= 0 {
		v.members[i].value = value
	} else {
		v.members = append(v.members, member{NewString(key), value})
	}
}

// Delete removes an object's key.
func (v *Value) Delete(key string) {
	if i := v.index(key); i >= 0 {
		v.members = slices.Delete(v.members, i, i+1)
	}
}

// Clone returns a deep copy.
func (v *Value) Clone() *Value {
	if v == nil {
		return nil
	}
	clone := &Value{kind: v.kind, literal: v.literal, text: v.text, spelling: v.spelling}
	for _, item := range v.items {
		clone.items = append(clone.items, item.Clone())
	}
	for _, m := range v.members {
		clone.members = append(clone.members, member{m.key, m.value.Clone()})
	}
	return clone
}

// Equal reports whether two values mean the same, whatever their spelling and the order of their keys.
func (v *Value) Equal(other *Value) bool {
	if v.Kind() != other.Kind() {
		return false
	}
	switch v.Kind() {
	case Bool:
		return v.literal == other.literal
	case Number:
		return v.Float() == other.Float()
	case String:
		return v.text == other.text
	case Array:
		return slices.EqualFunc(v.items, other.items, (*Value).Equal)
	case Object:
		return len(v.members) == len(other.members) &&
			!slices.ContainsFunc(v.members, func(m member) bool { return !m.value.Equal(other.Get(m.key.text)) })
	default:
		return true
	}
}

// String returns v as strict JSON on one line, and "" if it is absent.
func (v *Value) String() string { return string(v.appendTo(nil)) }

// Indented returns v as a strict JSON file, laid out as OpenClaw lays out its own.
func (v *Value) Indented() []byte {
	var out bytes.Buffer
	_ = json.Indent(&out, v.appendTo(nil), "", "  ") // Every literal is valid, and the parser bounds the depth.
	out.WriteByte('\n')
	return out.Bytes()
}

func (v *Value) appendTo(out []byte) []byte {
	switch v.Kind() {
	case Absent:
		return out
	case Array:
		out = append(out, '[')
		for i, item := range v.items {
			if i > 0 {
				out = append(out, ',')
			}
			out = item.appendTo(out)
		}
		return append(out, ']')
	case Object:
		out = append(out, '{')
		for i, m := range v.members {
			if i > 0 {
				out = append(out, ',')
			}
			out = m.value.appendTo(append(m.key.appendTo(out), ':'))
		}
		return append(out, '}')
	default:
		return append(out, v.literal...)
	}
}
