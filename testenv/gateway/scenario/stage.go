package scenario

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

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
	// These have a provider each, since OpenClaw benches one that refuses.
	refused, limited, unpaid = "refused", "limited", "unpaid"
	// lost names a model that does not exist.
	lost = "lost"
)

// Timeout is that of the agents that time out.
const Timeout = 3 * time.Second

type object = map[string]any

// Stage is a home that is set up for every scenario.
type Stage struct {
	*gateway.Home
	Model *model.Server
}

// NewStage makes the home and scripts the model. It does not start the gateway.
func NewStage(t testing.TB, release gateway.Release) *Stage {
	t.Helper()
	server := model.Start(t)
	s := &Stage{gateway.NewHome(t, release, server.URL()), server}
	for _, scenario := range All() {
		server.On(scenario.Marker(), scenario.script[0], scenario.script[1:]...)
	}

	agents := []object{{"id": patient, "default": true}}
	for _, id := range []string{hasty, stubborn, rescued, doomed, refused, limited, unpaid} {
		provider, models := gateway.ProviderConfig(server.URL()), object{"primary": id + "/" + model.Primary}
		switch id {
		case rescued:
			models["fallbacks"] = []string{gateway.FallbackModel}
		case doomed:
			models["fallbacks"] = []string{id + "/" + model.Fallback}
		}
		if id != refused && id != limited && id != unpaid {
			provider["timeoutSeconds"] = Timeout.Seconds()
		}
		s.Set(t, "models.providers."+id, provider)
		agents = append(agents, object{"id": id, "model": models, "workspace": s.Workspace})
	}
	agents = append(agents, object{"id": lost, "model": object{"primary": "nowhere/none"}})
	s.Set(t, "agents.list", agents)
	for _, agent := range agents {
		if id := agent["id"].(string); id != stubborn {
			s.retryOnce(t, id)
		}
	}
	return s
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
}

// Cast makes a session for each of the named scenarios, or for all. Since they are
// made before any is played, no turn counts as one in a session newer than a failure.
func Cast(t testing.TB, client *gateway.Client, names ...string) []*Take {
	t.Helper()
	var takes []*Take
	for _, scenario := range All() {
		if len(names) == 0 || slices.Contains(names, scenario.Name) {
			takes = append(takes, &Take{Scenario: scenario, Session: client.NewSessionOf(t, scenario.agent)})
		}
	}
	if len(takes) < len(names) {
		t.Fatalf("not all of %v are scenarios", names)
	}
	return takes
}

// Play runs the turn to its end.
func (s *Stage) Play(t testing.TB, client *gateway.Client, take *Take) {
	t.Helper()
	client.Send(t, take.Session, take.Marker()+" "+take.prompt)
	if take.abort {
		testenv.Eventually(t, func() error {
			if len(s.Model.Requests(take.Marker())) == 0 {
				return errors.New("the model has not been called")
			}
			return nil
		})
		client.Abort(t, take.Session)
	}
	client.Wait(t, take.Session)
	take.Idle = time.Now()
}
