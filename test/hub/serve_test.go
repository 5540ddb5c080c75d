// Package hub_test runs the clawguest-hub binary, with real guests, as an operator would.
package hub_test

import (
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/receiver"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

// guestOf makes a sandbox that reports to the hub.
func guestOf(t *testing.T, hub *sandbox.Hub, scheme, id string) *sandbox.Sandbox {
	s := sandbox.New(t)
	hub.Enrol(s, scheme, id)
	return s
}

// writeCertificate writes cert.pem and key.pem for loopback. The closed server that they came from has a client that trusts them.
func writeCertificate(t *testing.T, home *sandbox.Sandbox) (donor *httptest.Server, certificateFile string) {
	donor = httptest.NewTLSServer(nil)
	donor.Close()
	key, err := x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey)
	testenv.Must(t, err)
	home.Write("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	return donor, home.Write("cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw})))
}

func TestFirstStartWithTLS(t *testing.T) {
	t.Parallel()
	home := sandbox.New(t)
	home.Program = testenv.Binary(t, "cmd/clawguest-hub")
	donor, certificate := writeCertificate(t, home)
	address := fmt.Sprint("127.0.0.1:", testenv.FreePort(t))
	server := home.Start("serve", "--listen", address, "--tls-cert", "cert.pem", "--tls-key", "key.pem")
	token := strings.TrimSpace(home.Do("token", "c1").Want(0).Stdout)
	testenv.Eventually(t, func() error {
		response, err := donor.Client().Get("https://" + address + "/healthz")
		if err == nil {
			err = response.Body.Close()
		}
		return err
	})
	home.Do("serve", "--listen", "127.0.0.1:0").Want(1, "clawguest-hub")

	for _, scheme := range []string{"grpcs", "https"} {
		s := sandbox.New(t)
		s.Setenv("CLAWGUEST_HUB="+scheme+"://"+address, "CLAWGUEST_ID=c1", "CLAWGUEST_HUB_TOKEN=wrong", "CLAWGUEST_HUB_CA="+certificate)
		s.Do("gate").Want(0)
		s.Do("status").Want(0, "CLAWGUEST_HUB_TOKEN")
		s.Setenv("CLAWGUEST_HUB_TOKEN=" + token)
		s.Start("run", "--", "sleep", "1000")
		s.AwaitFile(".clawguest/acked.json", "seqs")
	}

	operator := strings.TrimSpace(home.Read(".clawguest-hub/operator-token"))
	if result := server.Signal(syscall.SIGTERM).Wait().Want(0, "sign in", "operator-token"); operator == "" || strings.Contains(result.Stdout+result.Stderr, operator) {
		t.Error("the operator token is missing, or went to a log")
	}
	if info, err := os.Stat(home.Path(".clawguest-hub")); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("the data folder is not private: %v", err)
	}
}

func TestBadUsage(t *testing.T) {
	t.Parallel()
	home := sandbox.New(t)
	home.Program = testenv.Binary(t, "cmd/clawguest-hub")
	home.Do("serve", "--listen", "7070").Want(2, "HOST:PORT")
	home.Do("serve", "--tls-cert", "cert.pem").Want(2, "--tls-key")
	home.Do("token").Want(2, "id")
	home.Do("token", "my guest").Want(2, "cannot be a guest's id")
	home.Do("serve", "--max-guests", "0").Want(2, "--max-guests")
	if result := home.Do("serve", "--database", "mysql://user:PASSWORD@host").Want(2, "postgres://"); strings.Contains(result.Stderr, "PASSWORD") {
		t.Error("the error shows the password")
	}
	home.Do("import").Want(2, "--database")
	home.Do("import", "--data", "nowhere", "--database", "postgres://127.0.0.1:1/x").Want(1, "has no guests.db")
	for _, command := range []string{"serve", "token", "import", "version"} {
		home.Do(command, "--help").Want(0, "Examples:")
	}
}

func TestTheEmptyFleetGivesATokenCommandForThisHub(t *testing.T) {
	t.Parallel()
	hub := sandbox.StartHub(t, "CLAWGUEST_HUB_SECRET=")
	var fleet struct {
		View struct{ Enrol map[string]string }
	}
	_, answer := hub.Call(t, http.MethodGet, "/v1/fleet", "")
	testenv.Must(t, json.Unmarshal([]byte(answer), &fleet))
	s := guestOf(t, hub, "grpc", "c1")
	s.Shell(`CLAWGUEST_HUB_TOKEN=$(` + fleet.View.Enrol["token_command"] + ` c1) "$CLAWGUEST" gate`).Wait().Want(0)
	hub.Await(t, "c1", sandbox.Is(report.StatusIdle, ""))
}

func TestTheAPINeedsTheOperator(t *testing.T) {
	t.Parallel()
	hub := sandbox.StartHub(t)
	guestOf(t, hub, "grpc", "c1").Start("run", "--", "sleep", "1000")
	hub.Await(t, "c1", sandbox.Running)
	try := func(method, path string, headers ...string) int {
		request, err := http.NewRequest(method, hub.URL()+path, strings.NewReader(`{"action": "stop"}`))
		testenv.Must(t, err)
		for i := 0; i < len(headers); i += 2 {
			request.Header.Set(headers[i], headers[i+1])
		}
		response, err := http.DefaultClient.Do(request)
		testenv.Must(t, err)
		defer response.Body.Close()
		return response.StatusCode
	}
	for _, route := range []string{"GET /v1/guests", "GET /v1/guests/c1", "GET /v1/guests/c1/reports", "GET /v1/fleet", "POST /v1/guests/c1/commands"} {
		method, path, _ := strings.Cut(route, " ")
		for _, token := range []string{"", receiver.Token(sandbox.HubSecret, "c1")} {
			if status := try(method, path, "Authorization", "Bearer "+token); status != http.StatusUnauthorized {
				t.Errorf("%s with the token %q gives %d", route, token, status)
			}
		}
	}
	if status := try(http.MethodPost, "/v1/guests/c1/commands", "Authorization", "Bearer "+sandbox.OperatorToken, "Sec-Fetch-Site", "cross-site"); status != http.StatusForbidden {
		t.Errorf("a command from another site gives %d", status)
	}

	var list struct {
		Guests []report.Document
		Next   *string
	}
	_, answer := hub.Call(t, http.MethodGet, "/v1/guests", "")
	if json.Unmarshal([]byte(answer), &list) != nil || len(list.Guests) != 1 || list.Next == nil || !sandbox.Running(list.Guests[0]) {
		t.Errorf("the list is %s", answer)
	}
}

func TestCommandsReachTheGuest(t *testing.T) {
	t.Parallel()
	hub := sandbox.StartHub(t)
	for _, scheme := range []string{"grpc", "http"} {
		run := guestOf(t, hub, scheme, scheme).Start("run", "--", "sleep", "1000")
		command := func(action string, want int) {
			t.Helper()
			if status, answer := hub.Call(t, http.MethodPost, "/v1/guests/"+scheme+"/commands", `{"action": "`+action+`"}`); status != want {
				t.Fatalf("%s over %s gives %d %s", action, scheme, status, answer)
			}
		}
		hub.Await(t, scheme, sandbox.Running)
		command("exec", http.StatusBadRequest)
		command("restart", http.StatusAccepted)
		hub.Await(t, scheme, sandbox.Runs(report.Agent, 1))
		command("stop", http.StatusAccepted)
		run.Wait().Want(143)
		if _, answer := hub.Call(t, http.MethodGet, "/v1/guests/"+scheme+"/commands", ""); strings.Count(answer, `"state":"done"`) != 2 {
			t.Errorf("the commands over %s are %s", scheme, answer)
		}
		command("stop", http.StatusConflict)
	}
}

// The hub's name cannot be resolved, so only the proxy can lead there.
func TestGuestsHonourProxyVariables(t *testing.T) {
	t.Parallel()
	hub := sandbox.StartHub(t)
	forward := &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.Out.URL.Host = hub.Address }}
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodConnect {
			forward.ServeHTTP(w, r)
			return
		}
		client, _, _ := http.NewResponseController(w).Hijack()
		defer client.Close()
		if server, err := net.Dial("tcp", hub.Address); err == nil {
			defer server.Close()
			fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
			go func() { _, _ = io.Copy(client, server) }()
			_, _ = io.Copy(server, client)
		}
	}))
	defer proxy.Close()
	for _, scheme := range []string{"grpc", "http"} {
		s := guestOf(t, hub, scheme, scheme)
		s.Setenv("CLAWGUEST_HUB="+scheme+"://hub.invalid:7070", "HTTP_PROXY="+proxy.URL, "HTTPS_PROXY="+proxy.URL)
		s.Do("gate").Want(2, "cleartext")
		s.Do("gate", "--hub-allow-cleartext").Want(0)
		if doc := hub.Guest(t, scheme); doc.Status != report.StatusIdle {
			t.Errorf("by way of the proxy, %s leaves the status %q", scheme, doc.Status)
		}
	}
}
