package journal

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
)

const testHub = "http://127.0.0.1:7070"

var here = Options{ID: "c1", Sandbox: "sandbox-1", Destination: testHub}

// source is what a Reader and a Writer both offer.
type source interface {
	After(seq uint64, limit int) ([]report.Report, error)
	Document() report.Document
	Err() error
}

func openAs(t testing.TB, dir string, options Options) *Writer {
	j := NewWriter(dir, options)
	t.Cleanup(j.Close)
	return j
}

func open(t testing.TB, dir string) *Writer { return openAs(t, dir, here) }

func readAs(_ testing.TB, dir string, options Options) *Reader {
	r := NewReader(dir, options)
	r.pollEvery = 5 * time.Millisecond
	return r
}

func read(t testing.TB, dir string) *Reader { return readAs(t, dir, here) }

// hold makes j the running guest's writer.
func hold(j *Writer) error {
	lock, err := TakeRunLock(string(j.folder))
	if err == nil {
		j.startSaver(lock)
	}
	return err
}

// running returns the writer of a guest whose agent is ready, with two reports in it.
func running(t testing.TB, dir string) *Writer {
	j := open(t, dir)
	testenv.Must(t, hold(j))
	j.Append(started, ready)
	flush(j)
	return j
}

// flush is [Writer.Save] with no time limit, so that no test depends on the disk's speed.
func flush(j *Writer) {
	j.mu.Lock()
	s, done := j.saver, j.saver.next
	s.wake()
	j.mu.Unlock()
	<-done
}

var (
	started = report.Report{Kind: report.KindRunStarted, Run: &report.Run{GuestVersion: "1"}}
	ready   = report.Report{Kind: report.KindProcess, Process: &report.Process{Name: report.Agent, State: report.ProcessRunning}}
	killed  = report.Report{
		Kind: report.KindFailure, Failure: &report.Failure{Class: report.OOMKilled, Subject: report.Agent},
		Process: &report.Process{Name: report.Agent, State: report.ProcessStopped},
	}
)

func notice(format string, args ...any) report.Report {
	return report.Report{Kind: report.KindNotice, Notice: &report.Note{Code: fmt.Sprintf(format, args...)}}
}

func failure(class report.Class, message string) report.Report {
	return report.Report{Kind: report.KindFailure, Failure: &report.Failure{Class: class, Message: message}}
}

func all(t testing.TB, j source) []report.Report {
	t.Helper()
	reports, err := j.After(0, 0)
	testenv.Must(t, err)
	return reports
}

func wantSeqs(t testing.TB, j source, want ...uint64) {
	t.Helper()
	var got []uint64
	for _, r := range all(t, j) {
		got = append(got, r.Seq)
	}
	if !slices.Equal(got, want) {
		t.Fatalf("seqs are %v, want %v", got, want)
	}
}

func wantStatus(t testing.TB, j source, want report.Status) report.Document {
	t.Helper()
	doc := j.Document()
	if doc.Status != want {
		t.Fatalf("status is %s, want %s (error: %v)", doc.Status, want, j.Err())
	}
	return doc
}

func awaitRunning(t testing.TB, j source) {
	t.Helper()
	testenv.Eventually(t, func() error {
		if got := j.Document().Status; got != report.StatusRunning {
			return fmt.Errorf("status is %s", got)
		}
		return nil
	})
}

func wantErr(t testing.TB, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Fatalf("error is %v, want one with %q", err, words)
	}
}

func appendRaw(t testing.TB, path, text string) {
	t.Helper()
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	testenv.Must(t, err)
	_, err = file.WriteString(text)
	testenv.Must(t, err)
	testenv.Must(t, file.Close())
}

func fileSize(t testing.TB, path string) int64 {
	t.Helper()
	info, err := os.Stat(path)
	testenv.Must(t, err)
	return info.Size()
}

const childDir = "JOURNAL_TEST_CHILD"

// roles are what the test binary does when it is run as another process.
var roles = map[string]func(j *Writer, args []string){
	// append NAME COUNT LIMIT prints each report once it has been handed out.
	"append": func(j *Writer, args []string) {
		count, _ := strconv.Atoi(args[1])
		j.limit, _ = strconv.ParseInt(args[2], 10, 64)
		var sent uint64
		for i := range count {
			j.Append(notice("%s %d", args[0], i))
			reports, _ := j.After(sent, 0)
			for _, r := range reports {
				sent = r.Seq
				if r.Notice != nil && strings.HasPrefix(r.Notice.Code, args[0]+" ") {
					fmt.Println(r.Incarnation, r.Seq, r.Notice.Code)
				}
			}
		}
	},
	// guest leaves a child that lives as long as its stdin.
	"guest": func(j *Writer, _ []string) {
		fmt.Println(hold(j))
		j.Append(started, ready)
		agent := exec.Command("cat")
		agent.Stdin = os.Stdin
		fmt.Println(agent.Start())
		_ = agent.Wait()
	},
	// runs opens and ends runs until it is killed.
	"runs": func(j *Writer, _ []string) {
		for {
			run := NewWriter(string(j.folder), here)
			if err := hold(run); err != nil {
				panic(err)
			}
			run.Append(started, ready)
			run.Append(report.Report{Kind: report.KindRunEnded})
			run.Close()
		}
	},
}

func TestMain(m *testing.M) {
	if dir := os.Getenv(childDir); dir != "" {
		j := NewWriter(dir, here)
		roles[os.Args[1]](j, os.Args[2:])
		j.Close()
		return
	}
	m.Run()
}

type child struct {
	*exec.Cmd
	stdin  io.WriteCloser
	stdout *bufio.Reader
}

func spawn(t testing.TB, dir string, args ...string) child {
	t.Helper()
	self, err := os.Executable()
	testenv.Must(t, err)
	command := exec.Command(self, args...)
	command.Env, command.Stderr = append(os.Environ(), childDir+"="+dir), os.Stderr
	reader, stdin, err := os.Pipe()
	testenv.Must(t, err)
	command.Stdin = reader
	stdout, err := command.StdoutPipe()
	testenv.Must(t, err)
	testenv.Must(t, command.Start())
	testenv.Must(t, reader.Close())
	c := child{command, stdin, bufio.NewReader(stdout)}
	t.Cleanup(func() {
		c.kill()
		_ = stdin.Close()
	})
	return c
}

func (c child) kill() {
	_ = c.Process.Kill()
	_ = c.Wait()
}

func (c child) expect(t testing.TB, want string) {
	t.Helper()
	if line, err := c.stdout.ReadString('\n'); strings.TrimSpace(line) != want {
		t.Fatalf("the child said %q (%v), want %q", line, err, want)
	}
}

// rest returns the whole lines that the child prints until it ends.
func (c child) rest() []string {
	out, _ := io.ReadAll(c.stdout)
	_ = c.Wait()
	lines := strings.Split(string(out), "\n")
	return lines[:len(lines)-1]
}
