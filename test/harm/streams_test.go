package harm_test

import (
	"errors"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

// parallel gives a test a sandbox of its own, with the files of a stream agent, and lets it run beside the others.
func parallel(t *testing.T) *sandbox.Sandbox {
	t.Parallel()
	s := sandbox.New(t)
	writeAgent(s, ".")
	s.DropRoot()
	return s
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}

// awaitGo is shell code that waits for the test to make the file "go".
const awaitGo = "until [ -e go ]; do sleep 0.02; done; rm go"

// startPiped starts a run whose stdout and stderr are one pipe.
func startPiped(s *sandbox.Sandbox, args ...string) (run *sandbox.Process, reader *os.File) {
	reader, writer, err := os.Pipe()
	testenv.Must(s.T, err)
	defer writer.Close()
	s.T.Cleanup(func() { reader.Close() })
	testenv.Must(s.T, reader.SetReadDeadline(time.Now().Add(testenv.Patience)))
	cmd := s.Exec(s.Program, append([]string{"run"}, args...)...)
	cmd.Stdout, cmd.Stderr = writer, writer
	return s.Launch(cmd), reader
}

func readToEnd(t *testing.T, reader *os.File) string {
	t.Helper()
	content, err := io.ReadAll(reader)
	testenv.Must(t, err)
	return ownLines.ReplaceAllString(string(content), "")
}

func TestAClosedReaderEndsTheWriterAndIsNamed(t *testing.T) {
	s := parallel(t)
	equal(t, "the output", s.Shell(`"$CLAWGUEST" run --restart on-failure -- yes | head -1`).Wait().Want(0).Stdout, "y\n")
	equal(t, "the reason", s.Expect(sandbox.Is(report.StatusStopped, report.Crashed)).Failure.Reason, "broken_pipe")
}

func TestABackgroundJobNeitherKeepsTheReaderWaitingNorDiesOfThat(t *testing.T) {
	s := parallel(t)
	run, reader := startPiped(s, "--", "sh", "-c", "{ "+awaitGo+"; seq 100000 && echo done >pushed; } & echo bye")
	equal(t, "the output", readToEnd(t, reader), "bye\n")
	run.Wait().Want(0)
	s.Expect(sandbox.Is(report.StatusStopped, ""))
	s.Write("go", "")
	s.AwaitFile("pushed", "done")
}

func TestAReaderThatWaitsForTheExitGetsAllThatWasWritten(t *testing.T) {
	s := parallel(t)
	// This is more than the reader's pipe holds, and less than it and the guest's do.
	run, reader := startPiped(s, "--", "sh", "-c", "head -c 100000 /dev/zero; : >written; exec sleep 1000")
	s.AwaitFile("written", "")
	run.Signal(syscall.SIGTERM).Wait().Want(143)
	equal(t, "the bytes", len(readToEnd(t, reader)), 100000)
}

func TestAnAgentThatClosesAStreamIsNotWaitedFor(t *testing.T) {
	s := parallel(t)
	s.Shell(`"$CLAWGUEST" run -- sh -c 'exec >&-; ` + awaitGo + `' | { cat; : >go; }`).Wait().Want(0)
	s.Shell(`"$CLAWGUEST" run -- sh -c 'exec 3>&-; ` + awaitGo + `' 3>&1 >/dev/null | { cat; : >go; }`).Wait().Want(0)
	s.Shell(`"$CLAWGUEST" run -- sh -c 'exec >&- 2>&-; ` + awaitGo + `' 2>&1 | { cat; : >go; }`).Wait().Want(0)
	s.Shell(`{ yes; : >go; } | "$CLAWGUEST" run -- sh -c 'exec <&-; ` + awaitGo + `'`).Wait().Want(0)
	run := s.Shell(`exec 9>lock; flock 9; exec "$CLAWGUEST" run -- sh -c 'exec 9>&-; : >up; ` + awaitGo + `'`)
	s.AwaitFile("up", "")
	s.Shell(`flock lock touch go`)
	run.Wait().Want(0)
}

func TestOutputThatCannotBeWrittenIsNoSuccess(t *testing.T) {
	s := parallel(t)
	// The guest may not read this file, so it has to relay to it.
	// One write fits the pipe, so the command cannot meet the error itself.
	s.Shell(`trap '' XFSZ; : >out; chmod 200 out; ulimit -f 100; "$CLAWGUEST" run -- dd if=/dev/zero bs=60000 count=1 status=none >out`).Wait().Want(125, "output was lost")
	s.Expect(sandbox.Warns("output_lost"))
}

func TestAStreamIsJudgedWhereverItGoes(t *testing.T) {
	for _, redirection := range []string{">out", ">>out 2>&1", ">/dev/null 2>&1", "| cat"} {
		t.Run(redirection, func(t *testing.T) {
			s := parallel(t)
			s.Shell(`cat turn >out; "$CLAWGUEST" run -- cat begin ` + redirection).Wait()
			equal(t, "the reason", s.Expect(sandbox.Is(report.StatusStopped, report.Exited)).Failure.Reason, "mid_turn")
		})
	}
}

func TestAStreamIsJudgedOnItsWayToATerminal(t *testing.T) {
	s := parallel(t)
	ours, theirs := openTerminal(t)
	cmd := s.Exec(s.Program, "run", "--kind", "stream", "--", "sh", "-c", "[ -t 1 ] && cat begin")
	cmd.Stdout = theirs
	s.Launch(cmd).Wait().Want(0)
	theirs.Close()
	equal(t, "the output", readAll(ours), strings.ReplaceAll(begin, "\n", "\r\n"))
	s.Expect(sandbox.Is(report.StatusStopped, report.Exited))
}

func TestARunIsNotJudgedByWhatAnotherWritesToItsFile(t *testing.T) {
	s := parallel(t)
	first := s.Shell(`"$CLAWGUEST" run -- sh -c ': >up; ` + awaitGo + `' >>all`)
	s.AwaitFile("up", "")
	s.Shell(`"$CLAWGUEST" run --id second --kind stream -- cat begin >>all`).Wait().Want(0, "in the middle of a turn")
	s.Write("go", "")
	equal(t, "what the first run says", first.Wait().Want(0).Stderr, "")
	equal(t, "the file", s.Read("all"), begin)
}

func TestAFinalFailureOutlastsAnOutageOfTheHub(t *testing.T) {
	s, hub := parallel(t), sandbox.StartHub(t)
	hub.Enrol(s, "grpc", "c1")
	run, reader := startPiped(s, "--", "sh", "-c", awaitGo+"; echo bye; exit 3")
	hub.Await(t, "c1", sandbox.Running)
	hub.Kill()
	s.Write("go", "")
	equal(t, "the output", readToEnd(t, reader), "bye\n")
	time.Sleep(3 * time.Second)
	hub.Start()
	run.Wait().Want(3)
	if doc := hub.Guest(t, "c1"); !sandbox.Is(report.StatusStopped, report.Exited)(doc) {
		t.Errorf("the hub has %+v", doc)
	}
}

func TestOnlyAFailureWaitsForTheHubAndASignalEndsThat(t *testing.T) {
	s := parallel(t)
	s.Setenv("CLAWGUEST_HUB=http://127.0.0.1:1", "CLAWGUEST_HUB_TOKEN=guest-token-0000")
	const waits = "trying the hub for up to"
	equal(t, "a healthy run's waiting", strings.Contains(s.Do("run", "--", "true").Want(0).Stderr, waits), false)
	run := s.Start("run", "--", "false")
	testenv.Eventually(t, func() error {
		if !strings.Contains(run.Output(), waits) {
			return errors.New(run.Output())
		}
		return nil
	})
	run.Signal(syscall.SIGINT).Wait().Want(1)
	if log := s.Read(".clawguest/guest.log"); !strings.Contains(log, "asked to stop by a signal") {
		t.Errorf("the wait ended by itself:\n%s", log)
	}
}

func TestARunThatExitsWaitsForASlowReaderAsTheCommandWould(t *testing.T) {
	s := parallel(t)
	equal(t, "the last line's number", s.Shell(`{ "$CLAWGUEST" run -- seq 20000; echo end; } | { sleep 4; grep -nx end; }`).Wait().Stdout, "20001:end\n")
}

func TestAFilterThatIsSlowToStartLosesNothing(t *testing.T) {
	s := parallel(t)
	equal(t, "the lines", s.Shell(`"$CLAWGUEST" run -- sh -c 'mkfifo f; { sleep 3; cat; } <f & exec >f; seq 101' | wc -l`).Wait().Stdout, "101\n")
}

func TestACommandThatBecomesAnotherUserCanOpenItsStdout(t *testing.T) {
	s := parallel(t)
	s.Shell(`"$CLAWGUEST" run -- stat -Lc %a /dev/stdout | cat`).Wait().Want(0, "666")
}

func TestARestartKeepsTheDescriptorsThatTheAgentKept(t *testing.T) {
	s := parallel(t)
	s.Shell(`"$CLAWGUEST" run -- sh -c 'echo life >&3; exec sleep 1000' 3>&1 | cat >lives`)
	s.AwaitFile("lives", "life")
	s.Await(sandbox.Running)
	time.Sleep(200 * time.Millisecond)
	s.Do("restart").Want(0)
	s.AwaitFile("lives", "life\nlife\n")
}

func TestTheGuestsOwnLineComesAfterTheAgentsOutput(t *testing.T) {
	s := parallel(t)
	// The agent can die while the reader still sleeps, since the pipes hold all of this between them.
	s.Shell(`"$CLAWGUEST" run -- sh -c 'seq 20000 >&2; kill -9 $$' 2>&1 >/dev/null | { sleep 1; cat; } >out`).Wait()
	before, _, found := strings.Cut(s.Read("out"), "clawguest: agent was killed")
	if !found || !strings.HasSuffix(before, "\n20000\n") {
		t.Errorf("the guest's line is there: %v, and comes after %q", found, before[max(0, len(before)-20):])
	}
}
