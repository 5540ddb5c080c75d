package policy

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/clawguest/clawguest/internal/openclawconfig"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
)

func copyValue(s *scratch, dotted string) string {
	config, err := openclawconfig.Load(s.CopyPath(), s.target.Getenv)
	testenv.Must(s.t, err)
	return at(dotted).in(config.Unexpanded()).String()
}

func TestAReadOnlyConfigGetsThePolicyInACopy(t *testing.T) {
	for _, variable := range []string{"OPENCLAW_CONFIG_READONLY=1", "OPENCLAW_NIX_MODE=1"} {
		const config = `{$include: "more.json", gateway: {auth: {token: "${T}"}}} // managed`
		s := &stepped{scratch: newScratch(t, config, variable, "T=secret", "OPENAI_API_KEY=k"), now: time.Now()}
		s.watcher = &watcher{Policy: s.Policy, emit: func(r report.Report) { s.emitted = append(s.emitted, describe(r)) }}
		s.write("more.json", `{agents: {defaults: {model: "xai/a"}}}`)
		if got := described(s.apply(usual, Sandbox{})); got != "+config_copied" || s.apply(usual, Sandbox{}).Changed {
			t.Errorf("reports = %s", got)
		}
		path := s.CopyPath()
		if copyValue(s.scratch, elevatedKey) != "false" || copyValue(s.scratch, "gateway.auth.token") != `"${T}"` {
			t.Errorf("the copy is:\n%s", read(t, path))
		}

		// What the gateway writes to the copy is no drift, and is set aside when the original changes.
		s.writeMarker()
		edited := strings.Replace(read(t, path), "{", `{"meta": {},`, 1)
		s.write(openclawconfig.CopyName, edited)
		s.after(0, "")
		s.write("more.json", `{agents: {defaults: {model: "xai/b"}}}`)
		s.after(0, "")
		if copyValue(s.scratch, "agents.defaults.model") != `{"primary":"xai/b","fallbacks":["openai/gpt"]}` || read(t, path+"."+digest([]byte(edited))) != edited {
			t.Errorf("the copy is:\n%s", read(t, path))
		}
		s.write(openclawconfig.CopyName, "{}")
		s.after(0, "overwritten")

		s.removeMarker()
		s.remove()
		if _, err := os.Stat(path); err == nil || s.CopyPath() != "" || s.text() != config {
			t.Errorf("the copy remains, or the config is now %s", s.text())
		}
	}
}

func TestACopyLastsOnlyWhileTheConfigCannotBeWritten(t *testing.T) {
	s := newScratch(t, plain)
	// A folder in the backup's place stops even root from writing.
	testenv.Must(t, os.Mkdir(s.target.ConfigPath+backupSuffix, 0o700))
	s.apply(usual, Sandbox{})
	path := s.CopyPath()
	testenv.Must(t, os.Remove(s.target.ConfigPath+backupSuffix))
	s.apply(usual, Sandbox{})
	if path == "" || s.CopyPath() != path || s.text() != plain {
		t.Fatalf("the copy that a gateway may be reading went from %q to %q", path, s.CopyPath())
	}
	_, err := s.BeforeStart(t.Context(), Sandbox{})
	if left, _ := filepath.Glob(path + "*"); err != nil || len(left) > 0 || s.CopyPath() != "" {
		t.Errorf("left %v; error %v", left, err)
	}
	s.expect(elevatedKey, "false")
}

func TestAReadOnlyConfigThatHasThePolicyNeedsNoCopy(t *testing.T) {
	s := newScratch(t, plain)
	s.apply(usual, Sandbox{})
	s.target.Getenv = environment("HOME="+s.home, "OPENCLAW_CONFIG_READONLY=1")
	s.apply(usual, Sandbox{})
	if _, err := s.Remove(t.Context()); s.CopyPath() != "" || failureOf(t, err).Reason != "read_only" {
		t.Errorf("copy %q, error %v", s.CopyPath(), err)
	}
}
