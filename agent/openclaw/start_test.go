package openclaw

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/clawguest/clawguest/agent"
	"github.com/clawguest/clawguest/internal/openclawconfig"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/wrapper"
)

func TestAnExitIsNamedByWhatTheGatewaySaidAndNotByItsCode(t *testing.T) {
	a := &Agent{Installation: installationWithConfig(t, "2026.9.6", fmt.Sprintf("{gateway: {port: %d}}", testenv.FreePort(t)))}
	for output, want := range map[string]string{
		"": "",
		"Gateway failed to start: a route is owned by another":                     "",
		"Gateway failed to start: Invalid config at /c.json":                       "refused",
		"Gateway start blocked: existing config is missing gateway.mode.":          "gateway_mode",
		"Invalid config at /c.json\nRefusing to bind gateway to lan without auth.": "gateway_auth",
		"state database /s uses newer schema version 99; this build supports 9.":   "newer_state",
	} {
		var got string
		if failure := a.ExplainExit(wrapper.Exit{Evidence: report.Evidence{ExitCode: new(78)}, Tail: func() []byte { return []byte(output) }}); failure != nil {
			got = failure.Reason
		}
		if got != want {
			t.Errorf("%q gives %q, want %q", output, got, want)
		}
	}
}

func TestIsProgram(t *testing.T) {
	for command, want := range map[string]bool{
		"openclaw": true, "openclaw-gateway": true, "node /usr/bin/openclaw gateway run": true, "/opt/node --x dist/index.js --profile p gateway": true,
		"": false, "openclaw-status": false, "node /usr/bin/openclaw status": false, "node server.js gateway": false, "sh -c openclaw gateway": false,
	} {
		if new(Agent).IsProgram(strings.Fields(command)) != want {
			t.Errorf("IsProgram(%q) is not %t", command, want)
		}
	}
}

func TestFlagsAndVariablesAreFoundBehindAShell(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("PORT", "7")
	for _, argv := range [][]string{
		{"sh", "-c", `cd /tmp && exec openclaw gateway --port "$PORT" --token ${UNSET:-t}`},
		{"/bin/bash", "-lc", `export OPENCLAW_GATEWAY_PORT=$PORT; OPENCLAW_GATEWAY_TOKEN=t openclaw gateway`},
		{"env", "OPENCLAW_GATEWAY_TOKEN=t", "openclaw", "gateway", "--port=7"},
	} {
		if got := Find(argv).configuredEndpoint(); got != (openclawconfig.Endpoint{Port: 7, Token: "t"}) {
			t.Errorf("%q gives %+v", argv, got)
		}
	}
}

// newAgent returns an agent with that config, or none, and the codes of the warnings that it has raised and cleared.
func newAgent(t *testing.T, config string, words ...string) (*Agent, *[]string) {
	var warnings []string
	installation := installationWithConfig(t, "2026.9.6", config)
	installation.words = words
	return New(installation, Choices{}, agent.Host{
		StateDir: t.TempDir(), Status: func() report.Document { return report.Document{} }, Repositories: func() []agent.Repository { return nil },
		Emit: func(r report.Report) {
			if r.Warning != nil {
				warnings = append(warnings, strings.TrimSpace(fmt.Sprint(r.Kind, " ", r.Warning.Code, " ", r.Warning.Subject)))
			}
		},
	}), &warnings
}

func TestAGatewayWithNoSecretGetsATokenThatTheNextGuestKnows(t *testing.T) {
	a, _ := newAgent(t, "{}")
	a.chooseEnviron(false)
	given := a.Environ()
	a.added = nil
	a.chooseEnviron(true)
	if len(a.gatewayGetenv("OPENCLAW_GATEWAY_TOKEN")) < 32 || !slices.Equal(given, a.Environ()) || !slices.Contains(given, "OPENCLAW_NO_RESPAWN=1") {
		t.Errorf("the gateway got %q, and the next guest has %q", given, a.Environ())
	}
}

func TestOnlyAConfigThatIsWrongStopsARun(t *testing.T) {
	for _, c := range []struct {
		config, flag string
		// blocked makes the guest's own folder unwritable.
		blocked bool
		want    report.Result
	}{
		{"{oops", "", false, report.Fail}, {"", "", false, report.Fail}, {"{}", "", true, report.Warn},
		{"", "--allow-unconfigured", false, report.Pass}, {"", "--dev", false, report.Warn},
	} {
		a, _ := newAgent(t, c.config, "openclaw", "gateway", c.flag)
		if c.blocked {
			testenv.Must(t, os.WriteFile(filepath.Join(a.host.StateDir, "policy"), nil, 0o600))
		}
		if got := a.Prepare(t.Context(), nil)[0]; got.Result != c.want || (a.restorePolicy(t.Context()) != nil) != (c.want == report.Fail) {
			t.Errorf("%+v gives %+v", c, got)
		}
	}
}
