package uplink

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"os"
	"strconv"
	"strings"

	"github.com/clawguest/clawguest/report/wire"
)

const userAgent = "clawguest"

// endpoint is a hub's address, and what is needed to be let in there.
type endpoint struct {
	Target
	url *url.URL
	// tls is nil for a connection in clear.
	tls *tls.Config
}

func (e endpoint) isGRPC() bool { return strings.HasPrefix(e.url.Scheme, "grpc") }

func (e endpoint) explain(err error) error {
	return fmt.Errorf("cannot deliver reports to %s: %w", e.url, err)
}

// newEndpoint returns the zero value for a target with no address.
func newEndpoint(target Target) (endpoint, error) {
	if target.Address == "" {
		return endpoint{}, nil
	}
	address, err := parseHub(target.Address)
	if err != nil {
		return endpoint{}, fmt.Errorf("cannot use the hub's address in --hub or CLAWGUEST_HUB: %w", err)
	}
	if err := wire.CheckName(target.ID); err != nil {
		return endpoint{}, fmt.Errorf("the guest's id %w; set another in CLAWGUEST_ID", err)
	}
	e := endpoint{Target: target, url: address}
	hasToken := strings.TrimSpace(target.Token) != "" || target.TokenFile != ""
	switch {
	case strings.HasSuffix(address.Scheme, "s"):
		e.tls, err = tlsConfig(target.CAFile)
	case target.CAFile != "":
		err = fmt.Errorf("--hub-ca is set, but %s uses no TLS; use %ss:// in --hub, or leave out --hub-ca", address, address.Scheme)
	case hasToken && !target.AllowCleartext && !isLoopback(address.Hostname()):
		err = fmt.Errorf("%s would carry the guest's token in clear to another machine; use %ss:// in --hub, or accept that with --hub-allow-cleartext", address, address.Scheme)
	}
	return e, err
}

// parseHub never quotes the address in an error, since it may hold a secret.
func parseHub(hub string) (*url.URL, error) {
	address, err := url.Parse(strings.TrimSpace(hub))
	if err != nil || address.Hostname() == "" {
		return nil, errors.New("it is not a URL such as grpcs://hub.example.com:7070 or https://hub.example.com")
	}
	// The rules for proxies know "localhost" only in lower case.
	address.Host = strings.ToLower(address.Host)
	address.Path, address.RawPath = strings.TrimRight(address.Path, "/"), strings.TrimRight(address.RawPath, "/")
	if address.User != nil || address.RawQuery != "" || address.Fragment != "" {
		return nil, errors.New("it has a user, a query or a fragment; leave that out, and put the token in CLAWGUEST_HUB_TOKEN")
	}
	if port, err := strconv.ParseUint(cmp.Or(address.Port(), "1"), 10, 16); err != nil || port == 0 {
		return nil, errors.New("its port must be from 1 to 65535")
	}
	switch address.Scheme {
	case "http", "https":
	case "grpc", "grpcs":
		if address.Path != "" {
			return nil, errors.New("gRPC takes no path; leave it out, or use https:// for a receiver under a path")
		}
		if address.Port() == "" && address.Scheme == "grpc" {
			return nil, errors.New("grpc:// needs a port, such as :7070")
		}
		address.Host = net.JoinHostPort(address.Hostname(), cmp.Or(address.Port(), "443"))
	default:
		return nil, errors.New("it must start with grpc://, grpcs://, http:// or https://")
	}
	return address, nil
}

func isLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && ip.IsLoopback()
}

func tlsConfig(caFile string) (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if caFile == "" {
		return config, nil
	}
	pem, err := os.ReadFile(caFile)
	if err != nil {
		return nil, fmt.Errorf("cannot read the hub's CA: %w; give --hub-ca a readable PEM file", err)
	}
	config.RootCAs = x509.NewCertPool()
	if !config.RootCAs.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("%s holds no certificate; give --hub-ca a PEM file with a BEGIN CERTIFICATE block", caFile)
	}
	return config, nil
}

// lacksAuthorities reports whether the guest trusts no CA at all, as in an image that has no bundle.
func (e endpoint) lacksAuthorities() bool {
	if e.CAFile != "" {
		return false
	}
	pool, err := x509.SystemCertPool()
	return err != nil || pool.Equal(x509.NewCertPool())
}
