//go:build real

package stream_test

import (
	"flag"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv/cli"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

var record = flag.Bool("record", false, "have TestScenariosOnEachRelease replace the recordings that agent/stream replays")

// rig is a real program in a sandbox that reports to a real hub.
type rig struct {
	*cli.Agent
	hub *sandbox.Hub
	id  string
}

var guests atomic.Int64

func newRig(t *testing.T, hub *sandbox.Hub, release cli.Release, form cli.Form, wrapped bool) rig {
	r := rig{cli.New(sandbox.New(t), release, form), hub, fmt.Sprint("guest-", guests.Add(1))}
	r.Wrapped = wrapped
	hub.EnrolPatiently(r.Sandbox, "grpc", r.id)
	return r
}

func (r rig) atHub(want sandbox.Condition) report.Document {
	r.T.Helper()
	return r.hub.Await(r.T, r.id, want)
}

// eachForm runs test for each release in both its forms, alone and beneath a wrapper, side by side.
func eachForm(t *testing.T, releases []cli.Release, test func(*testing.T, rig)) {
	hub := sandbox.StartHub(t)
	for _, release := range releases {
		for _, form := range release.Forms() {
			for _, wrapped := range []bool{false, true} {
				t.Run(name(release, form, wrapped), func(t *testing.T) {
					t.Parallel()
					test(t, newRig(t, hub, release, form, wrapped))
				})
			}
		}
	}
}

func name(release cli.Release, form cli.Form, wrapped bool) string {
	return release.String() + "_" + form.Name + map[bool]string{true: "_wrapped"}[wrapped]
}

// In CI each scenario is played in each form once: alone in one of a program's forms, and wrapped in the other.
func TestScenarios(t *testing.T) {
	playAll(t, cli.Newest(), func(scenario cli.Scenario, place int, wrapped bool) bool {
		return !scenario.ReplayedInCI && wrapped == (place%2 == 1)
	})
}

func playAll(t *testing.T, releases []cli.Release, chosen func(scenario cli.Scenario, place int, wrapped bool) bool) {
	hub := sandbox.StartHub(t)
	for _, release := range releases {
		for j, form := range release.Forms() {
			var mu sync.Mutex
			recordings, scenarios := cli.Recordings{}, cli.Scenarios(form)
			t.Cleanup(func() {
				if *record && len(recordings) > 0 {
					recordings.Save(t, release, form)
				}
			})
			for i, scenario := range scenarios {
				for _, wrapped := range []bool{false, true} {
					if !chosen(scenario, i+j, wrapped) {
						continue
					}
					t.Run(name(release, form, wrapped)+"_"+scenario.Name, func(t *testing.T) {
						t.Parallel()
						// A script may keep its place, so each play needs its own.
						recording := play(t, newRig(t, hub, release, form, wrapped), cli.Scenarios(form)[i])
						mu.Lock()
						defer mu.Unlock()
						if !scenario.LiveOnly {
							recordings[scenario.Name] = recording
						}
					})
				}
			}
		}
	}
}

func play(t *testing.T, r rig, scenario cli.Scenario) cli.Recording {
	want := scenario.Outcome(r.Release)
	inForce := func(doc report.Document) bool { return cli.Matches(doc.Failure, want) }
	if !scenario.Ends(r.Release) {
		session := scenario.Play(r.Agent, "--stall-after", "1s")
		// On a busy machine so short a clock may run out before the first retry, which the turn then shows.
		retrying := func(doc report.Document) bool {
			return doc.Failure != nil && doc.Turn != nil && cli.Matches(&report.Failure{Class: doc.Turn.Class, Reason: doc.Turn.Reason}, want)
		}
		if doc := r.atHub(func(doc report.Document) bool { return inForce(doc) || retrying(doc) }); doc.Status != report.StatusDegraded || !session.Run.Alive() {
			t.Errorf("the status is %s, want a living agent that is degraded", doc.Status)
		}
		if len(scenario.Script) > 0 {
			session.AwaitRequests(max(scenario.Requests, 1))
		}
		return session.Record()
	}

	session := scenario.Play(r.Agent, "--termination-log", r.Path("termination"))
	session.AwaitTurns(1 + scenario.MoreEndings[r.Form])
	recording := session.Record()
	if r.Form.OneShot && !r.Wrapped {
		expectStop(t, r, session, scenario)
	} else {
		r.atHub(func(doc report.Document) bool {
			return inForce(doc) && doc.Ready() && doc.Turn == nil && doc.Run.AgentName != ""
		})
		session.Run.Signal(syscall.SIGTERM).Wait()
	}

	doc := r.atHub(func(doc report.Document) bool { return doc.Run != nil && doc.Run.ExitCode != nil })
	program := map[string]string{cli.Claude: "claude-code", cli.Codex: "codex"}[r.Release.Program]
	if run := doc.Run; run.AgentKind != "stream" || run.AgentName != program || run.AgentVersion != r.Release.Version || sandbox.Warns("model_retrying")(doc) {
		t.Errorf("the run is %+v, with the warnings %+v", run, doc.Warnings)
	}
	fellBack, passed, warned := false, scenario.Passing == "", scenario.Warning == ""
	for _, stored := range r.hub.Reports(t, r.id) {
		fellBack = fellBack || stored.Notice != nil && stored.Notice.Code == "model_fallback"
		passed = passed || cli.Matches(stored.Failure, scenario.Passing)
		warned = warned || stored.Kind == report.KindWarning && stored.Warning.Code == scenario.Warning
		if f := stored.Failure; f != nil && !scenario.MayRaise(f, r.Release) && !cli.Matches(f, "exited/turn_failed") {
			t.Errorf("the hub was also told of %+v", f)
		}
	}
	if !passed || !warned {
		t.Errorf("the hub was not told of %s%s", scenario.Passing, scenario.Warning)
	}
	if fellBack != (scenario.Name == "fallback") {
		t.Errorf("a fallback is said to have answered: %t", fellBack)
	}
	return recording
}

// expectStop checks that a one-shot agent stops with its turn's outcome.
func expectStop(t *testing.T, r rig, session *cli.Session, scenario cli.Scenario) {
	want := scenario.Outcome(r.Release)
	// The programs count a loop, an incomplete turn, an empty reply and a sub-agent's failure as a success.
	agentsCode, waitsCode := 1, 1
	ofSubAgent := scenario.MoreEndings[r.Form] > 0
	if want == "" || strings.HasPrefix(want, "tool_") || strings.HasPrefix(want, "turn_incomplete") || want == "model_error/empty_reply" || ofSubAgent {
		agentsCode = 0
	}
	if want == "" {
		waitsCode = 0
	}
	session.Run.Wait().Want(agentsCode)
	r.Do("wait").Want(waitsCode)
	doc := r.atHub(func(doc report.Document) bool { return doc.Terminal })
	if doc.Status != report.StatusStopped || !cli.Matches(doc.Failure, want) || scenario.Passing == "" && !cli.Matches(doc.LastFailure, want) {
		t.Errorf("the status is %s with %+v, want stopped with %q", doc.Status, doc.Failure, want)
	}
	wantClass, _, _ := strings.Cut(want, "/")
	if class, _, _ := strings.Cut(r.Read("termination"), ":"); class != wantClass {
		t.Errorf("the termination log has %q, want %q", r.Read("termination"), wantClass)
	}
}
