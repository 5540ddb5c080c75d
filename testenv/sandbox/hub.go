package sandbox

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/receiver"
	"github.com/clawguest/clawguest/testenv"
)

// The secrets of every test hub.
const (
	HubSecret     = "hub-secret-for-tests-0000"
	OperatorToken = "operator-token-for-tests-0000"
	ViewerToken   = "viewer-token-for-tests-0000"
)

// Hub is a running clawguest-hub.
type Hub struct {
	// Home is where it runs. Its Program is clawguest-hub.
	Home *Sandbox
	// Address is its host and port.
	Address string
	Process *Process
	// Flags are added to those of serve.
	Flags []string
}

// StartHub serves on loopback until the test ends, with those variables set.
func StartHub(t testing.TB, variables ...string) *Hub {
	t.Helper()
	h := NewHub(t, variables...)
	h.Start()
	return h
}

// StartReplicas starts several hubs on one PostgreSQL database, all at once.
func StartReplicas(t testing.TB, database string, count int, variables ...string) (replicas []*Hub) {
	t.Helper()
	for range count {
		h := NewHub(t, variables...)
		h.Flags, replicas = []string{"--database", database}, append(replicas, h)
	}
	for _, h := range replicas {
		h.Launch()
	}
	for _, h := range replicas {
		h.AwaitListening()
	}
	return replicas
}

// NewHub is [StartHub] without the start.
func NewHub(t testing.TB, variables ...string) *Hub {
	t.Helper()
	h := &Hub{Home: New(t), Address: fmt.Sprint("127.0.0.1:", testenv.FreePort(t))}
	h.Home.Program = testenv.Binary(t, "cmd/clawguest-hub")
	h.Home.Setenv("CLAWGUEST_HUB_SECRET="+HubSecret, "CLAWGUEST_OPERATOR_TOKEN="+OperatorToken, "CLAWGUEST_VIEWER_TOKEN="+ViewerToken)
	h.Home.Setenv(variables...)
	return h
}

// Start starts a hub, or one that was killed on the same port and data.
func (h *Hub) Start() {
	h.Home.T.Helper()
	h.Launch()
	h.AwaitListening()
}

// Launch is [Hub.Start] without the wait.
func (h *Hub) Launch() *Process {
	h.Home.T.Helper()
	h.Process = h.Home.Start(append([]string{"serve", "--listen", h.Address, "--data", h.Home.Path("data")}, h.Flags...)...)
	return h.Process
}

// AwaitListening waits for a hub that has been launched.
func (h *Hub) AwaitListening() {
	h.Home.T.Helper()
	testenv.Eventually(h.Home.T, func() error {
		if !h.Process.Alive() {
			h.Home.T.Fatalf("the hub has ended:\n%s", h.Process.Output())
		}
		if !strings.Contains(h.Process.Output(), "is listening") {
			return fmt.Errorf("the hub says %q", h.Process.Output())
		}
		return nil
	})
}

// Kill ends the hub with no warning.
func (h *Hub) Kill() { h.Process.Signal(syscall.SIGKILL).Wait() }

// URL is the address of the page.
func (h *Hub) URL() string { return "http://" + h.Address }

// Enrol points a sandbox at the hub, by a scheme such as "grpc", as the guest id.
func (h *Hub) Enrol(s *Sandbox, scheme, id string) {
	s.Setenv("CLAWGUEST_HUB="+scheme+"://"+h.Address, "CLAWGUEST_ID="+id, "CLAWGUEST_HUB_TOKEN="+receiver.Token(HubSecret, id))
}

// EnrolPatiently is [Hub.Enrol] for a test that needs a run's last reports. By default a run that
// ends well, or by SIGTERM, waits only a second or two for the hub, which a busy machine can outlast.
func (h *Hub) EnrolPatiently(s *Sandbox, scheme, id string) {
	h.Enrol(s, scheme, id)
	s.Setenv("CLAWGUEST_DELIVER_TIMEOUT=1m")
}

// Call makes a request as the operator.
func (h *Hub) Call(t testing.TB, method, path, body string) (status int, answer string) {
	t.Helper()
	request, err := http.NewRequest(method, h.URL()+path, strings.NewReader(body))
	testenv.Must(t, err)
	request.Header.Set("Authorization", "Bearer "+OperatorToken)
	request.Close = true // the hub may be killed between calls
	response, err := http.DefaultClient.Do(request)
	testenv.Must(t, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	testenv.Must(t, err)
	return response.StatusCode, string(content)
}

// Guest is the hub's status of a guest, or the zero value if it has not reported.
func (h *Hub) Guest(t testing.TB, id string) (doc report.Document) {
	t.Helper()
	if status, answer := h.Call(t, http.MethodGet, "/v1/guests/"+id, ""); status != http.StatusNotFound {
		testenv.Must(t, json.Unmarshal([]byte(answer), &doc))
	}
	return doc
}

// Await waits for the hub's status of a guest to meet a condition.
func (h *Hub) Await(t testing.TB, id string, want Condition) report.Document {
	t.Helper()
	return await(t, func() report.Document { return h.Guest(t, id) }, want)
}

// Reports is the first page of what the hub has stored of a guest.
func (h *Hub) Reports(t testing.TB, id string) []report.Report {
	t.Helper()
	status, answer := h.Call(t, http.MethodGet, "/v1/guests/"+id+"/reports", "")
	if status != http.StatusOK {
		t.Fatalf("the hub answers %d: %s", status, answer)
	}
	return decodeReports(t, answer)
}
