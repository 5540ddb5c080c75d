package guest_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

// init makes the test binary a stand-in gateway that only answers /readyz, if it is started as one.
func init() {
	if len(os.Args) == 3 && os.Args[1] == "serve-readyz" {
		mux := http.NewServeMux()
		mux.HandleFunc("/readyz", func(http.ResponseWriter, *http.Request) {})
		panic(http.ListenAndServe("127.0.0.1:"+os.Args[2], mux))
	}
}

func TestThawingAStoppedAgentClearsItsFailure(t *testing.T) {
	t.Parallel()
	s := sandbox.New(t) // another user could not reach the test binary
	self, err := os.Executable()
	testenv.Must(t, err)
	stubOpenClaw(s, `exec "$TEST_BINARY" serve-readyz "$TEST_PORT"`)
	var config struct{ Gateway struct{ Port int } }
	testenv.Must(t, json.Unmarshal([]byte(s.Read(".openclaw/openclaw.json")), &config))
	s.Setenv("TEST_BINARY="+self, fmt.Sprint("TEST_PORT=", config.Gateway.Port))
	s.Start("run", "--unresponsive-after", "1s", "--", "openclaw")
	agent := sandbox.AgentPID(s.Await(sandbox.Runs(report.Agent, 0)))

	s.Kill(agent, syscall.SIGSTOP)
	s.Await(sandbox.Has(report.Unresponsive))
	s.Kill(agent, syscall.SIGCONT)
	doc := s.Await(func(doc report.Document) bool { return !sandbox.Has(report.Unresponsive)(doc) })
	equal(t, "the agent", sandbox.ProcessOf(doc, report.Agent), report.Process{Name: report.Agent, State: report.ProcessRunning, PID: agent})
}

// The process clears its environment, so only its record can lead the next guest to it.
func TestKillingAGuestDuringAStartNeverGivesTwoProcesses(t *testing.T) {
	s := parallel(t)
	s.Write("process", "#!/bin/sh\necho $$ >>\"$1\"\n[ \"$1\" != \"$KILLER\" ] || kill -9 $PPID\nexec env -i "+testenv.Tag(s.Dir)+" sleep 1000\n")
	run := []string{"run", "--log", "log", "--sidecar", "bridge=./process bridge", "--", "./process", report.Agent}
	for round := range 20 {
		// In the first rounds the new process kills its guest. In the others the kill comes
		// at steps of 1 ms from the moment that the guest begins to launch.
		killer := map[int]string{0: report.Agent, 1: "bridge"}[round]
		logged := len(s.Read(".clawguest/guest.log"))
		cmd := s.Exec(s.Program, run...)
		cmd.Env = append(cmd.Env, "KILLER="+killer)
		first := s.Launch(cmd)
		if killer == "" {
			for first.Alive() && !strings.Contains(s.Read(".clawguest/guest.log")[logged:], "-> launching") {
				time.Sleep(50 * time.Microsecond)
			}
			time.Sleep(time.Duration(round-2) * time.Millisecond)
			first.Signal(syscall.SIGKILL)
		}
		first.Wait().Want(137)

		second := s.Start(run...)
		doc := s.Await(func(doc report.Document) bool { return sandbox.Running(doc) && sandbox.Runs("bridge", 0)(doc) })
		for _, name := range []string{report.Agent, "bridge"} {
			want := strconv.Itoa(sandbox.ProcessOf(doc, name).PID) + "\n"
			equal(t, fmt.Sprintf("in round %d, the list of every %s that ran", round, name), s.AwaitFile(name, want), want)
			testenv.Must(t, os.Remove(s.Path(name)))
		}
		second.Signal(syscall.SIGTERM).Wait()
	}
}

func TestTheAgentKeepsInheritedDescriptors(t *testing.T) {
	s := parallel(t)
	s.Shell(`"$CLAWGUEST" run -- sh -c 'echo a >&3; echo b >&4; echo c >&9' 3>three 4>four 9>nine`).Wait().Want(0)
	equal(t, "what the agent wrote", s.Read("three")+s.Read("four")+s.Read("nine"), "a\nb\nc\n")
}
