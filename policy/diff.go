package policy

import (
	"slices"
	"strconv"
	"strings"

	"github.com/clawguest/clawguest/internal/openclawconfig/json5"
	"github.com/clawguest/clawguest/report/redact"
)

// Change is a key whose value differs. Old and New are JSON with secrets masked,
// and are empty where the key is absent.
type Change struct{ Key, Old, New string }

// Diff shows the changes, a line for each value that goes or comes. It has no
// lines of context, which is where a config's secrets would be.
func (r Result) Diff() string {
	var out strings.Builder
	for _, change := range r.Changes {
		if change.Old != "" {
			out.WriteString("- " + change.Key + ": " + change.Old + "\n")
		}
		if change.New != "" {
			out.WriteString("+ " + change.Key + ": " + change.New + "\n")
		}
	}
	if r.Reformatted {
		out.WriteString("~ rewritten as strict JSON; claw-bridge reads nothing else, and comments stay in the backup\n")
	}
	return out.String()
}

// changes lists the keys whose values differ. It leaves out the undo log, which only repeats them.
func changes(before, after *json5.Value) []Change {
	var found []Change
	var compare func(place path, before, after *json5.Value)
	compare = func(place path, before, after *json5.Value) {
		if before.Equal(after) || slices.Equal(place, undoLogPath()) {
			return
		}
		steps := slices.Concat(after.Keys(), slices.DeleteFunc(before.Keys(), func(key string) bool { return after.Get(key) != nil }))
		if place.String() == "agents.list" && len(before.Items()) == len(after.Items()) {
			for i := range after.Items() {
				steps = append(steps, strconv.Itoa(i))
			}
		}
		if len(steps) == 0 || before != nil && after != nil && before.Kind() != after.Kind() {
			found = append(found, Change{redact.Text(place.String()), masked(place, before), masked(place, after)})
			return
		}
		for _, step := range steps {
			compare(place.then(step), before.Get(step), after.Get(step))
		}
	}
	compare(nil, before, after)
	return found
}

func masked(place path, v *json5.Value) string {
	if v != nil && redact.SecretName(place[len(place)-1]) {
		return strconv.Quote(redact.Mask)
	}
	var parts []string
	switch v.Kind() {
	case json5.String:
		return json5.NewString(redact.Text(v.Text())).String()
	case json5.Array:
		for _, item := range v.Items() {
			parts = append(parts, masked(place, item))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case json5.Object:
		for _, key := range v.Keys() {
			parts = append(parts, strconv.Quote(redact.Text(key))+": "+masked(place.then(key), v.Get(key)))
		}
		return "{" + strings.Join(parts, ", ") + "}"
	default:
		return v.String()
	}
}
