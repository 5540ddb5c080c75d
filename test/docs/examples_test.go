//go:build real

package docs_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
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
	return regexp.MustCompile(`^(cat|curl|clawguest (status|doctor|postmortem))\b`).MatchString(e.command)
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

// The pages name a fixed port, which is free in the network namespace of the real tests.
func TestExamplesPrintWhatThePagesShow(t *testing.T) {
	testenv.Program(t, "curl")
	for _, name := range []string{"tutorial/getting-started.md", "how-to/ci-job.md", "reference/protocol.md"} {
		t.Run(name, func(t *testing.T) {
			s := sandbox.New(t)
			testenv.Binary(t, "cmd/clawguest-hub")
			s.Setenv("PATH=" + filepath.Dir(s.Program) + ":" + os.Getenv("PATH"))
			s.DropRoot()
			enter, all := openShell(t, s), examples(pages(t)[filepath.Join(testenv.Root(t), "docs", name)])
			if len(all) == 0 {
				t.Fatal("the page has no console block")
			}
			for _, e := range all {
				try := func() error {
					if printed := enter(e.command); !e.matches(printed) {
						return fmt.Errorf("$ %sprinted:\n%s\nand the page shows:\n%s", e.command, printed, e.output)
					}
					return nil
				}
				if e.onlyLooks() {
					testenv.Eventually(t, try)
				} else {
					testenv.Must(t, try())
				}
			}
		})
	}
}
