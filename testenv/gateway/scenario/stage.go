package scenario

import (
	"cmp"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/clawguest/clawguest/policy"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/gateway"
	"github.com/clawguest/clawguest/testenv/model"
)

// The agents of the stage. One config cannot both have and lack a fallback, but its agents can.
const (
	// patient has no timeout, so that a loaded machine cannot fail its turns.
	patient = "main"
	// hasty times out. stubborn does too, and keeps OpenClaw's full schedule of retries.
	hasty, stubborn = "hasty", "stubborn"
	// rescued has a fallback with no timeout, and doomed one that times out as well.
	rescued, doomed = "rescued", "doomed"
	// asking needs an approval for every command.
	asking = "asking"
	// lost names a model that does not exist.
	lost = "lost"
)

// Timeout is that of the agents that time out.
const Timeout = 3 * time.Second

// SideBySide is how many turns the gateway runs at once.
const SideBySide = 10

type object = map[string]any

// Stage is a home that is set up for every scenario.
type Stage struct {
	*gateway.Home
	Model *model.Server

	// prefix is where the release is installed.
	prefix string
}

// NewStage makes the home, and scripts the model for [All] and for any more scenarios. It does not start the gateway.
func NewStage(t testing.TB, release gateway.Release, more ...Scenario) *Stage {
	t.Helper()
	server := model.Start(t)
	s := &Stage{gateway.NewHome(t, release, server.URL()), server, filepath.Dir(filepath.Dir(release.Program))}
	server.On(quietSubAgent, model.Exec("echo part"), model.Text("ANNOUNCE_SKIP"))
	for _, scenario := range append(All(), more...) {
		server.On(scenario.Marker(), scenario.script[0], scenario.script[1:]...)
		if scenario.api != "" {
			provider := gateway.ProviderConfig(cmp.Or(scenario.baseURL, server.BaseURL(scenario.api)))
			provider["api"] = scenario.api
			s.Set(t, "models.providers."+scenario.provider(), provider)
		}
	}

	agents := []object{{"id": patient, "default": true}}
	for _, id := range []string{hasty, stubborn, rescued, doomed} {
		provider, models := gateway.ProviderConfig(server.URL()), object{"primary": id + "/" + model.Primary}
		switch id {
		case rescued:
			models["fallbacks"] = []string{gateway.FallbackModel}
		case doomed:
			models["fallbacks"] = []string{id + "/" + model.Fallback}
		}
		provider["timeoutSeconds"] = Timeout.Seconds()
		s.Set(t, "models.providers."+id, provider)
		agents = append(agents, object{"id": id, "model": models, "workspace": s.Workspace})
	}
	agents = append(agents, object{"id": lost, "model": object{"primary": "nowhere/none"}},
		object{"id": asking, "workspace": s.Workspace, "tools": object{"exec": object{"ask": "always", "security": "full"}}})
	s.Set(t, "agents.list", agents)
	s.Set(t, "agents.defaults.maxConcurrent", SideBySide)
	for _, agent := range agents {
		if id := agent["id"].(string); id != stubborn {
			s.retryOnce(t, id)
		}
	}
	s.cloneFromRefusingHost(t)
	return s
}

// cloneFromRefusingHost makes the checkout "repo", whose origin answers 401 to everything.
func (s *Stage) cloneFromRefusingHost(t testing.TB) {
	host := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) }))
	t.Cleanup(host.Close)
	command := exec.Command("sh", "-ec", `git init -q repo; cd repo; git remote add origin "$1"
		git -c user.name=agent -c user.email=agent@example.com commit -q --allow-empty -m Start`, "sh", host.URL+"/repo.git")
	command.Dir, command.Env = s.Workspace, s.Environ()
	if out, err := command.CombinedOutput(); err != nil {
		t.Fatalf("cannot make the checkout: %v: %s", err, out)
	}
}

// Guard applies the policy, and returns the guest's state folder. Call it before Start.
func (s *Stage) Guard(t testing.TB) string {
	t.Helper()
	// No scenario needs the other tools or the bundled plugins, which take much of the gateway's
	// time. Older releases keep parts of their core among those plugins.
	s.Set(t, "tools.allow", []string{"read", "write", "edit", "exec", "process", "sessions_spawn", "sessions_yield"})
	s.Set(t, "plugins.slots.memory", "none")
	if beforeAugust(s.Release.Version) {
		s.Set(t, "plugins.allow", []string{"google", "clawguest-guard"})
	} else {
		launcher := filepath.Join(s.Dir, "openclaw")
		script := "#!/bin/sh\nOPENCLAW_DISABLE_BUNDLED_PLUGINS=1 exec '" + s.Release.Program + "' \"$@\"\n"
		testenv.Must(t, os.WriteFile(launcher, []byte(script), 0o755))
		s.Release.Program = launcher
	}
	stateDir := filepath.Join(s.Dir, ".clawguest")
	getenv := func(name string) string { return map[string]string{"HOME": s.Dir}[name] }
	target := policy.Target{ConfigPath: s.ConfigPath, StateDir: stateDir, Version: s.Release.Version, Getenv: getenv}
	_, err := policy.New(target).Apply(t.Context(), policy.Choices{KeepRefusing: true}, policy.Sandbox{})
	testenv.Must(t, err)
	return stateDir
}

// retryOnce shortens what would take 2026.9.6 a minute and a half.
func (s *Stage) retryOnce(t testing.TB, agent string) {
	dir := filepath.Join(s.StateDir, "agents", agent, "agent")
	testenv.Must(t, os.MkdirAll(dir, 0o700))
	testenv.Must(t, os.WriteFile(filepath.Join(dir, "settings.json"), []byte(`{"retry":{"provider":{"maxRetries":1}}}`), 0o600))
}

// Take is a scenario with a session to play it in.
type Take struct {
	Scenario
	Session string
	// Idle is when the gateway first said that the turn was over.
	Idle time.Time
	// Noticed is needed by a turn that waits for an approval, which is aborted once this returns true.
	Noticed func() bool

	sessionID string
}

// Cast makes a session for each scenario. Since they are made before any is played,
// no turn counts as one in a session newer than a failure.
func Cast(t testing.TB, client *gateway.Client, scenarios []Scenario) []*Take {
	t.Helper()
	var takes []*Take
	for _, scenario := range scenarios {
		params := object{"agentId": scenario.agent}
		if scenario.api != "" {
			params["model"] = scenario.provider() + "/" + model.Primary
		}
		var created struct{ Key, SessionID string }
		testenv.Must(t, client.Call("sessions.create", params, &created))
		takes = append(takes, &Take{Scenario: scenario, Session: created.Key, sessionID: created.SessionID})
	}
	// These only wait, for a minute or two, so they go first.
	waits := func(take *Take) int {
		return map[bool]int{true: 1}[take.deadline != 0 || take.locked || take.agent == stubborn]
	}
	slices.SortStableFunc(takes, func(a, b *Take) int { return waits(b) - waits(a) })
	return takes
}

// Play runs the turn to its end.
func (s *Stage) Play(t testing.TB, client *gateway.Client, take *Take) {
	t.Helper()
	params := object{"key": take.Session, "message": take.Marker() + " " + take.prompt}
	if take.deadline != 0 {
		params["timeoutMs"] = take.deadline.Milliseconds()
	}
	if take.locked {
		s.lock(t, take)
	}
	testenv.Must(t, client.Call("sessions.send", params, nil))
	if take.abort || take.asks {
		ready := func() bool { return len(s.Model.Requests(take.Marker())) > 0 && (take.abort || take.Noticed()) }
		for began := time.Now(); !ready() && time.Since(began) < testenv.Patience; {
			time.Sleep(100 * time.Millisecond)
		}
		client.Abort(t, take.Session)
	}
	client.Wait(t, take.Session)
	take.Idle = time.Now()
}

// Fits reports whether a scenario can happen on a release. From 2026.8 on a session has no lock file.
func (s Scenario) Fits(version string) bool {
	return (!s.locked || beforeAugust(version)) && (!s.compacts || getsPastOverflow(version))
}

// getsPastOverflow reports whether a release goes on after an overflow in a session as short as a test's.
// 2026.5.20 abandons a turn that it has compacted, and from 2026.8 on OpenClaw gives such a session up.
func getsPastOverflow(version string) bool { return version != "2026.5.20" && beforeAugust(version) }

// beforeAugust reports whether a release is older than 2026.8.
func beforeAugust(version string) bool {
	var year, month int
	_, _ = fmt.Sscanf(version, "%d.%d", &year, &month)
	return year == 2026 && month < 8
}

// lock has a living process, which looks like another OpenClaw, hold the lock of the take's transcript.
func (s *Stage) lock(t testing.TB, take *Take) {
	holder := exec.CommandContext(t.Context(), "sleep", "3600")
	holder.Args[0] = "openclaw"
	testenv.Must(t, holder.Start())
	t.Cleanup(func() { _ = holder.Wait() })
	dir := filepath.Join(s.StateDir, "agents", take.agent, "sessions")
	owner := fmt.Sprintf(`{"pid":%d,"createdAt":%q}`, holder.Process.Pid, time.Now().UTC().Format(time.RFC3339))
	testenv.Must(t, os.MkdirAll(dir, 0o700))
	testenv.Must(t, os.WriteFile(filepath.Join(dir, take.sessionID+".jsonl.lock"), []byte(owner), 0o600))
}
