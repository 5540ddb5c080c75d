//go:build real

package policy

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/clawguest/clawguest/internal/atomicfile"
	"github.com/clawguest/clawguest/internal/openclawconfig"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/gateway"
	"github.com/clawguest/clawguest/testenv/model"
)

const refusal = "elevated exec is unavailable"

// live is a real gateway with the policy.
type live struct {
	*Policy
	server  *model.Server
	home    *gateway.Home
	choices Choices
	sandbox Sandbox
	turns   int
}

func newLive(t *testing.T, release gateway.Release) *live {
	server := model.Start(t)
	home := gateway.NewHome(t, release, server.URL())
	getenv := environment(home.Environ()...)
	version := openclawconfig.InstalledPackage(nil, getenv).Version
	if version != release.Version {
		t.Fatalf("installed version = %q, want %s", version, release.Version)
	}
	target := Target{ConfigPath: openclawconfig.ConfigPath(getenv), StateDir: filepath.Join(home.Dir, ".clawguest"), Version: version, Getenv: getenv}
	return &live{Policy: New(target), server: server, home: home}
}

func (l *live) apply(t *testing.T) {
	t.Helper()
	_, err := l.Apply(context.Background(), l.choices, l.sandbox)
	testenv.Must(t, err)
}

// turn runs the replies in a new session, and returns the model's last request.
func (l *live) turn(t *testing.T, replies ...model.Reply) model.Request {
	t.Helper()
	l.home.WaitReady(t)
	client := l.home.Connect(t)
	return l.turnIn(t, client, client.NewSession(t), replies...)
}

func (l *live) turnIn(t *testing.T, client *gateway.Client, session string, replies ...model.Reply) model.Request {
	t.Helper()
	l.turns++
	marker, script := fmt.Sprintf("[turn %d]", l.turns), slices.Concat(replies, []model.Reply{model.Text("Done.")})
	l.server.On(marker, script[0], script[1:]...)
	client.Turn(t, session, marker+" Go.")
	requests := l.server.Requests(marker)
	if len(requests) == 0 {
		t.Fatal("the model got no request")
	}
	return requests[len(requests)-1]
}

func (l *live) expectGuarded(t *testing.T) {
	t.Helper()
	request := l.turn(t, model.Elevated("true"))
	contains(t, request.System(), refusal)
	contains(t, request.ToolResults[0], refusal)
}

func TestGateway(t *testing.T) {
	gateway.EachRelease(t, func(t *testing.T, release gateway.Release) {
		l := newLive(t, release)
		// A list of models does not keep OpenClaw from a fallback that is not on it.
		l.home.Set(t, "agents.defaults.models", map[string]any{gateway.PrimaryModel: map[string]any{}})
		// 2026.9.6 tries no other model of a provider that has refused its key.
		l.home.Set(t, "models.providers.spare", gateway.ProviderConfig(l.server.URL()))
		original := read(t, l.home.ConfigPath)
		l.choices = Choices{Fallbacks: []string{"spare/" + model.Fallback}, ModelTimeout: 10 * time.Second}
		l.sandbox = Sandbox{MemoryBytes: 2 << 30, CPUs: 2, Repositories: []Repository{{"acme/api", "/w/api"}}}
		l.apply(t)
		testenv.Must(t, os.RemoveAll(l.pluginDir()))
		_, err := l.BeforeStart(context.Background(), l.sandbox)
		testenv.Must(t, err)
		l.home.Start(t)
		line := watch(t, l.Policy, false)

		t.Run("note and loop", l.testNoteAndLoop)
		t.Run("keep refusing, after a restart", l.testKeepRefusing)
		if got := line.String(); got != "" || !l.hasMarker() {
			t.Errorf("on a healthy gateway, the watcher emitted %q; hasMarker = %t", got, l.hasMarker())
		}

		t.Run("overwrite repaired at once", func(t *testing.T) {
			testenv.Must(t, atomicfile.Write(l.home.ConfigPath, []byte(original), 0o600))
			line.await(t, "overwritten recovered")
			l.expectGuarded(t)
		})
		t.Run("overwrite that the gateway has loaded", func(t *testing.T) {
			line.stop()
			l.testLoadedOverwrite(t, original)
		})
		t.Run("fallback", l.testFallback)
	})
}

func (l *live) testNoteAndLoop(t *testing.T) {
	client := l.home.Connect(t)
	session := client.NewSession(t)
	var calls []model.Reply
	for i := range 4 {
		calls = append(calls, model.Elevated(fmt.Sprintf("echo ran-%d | tee -a ran", i+1)))
	}
	request := l.turnIn(t, client, session, calls...)
	contains(t, request.System(), refusal, "2 GiB", "2 CPUs", `acme/api is at "/w/api"`)
	if slices.Contains(request.Tools, "browser") || !slices.Contains(request.Tools, "exec") {
		t.Errorf("tools = %v, want exec and no browser", request.Tools)
	}
	for i, want := range []string{refusal, refusal, "ran-3", "ran-4"} {
		if !strings.HasPrefix(request.ToolResults[i], want) {
			t.Errorf("result %d = %q, want %q first", i+1, request.ToolResults[i], want)
		}
	}
	if ran := read(t, filepath.Join(l.home.Workspace, "ran")); ran != "ran-3\nran-4\n" {
		t.Errorf("the commands that ran: %q", ran)
	}
	// The next turn of the session starts its own count.
	contains(t, l.turnIn(t, client, session, model.Elevated("true")).ToolResults[0], refusal)
}

func (l *live) testKeepRefusing(t *testing.T) {
	l.choices.KeepRefusing = true
	l.apply(t)
	l.sandbox.LastFailure = &report.Failure{Class: report.OOMKilled, Message: "agent was killed at the sandbox's 2 GiB memory limit"}
	testenv.Must(t, l.WriteNote(context.Background(), l.sandbox))
	request := l.turn(t, model.Elevated("echo 1"), model.Elevated("echo 2"), model.Elevated("echo 3"))
	contains(t, request.ToolResults[2], refusal)
	contains(t, request.System(), l.sandbox.LastFailure.Message)
}

func (l *live) testFallback(t *testing.T) {
	if request := l.turn(t, model.ByModel(model.HTTPError(401), model.Text("Here."))); request.Model != model.Fallback {
		t.Errorf("the last request went to %s", request.Model)
	}
}

func (l *live) testLoadedOverwrite(t *testing.T, original string) {
	testenv.Must(t, atomicfile.Write(l.home.ConfigPath, []byte(original), 0o600))
	testenv.Eventually(t, func() error {
		if l.hasMarker() {
			return errors.New("the marker outlives the plugin")
		}
		return nil
	})
	contains(t, l.turn(t, model.Elevated("true")).ToolResults[0], "elevated is not available")
	watch(t, l.Policy, false).await(t, "overwritten recovered")
	l.expectGuarded(t)
}

func TestOpenClawAcceptsWhatIsWritten(t *testing.T) {
	gateway.EachRelease(t, func(t *testing.T, release gateway.Release) {
		l := newLive(t, release)
		validate := func(when string) {
			command := exec.Command(release.Program, "config", "validate", "--json")
			command.Env = l.home.Environ()
			if out, err := command.CombinedOutput(); err != nil {
				t.Fatalf("%s: %v\n%s", when, err, out)
			}
		}
		testenv.Must(t, os.WriteFile(filepath.Join(l.home.StateDir, "tools.json5"), []byte(`{deny: ['canvas'], elevated: {enabled: true}}`), 0o600))
		l.home.Set(t, "tools.$include", "tools.json5")
		l.home.Set(t, "agents.defaults", map[string]any{"model": gateway.PrimaryModel, "elevatedDefault": "full"})
		l.home.Set(t, "agents.list", []any{map[string]any{
			"id": "main", "model": gateway.PrimaryModel, "tools": map[string]any{"elevated": map[string]any{"enabled": true}},
		}})
		l.choices.ModelTimeout = time.Minute
		for _, provider := range strings.Fields(bundledProviders + laterProviders + " openai-codex undeclared") {
			l.choices.Fallbacks = append(l.choices.Fallbacks, provider+"/some-model")
		}
		l.apply(t)
		validate("after apply")
		if l.hasMarker() {
			t.Error("a command that is no gateway left the marker")
		}
		_, err := l.Remove(context.Background())
		testenv.Must(t, err)
		validate("after remove")
	})
}

func TestPluginUnits(t *testing.T) {
	command := exec.Command(gateway.Find(t, gateway.Versions()[0]).Node, "--test", "plugin/*.test.js")
	if out, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}
