//go:build real

package stream_test

import (
	"strings"
	"syscall"
	"testing"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv/cli"
	"github.com/clawguest/clawguest/testenv/model"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

// eachOneShot runs test with each program's one-shot form.
func eachOneShot(t *testing.T, test func(*testing.T, rig)) {
	hub := sandbox.StartHub(t)
	for _, release := range cli.Newest() {
		t.Run(release.String(), func(t *testing.T) {
			t.Parallel()
			test(t, newRig(t, hub, release, release.Forms()[0], true))
		})
	}
}

func TestPipedInputReachesTheModel(t *testing.T) {
	eachOneShot(t, func(t *testing.T, r rig) {
		r.Wrapped = false
		r.KeepsStdinOpen = true
		r.Model.On("+a line of the diff", model.Text("Reviewed."))
		session := r.Start("Review.")
		session.Feed("+a line of the diff\n")
		session.EndInput()
		session.Run.Wait().Want(0)
		if !strings.Contains(session.Output(), "Reviewed.") {
			t.Error("the model did not get the input")
		}
	})
}

func TestAWrapperThatHoldsOutputBackRunsToItsEnd(t *testing.T) {
	eachOneShot(t, func(_ *testing.T, r rig) {
		r.Wrapper = `%[1]s | { for i in 1 2; do read -r line; printf '%%s\n' "$line"; done; cat >held; sleep 2; cat held; }; : >pushed`
		answer := make(chan struct{})
		r.Model.On("", model.After(answer, model.Text("Done.")))
		session := r.Start("Go.")
		session.AwaitRequests(1)
		awaitProgram(r, session)
		close(answer)
		session.Run.Wait().Want(0)
		session.AwaitTurns(1)
		r.AwaitFile("pushed", "")
		r.ExpectRaised()
	})
}

func TestAWrapperRetriesAnAgentThatWasKilled(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM} {
		t.Run(signal.String(), func(t *testing.T) {
			eachOneShot(t, func(_ *testing.T, r rig) {
				r.Wrapper = "%[1]s; " + awaitGo + "; %[1]s; : >pushed"
				r.Model.On("", model.AtFirst(1, model.Stall("Hel"), model.Text("Done.")))
				session := r.Start("Go.")
				session.AwaitRequests(1)
				r.Kill(awaitProgram(r, session), signal)
				r.atHub(sandbox.Is(report.StatusDegraded, report.TurnInterrupted))
				r.Write("go", "")
				session.Run.Wait().Want(0)
				r.AwaitFile("pushed", "")
				r.atHub(sandbox.Is(report.StatusStopped, ""))
				r.ExpectRaised(report.TurnInterrupted)
			})
		})
	}
}
