// Package acp_test runs agents that speak the Agent Client Protocol under the real guest.
package acp_test

import (
	"bufio"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

// These tests have a script for an agent that nothing is known of. The real ones are in the other files.
const (
	initialize = `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":1}}`
	prompt     = `{"jsonrpc":"2.0","id":"p","method":"session/prompt","params":{"sessionId":"s","prompt":[]}}`

	// answerInitialize and the others are shell code.
	answerInitialize = `read -r line; echo '{"jsonrpc":"2.0","id":0,"result":{"protocolVersion":1}}'` + "\n"
	awaitPrompt      = "read -r line\n"
	awaitEnd         = "while read -r line; do :; done\n"
)

// client is the test's side of a run.
type client struct {
	*sandbox.Sandbox
	run    *sandbox.Process
	stdin  *os.File
	stdout *bufio.Reader
}

// start runs a script as the agent, between two pipes. It sends nothing, so the guest cannot yet know the protocol.
func start(t *testing.T, script string, args ...string) *client {
	return startOn(t, os.Pipe, script, args...)
}

// socketPair is what Node gives a child in place of a pipe.
func socketPair() (reader, writer *os.File, err error) {
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, err
	}
	return os.NewFile(uintptr(fds[0]), "reader"), os.NewFile(uintptr(fds[1]), "writer"), nil
}

// startOn is like start, with a stdin from openInput.
func startOn(t *testing.T, openInput func() (reader, writer *os.File, err error), script string, args ...string) *client {
	t.Parallel()
	s := sandbox.New(t)
	s.Write("agent", "#!/bin/sh\n"+script)
	theirInput, stdin, err := openInput()
	testenv.Must(t, err)
	stdout, theirOutput, err := os.Pipe()
	testenv.Must(t, err)
	defer theirInput.Close()
	defer theirOutput.Close()
	t.Cleanup(func() { stdin.Close(); stdout.Close() })
	testenv.Must(t, stdout.SetReadDeadline(time.Now().Add(testenv.Patience)))
	cmd := s.Exec(s.Program, append([]string{"run"}, args...)...)
	cmd.Stdin, cmd.Stdout = theirInput, theirOutput
	return &client{s, s.Launch(cmd), stdin, bufio.NewReader(stdout)}
}

func (c *client) send(line string) {
	_, err := fmt.Fprintln(c.stdin, line)
	testenv.Must(c.T, err)
}

// expect reads a line, which must hold each text.
func (c *client) expect(texts ...string) {
	c.T.Helper()
	line, err := c.stdout.ReadString('\n')
	testenv.Must(c.T, err)
	for _, text := range texts {
		if !strings.Contains(line, text) {
			c.T.Fatalf("the line %q lacks %q", line, text)
		}
	}
}

// beginTurn speaks only once the agent runs.
func (c *client) beginTurn() {
	c.T.Helper()
	c.Await(func(doc report.Document) bool { return sandbox.AgentPID(doc) != 0 })
	c.send(initialize)
	c.expect("protocolVersion")
	c.send(prompt)
}

func waitsOn(what string) sandbox.Condition {
	return func(doc report.Document) bool {
		return doc.Failure != nil && doc.Failure.Class == report.TurnStalled && doc.Failure.Evidence.WaitingOn == what
	}
}

func TestAClientThatSpeaksLateHasItsTurnTimed(t *testing.T) {
	c := startOn(t, socketPair, answerInitialize+awaitEnd, "--stall-after", "500ms", "--", "./agent")
	c.beginTurn()
	c.Await(waitsOn(report.WaitingOnModel))
}

func TestAnAgentThatNeverCreatesTheSessionHasStalled(t *testing.T) {
	c := start(t, answerInitialize+awaitEnd, "--stall-after", "500ms", "--", "./agent")
	c.send(initialize)
	c.expect("protocolVersion")
	c.send(`{"jsonrpc":"2.0","id":1,"method":"session/new","params":{}}`)
	c.Await(func(doc report.Document) bool {
		return doc.Failure != nil && doc.Failure.CauseID == catalog.StallAtStart.ID
	})
}

func TestACommandThatTheClientRunsIsOnlyAWarning(t *testing.T) {
	const call = `echo '{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"s","update":{"sessionUpdate":"tool_call","toolCallId":"c"}}}'
		echo '{"jsonrpc":"2.0","id":0,"method":"terminal/wait_for_exit","params":{"sessionId":"s","terminalId":"t"}}'` + "\n"
	c := start(t, answerInitialize+awaitPrompt+call+awaitEnd, "--stall-after", "500ms", "--", "./agent")
	c.beginTurn()
	c.Await(func(doc report.Document) bool {
		return sandbox.Warns(catalog.WaitOnHiddenWork.Code)(doc) && doc.Failure == nil
	})
	c.send(`{"jsonrpc":"2.0","id":0,"result":{"exitCode":0}}`)
	c.Await(waitsOn(report.WaitingOnTool))
}

func TestAnUnknownAgentIsFoundBeneathAWrapperThatLivesOn(t *testing.T) {
	c := start(t, "echo $$ >pid\n"+answerInitialize+awaitEnd, "--", "sh", "-c", "./agent; sleep 1000")
	c.beginTurn()
	var pid int
	_, err := fmt.Sscan(c.Read("pid"), &pid)
	testenv.Must(t, err)
	c.AwaitFile(".clawguest/guest.log", fmt.Sprintf("the agent beneath the command is process %d\n", pid))
	c.Await(func(doc report.Document) bool { return doc.Turn != nil })
	c.Kill(pid, syscall.SIGKILL)
	c.Await(sandbox.Is(report.StatusDegraded, report.TurnInterrupted))
}

func TestADeathAnswersTheOpenPrompt(t *testing.T) {
	c := start(t, answerInitialize+awaitPrompt+"kill -9 $$", "--final-event", "--", "./agent")
	c.beginTurn()
	c.expect(`"id":"p"`, `"code":-32603`, "(killed)")
	c.run.Wait().Want(128 + int(syscall.SIGKILL))
}

func TestAStallThatTheAgentCallsCancelledIsAnError(t *testing.T) {
	const trap = `cancel() { echo '{"jsonrpc":"2.0","id":"p","result":{"stopReason":"cancelled"}}'; exit; }; trap cancel TERM` + "\n"
	c := start(t, trap+answerInitialize+awaitEnd, "--stall-after", "1s", "--kill-stalled", "100ms", "--final-event", "--", "./agent")
	c.send(initialize + "\n" + prompt)
	c.expect("protocolVersion")
	c.expect(`"id":"p"`, `"code":-32603`, "(turn_stalled)")
	c.run.Wait().Want(124)
	if rest, _ := c.stdout.ReadString('\n'); rest != "" {
		t.Errorf("%q follows", rest)
	}
}

func TestAFailedGateAnswersInitialize(t *testing.T) {
	c := start(t, answerInitialize, "--final-event", "--final-event-wait", testenv.Patience.String(), "--tool", "no-such-tool", "--", "./agent")
	c.send(initialize)
	c.expect(`"id":0`, `"code":-32603`, "no-such-tool")
}

func TestAnAgentWithSessionsIsNotRestarted(t *testing.T) {
	const answer = `echo '{"jsonrpc":"2.0","id":"p","result":{"stopReason":"end_turn"}}'; exit 3`
	c := start(t, answerInitialize+awaitPrompt+answer, "--restart", "on-failure", "--", "./agent")
	c.beginTurn()
	c.run.Wait().Want(3)
}

func TestAWriterThatWorksIsSeenThroughTheCopyOfStdin(t *testing.T) {
	t.Parallel()
	s := sandbox.New(t)
	s.Shell(`sh -c 'until [ -e seen ]; do echo >busy; sleep 0.02; done' | "$CLAWGUEST" run --stall-after 500ms -- cat | cat`)
	s.Await(sandbox.Warns(catalog.WaitOnBusyPeer.Code))
	s.Write("seen", "")
}
