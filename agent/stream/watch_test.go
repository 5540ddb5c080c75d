package stream_test

import (
	"testing"
	"time"

	"github.com/clawguest/clawguest/agent"
	"github.com/clawguest/clawguest/agent/command"
	"github.com/clawguest/clawguest/agent/stream"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/wrapper/finder"
)

// watched returns a one-shot toy agent that reads stdin, with a stall of a minute, and the fold of its reports.
func watched(t *testing.T) (*stream.Agent, func() report.Document) {
	var fold report.Fold
	host := agent.Host{StateDir: t.TempDir(), StallAfter: time.Minute, Emit: fold.Apply, ShowTurn: func(*report.Turn) {}}
	a := stream.New(command.Agent{Command: []string{"toy", "--events"}}, stream.Options{Formats: []stream.Format{toyFormat{}}, Stdin: true}, host)
	return a, func() report.Document { return fold.Document("", report.Presence{}) }
}

func TestAPauseOfTheSandboxIsNoStall(t *testing.T) {
	a, status := watched(t)
	a.Stdout([]byte(toy("begin", "a") + "\n"))
	check, now := a.Checker(), time.Now()
	check(now)
	now = now.Add(time.Hour)
	for range 10 {
		check(now)
		now = now.Add(5 * time.Second)
	}
	if failure := status().Failure; failure != nil {
		t.Fatalf("a pause and 45 s of silence give %+v", failure)
	}
	for range 4 {
		check(now)
		now = now.Add(5 * time.Second)
	}
	if failure := status().Failure; failure == nil || failure.Class != report.TurnStalled {
		t.Errorf("a pause and 65 s of silence give %+v", failure)
	}
}

func TestATurnThatBrokeOffWaitsLongerOnlyIfItsAgentHasEnded(t *testing.T) {
	for _, ended := range []*finder.Process{nil, {}} {
		a, status := watched(t)
		a.Editor(func() *finder.Process { return ended })
		check, before := a.Checker(), time.Now()
		a.Stdout([]byte(toy("begin", "a") + "\n" + toy("broke", "a") + "\n"))
		after := time.Now()
		if ended == nil {
			check(after.Add(time.Second))
		} else {
			check(before.Add(4 * time.Second))
			if failure := status().Failure; failure != nil {
				t.Errorf("while the agent's end is being judged, the failure is %+v", failure)
			}
			check(after.Add(5 * time.Second))
		}
		if failure := status().Failure; failure == nil || failure.Class != report.ModelError {
			t.Errorf("with an agent that has ended (%t), the failure is %+v", ended != nil, failure)
		}
	}
}
