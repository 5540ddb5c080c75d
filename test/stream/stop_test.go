package stream_test

import (
	"syscall"
	"testing"

	"github.com/clawguest/clawguest/report"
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

func TestAStopLeavesNoWarningOfARetry(t *testing.T) {
	s := player(t)
	s.Write("retry", s.Read("begin")+`{"type":"system","subtype":"api_retry","attempt":1,"error_status":529}`+"\n")
	s.Do("run", "--log", "log", "--", "sh", "-c", "cat retry; kill $PPID; exec sleep 1000")
	if doc := s.Expect(sandbox.Is(report.StatusStopped, "")); sandbox.Warns("model_retrying")(doc) {
		t.Errorf("the warnings are %+v", doc.Warnings)
	}
}

func TestWhatAnAgentPrintsAsItIsStoppedIsNoFailure(t *testing.T) {
	s := player(t, "401")
	run := s.Start("run", "--", "sh", "-c", "trap 'cat 401; exit 1' TERM; cat begin; sleep 1000 & wait")
	s.Await(inTurn)
	run.Signal(syscall.SIGTERM).Wait().Want(1)
	s.Expect(sandbox.Is(report.StatusStopped, ""))
	s.ExpectRaised()
}
