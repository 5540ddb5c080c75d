//go:build real

package guest_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/clawguest/clawguest/agent/openclaw/wsclient"
	"github.com/clawguest/clawguest/internal/openclawconfig"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/cgroups"
	"github.com/clawguest/clawguest/testenv/gateway"
	"github.com/clawguest/clawguest/testenv/model"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

func getenvOf(s *sandbox.Claw) func(string) string {
	return func(name string) (value string) {
		for _, variable := range s.Env {
			if set, ok := strings.CutPrefix(variable, name+"="); ok {
				value = set
			}
		}
		return value
	}
}

// expectWatchedAndGuarded fails a turn, and expects the guest to see that, and the model to have been given the note.
func expectWatchedAndGuarded(t *testing.T, s *sandbox.Claw, endpoints ...openclawconfig.Endpoint) {
	t.Helper()
	const marker = "[watched]"
	s.Model.On(marker, model.HTTPError(http.StatusUnauthorized))
	testenv.Eventually(t, func() error {
		slices.Reverse(endpoints)
		sender, err := wsclient.OpenSender(t.Context(), endpoints[0])
		if err != nil {
			return err
		}
		defer sender.Close()
		return sender.Send(t.Context(), "agent:main:main", marker+" Go.", marker)
	})
	doc := s.Await(sandbox.Has(report.ModelAuth))
	equal(t, "elevated exec", doc.Capabilities[report.CapabilityElevated].State, report.Unavailable)
	equal(t, "the note is in the prompt", strings.Contains(s.Model.Requests(marker)[0].System(), "elevated exec is unavailable"), true)
}

// runUntilStarted runs the gateway, and returns once it is ready or has failed. On a loaded machine that takes minutes.
func runUntilStarted(s *sandbox.Claw) *sandbox.Process {
	run := s.RunGateway("--start-timeout", "10m")
	for run.Alive() && slices.Contains([]report.Status{report.StatusIdle, report.StatusStarting}, s.Status().Status) {
		time.Sleep(time.Second)
	}
	return run
}

// mountReadOnly puts a read-only file over the config, as a ConfigMap does, and returns the file behind it.
func mountReadOnly(t *testing.T, s *sandbox.Claw) (source string) {
	testenv.NeedRoot(t, "to mount a file")
	source = s.Write("configmap.json", "// Managed elsewhere.\n"+s.Read(".openclaw/openclaw.json"))
	testenv.Must(t, syscall.Mount(source, s.Home.ConfigPath, "", syscall.MS_BIND, ""))
	t.Cleanup(func() { testenv.Must(t, syscall.Unmount(s.Home.ConfigPath, syscall.MNT_DETACH)) })
	testenv.Must(t, syscall.Mount("", s.Home.ConfigPath, "", syscall.MS_BIND|syscall.MS_REMOUNT|syscall.MS_RDONLY, ""))
	return source
}

// One gateway has much of what deployments add: a mounted config, TLS on an address of its own, a
// token in a variable, systemd's variables and a compile cache, which brings a launcher.
func TestCompatADeployedGateway(t *testing.T) {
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
func TestCompatABareGatewayWithAChannelDown(t *testing.T) {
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

func TestCompatRefusalsToStartAreNamed(t *testing.T) {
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

func expectRefusal(t *testing.T, s *sandbox.Claw, reason string) {
	t.Helper()
	run := runUntilStarted(s)
	if failure := s.Status().Failure; failure == nil || failure.Reason != reason {
		t.Errorf("the failure is %+v, after:\n%s", failure, run.Output())
	}
}

func TestCompatTheWorkspaceIsOpenClawsOwn(t *testing.T) {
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
