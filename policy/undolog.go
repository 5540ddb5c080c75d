package policy

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/clawguest/clawguest/internal/openclawconfig"
	"github.com/clawguest/clawguest/internal/openclawconfig/json5"
	"github.com/clawguest/clawguest/report/catalog"
)

const undoLogVersion = 1

// undoLog lists the policy's edits. It is kept in the config itself, in the plugin's
// entry, so that it is written in the same rename, and so that a checkpoint from
// another sandbox says which of its keys are ours.
type undoLog struct {
	Version int    `json:"version"`
	Edits   []edit `json:"edits"`
}

func entryPath() path   { return path{"plugins", "entries", pluginID} }
func undoLogPath() path { return entryPath().then("config", "undo") }

func undoLogValue(edits []edit) *json5.Value {
	data, _ := json.Marshal(undoLog{Version: undoLogVersion, Edits: edits}) // Its raw parts come from the parser.
	value, _ := json5.Parse(data)
	return value
}

// withoutPolicy returns the config's source with the policy's edits undone.
func (p *Policy) withoutPolicy(config *openclawconfig.Config, s *state) (*json5.Value, error) {
	var record undoLog
	err := json.Unmarshal([]byte(undoLogPath().in(config.Source).String()), &record)
	if record.Version > undoLogVersion {
		return nil, newError(catalog.PolicyNewerState, catalog.Facts{Name: config.Path}, nil)
	}
	// The guest's copy of the log serves for a file that has lost its own, if all else is as we left it.
	// In any other file, a value that happens to equal ours may be the owner's.
	if err != nil && s.Written == digestOutsidePlugins(config.Source) {
		record.Edits = s.Edits
	}
	source := config.Source.Clone()
	for _, e := range slices.Backward(record.Edits) {
		if slices.Equal(e.At, entryPath()) {
			// A log from the first release has the plugin's whole entry as one edit.
			undoEntry(source, e.Made)
		} else {
			e.undo(source)
		}
	}
	// With no record at all, these two are still known by name, and a gateway would fail on them.
	edit{At: at("plugins.load.paths"), Add: p.pluginDir()}.undo(source)
	if entryPath().then("config", "stateDir").in(source) != nil {
		undoEntry(source, 1)
	}
	return source, nil
}

// undoEntry takes our keys out of the plugin's entry. made is as in [edit].
func undoEntry(source *json5.Value, made int) {
	for _, key := range []string{"config.undo", "config.stateDir", "hooks.allowConversationAccess", "enabled"} {
		edit{At: entryPath().then(at(key)...), Made: made + len(at(key))}.undo(source)
	}
}

// digestOutsidePlugins identifies the rest of a config, whatever the order of its keys.
func digestOutsidePlugins(source *json5.Value) string {
	var settings map[string]any
	decoder := json.NewDecoder(strings.NewReader(source.String()))
	decoder.UseNumber()
	_ = decoder.Decode(&settings) // It is an object, in strict JSON.
	delete(settings, "plugins")
	sorted, _ := json.Marshal(settings)
	return digest(sorted)
}
