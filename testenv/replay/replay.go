// Package replay feeds lines to a stream's tracker with a made-up clock, for the tests of stream formats.
package replay

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/clawguest/clawguest/agent/formats"
	"github.com/clawguest/clawguest/agent/stream"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv/cli"
)

// Stall is how long a turn may make no progress.
const Stall = time.Minute

// Replay is a tracker, its clock, and the reports that it has made.
type Replay struct {
	*stream.Tracker
	Clock   time.Time
	reports []report.Report
}

// New returns a replay that knows the product's formats, and any others that are given.
func New(others ...stream.Format) *Replay {
	clock := time.Unix(1_800_000_000, 0)
	return &Replay{Tracker: stream.NewTracker(append(formats.All(), others...), clock), Clock: clock}
}

// Print passes lines to stdout, a millisecond apart.
func (r *Replay) Print(lines ...string) *Replay {
	for _, line := range lines {
		r.Clock = r.Clock.Add(time.Millisecond)
		r.ReadStdout([]byte(line+"\n"), r.Clock)
	}
	return r
}

// Converse plays lines of both directions, a millisecond apart. One that starts with "> " goes to
// stdin, and one that starts with "< " to stdout.
func (r *Replay) Converse(lines ...string) *Replay {
	for _, line := range lines {
		if input, isInput := strings.CutPrefix(line, "> "); isInput {
			r.Clock = r.Clock.Add(time.Millisecond)
			r.ReadStdin([]byte(input+"\n"), r.Clock)
		} else {
			r.Print(strings.TrimPrefix(line, "< "))
		}
	}
	return r
}

// Wait moves the clock on.
func (r *Replay) Wait(d time.Duration) *Replay {
	r.Clock = r.Clock.Add(d)
	r.Advance(r.Clock, Stall)
	return r
}

// Reports returns every report so far.
func (r *Replay) Reports() []report.Report {
	r.reports = append(r.reports, r.TakeReports()...)
	return r.reports
}

// Status returns the status that the reports lead to.
func (r *Replay) Status() report.Document {
	var fold report.Fold
	fold.Apply(report.Report{Kind: report.KindRunStarted})
	for _, next := range r.Reports() {
		fold.Apply(next)
	}
	return fold.Document("", report.Presence{Alive: true})
}

// Expect checks the highest active failure, written as in a [cli.Scenario].
func (r *Replay) Expect(t *testing.T, want string) *Replay {
	t.Helper()
	if got := r.Status().Failure; !cli.Matches(got, want) {
		t.Errorf("the failure is %+v, want %q", got, want)
	}
	return r
}

// Case is what one release of a program printed in one scenario.
type Case struct {
	Release   cli.Release
	Form      cli.Form
	Scenario  cli.Scenario
	Recording cli.Recording
}

// EachRecording runs a subtest for each recording of a program.
func EachRecording(t *testing.T, program string, test func(*testing.T, Case)) {
	releases := slices.DeleteFunc(slices.Concat(cli.Newest(), cli.Older()), func(r cli.Release) bool { return r.Program != program })
	if len(releases) == 0 {
		t.Fatalf("there is no release of %s", program)
	}
	for _, release := range releases {
		for _, form := range release.Forms() {
			recordings := cli.LoadRecordings(t, release, form)
			for _, scenario := range cli.Scenarios(form) {
				if scenario.LiveOnly {
					continue
				}
				t.Run(release.String()+"_"+form.Name+"_"+scenario.Name, func(t *testing.T) {
					if recordings[scenario.Name].Stdout == "" {
						t.Fatal("there is no recording; run TestScenariosOnEachRelease in test/stream with -record")
					}
					test(t, Case{release, form, scenario, recordings[scenario.Name]})
				})
			}
		}
	}
}

// CheckVerdict plays a recording in pieces of several sizes, with stderr before or after all of
// stdout, and checks that it raises the scenario's failure and no other.
func CheckVerdict(t *testing.T, c Case) {
	random, want := rand.New(rand.NewPCG(1, 2)), c.Scenario.Outcome(c.Release)
	for _, largest := range []int{30, 300, 1 << 20} {
		r, stderrFirst := New(), largest == 300
		if stderrFirst {
			r.ReadStderr([]byte(c.Recording.Stderr), r.Clock)
		}
		for rest := []byte(c.Recording.Stdout); len(rest) > 0; {
			n := min(len(rest), 1+random.IntN(largest))
			r.ReadStdout(rest[:n], r.Clock)
			rest = rest[n:]
		}
		if !stderrFirst {
			r.ReadStderr([]byte(c.Recording.Stderr), r.Clock)
		}
		r.Wait(time.Hour).Expect(t, want).EndOutput(r.Clock)
		if ended := r.OpenTurns() == 0; ended != c.Scenario.Ends(c.Release) {
			t.Errorf("the turn has ended: %t", ended)
		}
		for _, raised := range r.Reports() {
			// Denials that are read after the turn's end leave it incomplete, until they have made a loop.
			if f := raised.Failure; f != nil && (stderrFirst || !cli.Matches(f, "turn_incomplete/denied")) && !c.Scenario.MayRaise(f, c.Release) {
				t.Errorf("%+v was raised", f)
			}
		}
	}
}

// CheckCommands checks what the formats make of command lines. Each is described by the agent's
// name, followed by "events", "streamed" and "long-lived" where they hold.
func CheckCommands(t *testing.T, descriptions map[string]string) {
	t.Helper()
	for command, want := range descriptions {
		found := stream.ParseCommand(formats.All(), strings.Fields(command))
		got := found.Name
		if found.Events {
			got += " events"
		}
		if found.LongLived {
			got += " long-lived"
		}
		if strings.TrimSpace(got) != want {
			t.Errorf("%s is %q, want %q", command, got, want)
		}
	}
}
