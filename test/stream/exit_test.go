package stream_test

import (
	"testing"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

func TestAOneShotAgentWhoseTurnWasAbortedDidNotFinish(t *testing.T) {
	s := player(t)
	s.Write("aborted", s.Read("begin")+`{"type":"result","terminal_reason":"aborted_streaming"}`+"\n")
	s.Do("run", "--", "cat", "aborted").Want(0)
	if failure := s.Expect(sandbox.Is(report.StatusStopped, report.Exited)).Failure; failure.Reason != "mid_turn" {
		t.Errorf("the failure is %+v", failure)
	}
}

// It may have read a prompt, which a new process would never answer.
func TestALongLivedAgentThatDiesBeforeItsFirstTurnIsNotRestarted(t *testing.T) {
	s := player(t)
	claude := s.Write("claude", "#!/bin/sh\nexit 3\n")
	s.Do("run", "--stdin", "--restart", "on-failure", "--restart-delay", "0s", "--", claude, "--input-format", "stream-json", "--output-format", "stream-json").Want(3)
	if doc := s.Expect(sandbox.Is(report.StatusStopped, report.Exited)); doc.Processes[0].Restarts != 0 {
		t.Errorf("the status is %+v", doc)
	}
}
