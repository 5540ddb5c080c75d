//go:build real && compat

package turnwatch

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/clawguest/clawguest/agent/turns"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv/gateway"
	"github.com/clawguest/clawguest/testenv/gateway/scenario"
	"github.com/clawguest/clawguest/testenv/model"
)

// TestScenariosOnEachRelease plays every scenario on each release, and prints how many were judged right and how soon.
func TestScenariosOnEachRelease(t *testing.T) {
	table := "| Release | Scenarios judged right | From a failed call to its warning: median, longest |\n|---|---|---|\n"
	for _, version := range gateway.Versions(gateway.Compat()...) {
		t.Run(version, func(t *testing.T) {
			names := strings.Fields(*only)
			if *noGuard && len(names) == 0 {
				for _, tp := range loadAll(t, gateway.Supported()[0]+unguarded) {
					names = append(names, tp.name)
				}
			}
			scenarios := scenario.All()
			if len(names) > 0 {
				scenarios = scenario.Named(names...)
			}
			p := perform(t, gateway.Find(t, version), !*noGuard, scenarios)
			delays := "none failed"
			slices.Sort(p.shownAfter)
			if len(p.shownAfter) > 0 {
				delays = fmt.Sprintf("%d ms, %d ms", p.shownAfter[len(p.shownAfter)/2].Milliseconds(), slices.Max(p.shownAfter).Milliseconds())
			}
			table += fmt.Sprintf("| %s | %d of %d | %s |\n", version, p.right, len(p.takes), delays)
			if len(names) == 0 {
				p.backgroundRuns()
			}
		})
	}
	fmt.Print(table)
}

var turnsEach = flag.Uint64("turns", 3, "how many turns TestGeneratedTurnsOnEachRelease plays on each release, healthy and with a fault")

func TestGeneratedTurnsOnEachRelease(t *testing.T) {
	seed := uint64(0)
	for _, version := range gateway.Versions(gateway.Compat()...) {
		var scenarios []scenario.Scenario
		for range *turnsEach {
			seed++
			healthy, faulty := scenario.Generate(seed, version)
			scenarios = append(scenarios, healthy, faulty)
		}
		t.Run(version, func(t *testing.T) { perform(t, gateway.Find(t, version), true, scenarios) })
	}
}

func TestATurnThatHangsInACompactionStaysShown(t *testing.T) {
	stage := scenario.NewStage(t, gateway.Find(t, "2026.7.35"))
	stateDir := stage.Guard(t)
	stage.Model.On("[full]", model.Exec("true"), model.ContextOverflow())
	stage.Model.OnAside(model.Silence())
	stage.Start(t)
	w, client := watch(t, stage.Home, stateDir), stage.Connect(t)
	w.update(func(tr *tracker, _ time.Time) { tr.stallAfter = 10 * time.Second })
	client.Send(t, client.NewSession(t), "[full] Go.")
	compacts := func(tr *tracker) bool {
		return tr.judge.Latest(func(turn *turns.Turn) bool { return tr.runs[turn].compacted }) != nil
	}
	w.until("a stall in the compaction", func(tr *tracker) bool { return compacts(tr) && len(w.active()) > 0 })
	stuck := w.active()[0]

	good := client.NewSession(t)
	client.Turn(t, good, "[healthy] Go.")
	w.until("the good turn's verdict", func(tr *tracker) bool {
		return tr.judge.Latest(func(turn *turns.Turn) bool { return turn.Session().Subject == tr.subjectOf(good) && !turn.Pending() }) != nil
	})
	if !slices.ContainsFunc(w.active(), func(f report.Failure) bool { return f.Subject == stuck.Subject }) {
		t.Errorf("the new session's turn has cleared %+v", stuck)
	}
}
