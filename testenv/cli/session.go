package cli

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/clawguest/clawguest/internal/proc"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

// Session is a running agent, with the test as its reader.
type Session struct {
	*Agent
	// Run is the guest.
	Run *sandbox.Process

	stdin  *os.File
	stdout string
	// requests numbers app-server's requests, and thread is the one that it started.
	requests int
	thread   string
}

// Start runs the agent under `clawguest run` with those flags, and gives it its first prompt.
func (a *Agent) Start(prompt string, flags ...string) *Session {
	a.T.Helper()
	stdin, writer, err := os.Pipe()
	testenv.Must(a.T, err)
	defer stdin.Close()
	a.T.Cleanup(func() { writer.Close() })
	stdout, err := os.CreateTemp(a.Dir, ".stream-")
	testenv.Must(a.T, err)
	defer stdout.Close()

	cmd := a.Exec(a.Program, slices.Concat([]string{"run"}, flags, []string{"--"}, a.argv(prompt))...)
	cmd.Stdin, cmd.Stdout = stdin, stdout
	if a.Group != nil {
		cmd = a.Group.Enter(cmd)
	}
	s := &Session{Agent: a, Run: a.Launch(cmd), stdin: writer, stdout: filepath.Base(stdout.Name())}
	if i := slices.Index(flags, "--log"); i >= 0 {
		s.stdout = flags[i+1]
	}
	a.T.Cleanup(func() {
		if output := s.Output(); a.T.Failed() {
			a.T.Logf("the end of the stream:\n%s", output[max(0, len(output)-3000):])
		}
	})
	switch {
	case a.Form.OneShot:
		if !a.KeepsStdinOpen {
			s.EndInput()
		}
		return s
	case a.Form == CodexAppServer:
		s.request("initialize", object{"clientInfo": object{"name": "reader", "version": "1.0.0"}})
		s.send(object{"method": "initialized"})
		s.NewThread()
	}
	s.Prompt(prompt)
	return s
}

type object = map[string]any

// Output is the stream so far.
func (s *Session) Output() string { return s.Read(s.stdout) }

// NewThread has app-server open a session, which gets the prompts from now on.
func (s *Session) NewThread() {
	s.T.Helper()
	s.request("thread/start", object{})
	s.thread = s.awaitLast(fmt.Sprintf(`\{"id":%d,"result":\{"thread":\{"id":"([^"]+)"`, s.requests))
}

// Prompt begins a turn of a long-lived form.
func (s *Session) Prompt(text string) {
	s.T.Helper()
	if s.Form == CodexAppServer {
		s.request("turn/start", object{"threadId": s.thread, "input": []object{{"type": "text", "text": text}}})
	} else {
		s.send(object{"type": "user", "message": object{"role": "user", "content": text}})
	}
}

// Interrupt cancels the running turn, as the form's reader would.
func (s *Session) Interrupt() {
	s.T.Helper()
	switch s.Form {
	case CodexAppServer:
		s.request("turn/interrupt", object{"threadId": s.thread, "turnId": s.awaitLast(`"turn":\{"id":"([^"]+)"`)})
	case ClaudeLongLived:
		s.send(object{"type": "control_request", "request_id": "1", "request": object{"subtype": "interrupt"}})
	default:
		s.Kill(s.PID(), syscall.SIGINT)
	}
}

// Feed writes text to the agent's stdin.
func (s *Session) Feed(text string) {
	_, err := s.stdin.WriteString(text)
	testenv.Must(s.T, err)
}

// EndInput closes the agent's stdin.
func (s *Session) EndInput() { s.stdin.Close() }

var turnEnd = regexp.MustCompile(`"type":"result"|"type":"turn\.(completed|failed)"|"method":"turn/completed"`)

// AwaitTurns waits until the stream has shown the ends of n turns.
func (s *Session) AwaitTurns(n int) {
	s.T.Helper()
	testenv.Eventually(s.T, func() error {
		if ended := len(turnEnd.FindAllString(s.Output(), -1)); ended < n {
			return fmt.Errorf("%d turns have ended, want %d", ended, n)
		}
		return nil
	})
}

// AwaitRequests waits until the model has had n requests of turns.
func (s *Session) AwaitRequests(n int) {
	s.T.Helper()
	testenv.Eventually(s.T, func() error {
		if got := len(s.Model.Requests("")); got < n {
			return fmt.Errorf("the model has had %d requests, want %d", got, n)
		}
		return nil
	})
}

// PID is the program's own process, beneath any wrapper or launcher.
func (s *Session) PID() int {
	s.T.Helper()
	runsProgram := func(pid int) bool {
		exe, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid))
		return strings.Contains(exe, s.Release.String())
	}
	for _, pid := range testenv.Tagged(s.Dir) {
		// The program's forks and helpers run the same file, and pids wrap around, so they may be listed first.
		if stat, err := proc.Look(pid); err == nil && runsProgram(pid) && !runsProgram(stat.Parent) {
			return pid
		}
	}
	s.T.Fatalf("%s is not running", s.Release)
	return 0
}

func (s *Session) request(method string, params object) {
	s.requests++
	s.send(object{"id": s.requests, "method": method, "params": params})
}

func (s *Session) send(message object) { testenv.Must(s.T, json.NewEncoder(s.stdin).Encode(message)) }

// awaitLast returns the group of a pattern's last match in the stream.
func (s *Session) awaitLast(pattern string) (group string) {
	s.T.Helper()
	testenv.Eventually(s.T, func() error {
		matches := regexp.MustCompile(pattern).FindAllStringSubmatch(s.Output(), -1)
		if len(matches) == 0 {
			return fmt.Errorf("the stream has no %s", pattern)
		}
		group = matches[len(matches)-1][1]
		return nil
	})
	return group
}
