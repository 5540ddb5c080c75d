//go:build real

package turnwatch

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/gateway"
	"github.com/clawguest/clawguest/testenv/gateway/scenario"
	"github.com/clawguest/clawguest/testenv/model"
)

// watched is a running watcher, and all that it has reported.
type watched struct {
	*Watcher
	t       *testing.T
	mu      sync.Mutex
	reports []report.Report
}

func watch(t *testing.T, home *gateway.Home, stateDir string) *watched {
	w := &watched{t: t}
	getenv := func(name string) string { return map[string]string{"HOME": home.Dir}[name] }
	w.Watcher = NewWatcher(Options{Endpoint: FromConfig(getenv, nil), StateDir: stateDir, Emit: func(r report.Report) {
		r.At = time.Now()
		w.mu.Lock()
		defer w.mu.Unlock()
		w.reports = append(w.reports, r)
	}})
	w.delays.grace = 0
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { w.Run(ctx) })
	t.Cleanup(func() { cancel(); running.Wait() })
	w.until("the watcher to connect", func(tr *tracker) bool { return tr.poll.answered })
	return w
}

func (w *watched) all() []report.Report {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.reports)
}

func (w *watched) active() []report.Failure {
	return statusAfter(w.all()).Conditions
}

func (w *watched) until(what string, done func(*tracker) bool) {
	w.t.Helper()
	testenv.Eventually(w.t, func() error {
		w.Watcher.mu.Lock()
		defer w.Watcher.mu.Unlock()
		if !done(w.tracker) {
			return errors.New("waiting for " + what)
		}
		return nil
	})
}

// TestScenarios plays one scenario of each kind. TestScenariosOnEachRelease plays them all, and the other tests replay those.
func TestScenarios(t *testing.T) {
	gateway.EachRelease(t, func(t *testing.T, release gateway.Release) {
		perform(t, release, true, scenario.Named("healthy", "abort", "timeout-silence", "fallback-after-keep-alives", "firewall-page",
			"anthropic-out-of-credit", "output-limit", "elevated-loop", "malformed-calls"))
	})
}

func TestRetryAndReconnect(t *testing.T) {
	gateway.EachRelease(t, func(t *testing.T, release gateway.Release) {
		server := model.Start(t)
		home := gateway.NewHome(t, release.Lean(), server.URL())
		process := home.Start(t)
		w := watch(t, home, t.TempDir())
		retry := func(want catalog.Phrase) {
			t.Helper()
			if done, message := w.Retry(t.Context()); done != (want == catalog.TurnRetried) || message != want.Fill(catalog.Facts{Name: "model_error"}) {
				t.Fatalf("retry says %v %q, want %q", done, message, want)
			}
		}
		retry(catalog.TurnRetryNeedless)

		process.Kill()
		w.until("a warning", func(*tracker) bool { return w.connectionWarning.Has(catalog.TurnsUnseen.Code, "") })
		home.Set(t, "gateway.auth.password", "another-password-0000")
		home.Start(t)
		w.until("a new connection", func(tr *tracker) bool {
			return tr.poll.answered && !w.connectionWarning.Has(catalog.TurnsUnseen.Code, "")
		})

		client := home.Connect(t)
		server.On("[job]", model.Text(""))
		client.Turn(t, client.NewSession(t), "[job]")
		w.until("the failure", func(tr *tracker) bool { return len(w.active()) == 1 && !tr.judge.Busy() })

		answer := make(chan struct{})
		server.On("[job]", model.After(answer, model.Text("Back.")))
		retry(catalog.TurnRetried)
		w.until("the new turn", func(tr *tracker) bool { return tr.judge.Waiting().WaitingOn == report.WaitingOnModel })
		retry(catalog.TurnRetryBusy)
		close(answer)
		w.until("the recovery", func(*tracker) bool { return len(w.active()) == 0 })

		requests := server.Requests("[job]")
		if count := strings.Count(string(requests[len(requests)-1].Body), string(catalog.TurnRetryPrompt)); count != 1 {
			t.Errorf("the model got the retry's sentence %d times", count)
		}
	})
}
