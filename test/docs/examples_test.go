//go:build real

package docs_test

import (
	"bufio"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

// example is a command of a console block, with the output that the page shows for it.
type example struct{ command, output string }

func examples(page string) (all []example) {
	for _, block := range regexp.MustCompile("(?s)```console\n(.*?)```").FindAllStringSubmatch(page, -1) {
		for line := range strings.Lines(block[1]) {
			if command, ok := strings.CutPrefix(line, "$ "); ok {
				all = append(all, example{command: command})
			} else if last := &all[len(all)-1]; strings.HasSuffix(last.command, "\\\n") {
				last.command += line
			} else {
				last.output += line
			}
		}
	}
	return all
}

// matches takes "…" for any text, and a line of just that for any lines, or none.
func (e example) matches(printed string) bool {
	pattern := regexp.QuoteMeta(e.output)
	pattern = regexp.MustCompile(`(?m)^…\n`).ReplaceAllString(pattern, `(.*\n)?`)
	// Protobuf's JSON has a space after each comma in some builds, on purpose.
	pattern = strings.ReplaceAll(pattern, `,"`, `, ?"`)
	if printed != "" && !strings.HasSuffix(printed, "\n") {
		printed += "\n"
	}
	return regexp.MustCompile(`(?s)^` + strings.ReplaceAll(pattern, "…", ".*") + `$`).MatchString(printed)
}

// onlyLooks reports whether the command may be typed again until its output is there, as a reader would.
func (e example) onlyLooks() bool {
	return regexp.MustCompile(`^(cat|curl|kubectl .*(describe|get events|exec SANDBOX)|clawguest (status|doctor|postmortem))\b`).MatchString(e.command)
}

// openShell returns a function that types a command into one shell, and returns what it printed.
func openShell(t *testing.T, s *sandbox.Sandbox) func(command string) string {
	shell := s.Exec("bash")
	input, err := shell.StdinPipe()
	testenv.Must(t, err)
	output, err := shell.StdoutPipe()
	testenv.Must(t, err)
	testenv.Must(t, shell.Start())
	t.Cleanup(func() { _, _ = input.Close(), shell.Wait() })
	prompts := bufio.NewReader(output)
	return func(command string) string {
		// The last line hands the command's exit code on to the next one.
		_, err := io.WriteString(input, "{ "+command+"} >~/printed 2>&1 </dev/null; code=$?; echo; (exit $code)\n")
		testenv.Must(t, err)
		_, err = prompts.ReadString('\n')
		testenv.Must(t, err)
		return s.Read("printed")
	}
}

// page returns the text of a page, by its path in the project.
func page(t *testing.T, name string) string { return pages(t)[filepath.Join(testenv.Root(t), name)] }

// block returns the first of a page's blocks in that language that holds the text.
func block(t *testing.T, name, language, text string) string {
	t.Helper()
	for _, found := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(page(t, name), -1) {
		if strings.Contains(found[1], text) {
			return found[1]
		}
	}
	t.Fatalf("%s has no %s block with %q", name, language, text)
	return ""
}

// pathOf returns the sandbox's PATH.
func pathOf(s *sandbox.Sandbox) (path string) {
	for _, variable := range s.Env {
		if value, ok := strings.CutPrefix(variable, "PATH="); ok {
			path = value
		}
	}
	return path
}

// reader follows a page in one shell.
type reader struct {
	t     *testing.T
	enter func(command string) string
	// before has what the page leaves to the world or to the reader. Each runs once, before the first example that holds its key.
	before map[string]func()
	// edits are pairs of a text in the commands and what is typed in its place.
	edits []string
}

// newReader opens a shell in the sandbox, with both programs on its PATH.
func newReader(t *testing.T, s *sandbox.Sandbox) *reader {
	testenv.Binary(t, "cmd/clawguest-hub")
	s.Setenv("PATH=" + filepath.Dir(s.Program) + ":" + pathOf(s))
	return &reader{t: t, enter: openShell(t, s), before: map[string]func(){}}
}

// must types a command that has to succeed.
func (r *reader) must(command string) string {
	r.t.Helper()
	printed := r.enter(strings.TrimSuffix(command, "\n") + "\n")
	if code := r.enter("echo $?\n"); code != "0\n" {
		r.t.Fatalf("$ %s\nexited with %s%s", command, code, printed)
	}
	return printed
}

// follow types every command of the page's console blocks, and compares what it prints with what the page shows.
func (r *reader) follow(name string) {
	r.t.Helper()
	all := examples(page(r.t, name))
	if len(all) == 0 {
		r.t.Fatalf("%s has no console block", name)
	}
	for _, e := range all {
		for key, step := range r.before {
			if strings.Contains(e.command+e.output, key) {
				delete(r.before, key)
				step()
			}
		}
		try := func() error {
			if printed := r.enter(strings.NewReplacer(r.edits...).Replace(e.command)); !e.matches(printed) {
				return fmt.Errorf("$ %sprinted:\n%s\nand the page shows:\n%s", e.command, printed, e.output)
			}
			return nil
		}
		if e.onlyLooks() {
			testenv.Eventually(r.t, try)
		} else {
			testenv.Must(r.t, try())
		}
	}
	for key := range r.before {
		r.t.Errorf("no example of %s holds %q", name, key)
	}
}

// The pages name a fixed port, which is free in the network namespace of the real tests.
func TestExamplesPrintWhatThePagesShow(t *testing.T) {
	testenv.Program(t, "curl")
	for _, name := range []string{"tutorial/getting-started.md", "reference/protocol.md"} {
		t.Run(name, func(t *testing.T) {
			s := sandbox.New(t)
			s.DropRoot()
			r := newReader(t, s)
			if strings.HasPrefix(name, "tutorial/") {
				// A reader is slower than the stand-in agent's start.
				r.before["kill -9"] = func() { r.must("until grep -qsx sleep /proc/$(cat agent.pid)/comm; do sleep 0.05; done") }
			}
			r.follow("docs/" + name)
		})
	}
}
