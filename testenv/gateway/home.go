package gateway

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/model"
)

// What a scratch config holds.
const (
	Password      = "fake-password-0000"
	APIKey        = "sk-fake-0000"
	Provider      = "mock"
	PrimaryModel  = Provider + "/" + model.Primary
	FallbackModel = Provider + "/" + model.Fallback
)

// Home is a scratch HOME with a config that a gateway starts from. The config
// lists both models, but sets no fallback and no timeout.
type Home struct {
	Release Release
	// Dir is HOME. StateDir, ConfigPath and Workspace are OpenClaw's defaults beneath it.
	Dir, StateDir, ConfigPath, Workspace string
	Port                                 int
}

// NewHome makes a home whose provider is at modelURL, and starts nothing. When the
// test ends, every process that inherited [Home.Environ] is killed.
func NewHome(t testing.TB, release Release, modelURL string) *Home {
	t.Helper()
	dir := testenv.ScratchHome(t)
	state := filepath.Join(dir, ".openclaw")
	h := &Home{
		Release: release, Dir: dir, StateDir: state, Port: testenv.FreePort(t),
		ConfigPath: filepath.Join(state, "openclaw.json"), Workspace: filepath.Join(state, "workspace"),
	}
	testenv.Must(t, os.MkdirAll(h.Workspace, 0o700))
	testenv.Must(t, os.Mkdir(h.tempDir(), 0o700))
	h.write(t, h.config(modelURL))
	return h
}

type object = map[string]any

func (h *Home) config(modelURL string) object {
	return object{
		"gateway":   object{"mode": "local", "bind": "loopback", "port": h.Port, "auth": object{"mode": "password", "password": Password}},
		"agents":    object{"defaults": object{"model": object{"primary": PrimaryModel}}},
		"models":    object{"providers": object{Provider: ProviderConfig(modelURL)}},
		"update":    object{"checkOnStart": false},
		"discovery": object{"mdns": object{"mode": "off"}},
		"logging":   object{"file": filepath.Join(h.tempDir(), "openclaw.log")},
	}
}

// ProviderConfig is an entry of models.providers for a scripted model server.
func ProviderConfig(modelURL string) map[string]any {
	var models []object
	for _, id := range []string{model.Primary, model.Fallback} {
		models = append(models, object{"id": id, "name": id, "contextWindow": 128000, "maxTokens": 4096})
	}
	return object{"baseUrl": modelURL, "apiKey": APIKey, "api": "openai-completions", "models": models}
}

func (h *Home) tempDir() string { return filepath.Join(h.Dir, "tmp") }

// Argv is the command that runs the gateway in the foreground.
func (h *Home) Argv() []string { return []string{h.Release.Program, "gateway", "run"} }

// Environ is a whole environment for the gateway, or for what starts it. Of the
// test's own it keeps only PATH, behind the release's folders.
func (h *Home) Environ() []string {
	return []string{"HOME=" + h.Dir, "PATH=" + h.Release.Path(), "TMPDIR=" + h.tempDir(), "LANG=C.UTF-8", "NO_COLOR=1", testenv.Tag(h.Dir)}
}

// Set puts value at a dotted path in the config, such as "tools.elevated.enabled",
// and replaces the file by rename. A nil value deletes the key.
func (h *Home) Set(t testing.TB, path string, value any) {
	t.Helper()
	config := h.Config(t)
	parent, keys := config, strings.Split(path, ".")
	last := keys[len(keys)-1]
	for _, key := range keys[:len(keys)-1] {
		child, ok := parent[key].(object)
		if !ok {
			child = object{}
			parent[key] = child
		}
		parent = child
	}
	parent[last] = value
	if value == nil {
		delete(parent, last)
	}
	h.write(t, config)
}

// Config reads the config as it is now.
func (h *Home) Config(t testing.TB) map[string]any {
	t.Helper()
	data, err := os.ReadFile(h.ConfigPath)
	testenv.Must(t, err)
	var config object
	testenv.Must(t, json.Unmarshal(data, &config))
	return config
}

func (h *Home) write(t testing.TB, config object) {
	t.Helper()
	data, err := json.MarshalIndent(config, "", "  ")
	testenv.Must(t, err)
	staging := h.ConfigPath + ".test"
	testenv.Must(t, os.WriteFile(staging, append(data, '\n'), 0o600))
	uid, gid := h.owner(t)
	testenv.Must(t, os.Chown(staging, uid, gid))
	testenv.Must(t, os.Rename(staging, h.ConfigPath))
}
