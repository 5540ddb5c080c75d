package uplink

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
)

var errNotHTTP2 = errors.New("it does not speak HTTP/2, which gRPC needs")

// dialHTTP2 opens an HTTP/2 connection that lasts until ctx ends.
func (e endpoint) dialHTTP2(ctx context.Context) (*http.ClientConn, error) {
	// The fixed windows bound what a hub can make the guest hold.
	const windowBytes = 64 << 10
	transport := &http.Transport{
		Protocols: new(http.Protocols), DisableCompression: true, MaxResponseHeaderBytes: maxAnswerBytes,
		HTTP2:       &http.HTTP2Config{MaxReceiveBufferPerStream: windowBytes, MaxReceiveBufferPerConnection: windowBytes},
		DialContext: func(context.Context, string, string) (net.Conn, error) { return e.dial(ctx) },
	}
	// TLS is left to dial, so that one path serves both schemes.
	transport.Protocols.SetUnencryptedHTTP2(true)
	return transport.NewClientConn(ctx, "http", e.url.Host)
}

// dial connects to the hub, with TLS if it has that. As in every gRPC client, the proxy is that of HTTPS_PROXY whatever the scheme.
func (e endpoint) dial(ctx context.Context) (net.Conn, error) {
	proxy, err := http.ProxyFromEnvironment(&http.Request{URL: &url.URL{Scheme: "https", Host: e.url.Host}})
	if err != nil {
		return nil, err
	}
	address := e.url.Host
	if proxy != nil {
		address = net.JoinHostPort(proxy.Hostname(), cmp.Or(proxy.Port(), proxy.Scheme))
	}
	// Keep-alives go at the kernel's own pace.
	dialer := net.Dialer{KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: -1, Interval: -1, Count: -1}}
	socket, err := dialer.DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { socket.Close() })
	if proxy != nil {
		if err := openTunnel(socket, proxy, e.url.Host); err != nil {
			return nil, err
		}
	}
	conn := socket
	if e.tls != nil {
		if conn, err = e.handshake(socket); err != nil {
			return nil, err
		}
	}
	return &http2Conn{Conn: conn, reader: bufio.NewReaderSize(conn, frameHeaderBytes)}, nil
}

// openTunnel has a proxy connect to target.
func openTunnel(conn net.Conn, proxy *url.URL, target string) error {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Host: target}, Header: http.Header{"User-Agent": {userAgent}}}
	if user := proxy.User; user != nil {
		password, _ := user.Password()
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	if err := request.Write(conn); err != nil {
		return err
	}
	response, err := http.ReadResponse(bufio.NewReader(&headerReader{conn, maxAnswerBytes}), request) //nolint:bodyclose // its body is the tunnel
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("the proxy answered HTTP %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	return err
}

// headerReader reads a byte at a time, so that nothing which follows the proxy's answer is lost in a buffer.
type headerReader struct {
	conn net.Conn
	left int
}

func (r *headerReader) Read(p []byte) (int, error) {
	if r.left--; r.left < 0 {
		return 0, errors.New("the proxy's answer is too long")
	}
	return r.conn.Read(p[:1])
}

func (e endpoint) handshake(socket net.Conn) (net.Conn, error) {
	config := e.tls.Clone()
	config.ServerName, config.NextProtos = e.url.Hostname(), []string{"h2"}
	conn := tls.Client(socket, config)
	err := conn.Handshake()
	// crypto/tls has no type for the alert of a server that offers other protocols.
	if err == nil && conn.ConnectionState().NegotiatedProtocol != "h2" || err != nil && strings.Contains(err.Error(), "no application protocol") {
		err = errNotHTTP2
	}
	return conn, err
}

const frameHeaderBytes = 9

// http2Conn waits, after the client's preface, for the server's. So a server that speaks something
// else gives errNotHTTP2, and not whichever error of net/http's comes first.
type http2Conn struct {
	net.Conn
	reader  *bufio.Reader
	greeted bool
}

func (c *http2Conn) Read(p []byte) (int, error) { return c.reader.Read(p) }

func (c *http2Conn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	if err != nil || c.greeted {
		return n, err
	}
	c.greeted = true
	const typeOffset, settingsFrame = 3, 0x4
	header, err := c.reader.Peek(typeOffset + 1)
	if err == nil && header[typeOffset] != settingsFrame {
		err = errNotHTTP2
	}
	return n, err
}
