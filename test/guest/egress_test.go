package guest_test

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/egress"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

// behindEgress returns a sandbox with a fleet token, whose only way to the hub is a proxy that drops our headers.
func behindEgress(t *testing.T) (*sandbox.Sandbox, *sandbox.Hub, *egress.Proxy) {
	s, hub := parallel(t), sandbox.StartHub(t)
	proxy := egress.Start(t, map[string]string{"hub.example.com": hub.URL()})
	proxy.Enrol(s)
	s.Setenv("CLAWGUEST_HUB=https://hub.example.com", "CLAWGUEST_ID=c1", "CLAWGUEST_HUB_TOKEN="+hub.FleetToken("c"))
	return s, hub, proxy
}

func TestReportsCommandsAndPostMortemsPassAnEgressProxy(t *testing.T) {
	s, hub, proxy := behindEgress(t)
	key := newAgeKey(t)
	run := s.Start("run", "--seal-to", key.public, "--deliver-timeout", "1m", "--restart", "on-failure", "--restart-delay", "10ms", "--",
		"sh", "-c", "test -e failed && exec sleep 1000; touch failed; echo last words; exit 1")
	key.open(hub, "last words")
	hub.Await(t, "c1", sandbox.Runs(report.Agent, 1))
	// A plain command has no turn to retry, so that outcome is the guest's refusal.
	for _, c := range []struct{ action, state string }{{"retry", "failed"}, {"restart", "done"}, {"stop", "done"}} {
		testenv.Eventually(t, func() error {
			_, answer := hub.Call(t, http.MethodPost, "/v1/guests/c1/commands", fmt.Sprintf(`{"action": %q, "id": %[1]q}`, c.action))
			if !strings.Contains(answer, `"state":"`+c.state+`"`) {
				return fmt.Errorf("%s gives %s", c.action, answer)
			}
			return nil
		})
	}
	run.Wait()
	if dropped := proxy.Dropped(); !slices.Contains(dropped, "Clawguest-Id") {
		t.Errorf("the proxy dropped only %q", dropped)
	}
}

func TestARefusalIsUnderstoodWithoutItsHeader(t *testing.T) {
	s, hub, proxy := behindEgress(t)
	s.Start("run", "--", "sleep", "1000")
	hub.Await(t, "c1", sandbox.Running)
	other := sandbox.New(t)
	proxy.Enrol(other)
	other.Setenv("CLAWGUEST_HUB=https://hub.example.com", "CLAWGUEST_ID=c1", "CLAWGUEST_HUB_TOKEN="+hub.FleetToken("c"))
	awaitOutput(t, other.Start("run", "--", "sleep", "1000"), "a fleet token cannot replace it")
	if dropped := proxy.Dropped(); !slices.Contains(dropped, "Clawguest-Error") {
		t.Errorf("the proxy dropped only %q", dropped)
	}
}

func awaitOutput(t *testing.T, p *sandbox.Process, text string) {
	t.Helper()
	testenv.Eventually(t, func() error {
		if !strings.Contains(p.Output(), text) {
			return fmt.Errorf("the output is %q, want %q in it", p.Output(), text)
		}
		return nil
	})
}

func TestAGuestSaysAtOnceAndOnceWhyItCannotDeliver(t *testing.T) {
	for name, c := range map[string]struct{ variables, want []string }{
		"no CA bundle":    {[]string{"SSL_CERT_FILE=" + os.DevNull, "SSL_CERT_DIR=/nonexistent"}, []string{"no CA bundle", "ca-certificates.crt", "SSL_CERT_FILE"}},
		"another CA":      {[]string{"SSL_CERT_FILE=another-ca.pem"}, []string{"is not trusted", "--hub-ca"}},
		"a wrong prefix":  {[]string{"CLAWGUEST_ID=d1"}, []string{"the ids that start with c"}},
		"a closed port":   {[]string{"CLAWGUEST_HUB=https://hub.example.com:7070"}, []string{"cannot be reached"}},
		"gRPC over HTTP1": {[]string{"CLAWGUEST_HUB=grpcs://hub.example.com"}, []string{"needs an http or https address"}},
	} {
		t.Run(name, func(t *testing.T) {
			s, _, _ := behindEgress(t)
			s.Setenv(c.variables...)
			s.Write("another-ca.pem", string(egress.Start(t, nil).CA))
			run := s.Start("run", "--", "sh", "-c", "until test -e finish; do sleep 0.05; done")
			awaitOutput(t, run, "cannot deliver")
			// The end of the run brings another try, which fails too.
			s.Write("finish", "")
			if result := run.Wait().Want(0, c.want...); result.Stdout != "" || strings.Count(result.Stderr, "\n") != 1 {
				t.Errorf("the guest printed %q and %q", result.Stdout, result.Stderr)
			}
		})
	}
}

func TestADetachedRunGivesItsCauseBeforeItsTroubleWithTheHub(t *testing.T) {
	s := parallel(t)
	s.Setenv(fmt.Sprint("CLAWGUEST_HUB=http://127.0.0.1:", testenv.FreePort(t)))
	// The gate lasts until the guest has failed to deliver.
	tool := s.Write("tool", "#!/bin/sh\nuntil grep -q 'cannot deliver' "+s.Path(".clawguest/guest.log")+"; do sleep 0.05; done; echo 1.0.0\n")
	said := s.Do("run", "--detach", "--deliver-timeout", "1s", "--tool", tool+">=1", "--env", "ABSENT", "--", "true").Want(125, "ABSENT").Stderr
	if strings.Count(said, "cannot deliver") != 1 || strings.Index(said, "cannot deliver") < strings.Index(said, "ABSENT") {
		t.Errorf("the command said:\n%s", said)
	}
}
