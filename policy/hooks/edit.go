package hooks

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/clawguest/clawguest/internal/openclawconfig/json5"
)

// commandSuffix follows the path of clawguest in each hook, and tells ours from any others. The
// programs block a turn on some exit codes, so the command succeeds even if clawguest is gone.
const commandSuffix = " policy hook 2>/dev/null || true"

// recordPrefix starts the shell comment that ends a hook's command, and the name of a level follows it.
// The record is in the command because the programs may refuse a key that they do not know.
const recordPrefix = " # undo v1: keep "

// timeoutSeconds is how long a program waits for a hook before it goes on without it.
const timeoutSeconds = 10

// matchers limit the events to commands, and to the start of a session that has been compacted.
var matchers = map[string]string{toolStartEvent: "Bash", toolEvent: "Bash", toolFailureEvent: "Bash", sessionEvent: "compact"}

// level is one of the things that enclose a hook. Each hook records the innermost one that
// the install found, so that a removal deletes only what the install made.
type level int

const (
	levelNothing level = iota // A hook with no record has this level.
	levelParent               // The folder above the file's.
	levelFolder
	levelLink // A symbolic link to a file that did not exist.
	levelFile
	levelObject
	levelHooks
	levelList
)

var levelNames = []string{"", "parent", "folder", "link", "file", "object", "hooks", "list"}

// record returns what follows the command of a hook that found this level.
func (l level) record() string {
	if l == levelNothing {
		return ""
	}
	return recordPrefix + levelNames[l]
}

// recordOf reports whether a hook is ours, and returns the level that it has recorded.
func recordOf(hook *json5.Value) (found level, ours bool) {
	_, record, hasSuffix := strings.Cut(hook.Get("command").Text(), commandSuffix)
	for l := range levelList + 1 {
		if hasSuffix && record == l.record() {
			return l, true
		}
	}
	// A record that cannot be read keeps everything.
	return levelList, strings.HasPrefix(record, " #")
}

func isOurs(hook *json5.Value) bool {
	_, ours := recordOf(hook)
	return ours
}

// ourHooks returns those in the groups of the events' lists, and the innermost level that any of them found.
func ourHooks(lists *json5.Value, events ...string) (hooks []*json5.Value, found level) {
	for _, event := range events {
		for _, group := range lists.Get(event).Items() {
			for _, hook := range group.Get("hooks").Items() {
				if recorded, ours := recordOf(hook); ours {
					hooks, found = append(hooks, hook), max(found, recorded)
				}
			}
		}
	}
	return hooks, found
}

// blank holds the characters of a file that has no document.
const blank = " \t\r\n\ufeff"

// withHooks returns text with a hook that runs command for each event. A hook of ours that is
// there already keeps its place and its record. found is the level that exists on the disk.
func withHooks(text []byte, events []string, command string, found level) ([]byte, error) {
	if len(bytes.Trim(text, blank)) == 0 {
		text = slices.Concat(text, []byte("{\n}\n"))
	} else {
		found = levelObject
	}
	root, err := json5.Parse(text)
	if err != nil {
		return nil, err
	}
	if root.Get("hooks") != nil {
		found = levelHooks
	} else if root.Kind() == json5.Object {
		root.Set("hooks", json5.NewObject())
	}
	lists := root.Get("hooks")
	if lists.Kind() != json5.Object {
		return nil, errors.New(`it is not an object with an object called "hooks"`)
	}
	// What an earlier install made is not the user's.
	if earlier, foundThen := ourHooks(lists, lists.Keys()...); len(earlier) > 0 {
		found = min(found, foundThen)
	}
	for _, event := range events {
		list := lists.Get(event)
		present, recorded := ourHooks(lists, event)
		switch {
		case len(present) > 0:
			for _, hook := range present {
				hook.Set("command", json5.NewString(command+recorded.record()))
			}
		case list == nil:
			lists.Set(event, json5.NewArray(newGroup(event, command+found.record())))
		case list.Kind() == json5.Array:
			list.SetItems(append(list.Items(), newGroup(event, command+levelList.record())))
		default:
			return nil, fmt.Errorf("its hooks for %s are not a list", event)
		}
	}
	return json5.Patch(text, root)
}

func newGroup(event, command string) *json5.Value {
	hook, group := json5.NewObject(), json5.NewObject()
	hook.Set("type", json5.NewString("command"))
	hook.Set("command", json5.NewString(command))
	hook.Set("timeout", json5.NewInt(timeoutSeconds))
	if matcher := matchers[event]; matcher != "" {
		group.Set("matcher", json5.NewString(matcher))
	}
	group.Set("hooks", json5.NewArray(hook))
	return group
}

// withoutHooks returns text without our hooks and the keys that were made for them, and the level that the install found.
func withoutHooks(text []byte) ([]byte, level, error) {
	root, err := json5.Parse(text)
	if err != nil {
		return nil, levelNothing, err
	}
	lists := root.Get("hooks")
	hooks, found := ourHooks(lists, lists.Keys()...)
	if len(hooks) == 0 {
		return text, levelList, nil
	}
	// Our hooks first leave the groups that they share with the user's. That takes a patch of its
	// own, because Patch recognises a changed item only in a list that keeps its length.
	foundFor := map[string]level{}
	for _, event := range lists.Keys() {
		if ours, recorded := ourHooks(lists, event); len(ours) > 0 {
			foundFor[event] = recorded
		}
		for _, group := range lists.Get(event).Items() {
			if others := slices.DeleteFunc(group.Get("hooks").Items(), isOurs); len(others) > 0 {
				group.Get("hooks").SetItems(others)
			}
		}
	}
	text, _ = json5.Patch(text, root) // The text has been parsed.

	for event, recorded := range foundFor {
		groups := slices.DeleteFunc(lists.Get(event).Items(), func(group *json5.Value) bool {
			return slices.ContainsFunc(group.Get("hooks").Items(), isOurs)
		})
		lists.Get(event).SetItems(groups)
		if len(groups) == 0 && recorded < levelList {
			lists.Delete(event)
		}
	}
	if len(lists.Keys()) == 0 && found < levelHooks {
		root.Delete("hooks")
	}
	text, err = json5.Patch(text, root)
	return text, found, err
}

// cutEmptyObject reports whether text is an empty object with no comment, and returns the white space before it.
func cutEmptyObject(text []byte) (before []byte, isEmpty bool) {
	before, rest, _ := bytes.Cut(text, []byte("{"))
	return before, len(bytes.Trim(before, blank)) == 0 && string(bytes.Trim(rest, blank)) == "}"
}
