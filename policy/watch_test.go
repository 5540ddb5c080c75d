package policy

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
)

// stepped is a watcher whose clock the test moves.
type stepped struct {
	*scratch
	watcher *watcher
	now     time.Time
	emitted []string
}

func newStepped(t *testing.T, config string) *stepped {
	s := &stepped{scratch: newScratch(t, config, "OPENAI_API_KEY=k"), now: time.Now()}
	s.apply(usual, Sandbox{})
	s.watcher = &watcher{Policy: s.Policy, emit: func(r report.Report) { s.emitted = append(s.emitted, describe(r)) }}
	return s
}

func (s *scratch) writeMarker() { testenv.Must(s.t, os.WriteFile(s.file(markerFile), nil, 0o600)) }

// after runs one check, when d has passed, and checks what that emits.
func (s *stepped) after(d time.Duration, want string) {
	s.t.Helper()
	s.now, s.emitted = s.now.Add(d), nil
	s.watcher.check(context.Background(), s.now)
	if got := strings.Join(s.emitted, " "); got != want {
		s.t.Fatalf("emitted %q, want %q", got, want)
	}
}

// recover plays a plugin that answers the watcher's question.
func (s *stepped) recover() {
	s.t.Helper()
	s.after(s.timings.reload, "")
	s.writeMarker()
	s.after(0, "recovered")
}

func TestSlowStartIsNoDrift(t *testing.T) {
	s := newStepped(t, plain)
	s.after(0, "")
	s.after(s.timings.markerTimeout-time.Second, "")
	s.writeMarker()
	s.after(time.Hour, "")
}

func TestPluginThatNeverLoads(t *testing.T) {
	s := newStepped(t, plain)
	s.after(0, "")
	s.after(s.timings.markerTimeout, "not_loaded")
	writes, text := 0, s.text()
	for range 10 {
		before := fingerprint([]string{s.target.ConfigPath})
		s.after(time.Hour, "")
		if fingerprint([]string{s.target.ConfigPath}) != before {
			writes++
		}
	}
	if writes != maxRewrites-1 || s.text() != text {
		t.Errorf("the config was written %d more times", writes)
	}
	s.writeMarker()
	s.after(0, "recovered")
}

func TestOnlyANewMarkerEndsDrift(t *testing.T) {
	s := newStepped(t, plain)
	s.writeMarker()
	s.after(0, "")
	s.write("openclaw.json", strings.Replace(plain, "hunter2", "changed", 1))
	s.after(0, "overwritten")
	s.expect("gateway.auth.password", `"changed-canary"`, "agents.defaults.model.fallbacks", `["openai/gpt"]`, "tools.elevated.enabled", "false")
	s.after(time.Second, "")
	s.after(s.timings.reload, "")
	s.after(time.Second, "")
	s.writeMarker()
	s.after(0, "recovered")
	// A slow gateway now unloads the plugin, for the file that it read before the repair.
	s.removeMarker()
	s.after(time.Second, "overwritten")
}

func TestOtherChangesAreNoDrift(t *testing.T) {
	s := newStepped(t, plain)
	s.writeMarker()
	s.change("gateway.auth.password", `"new"`)
	text := s.text() + "// a comment"
	s.write("openclaw.json", text)
	s.after(0, "")
	if s.text() != text {
		t.Error("the file was rewritten")
	}
	_, err := New(s.target).Apply(context.Background(), Choices{Fallbacks: []string{"xai/other"}}, Sandbox{LocalBrowser: true})
	testenv.Must(t, err)
	s.after(0, "")

	s.write("openclaw.json", plain)
	s.after(0, "overwritten")
	s.expect("agents.defaults.model.fallbacks", `["xai/other"]`, "tools.deny", "")
	s.recover()
	s.change("env", `{"XAI_API_KEY": "k"}`)
	s.after(0, "-fallback_without_key")

	_, err = New(s.target).Remove(context.Background())
	testenv.Must(t, err)
	s.removeMarker()
	s.after(0, "")
	s.after(time.Hour, "")
	s.expect("plugins", "")
}

func TestNoFightWithAnotherWriter(t *testing.T) {
	s := newStepped(t, plain)
	repairs := 0
	for range 3600 {
		if s.text() != plain {
			repairs++
			s.write("openclaw.json", plain)
		}
		s.now = s.now.Add(time.Second)
		s.watcher.check(context.Background(), s.now)
	}
	// The waits of 1, 2, 4, 8 and 16 minutes end within the hour.
	if got := repairs - 1; got != maxRepairs+5 || s.emitted[len(s.emitted)-1] != "contested" {
		t.Errorf("%d repairs in an hour; emitted %v", got, s.emitted)
	}
	_, err := New(s.target).Apply(context.Background(), usual, Sandbox{})
	testenv.Must(t, err)
	s.after(0, "overwritten")
	s.recover()
}

func TestOverwritesFarApartAreAllRepaired(t *testing.T) {
	s := newStepped(t, plain)
	for range 2 * maxRepairs {
		s.write("openclaw.json", plain)
		s.after(2*s.timings.quietPeriod, "overwritten")
		s.recover()
	}
}

func TestBrokenFileIsWaitedFor(t *testing.T) {
	s := newStepped(t, plain)
	s.writeMarker()
	good := s.text()
	s.write("openclaw.json", good[:40])
	s.after(0, "")
	s.write("openclaw.json", good)
	s.after(time.Second, "")

	s.write("openclaw.json", "{oops")
	s.after(0, "")
	s.after(s.timings.reload, "unrestorable")
	if s.text() != "{oops" {
		t.Error("the broken file was replaced")
	}
	s.write("openclaw.json", good)
	s.recover()
}

func TestGuardKeptOutByTheOwnerIsNoDrift(t *testing.T) {
	s := newStepped(t, `{"plugins": {"enabled": false}}`)
	s.after(0, "")
	s.after(time.Hour, "")
}

func TestWatchWakesOnEveryKindOfOverwrite(t *testing.T) {
	for name, overwrite := range map[string]func(*scratch){
		"rename":   func(s *scratch) { s.write("openclaw.json", plain) },
		"in place": func(s *scratch) { testenv.Must(s.t, os.WriteFile(s.target.ConfigPath, []byte(plain), 0o600)) },
		"include":  func(s *scratch) { s.write("sub/more.json", `{agents: {defaults: {model: "xai/new"}}}`) },
		"whole folder": func(s *scratch) {
			dir := filepath.Dir(s.target.ConfigPath)
			testenv.Must(s.t, os.Rename(dir, dir+".old"))
			s.write("openclaw.json", plain)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScratch(t, `{"$include": "sub/more.json"}`, "OPENAI_API_KEY=k")
			s.write("sub/more.json", plain)
			s.apply(usual, Sandbox{})
			s.timings = timings{debounce: time.Millisecond, poll: 5 * time.Millisecond, idlePoll: time.Hour, markerTimeout: time.Hour, firstRewrite: time.Hour}
			s.writeMarker()
			line := watch(t, s.Policy, true)
			line.await(t, "recovered")
			overwrite(s)
			line.await(t, "overwritten")
			testenv.Eventually(t, func() error {
				s.writeMarker()
				if !strings.HasSuffix(line.String(), "overwritten recovered") {
					return fmt.Errorf("emitted %q", line)
				}
				return nil
			})
			s.expect("agents.defaults.model.fallbacks", `["openai/gpt"]`)
		})
	}
}
