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
		if v := findVersion(text); findVersion(v) != v {
			t.Errorf("%q gives the version %v", text, v)
		}
		if tool, err := ParseTool(text); err == nil {
			if again, err := ParseTool(tool.String()); err != nil || again.String() != tool.String() {
				t.Errorf("%q is written as %q, which gives %v", text, tool, err)
			}
		}
	})
}

func TestMemoryIsJudgedByTheAgentsNeeds(t *testing.T) {
	g := Gate{Needs: Needs{MinMemory: 256 * mib, AmpleMemory: 1024 * mib, LowMemory: catalog.GateMemoryLow}}
	for mebibytes, want := range map[int64]report.Result{255: report.Fail, 256: report.Warn, 1023: report.Warn, 1024: report.Pass, 0: report.Pass} {
		if got := g.checkMemory(limits{memory: mebibytes * mib}); got.Result != want {
			t.Errorf("%d MiB gives %+v", mebibytes, got.Check)
		}
	}
	if got := new(Gate).checkMemory(limits{memory: 32 * mib}); got.Result != report.Pass {
		t.Errorf("an agent with no needs gives %+v", got.Check)
	}
}

func TestTheMachineBoundsTheSandboxsMemory(t *testing.T) {
	g := Gate{Needs: Needs{MinMemory: 256 * mib}}
	for sandbox, want := range map[limits]string{
		{machine: 200 * mib}:                     "fail: the sandbox's 200 MiB of memory is too little",
		{machine: 200 * mib, memory: 4096 * mib}: "fail: the sandbox's 200 MiB of memory is too little",
		{machine: 900 * mib}:                     "pass: the machine has 900 MiB",
		{machine: 900 * mib, memory: 300 * mib}:  "pass: limit 300 MiB",
		{gVisor: true}:                           "pass: gVisor hides its use",
		{gVisor: true, memory: 200 * mib}:        "fail: the sandbox's 200 MiB of memory is too little",
	} {
		if got := g.checkMemory(sandbox); !strings.HasPrefix(string(got.Result)+": "+got.Message, want) {
			t.Errorf("%+v gives %+v, want %q", sandbox, got.Check, want)
		}
	}
}

func TestAQuotaShowsInTheWrite(t *testing.T) {
	roomy := Disk{TotalBytes: 1 << 40, FreeBytes: 1 << 39, TotalInodes: 1 << 30, FreeInodes: 1 << 29, Write: WriteNoRoom}
	expect(t, Result{Findings: []catalog.Finding{new(Gate).judgeDisk(roomy)}}, "disk", report.Fail, "quota")
}

func TestCapabilities(t *testing.T) {
	for name, c := range map[string]struct {
		programs map[string]string
		want     string
	}{
		"all installed": {map[string]string{"sudo": "", "browser": ""}, "browser:available file:available process:available sudo:available"},
		"no browser":    {map[string]string{"sudo": "exit 1"}, "browser:unavailable file:available process:available sudo:unavailable"},
	} {
		g := withPrograms(t, newGate(t), c.programs)
		g.Needs.Browser = strings.TrimPrefix(g.Environ[len(g.Environ)-1], "PATH=") + "/browser"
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
