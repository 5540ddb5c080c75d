package policy

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/clawguest/clawguest/internal/openclawconfig/json5"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
)

const plain = `{"gateway": {"mode": "local", "auth": {"password": "hunter2-canary"}}, "agents": {"defaults": {"model": "anthropic/opus"}}}`

var usual = Choices{Fallbacks: []string{"openai/gpt"}, ModelTimeout: 90 * time.Second}

// snapshot differs if any file in the home is made, changed or replaced.
func (s *scratch) snapshot() string {
	var files []string
	testenv.Must(s.t, filepath.WalkDir(s.home, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files = append(files, path)
		}
		return err
	}))
	return fmt.Sprint(files, fingerprint(files))
}

func TestApplyAndRemove(t *testing.T) {
	for name, c := range map[string]struct {
		config  string
		sandbox Sandbox
		want    []string
	}{
		"the hub's config": {config: plain, want: []string{
			"tools", `{"elevated":{"enabled":false},"deny":["browser"]}`,
			"agents.defaults.model", `{"primary":"anthropic/opus","fallbacks":["openai/gpt"]}`,
			"models.providers", `{"openai":{"agentRuntime":{"id":"openclaw"},"timeoutSeconds":90},"anthropic":{"timeoutSeconds":90}}`,
			"plugins.allow", "", "hooks", "",
		}},
		"empty": {config: `{}`, want: []string{"agents.defaults.model.fallbacks", `["openai/gpt"]`}},
		"empty containers": {config: `{"tools": {"deny": [], "elevated": {}}, "plugins": {"load": {"paths": []}, "entries": {}}}`,
			want: []string{"tools", `{"deny":["browser"],"elevated":{"enabled":false}}`}},
		"own fallbacks come first": {config: `{"agents": {"defaults": {"model": {"primary": "a/b", "fallbacks": ["c/d"]}}}}`,
			want: []string{"agents.defaults.model.fallbacks", `["c/d","openai/gpt"]`, "models.providers.a", ""}},
		"fallback is the primary": {config: `{"agents": {"defaults": {"model": "openai/gpt"}}}`,
			want: []string{"agents.defaults.model", `"openai/gpt"`}},
		"alias and own provider": {
			config: `{"agents": {"defaults": {"model": "fast", "models": {"Lab/m": {"alias": "fast"}}}}, "models": {"providers": {"lab": {"baseUrl": "u", "timeoutSeconds": 5.0}, "idle": {}}}}`,
			want:   []string{"models.providers.lab.timeoutSeconds", "90", "models.providers.idle", "{}"}},
		"agents as a list": {
			config: `{"agents": {"defaults": {"elevatedDefault": "full"}, "list": [{"id": "a"}, {"id": "b/~", "model": "xai/g", "tools": {"elevated": {"enabled": true}}}]}}`,
			want: []string{"agents.defaults.elevatedDefault", `"off"`, "agents.entries", "", "agents.list",
				`[{"id":"a"},{"id":"b/~","model":{"primary":"xai/g","fallbacks":["openai/gpt"]},"tools":{"elevated":{"enabled":false}}}]`}},
		"agents as entries": {config: `{"agents": {"entries": {"b": {"tools": {"elevated": {"allowFrom": {}}}}}}}`,
			want: []string{"agents.entries.b.tools.elevated.enabled", "false", "agents.list", ""}},
		"local browser":        {config: plain, sandbox: Sandbox{LocalBrowser: true}, want: []string{"tools.deny", ""}},
		"remote browser":       {config: `{"browser": {"profiles": {"far": {"cdpUrl": "ws://far"}}}}`, want: []string{"tools.deny", ""}},
		"the owner's own deny": {config: `{"tools": {"deny": ["browser"]}}`, sandbox: Sandbox{LocalBrowser: true}, want: []string{"tools.deny", `["browser"]`}},
		"a passing fault": {config: plain, want: []string{"tools.deny", ""},
			sandbox: Sandbox{LocalBrowser: true, Capabilities: map[string]report.Capability{"process": {State: report.Unavailable}}}},
		"plugins.allow": {config: `{"plugins": {"allow": ["x"]}}`, want: []string{"plugins.allow", `["x"]`, "hooks.internal.enabled", ""}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScratch(t, c.config)
			if result := s.apply(usual, c.sandbox); !result.Changed || result.Finding.Result != report.Pass {
				t.Errorf("result = %+v", result)
			}
			s.expect(append(c.want, "tools.elevated.enabled", "false", "plugins.load.paths", fmt.Sprintf("[%q]", s.pluginDir()))...)
			before := s.snapshot()
			if s.apply(usual, c.sandbox).Changed || s.snapshot() != before {
				t.Error("a second run changed something")
			}
			s.remove()
			if s.text() != c.config {
				t.Errorf("after remove:\n%s", s.text())
			}
			if _, err := os.Stat(s.pluginDir()); err == nil || s.remove().Changed {
				t.Error("remove left something to remove")
			}
		})
	}
}

func TestKeepsWhatIsNotOurs(t *testing.T) {
	const original = "\ufeff// mine\r\n{z: 12345678901234567890, a: [1.10, 1e3, '<é>\\ud800'],\r\n gateway: {auth: {password: '${PW}'}},}\r\n"
	s := newScratch(t, "", "PW=expanded-canary")
	target := filepath.Join(s.home, "dotfiles.json")
	testenv.Must(t, errors.Join(os.WriteFile(target, []byte(original), 0o600), os.Chmod(target, 0o640),
		os.Remove(s.target.ConfigPath), os.Symlink(target, s.target.ConfigPath)))
	result := s.apply(Choices{}, Sandbox{})
	s.apply(usual, Sandbox{})

	if text := read(t, target); !strings.HasPrefix(text, strings.TrimSuffix(original, "}\r\n")) || strings.Contains(text, "expanded") {
		t.Errorf("config:\n%s", text)
	}
	link, _ := os.Readlink(s.target.ConfigPath)
	if info, _ := os.Stat(target); link != target || info.Mode() != 0o640 {
		t.Errorf("link = %q, mode = %s", link, info.Mode())
	}
	if backup := read(t, result.Backup); result.Reformatted || backup != original {
		t.Errorf("backup = %q", backup)
	}
}

func TestIncludes(t *testing.T) {
	const config = `{"$include": ["agents.json"], "tools": {"$include": "sub/tools.json"}}`
	s := newScratch(t, config, "MODEL=xai/g")
	s.write("sub/tools.json", `{elevated: {enabled: true}, deny: ['canvas']}`)
	s.write("agents.json", `{agents: {defaults: {model: '${MODEL}'}, list: [{id: 'a', tools: {elevated: {enabled: true}}}]}}`)
	result := s.apply(usual, Sandbox{})
	s.expect("tools", `{"elevated":{"enabled":false},"deny":["canvas","browser"]}`, "models.providers.xai.timeoutSeconds", "90",
		"agents.defaults.model", `{"primary":"xai/g","fallbacks":["openai/gpt"]}`, "agents.list.1", "")
	contains(t, s.text(), `"$include": "sub/tools.json"`, "${MODEL}")
	if result.Tools.Elevated || strings.Contains(s.text(), "canvas") {
		t.Errorf("tools = %+v, config:\n%s", result.Tools, s.text())
	}

	s.write("agents.json", `{agents: {defaults: {model: 'groq/new'}}}`)
	s.apply(usual, Sandbox{})
	s.expect("agents.defaults.model.primary", `"groq/new"`, "models.providers.xai", "")
	testenv.Must(t, os.Remove(filepath.Join(s.home, ".openclaw/agents.json")))
	s.remove()
	if s.text() != config {
		t.Errorf("after remove:\n%s", s.text())
	}
}

func TestIncludeThatCannotBeAddedTo(t *testing.T) {
	s := newScratch(t, `{"tools": {"deny": {"$include": "deny.json"}}, "agents": {"defaults": {"model": {"$include": "model.json"}}}}`, "OPENAI_API_KEY=k")
	s.write("deny.json", `["canvas"]`)
	s.write("model.json", `"xai/g"`)
	if got := described(s.apply(usual, Sandbox{})); got != "+policy_key_included +policy_key_included +policy_key_included" {
		t.Errorf("reports = %s", got)
	}
	s.expect("tools.deny", `["canvas"]`, "agents.defaults.model", `"xai/g"`, "tools.elevated.enabled", "false")
}

func TestChangedChoicesLeaveNothingBehind(t *testing.T) {
	s := newScratch(t, plain)
	s.apply(Choices{Fallbacks: []string{"xai/a", "groq/b"}, ModelTimeout: 1500 * time.Millisecond}, Sandbox{})
	s.expect("models.providers.groq.timeoutSeconds", "2")
	s.apply(Choices{Fallbacks: []string{"groq/b", "xai/a", "groq/b"}}, Sandbox{})
	s.expect("agents.defaults.model.fallbacks", `["groq/b","xai/a"]`, "models", "")
	if got := New(s.target).Remembered(); len(got.Fallbacks) != 3 || got.ModelTimeout != 0 {
		t.Errorf("remembered %+v", got)
	}
	s.apply(Choices{}, Sandbox{LocalBrowser: true})
	s.expect("agents.defaults.model", `"anthropic/opus"`, "tools.deny", "")
}

// change edits the config as another writer would.
func (s *scratch) change(dotted, value string) {
	config, err := json5.Parse([]byte(s.text()))
	testenv.Must(s.t, err)
	place := at(dotted)
	parent, key := place[:len(place)-1].in(config), place[len(place)-1]
	if parsed, _ := json5.Parse([]byte(value)); parsed != nil {
		parent.Set(key, parsed)
	} else {
		parent.Delete(key)
	}
	s.write("openclaw.json", config.String())
}

func TestLaterEditsSurvive(t *testing.T) {
	s := newScratch(t, plain)
	s.apply(usual, Sandbox{})
	s.change("tools.deny", `["browser", "canvas"]`)
	s.change("last", "1")
	if s.apply(usual, Sandbox{}).Changed {
		t.Errorf("a config that has the policy was rewritten:\n%s", s.text())
	}
	s.change("models.providers.openai.timeoutSeconds", "7")
	s.remove()
	s.expect("tools", `{"deny":["canvas"]}`, "last", "1", "models.providers", `{"openai":{"timeoutSeconds":7}}`, "plugins", "")
}

func TestWhoseDenyItIs(t *testing.T) {
	other := newScratch(t, plain)
	other.apply(usual, Sandbox{})
	for name, c := range map[string]struct {
		overwrite func(*scratch)
		want      string
	}{
		"another sandbox's checkpoint": {func(s *scratch) { s.write("openclaw.json", other.text()) }, ""},
		"plugins dropped":              {func(s *scratch) { s.change("plugins", "") }, ""},
		"state folder lost":            {func(s *scratch) { _ = os.RemoveAll(s.target.StateDir); s.Policy = New(s.target) }, ""},
		"the owner's file, much like ours": {func(s *scratch) {
			s.write("openclaw.json", `{"tools": {"deny": ["browser"], "elevated": {"enabled": false}}}`)
		}, `["browser"]`},
		"the owner's new file": {func(s *scratch) { s.write("openclaw.json", `{"tools": {"deny": ["browser"]}}`) }, `["browser"]`},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScratch(t, plain)
			s.apply(usual, Sandbox{})
			c.overwrite(s)
			s.apply(usual, Sandbox{LocalBrowser: true})
			s.expect("tools.deny", c.want, "plugins.load.paths", fmt.Sprintf("[%q]", s.pluginDir()))
		})
	}
}

func TestInvalidConfigIsLeftUntouched(t *testing.T) {
	for _, c := range []struct{ config, reason, message string }{
		{"{\n password: 'canary' oops}", "syntax", "at line 2"},
		{"", "syntax", "at line 1"},
		{"[]", "syntax", "at line 1"},
		{"\xff\xfe{\x00}\x00", "syntax", "at line 1"},
		{`{"$include": "gone.json"}`, "include", "gone.json"},
		{`{"$include": "openclaw.json"}`, "include", "openclaw.json"},
		{`{"tools": "all"}`, "wrong_type", "tools in OpenClaw's config must be an object"},
		{`{"tools": {"deny": "canvas"}}`, "wrong_type", "tools.deny in OpenClaw's config must be a list"},
		{`{"plugins": []}`, "wrong_type", "plugins in"},
		{`{"plugins": {"entries": {"clawguest-guard": {"config": {"undo": {"version": 2}}}}}}`, "newer_state", "newer clawguest"},
	} {
		s := newScratch(t, c.config)
		_, err := s.Apply(context.Background(), usual, Sandbox{})
		failure := failureOf(t, err)
		if failure.Reason != c.reason || !strings.Contains(failure.Message, c.message) || strings.Contains(err.Error(), "canary") || s.text() != c.config {
			t.Errorf("%q gave %+v (%v), and is now %q", c.config, failure, err, s.text())
		}
	}
}

func failureOf(t *testing.T, err error) *report.Failure {
	t.Helper()
	typed, ok := errors.AsType[*Error](err)
	if !ok || typed.Finding.Name != CheckName || typed.Finding.Failure.Class != report.ConfigInvalid {
		t.Fatalf("error = %#v, want config_invalid", err)
	}
	return typed.Finding.Failure
}

func TestMissingConfig(t *testing.T) {
	s := newScratch(t, "")
	testenv.Must(t, os.Remove(s.target.ConfigPath))
	_, err := s.Apply(context.Background(), usual, Sandbox{})
	if _, statErr := os.Stat(s.target.ConfigPath); failureOf(t, err).Reason != "missing" || statErr == nil || s.remove().Changed {
		t.Errorf("error = %v; stat: %v", err, statErr)
	}
}

func TestRemoveKeepsThePluginWhileTheConfigMayNameIt(t *testing.T) {
	s := newScratch(t, plain)
	s.apply(usual, Sandbox{})
	s.write("openclaw.json", s.text()+"}")
	_, err := s.Remove(context.Background())
	if _, statErr := os.Stat(s.pluginDir()); failureOf(t, err).Reason != "syntax" || statErr != nil {
		t.Errorf("error = %v; stat: %v", err, statErr)
	}
}

func TestDryRunWritesNothingAndShowsNoSecret(t *testing.T) {
	s := newScratch(t, `{gateway: {auth: {password: "canary"}}, tools: {elevated: {enabled: true}},
		plugins: {load: {paths: ["https://u:canary@host/p"]}, entries: {"clawguest-guard": {apiKey: "canary"}}}}`)
	before := s.snapshot()
	result, err := s.DryRun(usual, Sandbox{})
	testenv.Must(t, err)
	diff := result.Diff()
	contains(t, diff, "- tools.elevated.enabled: true\n+ tools.elevated.enabled: false\n", `+ tools.deny: ["browser"]`)
	if strings.Contains(diff, "canary") || s.snapshot() != before {
		t.Errorf("files changed, or the diff leaks:\n%s", diff)
	}
	if applied := s.apply(usual, Sandbox{}).Diff(); applied != diff {
		t.Errorf("the real run differs:\n%s", applied)
	}
}

func TestInvalidChoices(t *testing.T) {
	s := newScratch(t, plain)
	for _, choices := range []Choices{
		{Fallbacks: []string{""}}, {Fallbacks: []string{"a/b,c/d"}}, {Fallbacks: []string{"openai/"}},
		{ModelTimeout: -time.Second}, {ModelTimeout: time.Millisecond},
	} {
		if _, err := s.Apply(context.Background(), choices, Sandbox{}); err == nil || s.text() != plain {
			t.Errorf("%+v was accepted", choices)
		}
	}
}

func TestAppliesSideBySide(t *testing.T) {
	s := newScratch(t, plain)
	var all sync.WaitGroup
	for i := range 8 {
		all.Go(func() {
			if _, err := New(s.target).Apply(context.Background(), Choices{Fallbacks: []string{fmt.Sprint("xai/", i)}}, Sandbox{}); err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
	s.expect("agents.defaults.model.fallbacks", fmt.Sprintf("%q", New(s.target).Remembered().Fallbacks))
}

func described(result Result) string {
	var entries []string
	for _, r := range result.Reports {
		entries = append(entries, describe(r))
	}
	slices.Sort(entries)
	return strings.Join(entries, " ")
}

func TestRootLeavesAUsersFilesTheirs(t *testing.T) {
	testenv.NeedRoot(t, "to write another user's files")
	const user, group = 1234, 5678
	s := newScratch(t, plain)
	link := filepath.Join(s.home, "dotfiles.json")
	testenv.Must(t, errors.Join(os.Link(s.target.ConfigPath, link), os.Chown(link, user, group),
		os.Mkdir(s.target.StateDir, 0o700), os.Chown(s.target.StateDir, user, group)))
	backup := s.apply(usual, Sandbox{}).Backup
	contains(t, read(t, link), pluginID)
	s.remove()
	for _, path := range []string{s.target.ConfigPath, backup, s.file(""), s.file(lockFile), s.file(stateFile)} {
		var stat syscall.Stat_t
		if err := syscall.Stat(path, &stat); err != nil || stat.Uid != user || stat.Gid != group {
			t.Errorf("%s belongs to %d:%d (%v)", path, stat.Uid, stat.Gid, err)
		}
	}
	if read(t, link) != plain {
		t.Errorf("the hard link holds %s", read(t, link))
	}
}

func TestAChangeWaitsForTheLock(t *testing.T) {
	s := newScratch(t, plain)
	testenv.Must(t, New(s.target).locked(t.Context(), func(*state) error {
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		defer cancel()
		if _, err := s.Apply(ctx, usual, Sandbox{}); !errors.Is(err, context.DeadlineExceeded) || s.text() != plain {
			t.Errorf("the error is %v, and the config is %s", err, s.text())
		}
		return nil
	}))
}

func TestTheDiffMasksAValueByItsKey(t *testing.T) {
	before, err := json5.Parse([]byte(`{apiKey: "canary", model: "opus"}`))
	testenv.Must(t, err)
	if got := (Result{Changes: changes(before, json5.NewObject())}).Diff(); got != "- apiKey: \"[masked]\"\n- model: \"opus\"\n" {
		t.Errorf("the diff is\n%s", got)
	}
}

func TestChoicesAreWithheldOneByOneAndThenPutBack(t *testing.T) {
	s := newScratch(t, plain)
	s.apply(usual, Sandbox{})
	for i, want := range []struct{ fallbacks, timeout string }{{"", "90"}, {"", ""}, {`["openai/gpt"]`, "90"}} {
		withholding, err := s.WithholdMore(t.Context())
		testenv.Must(t, err)
		_, err = s.BeforeStart(t.Context(), Sandbox{})
		if err != nil || withholding != (i < 2) {
			t.Errorf("step %d gives %t, %v", i, withholding, err)
		}
		s.expect("agents.defaults.model.fallbacks", want.fallbacks, "models.providers.anthropic.timeoutSeconds", want.timeout)
	}
}
