package guest_test

import (
	"testing"

	"github.com/clawguest/clawguest/testenv/sandbox"
)

func TestOutputSurvivesANonBlockingStdout(t *testing.T) {
	s := parallel(t)
	// Once the agent has started, dd sets O_NONBLOCK on the stdout that it shares with the guest.
	s.Shell(`{
		"$CLAWGUEST" run -- sh -c ': >started; until [ -e set ]; do sleep 0.01; done; head -c 5000000 /dev/zero' &
		until [ -e started ]; do sleep 0.01; done
		dd oflag=nonblock status=none </dev/null; : >set
		wait
	} | { until [ -e set ]; do sleep 0.01; done; sleep 0.5; wc -c; }`).Wait().Want(0, "5000000")
}

func TestInputSurvivesANonBlockingStdin(t *testing.T) {
	s := parallel(t)
	s.Shell(`{ until [ -e started ]; do sleep 0.01; done; sleep 0.2; echo late; } | {
		dd iflag=nonblock count=0 status=none
		"$CLAWGUEST" run --stdin -- sh -c ': >started; cat'
	}`).Wait().Want(0, "late")
}

func TestARestartOpensADeletedLogAgain(t *testing.T) {
	s := parallel(t)
	s.Start("run", "--log", "log", "--", "sh", "-c", "echo started; exec sleep 1000")
	s.Await(sandbox.Running)
	s.AwaitFile("log", "started")
	s.Shell("rm log").Wait().Want(0)
	s.Do("restart").Want(0)
	equal(t, "the new log", s.AwaitFile("log", "started\n"), "started\n")
}
