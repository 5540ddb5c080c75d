//go:build real

package guest_test

import (
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/clawguest/clawguest/agent/openclaw/wsclient"
	"github.com/clawguest/clawguest/internal/openclawconfig"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/model"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

func getenvOf(s *sandbox.Claw) func(string) string {
	return func(name string) (value string) {
		for _, variable := range s.Env {
			if set, ok := strings.CutPrefix(variable, name+"="); ok {
				value = set
			}
		}
		return value
	}
}

// expectWatchedAndGuarded fails a turn, and expects the guest to see that, and the model to have been given the note.
func expectWatchedAndGuarded(t *testing.T, s *sandbox.Claw, endpoints ...openclawconfig.Endpoint) {
	t.Helper()
	const marker = "[watched]"
	s.Model.On(marker, model.HTTPError(http.StatusUnauthorized))
	testenv.Eventually(t, func() error {
		slices.Reverse(endpoints)
		sender, err := wsclient.OpenSender(t.Context(), endpoints[0])
		if err != nil {
			return err
		}
		defer sender.Close()
		return sender.Send(t.Context(), "agent:main:main", marker+" Go.", marker)
	})
	doc := s.Await(sandbox.Has(report.ModelAuth))
	equal(t, "elevated exec", doc.Capabilities[report.CapabilityElevated].State, report.Unavailable)
	equal(t, "the note is in the prompt", strings.Contains(s.Model.Requests(marker)[0].System(), "elevated exec is unavailable"), true)
}

// runUntilStarted runs the gateway, and returns once it is ready or has failed. On a loaded machine that takes minutes.
func runUntilStarted(s *sandbox.Claw) *sandbox.Process {
	run := s.RunGateway("--start-timeout", "10m")
	for run.Alive() && slices.Contains([]report.Status{report.StatusIdle, report.StatusStarting}, s.Status().Status) {
		time.Sleep(time.Second)
	}
	return run
}

// mountReadOnly puts a read-only file over the config, as a ConfigMap does, and returns the file behind it.
func mountReadOnly(t *testing.T, s *sandbox.Claw) (source string) {
	testenv.NeedRoot(t, "to mount a file")
	source = s.Write("configmap.json", "// Managed elsewhere.\n"+s.Read(".openclaw/openclaw.json"))
	testenv.Must(t, syscall.Mount(source, s.Home.ConfigPath, "", syscall.MS_BIND, ""))
	t.Cleanup(func() { testenv.Must(t, syscall.Unmount(s.Home.ConfigPath, syscall.MNT_DETACH)) })
	testenv.Must(t, syscall.Mount("", s.Home.ConfigPath, "", syscall.MS_BIND|syscall.MS_REMOUNT|syscall.MS_RDONLY, ""))
	return source
}

func expectRefusal(t *testing.T, s *sandbox.Claw, reason string) {
	t.Helper()
	run := runUntilStarted(s)
	if failure := s.Status().Failure; failure == nil || failure.Reason != reason {
		t.Errorf("the failure is %+v, after:\n%s", failure, run.Output())
	}
}
