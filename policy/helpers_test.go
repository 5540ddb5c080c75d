package policy

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/clawguest/clawguest/internal/atomicfile"
	"github.com/clawguest/clawguest/internal/openclawconfig"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
)

func environment(variables ...string) func(string) string {
	return func(name string) string {
		for _, variable := range variables {
			if value, ok := strings.CutPrefix(variable, name+"="); ok {
				return value
			}
		}
		return ""
	}
}

// scratch is a home with a config in it.
type scratch struct {
	*Policy
	t    *testing.T
	home string
}

func newScratch(t *testing.T, config string, variables ...string) *scratch {
	home := t.TempDir()
	getenv := environment(append(variables, "HOME="+home)...)
	target := Target{ConfigPath: openclawconfig.ConfigPath(getenv), StateDir: filepath.Join(home, ".clawguest"), Version: "2026.9.6", Getenv: getenv}
	s := &scratch{Policy: New(target), t: t, home: home}
	s.write("openclaw.json", config)
	return s
}

// write replaces a file in OpenClaw's folder.
func (s *scratch) write(name, text string) {
	s.t.Helper()
	path := filepath.Join(filepath.Dir(s.target.ConfigPath), name)
	testenv.Must(s.t, os.MkdirAll(filepath.Dir(path), 0o700))
	testenv.Must(s.t, atomicfile.Write(path, []byte(text), 0o600))
}

func (s *scratch) text() string { return read(s.t, s.target.ConfigPath) }

func (s *scratch) apply(choices Choices, sandbox Sandbox) Result {
	s.t.Helper()
	result, err := s.Apply(context.Background(), choices, sandbox)
	testenv.Must(s.t, err)
	return result
}

func (s *scratch) remove() Result {
	s.t.Helper()
	result, err := s.Remove(context.Background())
	testenv.Must(s.t, err)
	return result
}

// value returns, as JSON, what the gateway sees at a dotted path.
func (s *scratch) value(dotted string) string {
	config, _ := openclawconfig.Load(s.target.ConfigPath, s.target.Getenv)
	return at(dotted).in(config.Get()).String()
}

// expect takes pairs of a dotted path and its value, which is "" if it must be absent.
func (s *scratch) expect(pairs ...string) {
	s.t.Helper()
	for pair := range slices.Chunk(pairs, 2) {
		if got := s.value(pair[0]); got != pair[1] {
			s.t.Errorf("%s = %s, want %s", pair[0], got, pair[1])
		}
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	testenv.Must(t, err)
	return string(data)
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text[max(0, len(text)-2000):])
		}
	}
}

// timeline holds what a watcher emitted: a drift's reason, "recovered", or a warning's code after + or -.
type timeline struct {
	mu      sync.Mutex
	entries []string
	stop    func()
}

func watch(t *testing.T, p *Policy, drifted bool) *timeline {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	line := &timeline{stop: func() { cancel(); running.Wait() }}
	running.Go(func() {
		p.Watch(ctx, drifted, func(r report.Report) {
			line.mu.Lock()
			defer line.mu.Unlock()
			line.entries = append(line.entries, describe(r))
		})
	})
	t.Cleanup(line.stop)
	return line
}

func describe(r report.Report) string {
	switch r.Kind {
	case report.KindFailure:
		return r.Failure.Reason
	case report.KindWarning:
		return "+" + r.Warning.Code
	case report.KindWarningCleared:
		return "-" + r.Warning.Code
	default:
		return string(r.Kind)
	}
}

func (l *timeline) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return strings.Join(l.entries, " ")
}

// await waits until the timeline ends with the given entries.
func (l *timeline) await(t *testing.T, ending string) {
	t.Helper()
	testenv.Eventually(t, func() error {
		if got := l.String(); !strings.HasSuffix(got, ending) {
			return fmt.Errorf("the watcher emitted %q, want it to end with %q", got, ending)
		}
		return nil
	})
}
