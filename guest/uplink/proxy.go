package uplink

import (
	"encoding/base64"
	"errors"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"google.golang.org/grpc/resolver"
)

// proxy returns the proxy that the transport will take from the environment, or nil. grpc-go reads HTTPS_PROXY whatever the scheme.
func (e endpoint) proxy() *url.URL {
	scheme := e.url.Scheme
	if e.isGRPC() {
		scheme = "https"
	}
	// The transport meets the same error, and returns it.
	proxy, _ := http.ProxyFromEnvironment(&http.Request{URL: &url.URL{Scheme: scheme, Host: e.url.Host}})
	return proxy
}

// checkProxy refuses a proxy whose password the transport would expose. Its errors do not quote the URL.
func (e endpoint) checkProxy() error {
	switch proxy := e.proxy(); {
	case proxy == nil:
		return nil
	case strings.Contains(proxy.Path+proxy.RawQuery+proxy.Fragment, "@"):
		// Part of the password may have been taken for the host, which would be looked up and printed.
		return errors.New("the proxy's URL is malformed, or has a password that is not percent-encoded")
	case e.isGRPC() && proxy.Scheme != "http":
		// grpc-go ignores the scheme, and would send the password in clear.
		return errors.New("gRPC cannot use a proxy whose URL does not start with http://")
	case !slices.Contains([]string{"http", "https", "socks5", "socks5h"}, proxy.Scheme):
		// net/http treats any other scheme as http.
		return errors.New("the proxy's URL must start with http://, https://, socks5:// or socks5h://")
	default:
		return nil
	}
}

// hideProxyPassword removes the password from an error, which may quote a proxy that repeats our request.
func (e endpoint) hideProxyPassword(err error) error {
	proxy := e.proxy()
	if proxy == nil {
		return err
	}
	password, _ := proxy.User.Password()
	if password == "" {
		return err
	}
	header := base64.StdEncoding.EncodeToString([]byte(proxy.User.Username() + ":" + password))
	return errors.New(strings.NewReplacer(header, "[hidden]", password, "[hidden]").Replace(err.Error()))
}

// proxyResolver gives a proxy with no port the port 80, as net/http does, where grpc-go would use 443.
// It replaces grpc-go's "dns" resolver, which this program uses for nothing but the proxy.
type proxyResolver struct{ resolver.Builder }

func init() { resolver.Register(proxyResolver{resolver.Get("dns")}) }

// Build is part of [resolver.Builder].
func (r proxyResolver) Build(target resolver.Target, conn resolver.ClientConn, options resolver.BuildOptions) (resolver.Resolver, error) {
	if address := (url.URL{Host: target.Endpoint()}); address.Port() == "" {
		target.URL.Path = "/" + net.JoinHostPort(address.Hostname(), "80")
	}
	return r.Builder.Build(target, conn, options)
}
