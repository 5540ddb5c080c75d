package stream_test

import (
	"strings"
	"syscall"
	"testing"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

// A reader may stop the guest as soon as it has seen a turn end. Here the agent does so itself, which is sooner still.
func TestAStopLosesNothingThatWasPrintedBeforeIt(t *testing.T) {
	const wrappersError = `{"method":"turn/started","params":{"threadId":"a","turn":{"id":"b"}}}
{"method":"error","params":{"threadId":"a","willRetry":false,"error":{"message":"no","codexErrorInfo":null}}}
`
	for name, c := range map[string]struct {
		output, then string
		want         report.Class
	}{
		"a failed turn":                  {"401", "exec sleep 1000", report.ModelAuth},
		"a failed turn, and an exit":     {"401", "exit 1", report.ModelAuth},
		"an error whose verdict is held": {"error", "exec sleep 1000", report.ModelError},
	} {
		for sink, flags := range map[string]string{"a pipe": "", "a log": "--log log"} {
			t.Run(name+" in "+sink, func(t *testing.T) {
				s := player(t, "401")
				s.Write("error", wrappersError)
				s.Shell(`"$CLAWGUEST" run ` + flags + ` -- sh -c 'cat ` + c.output + `; kill $PPID; ` + c.then + `'`).Wait()
				if doc := s.Status(); doc.LastFailure == nil || doc.LastFailure.Class != c.want {
					t.Errorf("the last failure is %+v, want %s", doc.LastFailure, c.want)
				}
			})
		}
	}
}

func TestASIGTERMIsAFailureOnlyIfItCostsATurn(t *testing.T) {
	const sleeps = "; echo >up; sleep 1000 & wait"
	for name, c := range map[string]struct {
		flags, script string
		code          int
		want          report.Class
	}{
		"in a turn":                         {"", "cat begin" + sleeps, 143, report.Terminated},
		"in a turn, with an exit code of 0": {"", "trap 'exit 0' TERM; cat begin" + sleeps, 0, report.Terminated},
		"in a turn that is then finished":   {"", "trap 'tail -n +2 healthy; exit 0' TERM; cat begin" + sleeps, 0, ""},
		"between turns":                     {"", "cat healthy" + sleeps, 143, ""},
		"to a plain command":                {"", "true" + sleeps, 143, ""},
		"to a command that is one turn":     {"--stall-after 1h", "true" + sleeps, 143, report.Terminated},
	} {
		t.Run(name, func(t *testing.T) {
			s := player(t)
			run := s.Start(append(strings.Fields("run --termination-log cause "+c.flags), "--", "sh", "-c", c.script)...)
			s.AwaitFile("up", "\n")
			s.Await(sandbox.Running)
			run.Signal(syscall.SIGTERM).Wait().Want(c.code)
			doc := s.Expect(sandbox.Is(report.StatusStopped, c.want))
			class, reason, _ := catalog.ParseTermination(s.Read("cause"))
			if doc.Run.StopSignal != "SIGTERM" || class != c.want || (reason == "in_turn") != (c.want != "") {
				t.Errorf("the run is %+v, and the termination log has %q", doc.Run, s.Read("cause"))
			}
		})
	}
}

func TestAStopThatTheOperatorAsksForIsNoFailureInATurn(t *testing.T) {
	s := player(t)
	run := s.Start("run", "--", "sh", "-c", "cat begin; exec sleep 1000")
	s.Await(inTurn)
	s.Do("stop").Want(0)
	run.Wait()
	if doc := s.Expect(sandbox.Is(report.StatusStopped, "")); doc.Run.StopSignal != "" {
		t.Errorf("the run is %+v", doc.Run)
	}
}

func TestAStopLeavesNoWarningOfARetry(t *testing.T) {
	s := player(t)
	s.Write("retry", s.Read("begin")+`{"type":"system","subtype":"api_retry","attempt":1,"error_status":529}`+"\n")
	s.Do("run", "--log", "log", "--", "sh", "-c", "cat retry; kill $PPID; exec sleep 1000")
	if doc := s.Expect(sandbox.Is(report.StatusStopped, report.Terminated)); sandbox.Warns("model_retrying")(doc) {
		t.Errorf("the warnings are %+v", doc.Warnings)
	}
}

func TestWhatAnAgentPrintsAsItIsStoppedIsNotTheCause(t *testing.T) {
	s := player(t, "401")
	run := s.Start("run", "--", "sh", "-c", "trap 'cat 401; exit 1' TERM; cat begin; sleep 1000 & wait")
	s.Await(inTurn)
	run.Signal(syscall.SIGTERM).Wait().Want(1)
	s.Expect(sandbox.Is(report.StatusStopped, report.Terminated))
	s.ExpectRaised(report.Terminated)
}
