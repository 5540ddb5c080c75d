package hub_test

import (
	"encoding/json"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"syscall"
	"testing"

	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

// Each of these ends at its first error, before the hub listens or connects anywhere.
func TestNoTokenCrossesANetworkInClearByDefault(t *testing.T) {
	t.Parallel()
	home := sandbox.NewHub(t).Home
	const nextError = "--max-guests"
	for _, address := range []string{":7070", "0.0.0.0:7070", "[::]:7070", "192.0.2.1:7070"} {
		home.Do("serve", "--max-guests=0", "--listen", address).Want(2, "--behind-tls-proxy", "--tls-cert")
		home.Do("serve", "--max-guests=0", "--listen", address, "--behind-tls-proxy").Want(2, nextError)
	}
	home.Do("serve", "--max-guests=0", "--listen", ":7070", "--tls-cert", "c", "--tls-key", "k").Want(2, nextError)
	home.Do("serve", "--max-guests=0", "--listen", "localhost:7070").Want(2, nextError)

	for _, webhook := range []string{"http://user:password@chat.invalid/", "http://chat.invalid/?token=t"} {
		home.Setenv("CLAWGUEST_WEBHOOK_URL=" + webhook)
		home.Do("serve", "--database=none").Want(2, "--webhook-cleartext")
		home.Do("serve", "--database=none", "--webhook-cleartext").Want(2, "postgres://")
	}
	home.Setenv("CLAWGUEST_WEBHOOK_URL=", "KUBECONFIG="+home.Write("kubeconfig",
		`{"clusters": [{"name": "c", "cluster": {"server": "http://api.invalid"}}], "contexts": [{"name": "c", "context": {"cluster": "c"}}], "current-context": "c"}`))
	home.Do("serve", "--database=none", "--kubernetes").Want(2, "unencrypted")
}

func TestAGoProxyBeforeAHubWithTLS(t *testing.T) {
	t.Parallel()
	hub := sandbox.NewHub(t)
	donor, certificate := writeCertificate(t, hub.Home)
	hub.Flags = []string{"--tls-cert", "cert.pem", "--tls-key", "key.pem"}
	hub.Start()
	guestBehindProxy := func(offersHTTP2 bool) *sandbox.Sandbox {
		transport := donor.Client().Transport.(*http.Transport).Clone()
		transport.Protocols = new(http.Protocols)
		transport.Protocols.SetHTTP1(true)
		transport.Protocols.SetHTTP2(offersHTTP2)
		forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "https", Host: hub.Address})
		forward.Transport, forward.ErrorLog = transport, log.New(io.Discard, "", 0)
		proxy := httptest.NewUnstartedServer(forward)
		proxy.EnableHTTP2 = true
		proxy.StartTLS()
		t.Cleanup(func() {
			proxy.CloseClientConnections()
			proxy.Close()
		})
		s := guestOf(t, hub, "grpcs", "c1")
		s.Setenv("CLAWGUEST_HUB=grpcs://"+proxy.Listener.Addr().String(), "CLAWGUEST_HUB_CA="+certificate)
		return s
	}
	expectOfDoctor := func(s *sandbox.Sandbox, text string) {
		t.Helper()
		if result := s.Do("doctor"); !strings.Contains(result.Stdout, text) {
			t.Errorf("the doctor does not say %q:\n%s", text, result.Stdout)
		}
	}

	s := guestBehindProxy(true)
	expectOfDoctor(s, "accepts the token")
	s.Do("run", "--deliver-timeout", "5m", "--", "false").Want(1)
	s.AwaitFile(".clawguest/acked.json", "seqs")
	s.Setenv("CLAWGUEST_HUB_TOKEN=wrong")
	expectOfDoctor(s, "refused this guest's token")

	expectOfDoctor(guestBehindProxy(false), "https:// in --hub")
	hub.Process.Signal(syscall.SIGTERM).Wait().Want(0)
}

func TestEveryLineOfTheLogCanBeJSON(t *testing.T) {
	t.Parallel()
	hub := sandbox.NewHub(t)
	hub.Flags = []string{"--log-format", "json"}
	hub.Start()
	guestOf(t, hub, "grpc", "c1").Do("run", "--deliver-timeout", "5m", "--", "false").Want(1)
	awaitView(t, hub, "exited")
	hub.Call(t, http.MethodPost, "/v1/guests/c1/acknowledge", "")
	second := hub.Home.Do("serve", "--log-format=json", "--data", hub.Home.Path("data")).Want(1)
	usage := hub.Home.Do("serve", "--log-format=json", "--listen", "7070").Want(2, "HOST:PORT")
	first := hub.Process.Signal(syscall.SIGTERM).Wait().Want(0, `"guest":"c1"`)
	for _, result := range []sandbox.Result{first, second, usage} {
		for line := range strings.Lines(result.Stdout + result.Stderr) {
			var record struct{ Time, Level, Msg string }
			testenv.Must(t, json.Unmarshal([]byte(line), &record))
			if record.Time == "" || record.Level == "" || record.Msg == "" {
				t.Errorf("the line is %s", line)
			}
		}
	}
	hub.Home.Do("serve", "--log-format=yaml").Want(2, "text or json")
}
