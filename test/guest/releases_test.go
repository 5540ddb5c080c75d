//go:build real && compat

package guest_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/clawguest/clawguest/internal/openclawconfig"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/cgroups"
	"github.com/clawguest/clawguest/testenv/gateway"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

// From 2026.7.1 on, a new gateway downloads the plugins that its models need, or exits.
func TestNoFallbackStopsAStartOnEachRelease(t *testing.T) {
	gateway.EachPinnedRelease(t, func(t *testing.T, release gateway.Release) {
		start := func(t *testing.T, fallback string) *sandbox.Claw {
			s := sandbox.WithOpenClaw(t, release)
			s.Setenv("npm_config_fetch_retries=0")
			s.DropRoot()
			s.RunGateway("--detach", "--fallback", fallback, "--model-timeout", "90s").Wait().Want(0)
			return s
		}
		t.Run("OpenAI's needs no plugin", func(t *testing.T) {
			s := start(t, "openai/gpt-5")
			s.ExpectRaised()
			equal(t, "withheld", sandbox.Warns("choices_withheld")(s.Expect(sandbox.Running)), false)
		})
		if release.Version == "2026.7.1-2" {
			t.Run("one whose plugin cannot be had is withheld", func(t *testing.T) {
				s := start(t, "amazon-bedrock/some-model")
				s.Expect(sandbox.Running)
				s.Expect(sandbox.Warns("choices_withheld"))
				s.ExpectRaised(report.StartFailed)
			})
		}
	})
}

// One gateway has much of what deployments add: a mounted config, TLS on an address of its own, a
// token in a variable, systemd's variables and a compile cache, which brings a launcher.
func TestADeployedGatewayOnEachRelease(t *testing.T) {
	gateway.EachRelease(t, func(t *testing.T, release gateway.Release) {
		s := sandbox.WithOpenClaw(t, release)
		endpoint := openclawconfig.Endpoint{Host: "127.0.0.2", Port: s.Home.Port, TLS: true, Token: "fake-token-0000-0000-0000"}
		s.Home.Set(t, "gateway", map[string]any{
			"mode": "local", "port": endpoint.Port, "bind": "custom", "customBindHost": endpoint.Host,
			"tls": map[string]any{"enabled": true}, "auth": map[string]any{"token": "$MY_TOKEN"},
		})
		const nextToken = "fake-token-1111-1111-1111"
		s.Write(".config/openclaw/gateway.env", "MY_TOKEN="+endpoint.Token+"\nNEXT_TOKEN="+nextToken+"\n")
		s.Setenv("INVOCATION_ID=0123", "NODE_COMPILE_CACHE="+s.Path("cache"))
		s.PrepareLeak()
		s.DropRoot()
		source := mountReadOnly(t, s)
		s.Limit(cgroups.Limits{Memory: 2 << 30})
		run := runUntilStarted(s)
		s.Await(sandbox.Warns("config_copied"))
		pid := sandbox.AgentPID(s.Await(sandbox.Running))

		// A new port takes a restart, which a gateway that believes itself under systemd leaves to systemd.
		endpoint.Token = nextToken
		moved := endpoint
		moved.Port = testenv.FreePort(t)
		text := strings.NewReplacer(fmt.Sprint(`"port": `, endpoint.Port), fmt.Sprint(`"port": `, moved.Port), "$MY_TOKEN", "${NEXT_TOKEN}").Replace(s.Read("configmap.json"))
		testenv.Must(t, os.WriteFile(source, []byte(text), 0o644))
		// Some releases keep their port all the same.
		expectWatchedAndGuarded(t, s, endpoint, moved)
		equal(t, "it restarted", strings.Contains(run.Output(), "in-process restart"), true)
		equal(t, "the agent's pid", sandbox.AgentPID(s.Status()), pid)
		equal(t, "the config", s.Read(".openclaw/openclaw.json"), text)

		var mark struct{ PID int }
		testenv.Must(t, json.Unmarshal([]byte(s.AwaitFile(".clawguest/policy/guard.live", "}")), &mark))
		t.Logf("the agent is process %d, and the gateway %d", pid, mark.PID)
		s.Leak(mark.PID)
		run.Wait()
		s.Expect(sandbox.Is(report.StatusStopped, report.OOMKilled))
		equal(t, "a tool is blamed", sandbox.Has(report.ToolOOMKilled)(s.Status()), false)
	})
}

// This one has no secret and no port, a profile, a config that Nix manages, and a chat channel whose service hangs up.
func TestABareGatewayWithAChannelDownOnEachRelease(t *testing.T) {
	gateway.EachRelease(t, func(t *testing.T, release gateway.Release) {
		chat := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
		defer chat.Close()
		s := sandbox.WithOpenClaw(t, release)
		s.Home.Set(t, "gateway", map[string]any{"mode": "local", "bind": "loopback"})
		s.Home.Set(t, "channels.telegram", map[string]any{"enabled": true, "botToken": "1:fake", "apiRoot": chat.URL})
		s.Setenv("OPENCLAW_PROFILE=work", "OPENCLAW_NIX_MODE=1")
		s.DropRoot()
		before := s.Read(".openclaw/openclaw.json")
		runUntilStarted(s)
		s.Await(sandbox.Running)
		// OpenClaw gives a channel two minutes to connect.
		time.Sleep(2 * time.Minute)
		equal(t, "the status", s.Await(sandbox.Warns("channel_down")).Status, report.StatusRunning)
		t.Log("the gateway is running, with its channel down")

		config, err := openclawconfig.Load(s.Home.ConfigPath, getenvOf(s))
		testenv.Must(t, err)
		endpoint := config.Endpoint(release.Version, nil)
		endpoint.Token = s.Read(".clawguest/gateway-token")
		expectWatchedAndGuarded(t, s, endpoint)
		equal(t, "the config", s.Read(".openclaw/openclaw.json"), before)
	})
}

func TestRefusalsToStartAreNamedOnEachRelease(t *testing.T) {
	gateway.EachRelease(t, func(t *testing.T, release gateway.Release) {
		for _, c := range []struct {
			key    string
			value  any
			reason string
		}{
			{"gateway.mode", nil, "gateway_mode"},
			{"gateway.unheardOf", true, "refused"},
			{"gateway", map[string]any{"mode": "local", "bind": "lan"}, "gateway_auth"},
			{"gateway.auth.password", nil, "gateway_auth"},
			{"gateway.auth", map[string]any{"token": gateway.Password + "-1", "password": gateway.Password}, "gateway_auth"},
			{"gateway.auth.password", map[string]any{"source": "env", "provider": "default", "id": "UNSET"}, "secret_unresolved"},
			{"gateway.tls", map[string]any{"enabled": true, "autoGenerate": false}, "tls"},
		} {
			t.Run(c.reason, func(t *testing.T) {
				s := sandbox.WithOpenClaw(t, release)
				s.Home.Set(t, c.key, c.value)
				expectRefusal(t, s, c.reason)
			})
		}
		if openclawconfig.CompareVersions(release.Version, "2026.9.6") >= 0 {
			t.Run("newer_state", func(t *testing.T) {
				s := sandbox.WithOpenClaw(t, release)
				database := s.Write(".openclaw/state/openclaw.sqlite", "")
				const stamp = `new (require("node:sqlite").DatabaseSync)(process.argv[1]).exec("PRAGMA user_version = 9999")`
				testenv.Must(t, s.Exec(release.Node, "-e", stamp, database).Run())
				expectRefusal(t, s, "newer_state")
			})
		}
	})
}

func TestTheWorkspaceIsOpenClawsOwnOnEachRelease(t *testing.T) {
	gateway.EachRelease(t, func(t *testing.T, release gateway.Release) {
		for _, variable := range []string{"OPENCLAW_STATE_DIR=~/state", "OPENCLAW_PROFILE=work", "OPENCLAW_WORKSPACE_DIR=~/there"} {
			s := sandbox.WithOpenClaw(t, release)
			s.Setenv(strings.Replace(variable, "~", s.Dir, 1))
			out, err := s.Exec(release.Program, "agents", "list", "--json").Output()
			testenv.Must(t, err)
			var agents []struct{ Workspace string }
			testenv.Must(t, json.Unmarshal(out, &agents))
			testenv.Must(t, os.MkdirAll(agents[0].Workspace, 0o700))
			testenv.Must(t, os.WriteFile(filepath.Join(agents[0].Workspace, "TASK.md"), []byte("task"), 0o600))
			s.Do("gate", "--file", "TASK.md").Want(0)
		}
	})
}
