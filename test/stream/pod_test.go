package stream_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

// pod is the script of examples/centaur around the stand-in for harness-server, with the test as Centaur.
type pod struct {
	*sandbox.Sandbox
	run   *sandbox.Process
	stdin *os.File
	// prompts counts those that have been sent.
	prompts int
}

// installExample copies a file of the examples into the sandbox, puts clawguest on the PATH, and returns the copy's path.
func installExample(s *sandbox.Sandbox, name string) string {
	text, err := os.ReadFile(filepath.Join(testenv.Root(s.T), "examples", name))
	testenv.Must(s.T, err)
	var path string
	for _, variable := range s.Env {
		if value, isPath := strings.CutPrefix(variable, "PATH="); isPath {
			path = value
		}
	}
	s.Setenv("PATH=" + filepath.Dir(s.Program) + ":" + path)
	return s.Write(name, string(text))
}

func startPod(s *sandbox.Sandbox, harness string) *pod {
	script := installExample(s, "centaur/harness-server")
	s.Setenv("REAL_HARNESS_SERVER="+testenv.Binary(s.T, "testenv/harness-server"), "CLAWGUEST_TERMINATION_LOG="+s.Path("termination-log"))
	p := &pod{Sandbox: s}
	p.run, p.stdin = startPiped(s, script, harness)
	return p
}

// startPiped starts a program with a pipe as its stdin, and with the file stdout as its stdout.
func startPiped(s *sandbox.Sandbox, program string, args ...string) (*sandbox.Process, *os.File) {
	reader, writer, err := os.Pipe()
	testenv.Must(s.T, err)
	defer reader.Close()
	s.T.Cleanup(func() { writer.Close() })
	stdout, err := os.Create(s.Path("stdout"))
	testenv.Must(s.T, err)
	defer stdout.Close()
	s.T.Cleanup(func() {
		if output := s.Read("stdout"); s.T.Failed() {
			s.T.Logf("the end of the stream:\n%s\nthe guest's log:\n%s", output[max(0, len(output)-3000):], s.Read(".clawguest/guest.log"))
		}
	})
	cmd := s.Exec(program, args...)
	cmd.Stdin, cmd.Stdout = reader, stdout
	if s.Group != nil {
		cmd = s.Group.Enter(cmd)
	}
	return s.Launch(cmd), writer
}

func (p *pod) prompt(text string) {
	p.prompts++
	_, err := fmt.Fprintf(p.stdin, `{"type":"user","message":{"role":"user","content":[{"type":"text","text":%q}]}}`+"\n", text)
	testenv.Must(p.T, err)
}

// notification is what Centaur reads of a line.
type notification struct {
	Method string
	Params struct {
		WillRetry bool
		TurnID    string
		Error     struct{ Message string }
		Turn      struct {
			ID    string
			Error struct{ Message string }
		}
	}
}

// endings returns the error of each prompt that has ended, which is empty after a good turn.
// A turn/completed that follows an error of the same turn belongs to that ending.
func (p *pod) endings() (errors []string) {
	var failedTurn string
	for line := range strings.Lines(p.Read("stdout")) {
		var n notification
		if !strings.HasSuffix(line, "\n") {
			break
		}
		testenv.Must(p.T, json.Unmarshal([]byte(line), &n))
		switch {
		case n.Method == "error" && !n.Params.WillRetry:
			errors, failedTurn = append(errors, n.Params.Error.Message), n.Params.TurnID
		case n.Method == "turn/completed" && n.Params.Turn.ID != failedTurn:
			errors = append(errors, n.Params.Turn.Error.Message)
		}
	}
	return errors
}

// expectEnding waits for the end of the last prompt. Its error must hold each text, and with no texts there must be none.
func (p *pod) expectEnding(texts ...string) {
	p.T.Helper()
	var endings []string
	testenv.Eventually(p.T, func() error {
		endings = p.endings()
		if len(endings) < p.prompts {
			return fmt.Errorf("%d prompts have had the endings %q", p.prompts, endings)
		}
		return nil
	})
	last := endings[len(endings)-1]
	if len(endings) > p.prompts || len(texts) == 0 && last != "" {
		p.T.Fatalf("%d prompts have had the endings %q", p.prompts, endings)
	}
	for _, text := range texts {
		if strings.Count(last, text) != 1 {
			p.T.Fatalf("the ending %q does not hold %q once", last, text)
		}
	}
}

// awaitAgent waits until the guest follows a process, and returns its pid.
func (p *pod) awaitAgent(pid int) int {
	p.AwaitFile(".clawguest/guest.log", fmt.Sprintf("beneath the command is process %d\n", pid))
	return pid
}

func isWarm(doc report.Document) bool { return sandbox.Running(doc) && doc.Run.Unprompted }

func hasWorked(doc report.Document) bool { return sandbox.Running(doc) && !doc.Run.Unprompted }

// killedWords is what the reader is told of a SIGKILL. An older kernel tells only a parent how a process ended.
func killedWords() string {
	if testenv.KernelTellsStatus() {
		return "; clawguest: agent was killed by SIGKILL"
	}
	return "; clawguest: agent "
}
