package stdio

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/clawguest/clawguest/testenv"
)

// The kinds of channel that a standard stream can be. Like inherited ones, they begin in blocking mode.
var channels = map[string]func(*testing.T) (reader, writer *os.File){
	"pipe": func(t *testing.T) (*os.File, *os.File) {
		var fds [2]int
		testenv.Must(t, unix.Pipe2(fds[:], unix.O_CLOEXEC))
		return asFile(t, fds[0]), asFile(t, fds[1])
	},
	"socket": func(t *testing.T) (*os.File, *os.File) {
		fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
		testenv.Must(t, err)
		return asFile(t, fds[0]), asFile(t, fds[1])
	},
}

func asFile(t *testing.T, fd int) *os.File {
	file := os.NewFile(uintptr(fd), "inherited")
	t.Cleanup(func() { file.Close() })
	return file
}

func setNonblock(t *testing.T, file *os.File) {
	testenv.Must(t, control(file, func(fd int) error { return unix.SetNonblock(fd, true) }))
}

// process is a shell script that is connected to some streams.
type process struct {
	*exec.Cmd
	release func()
}

func shell(script string, connect func(*exec.Cmd) func()) process {
	cmd := exec.Command("sh", "-c", script)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return process{cmd, connect(cmd)}
}

func (p process) Start() error {
	defer p.release()
	return p.Cmd.Start()
}

func (p process) Run() error {
	if err := p.Start(); err != nil {
		return err
	}
	return p.Wait()
}

func newLog(t *testing.T, stdin *os.File, path string, limit int64) Streams {
	file, err := OpenLog(path)
	testenv.Must(t, err)
	streams := Log(stdin, file, limit, func() { t.Error("the log is uncapped") })
	t.Cleanup(func() { streams.Close(t.Context()) })
	return streams
}

func readFile(t *testing.T, path string) string {
	content, err := os.ReadFile(path)
	testenv.Must(t, err)
	return string(content)
}

// readSlowly reads until the end, after a pause in which every buffer on the way fills up.
func readSlowly(reader io.Reader) <-chan []byte {
	all := make(chan []byte, 1)
	go func() {
		time.Sleep(200 * time.Millisecond)
		content, _ := io.ReadAll(reader)
		all <- content
	}()
	return all
}

const manyLines = "seq 200000"

func TestEveryByteReachesANonBlockingOutput(t *testing.T) {
	want, err := exec.Command("sh", "-c", manyLines).Output()
	testenv.Must(t, err)
	for kind, channel := range channels {
		for name, open := range map[string]func(Files) (Tappable, error){"pipes": Inherit, "terminal": Terminal} {
			for _, writer := range []string{"agent", "sidecar"} {
				t.Run(kind+" "+name+" "+writer, func(t *testing.T) {
					t.Parallel()
					stdin, _ := channel(t)
					reader, stdout := channel(t)
					streams, err := open(Files{Stdin: stdin, Stdout: stdout, Stderr: stdout})
					testenv.Must(t, err)
					setNonblock(t, stdout)
					output, connect := readSlowly(reader), streams.ConnectAgent
					if writer == "sidecar" {
						connect = streams.ConnectSidecar
					}
					testenv.Must(t, shell(manyLines, connect).Run())
					streams.Close(t.Context())
					stdout.Close()
					if got := bytes.ReplaceAll(<-output, []byte("\r"), nil); !bytes.Equal(got, want) {
						t.Errorf("%d bytes of %d arrive", len(got), len(want))
					}
				})
			}
		}
	}
}

func TestABurstOfSmallWritesArrivesInOrder(t *testing.T) {
	reader, stdout := channels["pipe"](t)
	streams, err := Inherit(Files{Stdout: stdout, Stderr: stdout})
	testenv.Must(t, err)
	output := readSlowly(reader)
	testenv.Must(t, shell(manyLines+" | grep --line-buffered ^", streams.ConnectAgent).Run())
	streams.Close(t.Context())
	stdout.Close()
	want, err := exec.Command("sh", "-c", manyLines).Output()
	testenv.Must(t, err)
	if got := <-output; !bytes.Equal(got, want) {
		t.Errorf("%d bytes of %d arrive, or they are out of order", len(got), len(want))
	}
}

// countingTap counts the bytes of stdout.
type countingTap struct{ bytes atomic.Int64 }

func (*countingTap) Begin(int64)       {}
func (c *countingTap) Stdout(p []byte) { c.bytes.Add(int64(len(p))) }
func (*countingTap) Abandon()          {}
func (*countingTap) Stderr([]byte)     {}
func (*countingTap) Shape() Shape      { return Events }

func TestCatchUpGivesTheTapAllThatATerminalHolds(t *testing.T) {
	for _, stalled := range []bool{false, true} {
		stdin, _ := channels["pipe"](t)
		reader, stdout := channels["pipe"](t)
		if stalled {
			size, err := unix.FcntlInt(stdout.Fd(), unix.F_GETPIPE_SZ, 0)
			testenv.Must(t, err)
			_, err = stdout.Write(make([]byte, size))
			testenv.Must(t, err)
		} else {
			go func() { _, _ = io.Copy(io.Discard, reader) }()
		}
		streams, err := Terminal(Files{Stdin: stdin, Stdout: stdout, Stderr: stdout})
		testenv.Must(t, err)
		var tap countingTap
		source := streams.Tap(&tap)
		agentSide := streams.(*terminal).relay.terminal
		setNonblock(t, agentSide)
		var printed int64
		for range 50 {
			// A terminal takes what it has room for, which is more than it counts as unread.
			testenv.Must(t, control(agentSide, func(fd int) error {
				n, err := unix.Write(fd, make([]byte, 16<<10))
				printed += int64(n)
				return err
			}))
			source.CatchUp()
			if tap.bytes.Load() != printed {
				t.Fatalf("with the reader stalled: %t, the tap has %d of %d bytes", stalled, tap.bytes.Load(), printed)
			}
		}
		reader.Close()
		streams.Close(t.Context())
	}
}

func TestASidecarCannotMakeTheAgentsOutputNonBlocking(t *testing.T) {
	reader, stdout := channels["pipe"](t)
	streams, err := Inherit(Files{Stdout: stdout, Stderr: stdout})
	testenv.Must(t, err)
	agent := shell("read go; head -c 1000000 /dev/zero", streams.ConnectAgent)
	start, err := agent.StdinPipe()
	testenv.Must(t, err)
	testenv.Must(t, agent.Start())
	testenv.Must(t, shell("dd oflag=nonblock status=none </dev/null", streams.ConnectSidecar).Run())
	output := readSlowly(reader)
	start.Close()
	testenv.Must(t, agent.Wait())
	streams.Close(t.Context())
	stdout.Close()
	if got := len(<-output); got != 1000000 {
		t.Errorf("%d bytes arrive", got)
	}
}

func TestEveryByteOfANonBlockingInputArrives(t *testing.T) {
	for kind, channel := range channels {
		for _, mode := range []string{"pipes", "terminal", "log"} {
			if kind == "socket" && mode != "terminal" {
				continue // The agent gets a socket as it is.
			}
			t.Run(kind+" "+mode, func(t *testing.T) {
				t.Parallel()
				dir := t.TempDir()
				stdin, writer := channel(t)
				_, stdout := channel(t)
				var streams Streams
				var err error
				switch mode {
				case "pipes":
					streams, err = Inherit(Files{Stdin: stdin, Stdout: stdout, Stderr: stdout})
				case "terminal":
					streams, err = Terminal(Files{Stdin: stdin, Stdout: stdout, Stderr: stdout})
				case "log":
					streams = newLog(t, stdin, filepath.Join(dir, "log"), 1<<20)
				}
				testenv.Must(t, err)
				defer streams.Close(t.Context())
				agent := shell("cat >"+dir+"/got", streams.ConnectAgent)
				testenv.Must(t, agent.Start())
				setNonblock(t, stdin)
				for _, line := range []string{"one\n", "two\n", "three\n"} {
					time.Sleep(50 * time.Millisecond)
					_, err := writer.WriteString(line)
					testenv.Must(t, err)
				}
				writer.Close()
				if err := agent.Wait(); err != nil || readFile(t, dir+"/got") != "one\ntwo\nthree\n" {
					t.Errorf("the agent read %q, and ended with %v", readFile(t, dir+"/got"), err)
				}
			})
		}
	}
}

func TestTheLogIsOpenedAgainAtEachStart(t *testing.T) {
	for name, disturb := range map[string]func(path string) error{
		"deleted":        os.Remove,
		"renamed":        func(path string) error { return os.Rename(path, path+".1") },
		"folder deleted": func(path string) error { return os.RemoveAll(filepath.Dir(path)) },
		"rotated": func(path string) error {
			return exec.Command("sh", "-c", `mv "$0" "$0.1" && touch "$0"`, path).Run()
		},
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "logs", "log")
			streams := newLog(t, nil, path, 1<<20)
			for _, word := range []string{"first", "second", "third"} {
				testenv.Must(t, shell("printf "+word, streams.ConnectAgent).Run())
				if got := readFile(t, path); got != word {
					t.Errorf("the log holds %q, want %q", got, word)
				}
				testenv.Must(t, disturb(path))
				if tail := string(streams.Tail()); tail != word {
					t.Errorf("the tail is %q, want %q", tail, word)
				}
			}
		})
	}
}

func TestAnAgentStartsEvenIfTheLogCannotBeOpenedAgain(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log")
	streams := newLog(t, nil, path, 1<<20)
	testenv.Must(t, os.Rename(path, path+".1"))
	testenv.Must(t, unix.Mkfifo(path, 0o600))
	testenv.Must(t, shell("echo kept", streams.ConnectAgent).Run())
	if got := readFile(t, path+".1"); got != "kept\n" {
		t.Errorf("the old log holds %q", got)
	}
}

func awaitDiskUse(t *testing.T, path string, atMost int64) {
	t.Helper()
	testenv.Eventually(t, func() error {
		var stat unix.Stat_t
		if err := unix.Stat(path, &stat); err != nil || stat.Blocks*512 > atMost {
			return fmt.Errorf("%s takes %d bytes: %w", path, stat.Blocks*512, err)
		}
		return nil
	})
}

func TestARenamedLogIsTrimmedWhileASidecarWritesToIt(t *testing.T) {
	const limit = 1 << 20
	path := filepath.Join(t.TempDir(), "log")
	streams := newLog(t, nil, path, limit)
	testenv.Must(t, os.Remove(path))
	testenv.Must(t, shell(":", streams.ConnectAgent).Run())
	sidecar := shell("seq 1000000", streams.ConnectSidecar)
	testenv.Must(t, os.Rename(path, path+".1"))
	testenv.Must(t, shell("seq 1000000", streams.ConnectAgent).Run())
	testenv.Must(t, sidecar.Run())
	for _, path := range []string{path, path + ".1"} {
		awaitDiskUse(t, path, limit+64<<10)
		if kept := strings.TrimLeft(readFile(t, path), "\x00"); len(kept) < limit || !strings.HasSuffix(kept, "\n1000000\n") {
			t.Errorf("%s keeps %d bytes", path, len(kept))
		}
	}
}

func TestLinesOfTwoRunsInOnePipeStayWhole(t *testing.T) {
	reader, stdout := channels["pipe"](t)
	output := readSlowly(reader)
	var runs sync.WaitGroup
	for _, word := range []string{"aaaaaaaaaa", "bbbbbbbbbb"} {
		streams, err := Inherit(Files{Stdout: stdout, Stderr: stdout})
		testenv.Must(t, err)
		runs.Go(func() {
			if err := shell("yes "+word+" | head -n 50000 | grep --line-buffered ^", streams.ConnectAgent).Run(); err != nil {
				t.Error(err)
			}
			streams.Close(t.Context())
		})
	}
	runs.Wait()
	stdout.Close()
	got := <-output
	if a, b := bytes.Count(got, []byte("aaaaaaaaaa\n")), bytes.Count(got, []byte("bbbbbbbbbb\n")); a != 50000 || b != 50000 {
		t.Errorf("%d and %d lines are whole", a, b)
	}
}

func TestCloseHandsOverWhatAStalledReaderHasNotTaken(t *testing.T) {
	for kind, channel := range channels {
		reader, stdout := channel(t)
		streams, err := Inherit(Files{Stdout: stdout, Stderr: stdout})
		testenv.Must(t, err)
		var tap countingTap
		source := streams.Tap(&tap)
		agent := shell("seq 100000", streams.ConnectAgent)
		testenv.Must(t, agent.Start())
		want, err := exec.Command("seq", "100000").Output()
		testenv.Must(t, err)
		testenv.Eventually(t, func() error {
			source.CatchUp()
			if got := tap.bytes.Load(); got < int64(len(want)) {
				return fmt.Errorf("the tap has %d bytes", got)
			}
			return nil
		})
		testenv.Must(t, agent.Wait())
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		streams.Close(ended)
		stdout.Close()
		if got, _ := io.ReadAll(reader); !bytes.Equal(got, want) {
			t.Errorf("through a %s, %d bytes of %d arrive", kind, len(got), len(want))
		}
	}
}
