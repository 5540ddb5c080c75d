//go:build real

package hub_test

import (
	"fmt"
	"net/http"
	"syscall"
	"testing"

	"filippo.io/age"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

func TestReleasedHubIsNotHarmedByASealedPostMortem(t *testing.T) {
	hub := releasedHub(t)
	identity, err := age.GenerateX25519Identity()
	testenv.Must(t, err)
	schemes := []string{"grpc", "http"}
	for _, scheme := range schemes {
		s := guestOf(t, hub, scheme, scheme)
		s.Start("run", "--seal-to", identity.Recipient().String(), "--restart", "on-failure", "--restart-delay", "1ms", "--", "sleep", "1000")
		s.Kill(sandbox.AgentPID(s.Await(sandbox.Running)), syscall.SIGKILL)
		s.AwaitFile(".clawguest/guest.log", "did not take the sealed post-mortem")
		agree(t, hub, s, func(doc report.Document) bool { return sandbox.Runs(report.Agent, 1)(doc) && len(doc.Warnings) == 0 })
	}
	// Once upgraded, the hub is given them.
	restartAs(hub, testenv.Binary(t, "cmd/clawguest-hub"))
	for _, id := range schemes {
		testenv.Eventually(t, func() error {
			if status, _ := hub.Call(t, http.MethodGet, "/v1/guests/"+id+"/postmortem", ""); status != http.StatusOK {
				return fmt.Errorf("the hub answers %d", status)
			}
			return nil
		})
	}
}
