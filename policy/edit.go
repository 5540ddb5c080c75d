package policy

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/clawguest/clawguest/internal/openclawconfig"
	"github.com/clawguest/clawguest/internal/openclawconfig/json5"
	"github.com/clawguest/clawguest/report/catalog"
)

// path is a place in the config. A step into a list is the id of an item, which
// unlike its index survives a reordering.
type path []string

func at(dotted string) path              { return strings.Split(dotted, ".") }
func (p path) then(steps ...string) path { return slices.Concat(p, steps) }
func (p path) String() string            { return strings.Join(p, ".") }

// MarshalText writes a JSON pointer, which takes one line of the config.
func (p path) MarshalText() ([]byte, error) {
	var pointer []byte
	for _, step := range p {
		pointer = append(pointer, "/"+strings.NewReplacer("~", "~0", "/", "~1").Replace(step)...)
	}
	return pointer, nil
}

// UnmarshalText reads what MarshalText wrote.
func (p *path) UnmarshalText(pointer []byte) error {
	*p = nil
	for _, step := range strings.Split(string(pointer), "/")[1:] {
		*p = append(*p, strings.NewReplacer("~1", "/", "~0", "~").Replace(step))
	}
	return nil
}

// in returns the value at p, or nil.
func (p path) in(v *json5.Value) *json5.Value {
	for _, step := range p {
		items := v.Items()
		if i := slices.IndexFunc(items, func(item *json5.Value) bool { return item.Get("id").Text() == step }); i >= 0 {
			v = items[i]
		} else {
			v = v.Get(step)
		}
	}
	return v
}

// edit is one change to the config, with what it takes to undo it.
type edit struct {
	At path `json:"at"`
	// Add is an item that was added to the list at At. Otherwise At was given the
	// value Set, in place of Was. With neither, the key is ours whatever it holds.
	Add string          `json:"add,omitempty"`
	Set json.RawMessage `json:"set,omitempty"`
	Was json.RawMessage `json:"was,omitempty"`
	// Spelled is Was as the config wrote it, where strict JSON writes it otherwise.
	Spelled string `json:"spelled,omitempty"`
	// Made counts the keys at the end of At that did not exist.
	Made int `json:"made,omitempty"`
}

// undo reverts the edit, unless someone else has changed the value since.
func (e edit) undo(source *json5.Value) {
	if len(e.At) == 0 || !e.isIntact(source) {
		return
	}
	last := len(e.At) - 1
	was, _ := json5.Parse([]byte(cmp.Or(e.Spelled, string(e.Was))))
	switch parent := e.At[:last].in(source); {
	case e.Add != "":
		list := e.At.in(source)
		i := slices.IndexFunc(list.Items(), func(item *json5.Value) bool { return item.Text() == e.Add })
		list.SetItems(slices.Delete(list.Items(), i, i+1))
	case was != nil && parent.Kind() == json5.Object:
		parent.Set(e.At[last], was)
	default:
		parent.Delete(e.At[last])
	}
	for i := last; i >= 0 && i > last-e.Made; i-- {
		if text := e.At[:i+1].in(source).String(); text == "{}" || text == "[]" {
			e.At[:i].in(source).Delete(e.At[i])
		}
	}
}

// isIntact reports whether the config still has what the edit wrote.
func (e edit) isIntact(source *json5.Value) bool {
	current := e.At.in(source)
	set, _ := json5.Parse(e.Set)
	if e.Add != "" {
		return slices.Contains(current.Strings(), e.Add)
	}
	return current != nil && (set == nil || current.Equal(set))
}

// editor changes the config's own file, and never one that it includes. It relies
// on OpenClaw's rule that keys beside an $include are merged over what it names.
type editor struct {
	source *json5.Value
	// merged is source with its includes, before any edit.
	merged *json5.Value

	edits []edit
	// included lists the places that could not be changed from this file.
	included []path
	err      error
}

// set gives a place a value, unless it has it already.
func (e *editor) set(place path, value *json5.Value) {
	if place.in(e.merged).Equal(value) {
		return
	}
	parent, made, ok := e.reach(place)
	if !ok {
		return
	}
	key := place[len(place)-1]
	was := parent.Get(key)
	if was.Kind() == json5.Object || was.Kind() == json5.Array {
		// The undo log could not give it back with its comments, and OpenClaw would refuse it anyway.
		e.wrongType(place, "a single value")
		return
	}
	change := edit{At: place, Set: []byte(value.String()), Was: []byte(was.String()), Made: made}
	if was.Spelling() != was.String() {
		change.Spelled = was.Spelling()
	}
	e.edits = append(e.edits, change)
	parent.Set(key, value)
}

// add appends an item to the list at a place, unless it is there already.
func (e *editor) add(place path, item string) {
	current := place.in(e.merged)
	if current != nil && current.Kind() != json5.Array {
		e.wrongType(place, "a list")
		return
	}
	if slices.Contains(current.Strings(), item) || slices.Contains(place.in(e.source).Strings(), item) {
		return
	}
	parent, made, ok := e.reach(place)
	if !ok {
		return
	}
	key := place[len(place)-1]
	parent.Set(key, json5.NewArray(append(parent.Get(key).Items(), json5.NewString(item))...))
	e.edits = append(e.edits, edit{At: place, Add: item, Made: made})
}

// reach returns the object that holds a place, creating any missing keys, and how many it created.
func (e *editor) reach(place path) (parent *json5.Value, made int, ok bool) {
	last := len(place) - 1
	for i := range place {
		here := place[:i+1]
		own, merged := here.in(e.source), here.in(e.merged)
		inPlace := own != nil && own.Get(openclawconfig.IncludeKey) == nil
		kind := cmp.Or(merged.Kind(), json5.Object)
		if inPlace {
			kind = own.Kind()
		}
		isAgentList := kind == json5.Array && here.String() == "agents.list"
		switch {
		case i < last && isAgentList && place[:i+2].in(e.source) == nil,
			i == last && own != nil && !inPlace,
			i < last && own != nil && !inPlace && kind != json5.Object:
			e.included = append(e.included, place)
			return nil, 0, false
		case i < last && kind != json5.Object && !isAgentList:
			e.wrongType(here, "an object")
			return nil, 0, false
		case own == nil:
			made++
		}
	}
	for i := len(place) - made; i < last; i++ {
		place[:i].in(e.source).Set(place[i], json5.NewObject())
	}
	return place[:last].in(e.source), made, true
}

func (e *editor) wrongType(place path, want string) {
	if e.err == nil {
		e.err = newError(catalog.PolicyWrongType, catalog.Facts{Name: place.String(), Other: want}, nil)
	}
}

// keepOrder arranges the lists in v like those of the document that it came from, so that an edit
// undone and made again moves nothing. Fallbacks are left out: their order is their meaning.
func keepOrder(v, model *json5.Value) {
	if v.Kind() != model.Kind() {
		return
	}
	for _, key := range v.Keys() {
		if key != "fallbacks" {
			keepOrder(v.Get(key), model.Get(key))
		}
	}
	items, before := v.Items(), model.Items()
	if names := v.Strings(); len(names) > 0 && len(names) == len(items) && len(items) == len(before) &&
		slices.Equal(slices.Sorted(slices.Values(names)), slices.Sorted(slices.Values(model.Strings()))) {
		v.SetItems(before)
		return
	}
	for i := range min(len(items), len(before)) {
		keepOrder(items[i], before[i])
	}
}
