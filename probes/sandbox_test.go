package probes

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/testenv"
)

// withPrograms puts scripts, and nothing else, on the agent's PATH.
func withPrograms(t *testing.T, g Gate, scripts map[string]string) Gate {
	dir := t.TempDir()
	for name, body := range scripts {
		script(t, filepath.Join(dir, name), body)
	}
	g.Environ = append(g.Environ, "PATH="+dir)
	return g
}

func TestToolsFilesAndVariables(t *testing.T) {
	g := withPrograms(t, newGate(t), map[string]string{
		"node": "echo v22.9.0", "go": `[ "$1" = version ] && echo go version go1.26.1`, "java": `echo 'openjdk version "21.0.2"' >&2`, "mute": "",
	})
	for _, spec := range []string{"node>=22.19", "go>=1.9", "java >= 21", "mute>=1", "git"} {
		tool, err := ParseTool(spec)
		testenv.Must(t, err)
		g.Tools = append(g.Tools, tool)
	}
	g.Env, g.Environ = []string{"SET", "EMPTY", "UNSET"}, append(g.Environ, "SET=hunter2", "EMPTY=")
	g.Files = []string{"TASK.md", "empty", "absent", "pipe", "TASK.md/"}
	script(t, filepath.Join(g.Workspace, "TASK.md"), "")
	testenv.Must(t, os.WriteFile(filepath.Join(g.Workspace, "empty"), nil, 0o644))
	testenv.Must(t, syscall.Mkfifo(filepath.Join(g.Workspace, "pipe"), 0o644))

	result := g.Check(t.Context())
	want := map[string]report.Result{
		"tool node": report.Fail, "tool go": report.Pass, "tool java": report.Pass, "tool mute": report.Warn, "tool git": report.Fail,
		"env SET": report.Pass, "env EMPTY": report.Fail, "env UNSET": report.Fail,
		"file TASK.md": report.Pass, "file empty": report.Warn, "file absent": report.Fail, "file pipe": report.Fail, "file TASK.md/": report.Fail,
	}
	for _, check := range result.Checks() {
		if want[check.Name] == check.Result {
			delete(want, check.Name)
		}
	}
	if text, _ := json.Marshal(result); len(want) > 0 || strings.Contains(string(text), "hunter2") || result.Failure().Class != report.WorkspaceIncomplete {
		t.Errorf("wanted %v of %s", want, text)
	}
}

func FuzzParseTool(f *testing.F) {
	f.Add("node>=v22.19")
	f.Add("git version 2.39.5..1")
	f.Fuzz(func(t *testing.T, text string) {
		if v := findVersion(text); v.less(v) || v != nil && findVersion(v.String()).String() != v.String() {
			t.Errorf("%q gives the version %v", text, v)
		}
		if tool, err := ParseTool(text); err == nil {
			if again, err := ParseTool(tool.String()); err != nil || again.String() != tool.String() {
				t.Errorf("%q is written as %q, which gives %v", text, tool, err)
			}
		}
	})
}

func TestMemoryIsJudgedByRelease(t *testing.T) {
	for _, c := range []struct {
		release   string
		mebibytes int64
		want      report.Result
	}{
		{"2026.9.6", 512, report.Fail}, {"2026.9.6", 1024, report.Warn}, {"2026.12.1", 1024, report.Warn}, {"2026.9.6", 2048, report.Pass},
		{"2026.5.20", 128, report.Fail}, {"2026.5.20", 512, report.Warn}, {"2026.5.20", 1024, report.Pass}, {"", 1024, report.Warn}, {"", 0, report.Pass},
	} {
		g := Gate{OpenClaw: &OpenClawFacts{Version: c.release, Starting: true}}
		if got := g.checkMemory(limits{memory: c.mebibytes * mib}); got.Result != c.want {
			t.Errorf("%q in %d MiB gives %+v", c.release, c.mebibytes, got.Check)
		}
	}
	if got := new(Gate).checkMemory(limits{memory: 32 * mib}); got.Result != report.Pass {
		t.Errorf("an agent that is not OpenClaw gives %+v", got.Check)
	}
}

func TestAQuotaShowsInTheWrite(t *testing.T) {
	roomy := Disk{TotalBytes: 1 << 40, FreeBytes: 1 << 39, TotalInodes: 1 << 30, FreeInodes: 1 << 29, Write: WriteNoRoom}
	expect(t, Result{Findings: []catalog.Finding{new(Gate).judgeDisk(roomy)}}, "disk", report.Fail, "quota")
}

func TestCapabilities(t *testing.T) {
	all := ToolPolicy{Browser: true, Read: true, Write: true, Edit: true, Exec: true, Process: true}
	locked := ToolPolicy{Elevated: true, Read: true, Exec: true}
	for name, c := range map[string]struct {
		programs map[string]string
		tools    *ToolPolicy
		want     string
	}{
		"all allowed":      {map[string]string{"sudo": "", "browser": ""}, &all, "elevated:unavailable browser:available file:available process:available sudo:available"},
		"no browser":       {map[string]string{"sudo": "exit 1"}, &all, "elevated:unavailable browser:unavailable file:available process:available sudo:unavailable"},
		"denied by policy": {map[string]string{"sudo": "", "browser": ""}, &locked, "elevated:unknown browser:unavailable file:unavailable process:unavailable sudo:available"},
		"no config":        {map[string]string{"sudo": ""}, nil, "elevated:unknown file:unknown process:unknown sudo:available"},
	} {
		g := withPrograms(t, newGate(t), c.programs)
		if g.OpenClaw = (&OpenClawFacts{Tools: c.tools}); c.tools != nil {
			c.tools.BrowserPath = strings.TrimPrefix(g.Environ[len(g.Environ)-1], "PATH=") + "/browser"
		}
		found := g.Capabilities(t.Context())
		for pair := range strings.FieldsSeq(c.want) {
			capability, want, _ := strings.Cut(pair, ":")
			if capability == CapabilitySudo && os.Geteuid() == 0 {
				want = string(report.Available)
			}
			if got := found[capability]; string(got.State) != want || got.Reason == "" {
				t.Errorf("with %s, %s is %+v, want %s", name, capability, got, want)
			}
		}
		expectEntries(t, g.Workspace, 0)
	}
}
