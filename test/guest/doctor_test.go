package guest_test

import (
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

func TestDoctorAndCommandsSayWhyReportsDoNotReachTheHub(t *testing.T) {
	t.Parallel()
	hub := sandbox.StartHub(t)
	unknownAuthority := httptest.NewUnstartedServer(nil)
	unknownAuthority.Config.ErrorLog = log.New(io.Discard, "", 0)
	unknownAuthority.StartTLS()
	defer unknownAuthority.Close()
	for variable, cause := range map[string]string{
		"CLAWGUEST_HUB_TOKEN=wrong":                                        "HTTP 401",
		"CLAWGUEST_HUB=" + hub.URL() + "/wrong/path":                       "HTTP 40",
		"CLAWGUEST_HUB=" + unknownAuthority.URL:                            "unknown authority",
		fmt.Sprint("CLAWGUEST_HUB=grpc://127.0.0.1:", testenv.FreePort(t)): "connection refused",
	} {
		s := sandbox.New(t)
		hub.Enrol(s, "http", "c1")
		s.Do("doctor").Want(0, "accepts the token of guest c1")
		s.Setenv(variable)
		s.Do("doctor").Want(1, cause)
		s.Do("gate").Want(0, "cannot deliver", "see clawguest doctor")
		s.AwaitFile(".clawguest/guest.log", cause)
	}
	if doc := hub.Guest(t, "c1"); doc.ID != "" {
		t.Errorf("the doctor has left %+v at the hub", doc)
	}
}

func TestDoctorAsksTheRunningGuestOfItsOwnHub(t *testing.T) {
	s, hub := parallel(t), sandbox.StartHub(t)
	bare := slices.Clone(s.Env)
	hub.Enrol(s, "grpc", "c1")
	s.Setenv("CLAWGUEST_HUB_TOKEN=wrong-token-0000")
	s.Start("run", "--", "sleep", "1000")
	s.Await(sandbox.Warns("hub_token_refused"))
	s.Env = bare
	s.Do("doctor").Want(1, "guest's hub", "Unauthenticated")
	if written := s.AwaitFile(".clawguest/guest.log", "agent is running"); strings.Contains(written, "wrong-token") {
		t.Errorf("the log holds the token:\n%s", written)
	}
}

func TestACommandSaysThatItCouldNotRecord(t *testing.T) {
	s := parallel(t)
	s.Setenv("CLAWGUEST_STATE_DIR=" + s.Write("file", "") + "/state")
	s.Do("gate").Want(0, "cannot ", "see clawguest doctor")
	s.Do("doctor").Want(1, "not a directory")
}

func TestAMistakenGateBesideARun(t *testing.T) {
	s := parallel(t)
	s.Start("run", "--", "sleep", "1000")
	s.Await(sandbox.Running)
	s.Do("gate", "--no-record", "--tool", "gti").Want(1)
	s.ExpectRaised()

	s.Do("gate", "--tool", "gti", "--repo", "acme/apii").Want(1)
	s.Do("status").Want(0, "clawguest withdraw")
	s.Do("withdraw", "tool git").Want(1, `"tool gti"`)
	s.Do("withdraw", "tool gti", "repo acme/apii").Want(0)
	if doc := s.Expect(sandbox.Running); slices.ContainsFunc(doc.Checks, func(c report.Check) bool { return c.Name == "tool gti" }) {
		t.Errorf("the checks are %+v", doc.Checks)
	}
}

func TestGatesAtOnceAreAllWatched(t *testing.T) {
	s := parallel(t)
	s.Start("run", "--", "sleep", "1000")
	s.Await(sandbox.Running)
	var gates []*sandbox.Process
	for i := range 6 {
		s.Checkout(fmt.Sprint("acme/r", i))
	}
	for i := range 6 {
		gates = append(gates, s.Start("gate", "--repo", fmt.Sprint("acme/r", i)))
	}
	for _, gate := range gates {
		gate.Wait().Want(0)
	}
	s.Shell("rm -rf " + s.Workspace + "/r?").Wait().Want(0)
	s.Await(func(doc report.Document) bool { return len(doc.Conditions) == 6 })
}

func TestOpenClawsSettingsAreNotIgnoredInSilence(t *testing.T) {
	s := parallel(t)
	s.Do("run", "--fallback", "anthropic/claude-haiku-4-5", "--", "true").Want(0, "--fallback will have no effect")
	s.Expect(sandbox.Warns("settings_ignored"))
}
