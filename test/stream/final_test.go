package stream_test

import (
	"encoding/json"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

// finalEvent returns the one line that follows what the agent printed, which must be JSON and hold each text.
func finalEvent(t testing.TB, stdout, printed string, texts ...string) string {
	t.Helper()
	line, follows := strings.CutPrefix(stdout, printed)
	if !follows || strings.Count(line, "\n") != 1 || !strings.HasSuffix(line, "\n") || !json.Valid([]byte(line)) {
		t.Fatalf("stdout is not the agent's with one line of JSON more, and ends with %q", stdout[max(0, len(stdout)-2000):])
	}
	for _, text := range texts {
		if !strings.Contains(line, text) {
			t.Fatalf("the final event does not hold %s: %s", text, line)
		}
	}
	return line
}

const appServerHello = `{"id":"a","method":"initialize","params":{"clientInfo":{"name":"reader","version":"1"}}}`

func TestAFailedGateIsToldInTheReadersFormat(t *testing.T) {
	s := player(t)
	for _, c := range []struct{ args, stdin, want string }{
		{"-- claude -p Go --output-format stream-json", "", `"subtype":"error_during_execution"`},
		{"-- timeout 60 codex exec --json Go", "", `"type":"turn.failed"`},
		{"-- codex app-server", appServerHello, `"id":"a"}`},
		{"-- codex app-server", "", `"method":"error"`},
		{"-- harness-server claude-code", `{"type":"user","message":{"role":"user"}}`, `"method":"error"`},
		{"--final-event-format codex-exec -- ./wrapper", "", `"type":"turn.failed"`},
		{"-- ./wrapper", appServerHello, `"code":-32603`},
		{"-- ./wrapper", `{"type":"control_request","request":{"subtype":"initialize"}}`, `"type":"result"`},
		{"-- ./wrapper", "some text", ""},
		{"-- claude -p Go", "", ""},
		{"--final-event=false -- harness-server codex", "", ""},
	} {
		s.Write("stdin", c.stdin+"\n")
		result := s.Shell(`cat stdin | "$CLAWGUEST" run --final-event --final-event-wait 1h --tool no-such-tool ` + c.args).Wait().Want(125)
		if c.want != "" {
			finalEvent(t, result.Stdout, "", c.want, "no-such-tool")
		} else if result.Stdout != "" {
			t.Errorf("%s printed %q", c.args, result.Stdout)
		}
	}
}

func TestARunThatCannotBeginTellsItsReader(t *testing.T) {
	s := player(t)
	result := s.Do("run", "--final-event", "--hub", "nonsense", "--", "harness-server", "codex").Want(125)
	finalEvent(t, result.Stdout, "", `"method":"error"`, "it is not a URL")
	result = s.Do("run", "--final-event", "--", "./harness-server", "codex").Want(127)
	finalEvent(t, result.Stdout, "", `"method":"error"`, "(start_failed)")
	s.Do("run", "--final-event", "--final-event-format", "xml", "--", "true").Want(125, "use one of claude, codex-exec")
	s.Do("run", "--final-event-format", "claude", "--", "true").Want(125, "needs --final-event")
}

func TestADeathInATurnIsToldAfterATornLine(t *testing.T) {
	s := player(t)
	const torn = `{"type":"assistant","message":{"content":[{"type":"text","text":"Hal`
	s.Write("torn", s.Read("begin")+torn)
	var begin struct {
		SessionID string `json:"session_id"`
	}
	testenv.Must(t, json.Unmarshal([]byte(s.Read("begin")), &begin))
	const dies = ` -- sh -c 'cat torn; kill -9 $$'`
	for _, command := range []string{dies, dies + " | cat", "--log log" + dies + "; cat log"} {
		stdout := s.Shell(`"$CLAWGUEST" run --final-event ` + command).Wait().Stdout
		failure := s.Expect(sandbox.Is(report.StatusStopped, report.Killed)).Failure
		finalEvent(t, stdout, s.Read("torn")+"\n", `"is_error":true`, begin.SessionID, failure.Message, failure.Remedy)
	}
	if stdout := s.Shell(`"$CLAWGUEST" run` + dies).Wait().Stdout; stdout != s.Read("torn") {
		t.Errorf("without the flag, stdout is %q", stdout)
	}
}

func TestAReaderThatWaitsForNothingIsToldNothing(t *testing.T) {
	s := player(t, "401")
	s.Write("huge", s.Read("begin")+`{"type":"user","text":"`+strings.Repeat("x", 4<<20)+"\"}\n\x00\xff\n"+strings.TrimSpace(s.Read("end")))
	s.Write("plain", "no stream\nand no newline")
	for file, ending := range map[string]string{"healthy": "kill -9 $$", "401": "exit 1", "huge": "exit 3", "plain": "kill -9 $$", "end": "exit 0"} {
		if stdout := s.Shell(`"$CLAWGUEST" run --final-event -- sh -c 'cat ` + file + "; " + ending + "' | cat").Wait().Stdout; stdout != s.Read(file) {
			t.Errorf("%s has %d bytes, and %d came out", file, len(s.Read(file)), len(stdout))
		}
	}
}

func TestAWrappersResultGetsTheCauseAndAnAgentsOwnDoesNot(t *testing.T) {
	const result = `{"type":"result", "subtype":"error_during_execution","is_error":true,"errors":["It broke."]}` + "\n"
	for name, wrapper := range map[string]string{
		"wrapper": `./claude -p; cat result; exec sleep 1000`,
		// The filter passes the agent's own result on only after its exit.
		"agent": `./claude -p | { head -n 1; cat >held; cat held; }; exec sleep 1000`,
	} {
		t.Run(name, func(t *testing.T) {
			s := player(t)
			s.Write("result", result)
			s.Write("claude", "#!/bin/sh\necho $$ >pid; cat begin; "+awaitGo+"; cat result\n")
			p := &pod{Sandbox: s}
			startPiped(s, s.Program, "run", "--final-event", "--", "sh", "-c", wrapper)
			s.Await(inTurn)
			pid, err := strconv.Atoi(strings.TrimSpace(s.Read("pid")))
			testenv.Must(t, err)
			p.awaitAgent(pid)
			if name == "wrapper" {
				s.Kill(pid, syscall.SIGKILL)
				finalEvent(t, s.AwaitFile("stdout", "It broke."), s.Read("begin"), "It broke."+killedWords())
				return
			}
			s.Write("go", "")
			if stdout := s.AwaitFile("stdout", "It broke."); stdout != s.Read("begin")+s.Read("result") {
				t.Errorf("stdout is %q", stdout)
			}
		})
	}
}

func TestHealthyOutputIsNotHeldUntilItsLineEnds(t *testing.T) {
	s := player(t)
	s.Write("half", s.Read("begin")+`{"type":"result","is_error":`)
	startPiped(s, s.Program, "run", "--final-event", "--", "sh", "-c", "cat half; exec sleep 1000")
	s.AwaitFile("stdout", s.Read("half"))
}

func TestTheFinalEventWaitsBehindASlowReader(t *testing.T) {
	s := player(t)
	reader, writer, err := os.Pipe()
	testenv.Must(t, err)
	defer reader.Close()
	// This is more than the reader's pipe holds, and less than that and the agent's do.
	s.Write("flood", s.Read("begin")+strings.Repeat(`{"type":"stream_event","event":{"type":"ping"}}`+"\n", 1500))
	cmd := s.Exec(s.Program, "run", "--final-event", "--", "sh", "-c", "cat flood; exit 3")
	cmd.Stdout = writer
	s.Launch(cmd)
	writer.Close()
	s.Await(func(doc report.Document) bool { return doc.Run != nil && doc.Run.ExitCode != nil })
	all, err := io.ReadAll(reader)
	testenv.Must(t, err)
	finalEvent(t, string(all), s.Read("flood"), "exited with code 3")
}

func TestAReaderThatHasGoneDoesNotChangeHowTheRunEnds(t *testing.T) {
	s := player(t)
	reader, writer, err := os.Pipe()
	testenv.Must(t, err)
	defer writer.Close()
	reader.Close()
	cmd := s.Exec(s.Program, "run", "--final-event", "--tool", "no-such-tool", "--", "harness-server", "codex")
	cmd.Stdout = writer
	s.Launch(cmd).Wait().Want(125)
	cmd = s.Exec(s.Program, "run", "--final-event", "--hub", "nonsense", "--", "harness-server", "codex")
	cmd.Stdout = writer
	s.Launch(cmd).Wait().Want(125, "it is not a URL")
}

func TestEachOpenTurnOfAnAppServerGetsItsEnding(t *testing.T) {
	s := player(t)
	started := func(thread string) string {
		return `{"method":"turn/started","params":{"threadId":"` + thread + `","turn":{"id":"turn-` + thread + `"}}}` + "\n"
	}
	s.Write("turns", started("a")+started("b")+started("c")+`{"method":"turn/completed","params":{"threadId":"b","turn":{"status":"interrupted"}}}`+"\n")
	stdout := s.Do("run", "--final-event", "--", "sh", "-c", "cat turns; exit 1").Want(1).Stdout
	lines := slices.Sorted(strings.Lines(strings.TrimPrefix(stdout, s.Read("turns"))))
	if len(lines) != 2 {
		t.Fatalf("the final events are %q", lines)
	}
	finalEvent(t, lines[0], "", `"method":"turn/completed"`, `"id":"turn-a"`, `"status":"failed"`)
	finalEvent(t, lines[1], "", `"threadId":"c"`, `"id":"turn-c"`)
}
