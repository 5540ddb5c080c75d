// Package egress is a proxy such as a platform puts between its sandboxes and the world. It takes CONNECT to
// port 443 only, opens the TLS with a CA of its own, speaks only HTTP/1.1, and drops every header but the
// standard ones, in both directions. It reaches only the servers that a test has given it.
package egress

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

// standardHeaders are all that the proxy passes on.
var standardHeaders = []string{"Accept", "Accept-Encoding", "Authorization", "Cache-Control", "Content-Length", "Content-Type", "Date"}

// Proxy is a running proxy.
type Proxy struct {
	// URL is for HTTPS_PROXY, and is on loopback.
	URL string
	// CA is its certificate as PEM, for the file that SSL_CERT_FILE names.
	CA []byte

	upstreams map[string]*url.URL
	// opener is the server that ends the TLS of each tunnel.
	opener *httptest.Server

	mu      sync.Mutex
	dropped map[string]bool
}

// Start serves until the test ends. upstreams maps each host name that a sandbox may use, such as
// "hub.example.com", to the http:// address that its requests go to.
func Start(t testing.TB, upstreams map[string]string) *Proxy {
	t.Helper()
	p := &Proxy{upstreams: map[string]*url.URL{}, dropped: map[string]bool{}}
	for host, address := range upstreams {
		upstream, err := url.Parse(address)
		testenv.Must(t, err)
		p.upstreams[host] = upstream
	}
	ca := issue(t, &x509.Certificate{Subject: pkix.Name{CommonName: "egress proxy"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign}, nil)
	leaf := issue(t, &x509.Certificate{DNSNames: slices.Collect(maps.Keys(upstreams)), ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}}, &ca)
	p.CA = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: ca.Leaf.Raw})

	quiet := log.New(io.Discard, "", 0)
	p.opener = httptest.NewUnstartedServer(&httputil.ReverseProxy{
		Transport: &http.Transport{DisableKeepAlives: true}, ErrorLog: quiet,
		Rewrite: func(r *httputil.ProxyRequest) {
			// A request for another host than its tunnel's goes nowhere.
			r.Out.URL.Host = ""
			if upstream := p.upstreams[strings.TrimSuffix(r.In.Host, ":443")]; upstream != nil {
				r.SetURL(upstream)
			}
			p.dropHeaders(r.Out.Header)
		},
		ModifyResponse: func(response *http.Response) error {
			p.dropHeaders(response.Header)
			return nil
		},
	})
	p.opener.TLS, p.opener.Config.ErrorLog = &tls.Config{Certificates: []tls.Certificate{leaf}}, quiet
	p.opener.StartTLS()
	front := httptest.NewServer(http.HandlerFunc(p.tunnel))
	p.URL = front.URL
	t.Cleanup(func() {
		front.Close()
		// Close alone would wait for the requests that wait for a command.
		p.opener.Config.Close()
		p.opener.Close()
	})
	return p
}

// Enrol sends a sandbox's requests through the proxy, and has it trust the proxy's CA.
func (p *Proxy) Enrol(s *sandbox.Sandbox) {
	s.Setenv("HTTPS_PROXY="+p.URL, "SSL_CERT_FILE="+s.Write("proxy-ca.pem", string(p.CA)))
	// Other tests' hubs have the same name, and runs in one sandbox would not share an id at one hub.
	s.Setenv("DAYTONA_SANDBOX_ID=" + s.Dir)
}

// Dropped lists the names of the headers that it has dropped, such as "Clawguest-Id".
func (p *Proxy) Dropped() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Sorted(maps.Keys(p.dropped))
}

func (p *Proxy) dropHeaders(header http.Header) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for name := range header {
		if !slices.Contains(standardHeaders, name) {
			p.dropped[name] = true
			delete(header, name)
		}
	}
}

// tunnel answers a CONNECT, and joins the connection to the opener.
func (p *Proxy) tunnel(w http.ResponseWriter, r *http.Request) {
	host, is443 := strings.CutSuffix(r.Host, ":443")
	if r.Method != http.MethodConnect || !is443 || p.upstreams[host] == nil {
		http.Error(w, "only CONNECT to port 443 of an allowed host", http.StatusForbidden)
		return
	}
	inner, err := net.Dial("tcp", p.opener.Listener.Addr().String())
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	defer inner.Close()
	outer, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer outer.Close()
	// An error on either side ends both copies.
	_, _ = io.WriteString(outer, "HTTP/1.1 200 OK\r\n\r\n")
	go func() {
		_, _ = io.Copy(inner, buffered.Reader)
		inner.Close()
	}()
	_, _ = io.Copy(outer, inner)
}

// issue makes a certificate, which signs itself if issuer is nil. Its dates allow for a VM's clock.
func issue(t testing.TB, template *x509.Certificate, issuer *tls.Certificate) tls.Certificate {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	testenv.Must(t, err)
	template.NotBefore, template.NotAfter = time.Now().AddDate(0, 0, -2), time.Now().AddDate(0, 0, 2)
	if issuer == nil {
		issuer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.Leaf, key.Public(), issuer.PrivateKey)
	testenv.Must(t, err)
	leaf, err := x509.ParseCertificate(der)
	testenv.Must(t, err)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}
}
