package oneport_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"math/big"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/clawguest/clawguest/hub/oneport"
	"github.com/clawguest/clawguest/testenv"
)

// start runs a splitter whose two servers each reply with their name and all that they read.
func start(t *testing.T, config *tls.Config, timeout time.Duration) (address string) {
	source, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	testenv.Must(t, err)
	splitter := oneport.New(source, config)
	splitter.HandshakeTimeout = timeout
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() { splitter.Run(t.Context(), func(err error) { t.Error(err) }) })
	for name, listener := range map[string]net.Listener{"HTTP ": splitter.HTTP, "GRPC ": splitter.GRPC} {
		t.Cleanup(func() { listener.Close() })
		running.Go(func() {
			for {
				conn, err := listener.Accept()
				if err != nil {
					return
				}
				request, _ := io.ReadAll(conn)
				_, _ = io.WriteString(conn, name+string(request))
				conn.Close()
			}
		})
	}
	return source.Addr().String()
}

func dial(t *testing.T, address string) net.Conn {
	conn, err := net.Dial("tcp", address)
	testenv.Must(t, err)
	t.Cleanup(func() { conn.Close() })
	testenv.Must(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	return conn
}

// exchange writes the parts with a pause after each, and returns the reply.
func exchange(t *testing.T, conn net.Conn, parts ...string) string {
	for _, part := range parts {
		_, err := io.WriteString(conn, part)
		testenv.Must(t, err)
		time.Sleep(5 * time.Millisecond)
	}
	_ = conn.(interface{ CloseWrite() error }).CloseWrite() // The server may have closed already.
	reply, _ := io.ReadAll(conn)
	return string(reply)
}

func TestCleartextIsRoutedByItsPreface(t *testing.T) {
	address := start(t, nil, time.Hour)
	dial(t, address) // An idle client must block no other.
	for want, parts := range map[string][]string{
		"HTTP GET /":                {"GET /"},
		"HTTP POST / HTTP/1.1":      {"P", "OST / HTTP/1.1"},
		"GRPC PRI * HTTP/2.0 whole": {"PRI * HTTP/2.0 whole"},
		"GRPC PRI * HTTP/2.0 split": {"PRI", " * HTTP", "/2.0 split"},
	} {
		if got := exchange(t, dial(t, address), parts...); got != want {
			t.Errorf("%q gives %q, want %q", parts, got, want)
		}
	}
}

func TestAnIdleClientIsDisconnected(t *testing.T) {
	if reply, err := io.ReadAll(dial(t, start(t, nil, 10*time.Millisecond))); err != nil || len(reply) > 0 {
		t.Errorf("an idle client reads %q, %v", reply, err)
	}
}

// writePair writes a certificate for localhost and its key. The serial number is also their modification time.
func writePair(t *testing.T, dir string, serial int64) (certFile, keyFile string, roots *x509.CertPool) {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	testenv.Must(t, err)
	template := &x509.Certificate{SerialNumber: big.NewInt(serial), DNSNames: []string{"localhost"}, NotAfter: time.Now().Add(time.Hour)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	testenv.Must(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	testenv.Must(t, err)

	certFile, keyFile, roots = filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem"), x509.NewCertPool()
	for path, block := range map[string]*pem.Block{certFile: {Type: "CERTIFICATE", Bytes: certificate}, keyFile: {Type: "PRIVATE KEY", Bytes: key}} {
		content := pem.EncodeToMemory(block)
		roots.AppendCertsFromPEM(content)
		testenv.Must(t, os.WriteFile(path, content, 0o600))
		testenv.Must(t, os.Chtimes(path, time.Time{}, time.Unix(serial, 0)))
	}
	return certFile, keyFile, roots
}

func TestTLSIsRoutedByALPN(t *testing.T) {
	certFile, keyFile, roots := writePair(t, t.TempDir(), 1)
	config, err := oneport.TLSConfig(certFile, keyFile, func(err error) { t.Error(err) })
	testenv.Must(t, err)
	address := start(t, config, time.Hour)
	for offered, want := range map[string]string{"h2": "GRPC hello", "h2 http/1.1": "HTTP hello", "": "HTTP hello"} {
		conn := tls.Client(dial(t, address), &tls.Config{ServerName: "localhost", RootCAs: roots, NextProtos: strings.Fields(offered)})
		if got := exchange(t, conn, "hello"); got != want {
			t.Errorf("offering %q gives %q, want %q", offered, got, want)
		}
	}
	if got := exchange(t, dial(t, address), "GET / HTTP/1.1\r\n\r\n"); !strings.Contains(got, "400") || !strings.Contains(got, "https://") {
		t.Errorf("a cleartext request gives %q", got)
	}
}

func TestACertificateIsReloadedUnlessItIsBroken(t *testing.T) {
	dir, warnings := t.TempDir(), 0
	certFile, keyFile, _ := writePair(t, dir, 1)
	config, err := oneport.TLSConfig(certFile, keyFile, func(error) { warnings++ })
	testenv.Must(t, err)
	expect := func(serial int64, wantWarnings int) {
		t.Helper()
		certificate, err := config.GetCertificate(nil)
		testenv.Must(t, err)
		if got := certificate.Leaf.SerialNumber.Int64(); got != serial || warnings != wantWarnings {
			t.Errorf("certificate %d is served after %d warnings, want %d after %d", got, warnings, serial, wantWarnings)
		}
	}
	expect(1, 0)
	testenv.Must(t, os.WriteFile(keyFile, []byte("half written"), 0o600))
	expect(1, 1)
	expect(1, 1)
	if _, err := oneport.TLSConfig(certFile, keyFile, nil); err == nil {
		t.Error("a broken pair is accepted at start")
	}
	writePair(t, dir, 2)
	expect(2, 1)
}
