package guest_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

// proxiedHub is a name that only the test's proxy knows. A loopback address would bypass the proxy.
const proxiedHub = "hub.invalid:7070"

const proxyPassword = "hunter2/0000"

var proxyCredentials = base64.StdEncoding.EncodeToString([]byte("user:" + proxyPassword))

// forwardProxy leads to one hub, for those who know proxyPassword. It repeats any other request in its refusal.
type forwardProxy struct {
	*httptest.Server
	connections atomic.Int32
}

// startForwardProxy serves TLS if it is given a certificate.
func startForwardProxy(t *testing.T, hub string, certificate *tls.Certificate) *forwardProxy {
	p := &forwardProxy{}
	p.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Proxy-Authorization") != "Basic "+proxyCredentials || r.Host != proxiedHub:
			conn, _, _ := http.NewResponseController(w).Hijack()
			defer conn.Close()
			fmt.Fprintf(conn, "HTTP/1.1 407 Refused %s\r\n\r\n%v", r.Header.Get("Proxy-Authorization"), r.Header)
		case r.Method == http.MethodConnect:
			tunnel(w, hub)
		default:
			httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: hub}).ServeHTTP(w, r)
		}
	}))
	p.Config.ErrorLog = log.New(io.Discard, "", 0)
	p.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			p.connections.Add(1)
		}
	}
	if certificate == nil {
		p.Start()
	} else {
		p.TLS = &tls.Config{Certificates: []tls.Certificate{*certificate}}
		p.StartTLS()
	}
	t.Cleanup(p.Close)
	return p
}

func tunnel(w http.ResponseWriter, address string) {
	hub, err := net.Dial("tcp", address)
	if err != nil {
		w.WriteHeader(http.StatusBadGateway)
		return
	}
	guest, _, _ := http.NewResponseController(w).Hijack()
	defer guest.Close()
	fmt.Fprint(guest, "HTTP/1.1 200 Connection established\r\n\r\n")
	go func() {
		defer hub.Close()
		_, _ = io.Copy(hub, guest)
	}()
	_, _ = io.Copy(guest, hub)
}

func (p *forwardProxy) as(user string) string {
	return strings.Replace(p.URL, "://", "://"+url.UserPassword(user, proxyPassword).String()+"@", 1)
}

// startTLSHub starts a hub whose certificate is its own CA, and is good for proxiedHub and for loopback.
func startTLSHub(t *testing.T) (hub *sandbox.Hub, certificate *tls.Certificate, caFile string) {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	testenv.Must(t, err)
	template := &x509.Certificate{DNSNames: []string{"hub.invalid"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	testenv.Must(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	testenv.Must(t, err)

	hub = sandbox.NewHub(t)
	caFile = hub.Home.Write("hub.crt", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})))
	keyFile := hub.Home.Write("hub.key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	hub.Flags = []string{"--tls-cert", caFile, "--tls-key", keyFile}
	hub.Start()
	return hub, &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private}, caFile
}

func TestAGuestBehindAProxy(t *testing.T) {
	t.Parallel()
	clearHub := sandbox.StartHub(t)
	hub, certificate, caFile := startTLSHub(t)
	toClearHub := startForwardProxy(t, clearHub.Address, nil)
	plain, secure := startForwardProxy(t, hub.Address, nil), startForwardProxy(t, hub.Address, certificate)
	// No case may even connect to this one.
	avoided := startForwardProxy(t, hub.Address, nil)
	avoidedAddress := avoided.Listener.Addr().String()
	unknownAuthority := httptest.NewUnstartedServer(nil)
	unknownAuthority.Config.ErrorLog = log.New(io.Discard, "", 0)
	unknownAuthority.StartTLS()
	defer unknownAuthority.Close()

	for _, c := range []struct {
		name, scheme, proxy string
		// complaint is what the doctor says, or empty if the hub is reached.
		complaint, warning string
	}{
		{"gRPC in clear", "grpc", toClearHub.as("user"), "", ""},
		{"HTTP in clear", "http", toClearHub.as("user"), "", ""},
		{"gRPC", "grpcs", plain.as("user"), "", ""},
		{"gRPC with no scheme in the proxy", "grpcs", strings.TrimPrefix(plain.as("user"), "http://"), "", ""},
		{"HTTPS", "https", plain.as("user"), "", ""},
		{"HTTPS with TLS to the proxy", "https", secure.as("user"), "", ""},
		{"gRPC with the wrong user", "grpcs", plain.as("other"), "407", ""},
		{"HTTPS with the wrong user", "https", plain.as("other"), "Refused", ""},
		{"gRPC with TLS to the proxy", "grpcs", strings.Replace(avoided.as("user"), "http", "https", 1), "give --hub an https:// address", "hub_proxy"},
		{"gRPC with SOCKS", "grpcs", strings.Replace(avoided.as("user"), "http", "socks5", 1), "give --hub an https:// address", "hub_proxy"},
		{"a mistyped scheme", "https", strings.Replace(avoided.as("user"), "http", "htps", 1), "must start with", "hub_proxy"},
		{"a password that is not encoded", "https", "http://" + avoidedAddress + "/hunter2@proxy.invalid", "percent-encoded", "hub_proxy"},
		{"a proxy that is not trusted", "https", unknownAuthority.URL, "the CA of an https:// proxy", "hub_proxy"},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := sandbox.New(t)
			hub.Enrol(s, c.scheme, "c1")
			s.Setenv("CLAWGUEST_HUB="+c.scheme+"://"+proxiedHub, "HTTPS_PROXY="+c.proxy, "HTTP_PROXY="+c.proxy)
			s.Setenv("GRPC_GO_LOG_SEVERITY_LEVEL=info", "GRPC_GO_LOG_VERBOSITY_LEVEL=99")
			if strings.HasSuffix(c.scheme, "s") {
				s.Setenv("CLAWGUEST_HUB_CA=" + caFile)
			} else {
				s.Setenv("CLAWGUEST_HUB_ALLOW_CLEARTEXT=true")
			}
			doctor, gate := s.Start("doctor"), s.Start("gate")
			gate.Wait().Want(0)
			if c.complaint == "" {
				doctor.Wait().Want(0, "accepts the token")
			} else {
				doctor.Wait().Want(1, c.complaint)
			}
			if strings.Contains(gate.Output(), "cannot deliver") != (c.complaint != "") {
				t.Errorf("the gate says %q", gate.Output())
			}
			if c.warning != "" {
				s.Expect(sandbox.Warns(c.warning))
			}
			written := doctor.Output() + gate.Output() + s.Read(".clawguest/guest.log") + fmt.Sprint(s.Status())
			for _, secret := range []string{"hunter2", proxyCredentials, base64.StdEncoding.EncodeToString([]byte("other:" + proxyPassword))} {
				if strings.Contains(written, secret) {
					t.Errorf("the proxy's password is in:\n%s", written)
				}
			}
		})
	}
	if count := avoided.connections.Load(); count > 0 {
		t.Errorf("there were %d connections to a proxy that would have got its password in clear", count)
	}
}

func TestOnlyGRPCFailsBehindAProxyThatDropsTheIDHeader(t *testing.T) {
	t.Parallel()
	hub := sandbox.StartHub(t)
	for _, scheme := range []string{"http", "grpc"} {
		var protocols http.Protocols
		protocols.SetHTTP1(scheme == "http")
		protocols.SetUnencryptedHTTP2(scheme == "grpc")
		var drops atomic.Bool
		proxy := httptest.NewUnstartedServer(&httputil.ReverseProxy{
			Transport: &http.Transport{Protocols: &protocols}, ErrorLog: log.New(io.Discard, "", 0),
			Rewrite: func(r *httputil.ProxyRequest) {
				r.SetURL(&url.URL{Scheme: "http", Host: hub.Address})
				if drops.Load() {
					r.Out.Header.Del("clawguest-id")
				}
			},
		})
		proxy.Config.Protocols = &protocols
		proxy.Start()
		defer proxy.Close()

		s := sandbox.New(t)
		hub.Enrol(s, scheme, "c1")
		s.Setenv("CLAWGUEST_HUB=" + scheme + "://" + proxy.Listener.Addr().String())
		s.Do("doctor").Want(0, "accepts the token")
		drops.Store(true)
		if scheme == "http" {
			s.Do("doctor").Want(0, "accepts the token")
			continue
		}
		s.Do("doctor").Want(1, "pass on the header clawguest-id")
		s.Setenv("CLAWGUEST_HUB_TOKEN=wrong")
		s.Do("doctor").Want(1, "pass on the header clawguest-id")
		s.Do("gate").Want(0, "cannot deliver")
		s.Expect(sandbox.Warns("hub_id_dropped"))
	}
}
