package openclawconfig

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/clawguest/clawguest/testenv"
)

func environment(variables string) func(string) string {
	return func(name string) string {
		for variable := range strings.FieldsSeq("HOME=/h " + variables) {
			if value, found := strings.CutPrefix(variable, name+"="); found {
				return value
			}
		}
		return ""
	}
}

func TestConfigPath(t *testing.T) {
	for _, c := range []struct{ variables, argv, want string }{
		{"", "", "/h/.openclaw/openclaw.json"},
		{"OPENCLAW_HOME=/o", "", "/o/.openclaw/openclaw.json"},
		{"OPENCLAW_STATE_DIR=~/s", "", "/h/s/openclaw.json"},
		{"OPENCLAW_STATE_DIR=/s OPENCLAW_CONFIG_PATH=/c.json", "", "/c.json"},
		{"", "openclaw --profile work gateway run", "/h/.openclaw-work/openclaw.json"},
		{"", "node openclaw.mjs --dev gateway", "/h/.openclaw-dev/openclaw.json"},
		{"", "openclaw gateway --dev", "/h/.openclaw/openclaw.json"},
	} {
		if got := ConfigPath(WithProfile(environment(c.variables), strings.Fields(c.argv))); got != c.want {
			t.Errorf("%+v gives %s", c, got)
		}
	}
}

func loadText(t testing.TB, text, variables string) (*Config, error) {
	path := filepath.Join(t.TempDir(), "openclaw.json")
	testenv.Must(t, os.WriteFile(path, []byte(text), 0o600))
	testenv.Must(t, os.WriteFile(filepath.Join(filepath.Dir(path), "part.json"), []byte(`{port: 7, auth: {token: "included"}}`), 0o600))
	return Load(path, environment(variables))
}

func TestEndpoint(t *testing.T) {
	for _, c := range []struct {
		config, variables, argv string
		want                    Endpoint
	}{
		{`{}`, "", "", Endpoint{Port: DefaultPort, SecretUnknown: true}},
		{`{gateway: {auth: {mode: "none", token: "t"}}}`, "OPENCLAW_PROFILE=work", "", Endpoint{Port: 41984}},
		{`{gateway: {port: 1, tls: {enabled: true}, auth: {token: "$SECRET"}}}`, "SECRET=t", "", Endpoint{Port: 1, TLS: true, Token: "t"}},
		{`{gateway: {port: 1, auth: {token: "${UNSET}"}}}`, "OPENCLAW_GATEWAY_TOKEN=t", "", Endpoint{Port: 1, Token: "t"}},
		{`{gateway: {port: 1, auth: {token: {source: "env", id: "SECRET"}}}}`, "SECRET=t OPENCLAW_GATEWAY_TOKEN=u", "", Endpoint{Port: 1, Token: "t", Spare: "u"}},
		{`{gateway: {port: 1, auth: {password: {source: "exec", id: "x"}}}}`, "", "", Endpoint{Port: 1, SecretUnknown: true}},
		{`{gateway: {port: 1, auth: {mode: "trusted-proxy"}}}`, "OPENCLAW_GATEWAY_PASSWORD=p", "", Endpoint{Port: 1, Password: "p"}},
		{`{gateway: {port: 1, customBindHost: "127.0.0.2"}}`, "", "openclaw gateway --bind custom --token t", Endpoint{Host: "127.0.0.2", Port: 1, Token: "t"}},
		{`{gateway: {port: 1, auth: {password: "${SECRET}"}}}`, "SECRET=p", "", Endpoint{Port: 1, Password: "p"}},
		{`{gateway: {port: 1, auth: {mode: "token", password: "p"}}}`, "OPENCLAW_GATEWAY_PORT=2 OPENCLAW_GATEWAY_TOKEN=t", "", Endpoint{Port: 2, Token: "t"}},
		{`{gateway: {$include: "./part.json"}}`, "OPENCLAW_GATEWAY_PORT=2", "openclaw gateway run --port=3", Endpoint{Port: 3, Token: "included"}},
	} {
		config, err := loadText(t, c.config, c.variables)
		if got := config.Endpoint("2026.9.6", strings.Fields(c.argv)); err != nil || got != c.want {
			t.Errorf("%+v gives %+v, %v", c, got, err)
		}
	}
}

func TestTheWorkspaceDependsOnTheRelease(t *testing.T) {
	for _, c := range []struct{ release, variables, want string }{
		{"2026.5.20", "OPENCLAW_WORKSPACE_DIR=/w", "/w"},
		{"2026.7.1-2", "OPENCLAW_PROFILE=p", "/h/.openclaw/workspace-p"},
		{"2026.8.2", "OPENCLAW_PROFILE=p", "/h/.openclaw-p/workspace"},
		{"2026.8.2", "OPENCLAW_STATE_DIR=/s OPENCLAW_PROFILE=p", "/s/workspace"},
		{"2026.7.1-2", "OPENCLAW_WORKSPACE_DIR=/w", "/w"},
		{"2026.7.1-2", "OPENCLAW_STATE_DIR=/s", "/h/.openclaw/workspace"},
		{"2026.9.6", "OPENCLAW_STATE_DIR=/s", "/s/workspace"},
		{"2026.10.1", "OPENCLAW_STATE_DIR=/s", "/s/workspace"},
	} {
		config, err := loadText(t, "{}", c.variables)
		if got := config.Workspace(c.release); err != nil || got != c.want {
			t.Errorf("%+v gives %s, %v", c, got, err)
		}
	}
}

func TestWhichGatewaysMakeUpAToken(t *testing.T) {
	for text, want := range map[string]bool{
		`{}`: true, `{gateway: {auth: {mode: "token"}, bind: "auto"}}`: true,
		`{gateway: {bind: "lan"}}`: false, `{gateway: {auth: {mode: "none"}}}`: false, `{gateway: {auth: {password: "p"}}}`: false,
		`{gateway: {auth: {token: "${UNSET}"}}}`: false, `{gateway: {auth: {token: {source: "store"}}}}`: false,
		`{env: {vars: {OPENCLAW_GATEWAY_TOKEN: "t"}}}`: false, `{env: {shellEnv: {enabled: true}}}`: false,
	} {
		if config, err := loadText(t, text, ""); err != nil || config.MakesUpToken(nil) != want {
			t.Errorf("%s: want %t; error %v", text, want, err)
		}
	}
}

func FuzzConfig(f *testing.F) {
	f.Add(`{$include: ["part.json", "openclaw.json"]}`)
	f.Add(`{agents: {list: [{id: "a", model: "${A}/$${B}"}]}, tools: {deny: ["group:*"], profile: 1}, gateway: {port: 1e99}}`)
	f.Fuzz(func(t *testing.T, text string) {
		config, _ := loadText(t, text, "A=a")
		config.Tools()
		config.Providers()
		if port := config.Endpoint("2026.9.6", nil).Port; port < 1 || port > 65535 || !filepath.IsAbs(config.Workspace("2026.9.6")) {
			t.Errorf("%q gives the port %d and the workspace %q", text, port, config.Workspace("2026.9.6"))
		}
	})
}

func FuzzDotenv(f *testing.F) {
	f.Add("export A='b' # c\r\nD=\"")
	f.Fuzz(func(t *testing.T, text string) {
		path := filepath.Join(t.TempDir(), ".env")
		testenv.Must(t, os.WriteFile(path, []byte(text+"\nLAST=kept\n"), 0o600))
		if got := readDotenv(path)["LAST"]; got != "kept" {
			t.Errorf("after %q the last variable is %q", text, got)
		}
	})
}
