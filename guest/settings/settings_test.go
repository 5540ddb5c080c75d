package settings

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/clawguest/clawguest/testenv"
)

const everything = State | Hub | Gate | Policy | Run

func load(t testing.TB, file string, variables map[string]string, flags map[string][]string) (Settings, error) {
	path := filepath.Join(t.TempDir(), "guest.yaml")
	testenv.Must(t, os.WriteFile(path, []byte(cmp.Or(file, "version: 1")), 0o600))
	return Load(everything, Sources{File: path, Flags: flags, Getenv: func(name string) string {
		if name == "HOME" {
			return "/home/agent"
		}
		return variables[name]
	}})
}

func TestFlagsThenVariablesThenFileThenDefaults(t *testing.T) {
	s, err := load(t, "linger: 1s\nwait: 1s\nstop_timeout: 1s\ntools: [make]\n",
		map[string]string{"CLAWGUEST_LINGER": "2s", "CLAWGUEST_WAIT": "2s", "CLAWGUEST_TOOLS": "git, node>=22"}, map[string][]string{"linger": {"3s"}})
	testenv.Must(t, err)
	if got := fmt.Sprint(s.Linger, s.Wait, s.StopTimeout, s.GateTimeout, s.Tools, s.StateDir); got != "3s 2s 1s 10s [git node>=22]/home/agent/.clawguest" {
		t.Errorf("the settings are %s", got)
	}
}

// testdata/v1.yaml is frozen: every later release must read it the same way.
func TestVersion1File(t *testing.T) {
	file, err := os.ReadFile("testdata/v1.yaml")
	testenv.Must(t, err)
	want, err := load(t, string(file), nil, nil)
	testenv.Must(t, err)
	if want.Repos[1].String() != "acme/web=site" || want.ModelTimeout != 90*time.Second || want.LogLimit != 16<<20 ||
		!reflect.DeepEqual(want.Sidecars, []Sidecar{{"bridge", []string{"claw-bridge", "--name", "a b"}}}) {
		t.Errorf("the settings are %+v", want)
	}
	for name, variant := range map[string]string{
		"a byte-order mark": "\ufeff" + string(file), "CRLF": strings.ReplaceAll(string(file), "\n", "\r\n"), "markers": "---\n" + string(file) + "---\n",
	} {
		if got, err := load(t, variant, nil, nil); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("with %s the file gives %+v, %v", name, got, err)
		}
	}
}

func TestErrorsNameThePlaceAndTheCure(t *testing.T) {
	for file, want := range map[string][]string{
		"\nlingr: 1s":                    {"guest.yaml:2", "did you mean linger"},
		"linger: 5":                      {"guest.yaml:1", "such as 500ms"},
		"linger:":                        {"guest.yaml:1", "missing"},
		"repos:\n- acme/api\n- api":      {"guest.yaml:3", "owner/name"},
		"repos:\n  a: b":                 {"guest.yaml:1", `after "- "`},
		"wait: 1s\nwait: 2s":             {"guest.yaml:2", "line 1"},
		"version: 2\nnovel: 1":           {"guest.yaml:1", "upgrade"},
		"\ttools: [":                     {"guest.yaml", "not valid YAML"},
		"wait: 1s\n---\nlinger: 1s":      {"guest.yaml", "second document"},
		"sidecars: ['a=b hunter2 | c']":  {"guest.yaml:1", "sh -c"},
		"env: [TOKEN=hunter2]":           {"guest.yaml:1", "name alone"},
		"sidecars: [a=b]\nwatch: [a]":    {"are called a"},
		"repos: ['x://u:hunter2@h/a/b']": {"guest.yaml:1", "scheme"},
	} {
		_, err := load(t, file, nil, nil)
		for _, text := range want {
			if got := fmt.Sprint(err); !strings.Contains(got, text) || strings.Contains(got, "hunter2") {
				t.Errorf("%q gives %s, want %q", file, got, text)
			}
		}
	}
	for _, name := range []string{"CLAWGUEST_REPOS", "ELASTICCLAW_GITHUB_REPOS", "CLAWGUEST_DETACH"} {
		if _, err := load(t, "", map[string]string{name: `["acme/api"`}, nil); !strings.HasPrefix(fmt.Sprint(err), name+": ") {
			t.Errorf("a bad %s gives %v", name, err)
		}
	}
}

func TestTheClawTokenGoesOnlyToItsOwnHub(t *testing.T) {
	for hub, want := range map[string]string{
		"https://HUB.example.com:443/api/guests": "claw-token",
		"https://hub.example.com.evil.example":   "",
		"https://hub.example.com:8443":           "",
		"http://hub.example.com":                 "",
		"grpcs://hub.example.com:443":            "",
	} {
		s, err := load(t, "", map[string]string{
			"CLAWGUEST_HUB": hub, "ELASTICCLAW_HUB_URL": "https://hub.example.com", "ELASTICCLAW_CLAW_TOKEN": "claw-token", "ELASTICCLAW_CLAW_ID": "claw-7",
		}, nil)
		if err != nil || s.HubToken != want || s.ID != "claw-7" {
			t.Errorf("%s gets the token %q as %s, %v", hub, s.HubToken, s.ID, err)
		}
	}
}

func FuzzLoad(f *testing.F) {
	file, err := os.ReadFile("testdata/v1.yaml")
	testenv.Must(f, err)
	f.Add(string(file), "a=b 'c d'\ne=f")
	f.Add("tools: &a [*a]", `["1.5GiB"]`)
	f.Fuzz(func(t *testing.T, file, variable string) {
		if _, err := parseFile("guest.yaml", []byte(file)); err != nil && !strings.HasPrefix(err.Error(), "guest.yaml") {
			t.Errorf("this error names no place: %v", err)
		}
		for _, setting := range All() {
			getenv := func(name string) string { return map[string]string{"HOME": "/h", setting.Variable(): variable}[name] }
			if s, err := Load(everything, Sources{Getenv: getenv}); err == nil && (!filepath.IsAbs(s.StateDir) || s.LogLimit <= 0 || s.StopTimeout < 0) {
				t.Errorf("%s=%q gives %+v", setting.Variable(), variable, s)
			}
		}
	})
}

func TestAnEmptyFileIsRefused(t *testing.T) {
	for _, file := range []string{"\n", " \r\n\t", "\uFEFF"} {
		if _, err := load(t, file, nil, nil); !strings.Contains(fmt.Sprint(err), "is empty") {
			t.Errorf("%q gives %v", file, err)
		}
	}
	if _, err := load(t, "# Nothing is required yet.\n", nil, nil); err != nil {
		t.Errorf("a file of comments gives %v", err)
	}
}

func TestLabelsFromEachSource(t *testing.T) {
	want := map[string]string{"team": "pay ments", "app.kubernetes.io/version": "1.10"}
	for name, c := range map[string]struct {
		file, variable string
		flags          []string
	}{
		"flags":      {flags: []string{"team=pay ments", "app.kubernetes.io/version=1.10"}},
		"a variable": {variable: "team=pay ments, app.kubernetes.io/version=1.10"},
		"a list":     {file: "labels:\n- team=pay ments\n- app.kubernetes.io/version=1.10"},
		"a mapping":  {file: "labels:\n  team: pay ments\n  app.kubernetes.io/version: 1.10"},
	} {
		s, err := load(t, c.file, map[string]string{"CLAWGUEST_LABELS": c.variable}, map[string][]string{"label": c.flags})
		if err != nil || !reflect.DeepEqual(s.Labels, want) {
			t.Errorf("%s gives %v, %v", name, s.Labels, err)
		}
	}
}

func TestABadLabelIsRefused(t *testing.T) {
	var many []string
	for i := range 17 {
		many = append(many, fmt.Sprint("key", i, "=a"))
	}
	for want, labels := range map[string][]string{
		"KEY=VALUE":             {"team"},
		"letters, digits":       {"my team=a"},
		"one line":              {"team=a\nb"},
		"253 bytes":             {"team=" + strings.Repeat("a ", 200)},
		"given twice":           {"team=a", "team=b"},
		"16 labels":             many,
		"such as team=payments": {"https://user:hunter2@example.com/a"},
	} {
		_, err := load(t, "", nil, map[string][]string{"label": labels})
		if got := fmt.Sprint(err); !strings.Contains(got, want) || !strings.HasPrefix(got, "--label: ") || strings.Contains(got, "hunter2") {
			t.Errorf("%q gives %v", labels, err)
		}
	}
}

func TestOnlySecretsAreMaskedInLabels(t *testing.T) {
	for label, kept := range map[string]bool{
		"commit=" + strings.Repeat("1b7c69b0", 5): true, "task=3f2c1a9e-8b7d-4c6f-9e5a-1d2b3c4d5e6f": true, "session=42": true,
		"repo=https://user:hunter2@example.com/a": false, "password=hunter2": false,
	} {
		s, err := load(t, "", nil, map[string][]string{"label": {label}})
		key, value, _ := strings.Cut(label, "=")
		if got := s.Labels[key]; err != nil || (got == value) != kept || strings.Contains(got, "hunter2") {
			t.Errorf("%s gives %q, %v", label, got, err)
		}
	}
}
