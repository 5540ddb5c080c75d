package kube

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"testing"
	"time"

	"github.com/clawguest/clawguest/testenv"
)

const (
	// apiAddress is where pods and kubelets find the API server: the first address of serviceRange.
	apiAddress   = "10.96.0.1"
	serviceRange = "10.96.0.0/16"
	adminToken   = "admin-token-for-tests-0000"
)

const kubeconfig = `apiVersion: v1
kind: Config
clusters: [{name: test, cluster: {server: %q, certificate-authority-data: %q}}]
users: [{name: admin, user: {token: %q}}]
contexts: [{name: test, context: {cluster: test, user: admin}}]
current-context: test
`

// egressConfig makes the API server reach a kubelet, for logs, exec and attach, only through the first node's socket.
const egressConfig = `apiVersion: apiserver.k8s.io/v1beta1
kind: EgressSelectorConfiguration
egressSelections:
  - name: cluster
    connection: {proxyProtocol: HTTPConnect, transport: {uds: {udsName: %q}}}
`

// StartAPIServer runs etcd and the API server on loopback until the test ends, with RBAC and
// service-account tokens. With no controllers, a test makes each service account itself.
func StartAPIServer(t testing.TB) *Cluster {
	t.Helper()
	// A test's own folder has too long a name for a socket.
	dir, err := os.MkdirTemp("", "kube-")
	testenv.Must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	c, port := &Cluster{dir: dir}, testenv.FreePort(t)
	c.URL = fmt.Sprint("https://127.0.0.1:", port)
	c.writeKeys(t)
	c.Kubeconfig = c.writeKubeconfig(t, c.path("kubeconfig"), c.URL)

	etcd := fmt.Sprint("http://127.0.0.1:", testenv.FreePort(t))
	peer := fmt.Sprint("http://127.0.0.1:", testenv.FreePort(t))
	c.startDaemon(t, "etcd", c.Command(t, "etcd", "--data-dir="+c.path("etcd"), "--unsafe-no-fsync", "--logger=zap", "--log-level=error",
		"--listen-client-urls="+etcd, "--advertise-client-urls="+etcd,
		"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer))
	server := c.startDaemon(t, "kube-apiserver", c.Command(t, "kube-apiserver", "--etcd-servers="+etcd,
		"--bind-address=127.0.0.1", fmt.Sprint("--secure-port=", port), "--advertise-address="+apiAddress, "--endpoint-reconciler-type=none",
		"--tls-cert-file="+c.path("cert.pem"), "--tls-private-key-file="+c.path("key.pem"),
		"--authorization-mode=RBAC", "--token-auth-file="+write(t, c.path("tokens"), "%s,admin,admin,system:masters\n", adminToken),
		"--service-account-issuer=https://kubernetes.default.svc.cluster.local",
		"--service-account-key-file="+c.path("key.pem"), "--service-account-signing-key-file="+c.path("key.pem"),
		// The cache needs notices of progress that this etcd does not send.
		"--watch-cache=false",
		"--service-cluster-ip-range="+serviceRange, "--enable-priority-and-fairness=false", "--kubelet-preferred-address-types=InternalIP",
		"--egress-selector-config-file="+write(t, c.path("egress.yaml"), egressConfig, c.nodeSocket(1))))
	server.await(t, func() error { return c.Get("/readyz", nil) })
	server.await(t, func() error { return c.Get("/api/v1/namespaces/default", nil) })
	return c
}

// StartControlPlane is [StartAPIServer] with the controller manager and the scheduler.
func StartControlPlane(t testing.TB) *Cluster {
	t.Helper()
	c := StartAPIServer(t)
	// The long grace period keeps a slow node from being taken for a lost one.
	c.startDaemon(t, "kube-controller-manager", c.Command(t, "kube-controller-manager",
		"--kubeconfig="+c.Kubeconfig, "--leader-elect=false", "--secure-port=0", "--root-ca-file="+c.path("cert.pem"),
		"--node-monitor-grace-period=2m", "--flex-volume-plugin-dir="+c.path("volume-plugins")))
	c.startDaemon(t, "kube-scheduler", c.Command(t, "kube-scheduler", "--kubeconfig="+c.Kubeconfig, "--leader-elect=false", "--secure-port=0"))
	return c
}

// writeKeys makes the one key that serves TLS and signs tokens, and a certificate that is its own authority.
func (c *Cluster) writeKeys(t testing.TB) {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	testenv.Must(t, err)
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "kubernetes"},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1), net.ParseIP(apiAddress)},
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	testenv.Must(t, err)
	encodedKey, err := x509.MarshalECPrivateKey(key)
	testenv.Must(t, err)
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})
	write(t, c.path("cert.pem"), "%s", authority)
	write(t, c.path("key.pem"), "%s", pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: encodedKey}))
	c.client = Trusting(authority)
}

// Trusting returns a client that trusts only the given authority, and uses no proxy.
func Trusting(authority []byte) *http.Client {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(authority)
	return &http.Client{Timeout: time.Minute, Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, MaxIdleConnsPerHost: 16}}
}

func (c *Cluster) writeKubeconfig(t testing.TB, path, url string) string {
	t.Helper()
	authority, err := os.ReadFile(c.path("cert.pem"))
	testenv.Must(t, err)
	return write(t, path, kubeconfig, url, base64.StdEncoding.EncodeToString(authority), adminToken)
}

// Get reads a path of the API as the administrator, and decodes the answer into result unless that is nil.
func (c *Cluster) Get(path string, result any) error {
	request, err := http.NewRequest(http.MethodGet, c.URL+path, nil)
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+adminToken)
	response, err := c.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	switch {
	case err != nil:
		return err
	case response.StatusCode != http.StatusOK:
		return fmt.Errorf("GET %s: %s: %s", path, response.Status, body)
	case result == nil:
		return nil
	}
	return json.Unmarshal(body, result)
}

func (c *Cluster) nodeSocket(number int) string { return c.path(fmt.Sprintf("node-%d.sock", number)) }
