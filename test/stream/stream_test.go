// Package stream_test runs agents that print their turns as JSON lines under the built guest. The
// real tests use Claude Code and Codex. The others use a script that prints what those were recorded to.
package stream_test

import (
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/cli"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

// player is a sandbox that has the recordings of one form of Claude Code as files, and in
// the files begin and end, the first and last lines of a good turn.
func player(t *testing.T, scenarios ...string) *sandbox.Sandbox {
	t.Parallel()
	s := sandbox.New(t)
	recordings := cli.LoadRecordings(t, cli.Newest()[0], cli.ClaudeLongLived)
	for _, name := range append(scenarios, "healthy") {
		s.Write(name, recordings[name].Stdout)
	}
	lines := slices.Collect(strings.Lines(s.Read("healthy")))
	s.Write("begin", lines[0])
	s.Write("end", lines[len(lines)-1])
	s.DropRoot()
	return s
}

const awaitGo = "until [ -e go ]; do sleep 0.02; done; rm go"

func inTurn(doc report.Document) bool { return doc.Turn != nil }

func TestTheStreamPassesUnchangedWhateverIsInIt(t *testing.T) {
	s := player(t, "no-credit")
	huge := `{"type":"user","message":{"content":[{"type":"tool_result","content":"` + strings.Repeat("x", 8<<20) + `"}]}}`
	stream := "A wrapper's banner.\n" + s.Read("begin") + huge + "\n" + huge[:1<<20] + "\n\x00\xff\n" + `{"type":"new_kind"}` + "\n" + strings.TrimSpace(s.Read("no-credit"))
	s.Write("stream", stream)
	if result := s.Do("run", "--", "sh", "-c", "cat stream; exit 7").Want(7); result.Stdout != stream {
		t.Errorf("%d bytes came out, and %d went in", len(result.Stdout), len(stream))
	}
	failure := s.Expect(sandbox.Is(report.StatusStopped, report.ModelAuth)).Failure
	if failure.Reason != "billing" || *failure.Evidence.ExitCode != 7 || failure.Evidence.HTTPStatus != 400 {
		t.Errorf("the failure is %+v", failure)
	}
}

func TestAStreamIsJudgedThroughATerminal(t *testing.T) {
	s := player(t, "401")
	s.Do("run", "--pty", "--", "sh", "-c", "cat 401; exit 1").Want(1)
	s.Expect(sandbox.Is(report.StatusStopped, report.ModelAuth))
}

func TestOtherOutputIsAPlainCommand(t *testing.T) {
	s := player(t, "401")
	for _, args := range [][]string{
		{"--", "echo", `{"type":"result","is_error":true,"method":"error"}`},
		{"--", "sh", "-c", "seq 100; cat 401"},
		{"--", "sh", "-c", "cat 401 >&2"},
		{"--kind", "command", "--", "cat", "401"},
	} {
		s.Do(append([]string{"run"}, args...)...).Want(0)
		if doc := s.Expect(sandbox.Is(report.StatusStopped, "")); doc.Run.AgentKind != report.AgentKindCommand {
			t.Errorf("%q is of the kind %s", args, doc.Run.AgentKind)
		}
	}
	s.Do("run", "--kind", "stream", "--", "sh", "-c", "seq 100; cat 401").Want(0)
	s.Expect(sandbox.Is(report.StatusStopped, report.ModelAuth))
}

func TestAnExitInATurnIsNoCleanStop(t *testing.T) {
	s := player(t)
	s.Do("run", "--restart", "on-failure", "--", "cat", "begin").Want(0)
	if doc := s.Expect(sandbox.Is(report.StatusStopped, report.Exited)); doc.Failure.Reason != "mid_turn" || doc.Processes[0].Restarts != 0 {
		t.Errorf("the status is %+v", doc)
	}
}

func TestAStalledReaderSlowsTheAgentAndIsNotTheModelsSilence(t *testing.T) {
	s := player(t)
	reader, writer, err := os.Pipe()
	testenv.Must(t, err)
	defer reader.Close()
	// The guest reads ahead of a stalled reader. Keep-alives are no progress, so that alone cannot put off a stall.
	s.Write("flood", s.Read("begin")+strings.Repeat(`{"type":"stream_event","event":{"type":"ping"}}`+"\n", 200_000)+s.Read("end"))
	cmd := s.Exec(s.Program, "run", "--stall-after", "1s", "--", "sh", "-c", "cat flood; touch written")
	cmd.Stdout = writer
	run := s.Launch(cmd)
	writer.Close()
	s.Await(inTurn)
	s.Await(func(doc report.Document) bool {
		return doc.Failure != nil && doc.Failure.Evidence.WaitingOn == report.WaitingOnReader && doc.Turn.WaitingOn == report.WaitingOnReader
	})
	if _, err := os.Stat(s.Path("written")); err == nil {
		t.Error("the agent was not slowed")
	}
	if all, _ := io.ReadAll(reader); string(all) != s.Read("flood") {
		t.Errorf("the reader got %d bytes of %d", len(all), len(s.Read("flood")))
	}
	run.Wait().Want(0)
}

func TestAVerdictDoesNotWaitForAStalledReader(t *testing.T) {
	s := player(t, "401")
	reader, writer, err := os.Pipe()
	testenv.Must(t, err)
	defer reader.Close()
	// The reader's pipe is full from the start, so the ending stays in the agent's.
	_, err = writer.Write(make([]byte, 64<<10))
	testenv.Must(t, err)
	cmd := s.Exec(s.Program, "run", "--", "sh", "-c", "cat begin; "+awaitGo+"; cat 401; exit 1")
	cmd.Stdout = writer
	s.Launch(cmd)
	writer.Close()
	s.Await(inTurn)
	s.Write("go", "")
	s.Await(sandbox.Is(report.StatusStopped, report.ModelAuth))
}

func TestARunningToolIsNoStall(t *testing.T) {
	s := player(t)
	s.Write("call", s.Read("begin")+`{"type":"assistant","message":{"content":[{"type":"tool_use","id":"a","name":"Bash","input":{}}]}}`+"\n")
	s.Write("result", `{"type":"user","message":{"content":[{"type":"tool_result","tool_use_id":"a"}]}}`+"\n")
	// On a busy machine only two samples in a row show that the tool works, so it never sleeps, and the limit spans four.
	s.Start("run", "--stall-after", "1s", "--", "sh", "-c", "mkfifo reply; cat call; until [ -e go ]; do :; done; cat result; read -r _ <reply; cat end; exec sleep 1000")
	s.Await(inTurn)
	time.Sleep(2 * time.Second)
	s.ExpectRaised()
	s.Write("go", "")
	s.Await(sandbox.Is(report.StatusDegraded, report.TurnStalled))
	s.Shell("echo >reply").Wait().Want(0)
	s.Await(sandbox.Running)
}

func TestSidecarsStayOutOfTheStream(t *testing.T) {
	s := player(t, "401")
	// The sidecar prints first, and what it prints would be a failed turn.
	run := func(flags string, agent string) sandbox.Result {
		return s.Shell(`rm -f go; : | "$CLAWGUEST" run --linger 0s --sidecar "noise=sh -c 'cat 401; touch go; exec sleep 1000'" ` + flags + ` -- sh -c '` + awaitGo + "; " + agent + "'").Wait().Want(0)
	}
	for _, flags := range []string{"", "--stdin=false", "--kind stream", "--kind command"} {
		if result := run(flags, "cat healthy"); result.Stdout != s.Read("healthy") || !strings.Contains(result.Stderr, s.Read("401")) {
			t.Errorf("with %q, stdout is %q and stderr %q", flags, result.Stdout, result.Stderr)
		}
	}
	run("--log log", "cat healthy")
	if s.Read("log") != s.Read("healthy") || s.Read("log.sidecars") != s.Read("401") {
		t.Errorf("the log is %q", s.Read("log"))
	}
	s.ExpectRaised()
}

func TestALongLivedAgentIsRestartedBetweenTurns(t *testing.T) {
	s := player(t)
	claude := s.Write("claude", "#!/bin/sh\ncat healthy; read -r prompt\n")
	reader, writer, err := os.Pipe()
	testenv.Must(t, err)
	defer writer.Close()
	cmd := s.Exec(s.Program, "run", "--stdin", "--restart", "on-failure", "--restart-delay", "0s", "--", claude, "--input-format", "stream-json")
	cmd.Stdin = reader
	run := s.Launch(cmd)
	reader.Close()
	testenv.Eventually(t, func() error {
		if !strings.Contains(run.Output(), s.Read("end")) {
			return errors.New("the turn has not ended")
		}
		return nil
	})
	s.Kill(sandbox.AgentPID(s.Await(sandbox.Running)), syscall.SIGKILL)
	s.Await(sandbox.Runs(report.Agent, 1))
	s.ExpectRaised(report.Killed)
}

func TestANewGuestFindsWhatTheLogShowsOfAnAdoptedAgent(t *testing.T) {
	s := player(t, "401", "429")
	s.Write("log", s.Read("429"))
	s.DropRoot()
	args := []string{"run", "--log", "log", "--", "sh", "-c", "cat healthy; " + awaitGo + "; cat 401 begin; touch failed; " + awaitGo + "; cat end; exec sleep 1000"}
	first := s.Start(args...)
	s.Await(func(doc report.Document) bool { return doc.Ready() && doc.Run.AgentKind == report.AgentKindStream })
	s.AwaitFile(".clawguest/journal.jsonl", `"agent_kind":"stream"`) // The next guest has only the disk to go by.
	first.Signal(syscall.SIGKILL).Wait()
	s.Write("go", "")
	s.AwaitFile("failed", "")

	s.Start(args...)
	s.Await(func(doc report.Document) bool {
		return sandbox.Is(report.StatusDegraded, report.ModelAuth)(doc) && inTurn(doc)
	})
	s.Write("go", "")
	s.Await(sandbox.Running)
	s.ExpectRaised(report.ModelAuth)
}
