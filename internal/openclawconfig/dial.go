package openclawconfig

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"strconv"
)

// URL returns the address of a path on the gateway, for [Endpoint.Client].
func (e Endpoint) URL(path string) string {
	scheme := "http"
	if e.TLS {
		scheme = "https"
	}
	return fmt.Sprintf("%s://%s:%d%s", scheme, loopback, e.Port, path)
}

const loopback = "127.0.0.1"

// Client returns a client that reaches the gateway and nothing else: it has no proxy, follows
// no redirect, and cannot leave this machine. It keeps no connection.
func (e Endpoint) Client() *http.Client {
	return &http.Client{
		Transport: &http.Transport{
			DisableKeepAlives: true, DisableCompression: true, DialContext: e.dial,
			// The certificate is for those who come over a network. It is self-signed or names a public host,
			// and the file may be newer than the one in use. Unchecked, this is as safe as plain loopback.
			TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, //nolint:gosec // See above.
		},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// dial connects from loopback even to another address. The kernel then refuses any that is
// not this machine's, and the gateway treats the caller as local, which it is.
func (e Endpoint) dial(ctx context.Context, _, address string) (net.Conn, error) {
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(loopback)}}
	if net.ParseIP(e.Host) != nil {
		if conn, err := dialer.DialContext(ctx, "tcp4", net.JoinHostPort(e.Host, strconv.Itoa(e.Port))); err == nil {
			return conn, nil
		}
	}
	// A gateway that cannot bind to its address falls back on one that includes loopback.
	return new(net.Dialer).DialContext(ctx, "tcp4", address)
}
