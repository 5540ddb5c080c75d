//go:build real

package turnwatch

import (
	"cmp"
	"encoding/json"
	"flag"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/clawguest/clawguest/agent/openclaw/callfeed"
	"github.com/clawguest/clawguest/agent/turns"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/gateway"
	"github.com/clawguest/clawguest/testenv/gateway/scenario"
	"github.com/clawguest/clawguest/testenv/model"
)

var (
	record  = flag.Bool("record", false, "replace the recordings in testdata")
	noGuard = flag.Bool("unguarded", false, "play without the guard plugin, and only the scenarios that were recorded so")
	only    = flag.String("scenarios", "", "the names of the scenarios to play, with spaces between (default all)")
)

// performance is a gateway that has played scenarios, and how they were judged.
type performance struct {
	*watched
	stage  *scenario.Stage
	client *gateway.Client
	takes  []*scenario.Take
	right  int
	// shownAfter has, for each turn with a failed call, the time from that to its warning.
	shownAfter []time.Duration
}

// perform plays the scenarios on a new gateway, and checks each verdict.
func perform(t *testing.T, release gateway.Release, guarded bool, scenarios []scenario.Scenario) *performance {
	stage, stateDir := scenario.NewStage(t, release, scenarios...), t.TempDir()
	if guarded {
		stateDir = stage.Guard(t)
	}
	stage.Start(t)
	records := func() []callfeed.Record { return nil }
	if guarded {
		records = collectRecords(t, stateDir)
	}
	p := &performance{watched: watch(t, stage.Home, stateDir), stage: stage, client: stage.Connect(t)}
	p.until("the plugin's feed", func(tr *tracker) bool { return tr.calls.connected == guarded })
	p.takes = slices.DeleteFunc(scenario.Cast(t, p.client, scenarios), func(take *scenario.Take) bool { return !take.Fits(release.Version) })

	if *record {
		// Deferred, so that a run that ends early keeps what it has played.
		defer p.save(release.Version+map[bool]string{false: unguarded}[guarded], records)
	}
	var playing sync.WaitGroup
	seats := make(chan struct{}, scenario.SideBySide)
	for _, take := range p.takes {
		take.Noticed = func() bool { return len(p.said(take.Session)) > 0 }
		seats <- struct{}{}
		playing.Go(func() {
			defer func() { <-seats }()
			stage.Play(t, p.client, take)
		})
	}
	playing.Wait()
	p.until("the verdicts", func(tr *tracker) bool { return !tr.judge.Busy() })

	for _, take := range p.takes {
		if expectScenario(t, release.Version, cmp.Or(take.Like, take.Name), p.said(take.Session)) {
			p.right++
		} else if !*record {
			entries, _ := json.Marshal(stage.Record(t, take, p.client.Events(), records()).Entries)
			t.Logf("the events of %s were %s", take.Name, entries)
		}
		p.timeWarning(take.Session, records())
	}
	return p
}

func (p *performance) save(name string, records func() []callfeed.Record) {
	var recordings []scenario.Recording
	for _, take := range p.takes {
		if !take.Idle.IsZero() {
			recordings = append(recordings, p.stage.Record(p.t, take, p.client.Events(), records()))
		}
	}
	scenario.Save(p.t, recordingPath(name), recordings)
}

func (w *watched) said(session string) []string { return said(w.all(), w.tracker.subjectOf(session)) }

func (p *performance) timeWarning(session string, records []callfeed.Record) {
	reports := p.all()
	failed := slices.IndexFunc(records, func(r callfeed.Record) bool { return r.Session == callfeed.Digest(session) && r.Failures > 0 })
	warned := slices.IndexFunc(reports, func(r report.Report) bool {
		return r.Kind == report.KindWarning && r.Warning.Subject == p.tracker.subjectOf(session)
	})
	if failed >= 0 && warned >= 0 {
		p.shownAfter = append(p.shownAfter, reports[warned].At.Sub(time.UnixMilli(records[failed].AtMS)))
	}
}

// collectRecords reads the plugin's feed beside the watcher, and returns a function that gives all of it so far.
func collectRecords(t *testing.T, stateDir string) func() []callfeed.Record {
	var conn net.Conn
	testenv.Eventually(t, func() (err error) {
		conn, err = callfeed.Dial(t.Context(), stateDir)
		return err
	})
	t.Cleanup(func() { conn.Close() })
	var mu sync.Mutex
	var records []callfeed.Record
	go func() {
		_ = callfeed.Read(conn, func() {}, func(record callfeed.Record) {
			mu.Lock()
			defer mu.Unlock()
			records = append(records, record)
		})
	}()
	return func() []callfeed.Record {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(records)
	}
}

// backgroundRuns has a real cron job succeed and a real sub-agent fail, while the scenarios' failures are active.
func (p *performance) backgroundRuns() {
	t := p.t
	judged := func(what string, match func(turns.Session) bool) {
		p.until(what, func(tr *tracker) bool {
			return tr.judge.Latest(func(t *turns.Turn) bool { return match(t.Session()) }) != nil && !tr.judge.Busy()
		})
	}
	before := p.active()
	var job struct{ ID string }
	testenv.Must(t, p.client.Call("cron.add", map[string]any{
		"name": "check", "schedule": map[string]any{"kind": "every", "everyMs": 24 * time.Hour.Milliseconds()}, "sessionTarget": "isolated",
		"wakeMode": "next-heartbeat", "payload": map[string]any{"kind": "agentTurn", "message": "Check."}, "delivery": map[string]any{"mode": "none"},
	}, &job))
	testenv.Must(t, p.client.Call("cron.run", map[string]any{"id": job.ID, "mode": "force"}, nil))
	judged("the cron job", func(s turns.Session) bool { return s.Background })
	if after := p.active(); len(after) != len(before) {
		t.Errorf("a cron job left %d of %d failures active", len(after), len(before))
	}

	subAgentFailed := func(f report.Failure) bool { return strings.HasPrefix(f.Subject, turns.SubAgentSubject("")) }
	p.stage.Model.On("[child]", model.HTTPError(http.StatusBadRequest))
	p.stage.Model.On("[parent]", model.CallByCatalog("sessions_spawn", map[string]any{"task": "[child] Go."}), model.Text("Delegated."))
	p.stage.Model.On("[afterwards]", model.Text("Done alone."))
	parent := p.client.NewSession(t)
	p.client.Turn(t, parent, "[parent] Go.")
	judged("the sub-agent's failure", func(turns.Session) bool {
		return slices.ContainsFunc(p.all(), func(r report.Report) bool { return r.Failure != nil && subAgentFailed(*r.Failure) })
	})
	// The notice of the failure quotes the sub-agent's task, and may join the next prompt.
	p.stage.Model.On("[child]", model.Text("Done alone."))
	p.client.Turn(t, parent, "[afterwards] Go.")
	p.until("the parent's turn to clear it", func(*tracker) bool { return !slices.ContainsFunc(p.active(), subAgentFailed) })
}
