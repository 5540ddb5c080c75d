package uplink

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"syscall"
	"time"

	"github.com/clawguest/clawguest/internal/sleep"
	"github.com/clawguest/clawguest/report/wire"
)

// commandWait stays under the idle limit of common proxies.
const commandWait = 25 * time.Second

// httpLink posts deliveries. For a run it also keeps one request open, which the
// hub answers when it has a command: unlike a stream, that passes a proxy that buffers.
type httpLink struct {
	hub         endpoint
	token       string
	delays      Delays
	requestBeat func()
	transport   *http.Transport
	// stopListening is nil until a heartbeat has gone through.
	stopListening context.CancelFunc
}

func newHTTPLink(hub endpoint, token string, delays Delays, requestBeat func()) *httpLink {
	var http1 http.Protocols
	http1.SetHTTP1(true)
	return &httpLink{hub: hub, token: token, delays: delays, requestBeat: requestBeat, transport: &http.Transport{
		Proxy: http.ProxyFromEnvironment, TLSClientConfig: hub.tls.Clone(), Protocols: &http1,
		// A connection that is being made outlives the request that wanted it.
		DialContext: (&net.Dialer{Timeout: delays.Answer, KeepAlive: -1}).DialContext, TLSHandshakeTimeout: delays.Answer,
		DisableCompression: true, MaxResponseHeaderBytes: maxAnswerBytes,
	}}
}

func (l *httpLink) exchange(ctx context.Context, delivery *wire.Delivery) (*wire.Answer, error) {
	answer, err := l.post(ctx, delivery)
	if err == nil && delivery.Heartbeat != nil && l.stopListening == nil {
		var listening context.Context
		listening, l.stopListening = context.WithCancel(context.Background())
		go l.listen(listening, delivery.Runner, delivery.SandboxKey)
	}
	return answer, err
}

func (l *httpLink) close() {
	if l.stopListening != nil {
		l.stopListening()
	}
	l.transport.CloseIdleConnections()
}

// listen waits for word of a command, so that it arrives at once. Where that fails, it comes with the next heartbeat.
func (l *httpLink) listen(ctx context.Context, runner, key string) {
	for ctx.Err() == nil {
		started := time.Now()
		waiting, cancel := context.WithTimeout(ctx, commandWait+l.delays.Answer)
		answer, _ := l.post(waiting, &wire.Delivery{Runner: runner, SandboxKey: key, WaitMs: uint32(commandWait.Milliseconds())})
		cancel()
		pace := l.delays.Heartbeat
		if answer.GetCommandWaiting() {
			l.requestBeat()
			pace = l.delays.MinBackoff
		}
		sleep.For(ctx, pace-time.Since(started))
	}
}

// post goes to the transport without a client, so nothing can follow a redirect.
func (l *httpLink) post(ctx context.Context, delivery *wire.Delivery) (*wire.Answer, error) {
	request, err := l.newRequest(ctx, delivery)
	if err != nil {
		return nil, unreachable(err)
	}
	response, err := l.transport.RoundTrip(request)
	if err != nil {
		return nil, connectionError(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes))
	if response.StatusCode != http.StatusOK {
		return nil, responseError(response, body)
	}
	if err != nil {
		return nil, unreachable(err)
	}
	answer := &wire.Answer{}
	if err := wire.DecodeJSON(body, answer); err != nil {
		return nil, notReceiver(errors.New("it answered 200 with a web page, or something else that is no receipt"))
	}
	if date, err := http.ParseTime(response.Header.Get("Date")); err == nil && answer.SentAtMs == 0 {
		answer.SentAtMs = uint64(max(date.UnixMilli(), 0))
	}
	return answer, nil
}

func (l *httpLink) newRequest(ctx context.Context, delivery *wire.Delivery) (*http.Request, error) {
	body, err := wire.EncodeJSON(delivery)
	if err != nil {
		return nil, err
	}
	// The id is in the query too, since a proxy may drop every header but the standard ones.
	query := url.Values{wire.IDParameter: {l.hub.ID}}.Encode()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, l.hub.url.String()+wire.Path+"?"+query, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	for name, value := range wire.Headers(l.hub.ID, l.token) {
		request.Header.Set(name, value)
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", userAgent)
	// This empty key is not sent. It lets net/http try again when a kept connection proves dead.
	request.Header["Idempotency-Key"] = nil
	return request, nil
}

// connectionError classifies a request that got no response.
func connectionError(err error) error {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	operation, _ := errors.AsType[*net.OpError](err)
	dns, _ := errors.AsType[*net.DNSError](err)
	switch {
	case (untrusted || notTLS) && operation != nil && operation.Op == "proxyconnect":
		return unusableProxy(err)
	case untrusted:
		return badCertificate(err)
	case notTLS:
		return notReceiver(err)
	case errors.Is(err, syscall.ECONNREFUSED), errors.Is(err, syscall.ENETUNREACH), dns != nil && dns.IsNotFound:
		return refusedConnection(err)
	default:
		return unreachable(err)
	}
}

// responseError classifies a response whose status is not 200.
func responseError(response *http.Response, body []byte) error {
	status := response.StatusCode
	cause := fmt.Errorf("HTTP %d %s", status, http.StatusText(status))
	if code := cmp.Or(wire.ErrorCode(response.Header.Get(wire.ErrorHeader)), wire.CodeInBody(string(body))); code != "" {
		return refusal(code, fmt.Errorf("%w: %s", cause, firstLine(string(body))))
	}
	// The rest come from something before the receiver, such as a proxy or the host's own middleware.
	switch {
	case status == http.StatusUnauthorized:
		return refusedToken(cause)
	case status == http.StatusRequestEntityTooLarge:
		return tooLarge(cause)
	case status == http.StatusForbidden, status == http.StatusProxyAuthRequired:
		return refusedConnection(cause)
	case status >= http.StatusInternalServerError, status == http.StatusRequestTimeout, status == http.StatusTooManyRequests:
		return unreachable(cause)
	default:
		return notReceiver(cause)
	}
}
