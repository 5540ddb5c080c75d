// Package harm_test checks that a command under `clawguest run` does what it does alone.
package harm_test

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/clawguest/clawguest/internal/proc"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

var (
	seeds     = flag.Uint64("seeds", 80, "how many scenarios to draw")
	firstSeed = flag.Uint64("seed", 1, "the first scenario's seed")
)

// The lines of a turn of Claude Code, for a script that stands in for it. test/stream has the real one beneath wrappers.
const (
	begin = `{"type":"system","subtype":"init","session_id":"s","claude_code_version":"2.1.358"}` + "\n"
	end   = `{"type":"assistant","message":{"content":[{"type":"text","text":"Done."}]}}` + "\n" +
		`{"type":"result","subtype":"success","is_error":false,"result":"Done.","session_id":"s"}` + "\n"
)

func writeAgent(s *sandbox.Sandbox, dir string) {
	for name, content := range map[string]string{"claude": "#!/bin/sh\neval \"$1\"\n", "begin": begin, "end": end, "turn": begin + end} {
		s.Write(filepath.Join(dir, name), content)
	}
}

func TestADrawnProgramDoesWhatItDoesAlone(t *testing.T) {
	t.Parallel()
	// The scenarios mostly wait, so more run at once than t.Parallel would allow.
	var scenarios errgroup.Group
	scenarios.SetLimit(8)
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		scenarios.Go(func() error {
			t.Run(fmt.Sprint(seed), func(t *testing.T) { compare(t, draw(seed)) })
			return nil
		})
	}
	testenv.Must(t, scenarios.Wait())
}

func compare(t *testing.T, drawn scenario) {
	s := sandbox.New(t)
	alone := observe(s, drawn, "env", "./program")
	guarded := observe(s, drawn, s.Program, "run", "--", "./program")
	if drawn.swept && guarded["survivors"] == "" {
		alone["survivors"] = ""
	}
	both := maps.Clone(alone)
	maps.Copy(both, guarded)
	for _, what := range slices.Sorted(maps.Keys(both)) {
		if alone[what] != guarded[what] {
			t.Errorf("%s: %s", what, difference(alone[what], guarded[what]))
		}
	}
	if t.Failed() {
		t.Logf("%s\n%s", drawn, s.Read(".clawguest/guest.log"))
	}
}

func difference(alone, guarded string) string {
	same := 0
	for same < min(len(alone), len(guarded)) && alone[same] == guarded[same] {
		same++
	}
	from := max(0, same-40)
	return fmt.Sprintf("from byte %d, %.200q of %d bytes alone, and %.200q of %d under the guest", from, alone[from:], len(alone), guarded[from:], len(guarded))
}

// ownLines are those that the guest may add to stderr.
var ownLines = regexp.MustCompile(`(?m)^clawguest: .*\n`)

// interruptedTurnLine is the one that the guest adds while a wrapper goes on. The wrapper may be half way through a line of its own then.
var interruptedTurnLine = regexp.MustCompile(`clawguest: .*\(turn_interrupted\).*\n`)

// observe runs a scenario with that command line, and returns all that can be seen of it, by name.
func observe(s *sandbox.Sandbox, drawn scenario, argv ...string) map[string]string {
	work := s.Path("work")
	testenv.Must(s.T, os.RemoveAll(work))
	writeAgent(s, "work")
	s.Write("work/program", drawn.script)
	testenv.Must(s.T, unix.Mkfifo(filepath.Join(work, "gate"), 0o600))
	cmd := s.Exec("/bin/sh", append([]string{"-c", drawn.setup + ` exec "$@" 3>three 9>nine`, "sh"}, argv...)...)
	cmd.Dir = work
	streams := connect(s, drawn, cmd)
	if !drawn.root {
		s.DropRoot()
		cmd.SysProcAttr.Credential = s.Exec("true").SysProcAttr.Credential
	}
	run := s.Launch(cmd)
	streams.started()
	if drawn.signal != 0 {
		signal(s, drawn, run.PID, streams.keyboard)
	}
	run.Wait()

	seen := map[string]string{"status": fmt.Sprint(cmd.ProcessState), "survivors": endSurvivors(s)}
	streams.collect(seen)
	testenv.Must(s.T, filepath.Walk(work, func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().IsRegular() {
			seen[path] = info.Mode().String() + s.Read(strings.TrimPrefix(path, s.Dir))
		}
		return err
	}))
	for _, name := range []string{"stdout", "stderr"} {
		seen[name] = ownLines.ReplaceAllString(interruptedTurnLine.ReplaceAllString(seen[name], ""), "")
	}
	return seen
}

func signal(s *sandbox.Sandbox, drawn scenario, pid int, keyboard io.Writer) {
	s.AwaitFile("work/ready", "")
	var err error
	switch drawn.sender {
	case toProcess:
		err = syscall.Kill(pid, drawn.signal)
	case toGroup:
		err = syscall.Kill(-pid, drawn.signal)
	case byKeyboard:
		_, err = keyboard.Write([]byte{3})
	}
	testenv.Must(s.T, err)
	if drawn.outlastsSignal {
		s.AwaitFile("work/got", "got")
		time.Sleep(100 * time.Millisecond) // A second signal would come in this time.
		testenv.Must(s.T, os.WriteFile(s.Path("work/gate"), []byte("\n"), 0))
	}
}

// endSurvivors waits for the program's short jobs, and then ends and lists those that would go on.
func endSurvivors(s *sandbox.Sandbox) string {
	var pids []int
	testenv.Eventually(s.T, func() error {
		pids = testenv.Tagged(s.Dir)
		for _, pid := range pids {
			if line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid)); string(line) != "sleep\x001000\x00" {
				return fmt.Errorf("%q is still running", line)
			}
			if stat, err := proc.Look(pid); err != nil || stat.Dying {
				return fmt.Errorf("process %d is ending of the signal to its group", pid)
			}
		}
		return nil
	})
	for _, pid := range pids {
		_ = syscall.Kill(pid, syscall.SIGKILL) // The home's cleanup tries again.
	}
	return strings.Repeat("sleep ", len(pids))
}

// streams are the test's ends of a command's streams.
type streams struct {
	t testing.TB
	// theirs are closed once the command has them.
	theirs   []*os.File
	keyboard *os.File
	// feedRest, if set, writes the input that was not there at the start.
	feedRest func()
	// results give what has come out of each stream, once the command has ended.
	results map[string]func() string
}

const input = "one\ntwo\nthree\nfour\nfive\nsix\n"

func connect(s *sandbox.Sandbox, drawn scenario, cmd *exec.Cmd) *streams {
	c := &streams{t: s.T, results: map[string]func() string{}}
	stdout := c.openOutput(s, "stdout", drawn.stdout)
	cmd.Stdout, cmd.Stderr = stdout, stdout
	if !drawn.merged {
		cmd.Stderr = c.openOutput(s, "stderr", pipe)
	}
	if drawn.stdout == terminal {
		cmd.SysProcAttr.Setctty, cmd.SysProcAttr.Ctty = true, 1
	}
	var stdin, feed *os.File
	switch drawn.stdin {
	case null:
		return c
	case terminal:
		cmd.Stdin = stdout
		_, err := c.keyboard.WriteString(input)
		testenv.Must(s.T, err)
		return c
	case file:
		stdin = c.open(s.Write("input", cmp.Or(drawn.input, input)), os.O_RDONLY)
	default:
		stdin, feed = c.channel(drawn.stdin)
		c.feed(s, drawn, feed)
	}
	cmd.Stdin = stdin
	c.results["unread input"] = func() string { return readAll(stdin) }
	return c
}

// feed writes the input to a channel, and closes that. What does not fit is written as the channel is read.
func (c *streams) feed(s *sandbox.Sandbox, drawn scenario, channel *os.File) {
	const fits = 4096
	text := cmp.Or(drawn.input, input)
	early := text[:min(len(text), fits)]
	if drawn.late {
		early = ""
	}
	_, err := channel.WriteString(early)
	testenv.Must(c.t, err)
	if early == text {
		testenv.Must(c.t, channel.Close())
		return
	}
	c.feedRest = func() {
		if drawn.late {
			s.AwaitFile("work/started", "")
		}
		go func() {
			defer channel.Close()
			_, _ = channel.WriteString(text[len(early):]) // A failure shows as missing input.
		}()
	}
}

func readAll(file *os.File) string {
	defer file.Close()
	content, _ := io.ReadAll(file) // A terminal ends with an error.
	return string(content)
}

func (c *streams) open(path string, flags int) *os.File {
	opened, err := os.OpenFile(path, flags, 0o644)
	testenv.Must(c.t, err)
	return opened
}

// channel makes a pipe or a socket in blocking mode, as a shell would.
func (c *streams) channel(kind string) (reader, writer *os.File) {
	var fds [2]int
	var err error
	if kind == socket {
		fds, err = unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	} else {
		err = unix.Pipe2(fds[:], unix.O_CLOEXEC)
	}
	testenv.Must(c.t, err)
	return os.NewFile(uintptr(fds[0]), "reader"), os.NewFile(uintptr(fds[1]), "writer")
}

func (c *streams) openOutput(s *sandbox.Sandbox, name, kind string) (theirs *os.File) {
	defer func() { c.theirs = append(c.theirs, theirs) }()
	var ours *os.File
	switch kind {
	case null, full:
		return c.open(kind, os.O_WRONLY)
	case file, smallFile, appended:
		c.results[name] = func() string { return s.Read(name) }
		return c.open(s.Write(name, "earlier\n"), os.O_WRONLY|map[bool]int{true: os.O_APPEND, false: os.O_TRUNC}[kind == appended])
	case terminal:
		ours, theirs = openTerminal(c.t)
		c.keyboard = ours
	default:
		ours, theirs = c.channel(kind)
	}
	if kind == closedPipe {
		// A fork in another test could keep the pipe open for a moment.
		ours.Close()
		testenv.Eventually(c.t, func() error { return readerGone(theirs) })
		return theirs
	}
	read := sync.OnceValue(func() string {
		switch kind {
		case slowPipe:
			time.Sleep(500 * time.Millisecond)
		case closingPipe:
			_, _ = ours.Read(make([]byte, 1))
			ours.Close()
		}
		return readAll(ours)
	})
	go read()
	c.results[name] = read
	return theirs
}

func readerGone(writer *os.File) error {
	fds := []unix.PollFd{{Fd: int32(writer.Fd())}}
	if _, err := unix.Poll(fds, 0); err != nil || fds[0].Revents == 0 {
		return errors.New("the pipe has a reader")
	}
	return nil
}

// openTerminal opens one that echoes nothing, and keeps its output at Ctrl-C.
func openTerminal(t testing.TB) (ours, theirs *os.File) {
	ours, theirs, err := pty.Open()
	testenv.Must(t, err)
	modes, err := unix.IoctlGetTermios(int(theirs.Fd()), unix.TCGETS)
	testenv.Must(t, err)
	modes.Lflag = modes.Lflag&^unix.ECHO | unix.NOFLSH
	testenv.Must(t, unix.IoctlSetTermios(int(theirs.Fd()), unix.TCSETS, modes))
	return ours, theirs
}

func (c *streams) started() {
	for _, file := range c.theirs {
		file.Close()
	}
	if c.feedRest != nil {
		c.feedRest()
	}
}

func (c *streams) collect(seen map[string]string) {
	for name, result := range c.results {
		seen[name] = result()
	}
}
