//go:build real

package turnwatch

import (
	"context"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/clawguest/clawguest/internal/reporting/catalog"
	"github.com/clawguest/clawguest/internal/turns"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/gateway"
	"github.com/clawguest/clawguest/testenv/gateway/scenario"
	"github.com/clawguest/clawguest/testenv/model"
)

var (
	record = flag.Bool("record", false, "replace the recordings in testdata")
	only   = flag.String("scenarios", "", "the names of the scenarios to play, with spaces between (default all)")
)

// watched is a running watcher, and all that it has reported.
type watched struct {
	*Watcher
	t       *testing.T
	mu      sync.Mutex
	reports []report.Report
}

func watch(t *testing.T, home *gateway.Home) *watched {
	w := &watched{t: t}
	getenv := func(name string) string { return map[string]string{"HOME": home.Dir}[name] }
	w.Watcher = NewWatcher(Options{Endpoint: FromConfig(getenv, nil), StateDir: t.TempDir(), Emit: func(r report.Report) {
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

func (w *watched) inForce() []report.Failure {
	var fold report.Fold
	for _, r := range w.all() {
		fold.Apply(r)
	}
	return fold.Document("", report.Presence{}).Conditions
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

func TestRealScenarios(t *testing.T) {
	gateway.EachRelease(t, func(t *testing.T, release gateway.Release) {
		stage := scenario.NewStage(t, release)
		stage.Start(t)
		w, client := watch(t, stage.Home), stage.Connect(t)
		takes := scenario.Cast(t, client, strings.Fields(*only)...)
		if release.Version == gateway.Supported()[0] && !*record {
			// These block that gateway for minutes. Both are recorded, and the drill plays the first.
			takes = slices.DeleteFunc(takes, func(take *scenario.Take) bool { return take.Name == "context-overflow" || take.Name == "unknown-model" })
		}

		// Side by side, which also shows that turns do not mix.
		var playing sync.WaitGroup
		seats := make(chan struct{}, 3)
		for _, take := range takes {
			seats <- struct{}{}
			playing.Go(func() {
				defer func() { <-seats }()
				stage.Play(t, client, take)
			})
		}
		playing.Wait()
		if *record {
			time.Sleep(quietPeriod) // for events that follow the end
			for _, take := range takes {
				stage.Save(t, recordingPath(release.Version, take.Name), take, client.Events())
			}
		}
		for _, take := range takes {
			subject := w.store.Subject(take.Session)
			w.until("the verdict on "+take.Name, func(tr *tracker) bool {
				return tr.latestIn(subject, (*turns.Turn).Pending) == nil
			})
			failedBefore := t.Failed()
			if expectScenario(t, take.Name, said(w.all(), subject)); t.Failed() && !failedBefore {
				path := filepath.Join(t.TempDir(), "events")
				stage.Save(t, path, take, client.Events())
				events, _ := os.ReadFile(path)
				t.Logf("its events were:\n%s", events)
			}
		}
	})
}

func TestRealRetryAndReconnect(t *testing.T) {
	gateway.EachRelease(t, func(t *testing.T, release gateway.Release) {
		server := model.Start(t)
		home := gateway.NewHome(t, release, server.URL())
		process := home.Start(t)
		w := watch(t, home)
		retry := func(want catalog.Phrase) {
			t.Helper()
			if done, message := w.Retry(t.Context()); done != (want == catalog.TurnRetried) || message != want.Fill(catalog.Facts{Name: "model_error"}) {
				t.Fatalf("retry says %v %q, want %q", done, message, want)
			}
		}
		retry(catalog.TurnRetryNeedless)

		process.Kill()
		w.until("a warning", func(*tracker) bool { return w.warning != "" })
		home.Set(t, "gateway.auth.password", "another-password-0000")
		home.Start(t)
		w.until("a new connection", func(tr *tracker) bool { return tr.poll.answered && w.warning == "" })

		client := home.Connect(t)
		server.On("[job]", model.Text(""))
		client.Turn(t, client.NewSession(t), "[job]")
		w.until("the failure", func(tr *tracker) bool { return len(w.inForce()) == 1 && !tr.judge.Busy() })

		answer := make(chan struct{})
		server.On("[job]", model.After(answer, model.Text("Back.")))
		retry(catalog.TurnRetried)
		w.until("the new turn", func(tr *tracker) bool { return tr.judge.Waiting().WaitingOn == report.WaitingOnModel })
		retry(catalog.TurnRetryBusy)
		close(answer)
		w.until("the recovery", func(*tracker) bool { return len(w.inForce()) == 0 })

		requests := server.Requests("[job]")
		if count := strings.Count(string(requests[len(requests)-1].Body), string(catalog.TurnRetryPrompt)); count != 1 {
			t.Errorf("the model got the retry's sentence %d times", count)
		}
	})
}
