package hub_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/clawguest/clawguest/report/receiver"
	"github.com/clawguest/clawguest/report/wire"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

// answerTo returns the status with which the hub answers a request that has the token.
func answerTo(t *testing.T, hub *sandbox.Hub, token, method, path string) int {
	t.Helper()
	request, err := http.NewRequest(method, hub.URL()+path, strings.NewReader(`{"incarnation": "a"}`))
	testenv.Must(t, err)
	request.Header.Set("Authorization", "Bearer "+token)
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	testenv.Must(t, err)
	response.Body.Close()
	return response.StatusCode
}

// awaitGreeting waits until a greeting from box-9 with the token gets that status.
func awaitGreeting(t *testing.T, hub *sandbox.Hub, token string, want int) {
	t.Helper()
	testenv.Eventually(t, func() error {
		if got := answerTo(t, hub, token, http.MethodPost, wire.Path+"?id=box-9"); got != want {
			return fmt.Errorf("a greeting gets %d, want %d", got, want)
		}
		return nil
	})
}

func TestAFleetTokenServesHostNamesAndReadsNothing(t *testing.T) {
	t.Parallel()
	host, err := os.Hostname()
	testenv.Must(t, err)
	hub, s := sandbox.StartHub(t), sandbox.New(t)
	token := hub.FleetToken(host[:1])
	s.Setenv("CLAWGUEST_HUB=grpc://"+hub.Address, "CLAWGUEST_HUB_TOKEN_FILE="+s.Write("token", "\ufeff"+token+"\r\n"))
	// The inner run has no token in its environment, and gets the file's from the outer one.
	s.Start("run", "--", "sh", "-c", `env >environment; exec "$0" run -- sleep 1000`, s.Program)
	hub.Await(t, host, sandbox.Running)
	hub.Await(t, host+"~2", sandbox.Running)
	if environment := s.Read("environment"); environment == "" || strings.Contains(environment, "CLAWGUEST_HUB_TOKEN") {
		t.Errorf("the agent's environment is:\n%s", environment)
	}
	for _, route := range []string{"GET /v1/guests", "GET /v1/guests/" + host, "GET /v1/guests/" + host + "/reports", "GET /metrics", "POST /v1/guests/" + host + "/commands", "DELETE /v1/guests/" + host} {
		method, path, _ := strings.Cut(route, " ")
		if got := answerTo(t, hub, token, method, path); got != http.StatusUnauthorized {
			t.Errorf("%s gives %d", route, got)
		}
	}
}

func TestARevokedFleetTokenStaysRevokedAndTheOthersWork(t *testing.T) {
	t.Parallel()
	hub, s := sandbox.StartHub(t), sandbox.New(t)
	leaked, other := hub.FleetToken("box-"), hub.FleetToken("box-", "--expires", "24h")
	s.Setenv("CLAWGUEST_HUB=grpc://"+hub.Address, "CLAWGUEST_ID=box-1", "CLAWGUEST_HUB_TOKEN_FILE="+s.Write("token", leaked))
	runAgent(s)
	agree(t, hub, s, sandbox.Running)

	hub.Home.Do("revoke", leaked).Want(1, "no hub has served", "--data")
	hub.Home.Do("revoke", "--data", "data", leaked).Want(0, "is revoked")
	awaitGreeting(t, hub, leaked, http.StatusUnauthorized)
	// This makes the guest use its stream, which has been open all along.
	s.Do("gate")
	s.Await(sandbox.Warns("hub_token_refused"))

	hub.Kill()
	hub.Home.Setenv("CLAWGUEST_HUB_SECRET=a-new-secret-for-tests", "CLAWGUEST_HUB_SECRET_PREVIOUS="+sandbox.HubSecret)
	hub.Start()
	if got := answerTo(t, hub, leaked, http.MethodPost, wire.Path+"?id=box-9"); got != http.StatusUnauthorized {
		t.Errorf("after a restart the revoked token gets %d", got)
	}
	awaitGreeting(t, hub, other, http.StatusOK)
	awaitGreeting(t, hub, hub.FleetToken("box-", "--expires", "1s"), http.StatusUnauthorized)
	if output := hub.Process.Output(); !strings.Contains(output, "has been revoked") || strings.Contains(output, leaked[len(leaked)-64:]) {
		t.Errorf("the hub's log is:\n%s", output)
	}
}

func TestBadUsageOfTokens(t *testing.T) {
	t.Parallel()
	home := sandbox.NewHub(t).Home
	home.Do("token", "--fleet", "").Want(2, "cannot begin")
	home.Do("token", "--fleet", "box-*").Want(2, "with no *")
	home.Do("token", "--fleet", "box-", "c1").Want(2, "drop one")
	home.Do("token", "--fleet", "box-", "--expires", "0s").Want(2, "at least 1s")
	home.Do("token", "--expires", "1h", "c1").Want(2, "add --fleet")
	home.Do("revoke", receiver.Token(sandbox.HubSecret, "c1")).Want(2, "changing the hub's secret")

	s := sandbox.New(t)
	s.Setenv("CLAWGUEST_HUB=grpc://127.0.0.1:1", "CLAWGUEST_HUB_TOKEN_FILE=missing")
	s.Do("run", "--", "true").Want(125, s.Path("missing"), "CLAWGUEST_HUB_TOKEN_FILE")
	s.Setenv("CLAWGUEST_HUB_TOKEN=another")
	s.Do("run", "--", "true").Want(125, "both set")
}

func TestAPodTakesItsIDFromItsToken(t *testing.T) {
	t.Parallel()
	for _, namespace := range []string{"red", "blue"} {
		s := sandbox.New(t)
		claims := fmt.Sprintf(`{"kubernetes.io": {"namespace": %q, "pod": {"name": "agent-0"}}}`, namespace)
		s.Setenv("CLAWGUEST_HUB_TOKEN_FILE=" + s.Write("token", "e30."+base64.RawURLEncoding.EncodeToString([]byte(claims))+".c2ln"))
		s.Do("run", "--", "true").Want(0)
		if id := s.Status().ID; id != namespace+".agent-0" {
			t.Errorf("the id is %s", id)
		}
	}
}
