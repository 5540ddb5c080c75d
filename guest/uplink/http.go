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
	"syscall"
	"time"

	"github.com/clawguest/clawguest/internal/sleep"
	"github.com/clawguest/clawguest/report/protocol"
)

const (
	// commandWait stays under the idle limit of common proxies.
	commandWait = 25 * time.Second
	// maxAnswerBytes is far more than a receipt needs.
	maxAnswerBytes = 256 << 10
)

// httpLink posts deliveries. For a run it also keeps one request open, which the
// hub answers when it has a command: unlike a stream, that passes a proxy that buffers.
type httpLink struct {
	hub         endpoint
	delays      Delays
	requestBeat func()
	transport   *http.Transport
	// stopListening is nil until a heartbeat has gone through.
	stopListening context.CancelFunc
}

func newHTTPLink(hub endpoint, delays Delays, requestBeat func()) *httpLink {
	var http1 http.Protocols
	http1.SetHTTP1(true)
	return &httpLink{hub: hub, delays: delays, requestBeat: requestBeat, transport: &http.Transport{
		Proxy: http.ProxyFromEnvironment, TLSClientConfig: hub.tls.Clone(), Protocols: &http1,
		// A connection that is being made outlives the request that wanted it.
		DialContext: (&net.Dialer{Timeout: delays.Answer, KeepAlive: -1}).DialContext, TLSHandshakeTimeout: delays.Answer,
		DisableCompression: true, MaxResponseHeaderBytes: maxAnswerBytes,
	}}
}

func (l *httpLink) exchange(ctx context.Context, delivery protocol.Delivery) (protocol.Answer, error) {
	answer, err := l.post(ctx, delivery)
	if err == nil && delivery.Heartbeat != nil && l.stopListening == nil {
		var listening context.Context
		listening, l.stopListening = context.WithCancel(context.Background())
		go l.listen(listening, delivery.Runner)
	}
	return answer, err
}

func (l *httpLink) close() {
	if l.stopListening != nil {
		l.stopListening()
	}
	l.transport.CloseIdleConnections()
}

// listen only makes commands prompt. Where it cannot work, they come with the next heartbeat.
func (l *httpLink) listen(ctx context.Context, runner string) {
	for ctx.Err() == nil {
		started := time.Now()
		waiting, cancel := context.WithTimeout(ctx, commandWait+l.delays.Answer)
		answer, _ := l.post(waiting, protocol.Delivery{Runner: runner, WaitMS: uint32(commandWait.Milliseconds())})
		cancel()
		pace := l.delays.Heartbeat
		if answer.CommandWaiting {
			l.requestBeat()
			pace = l.delays.MinBackoff
		}
		sleep.For(ctx, pace-time.Since(started))
	}
}

// post goes to the transport without a client, so nothing can follow a redirect.
func (l *httpLink) post(ctx context.Context, delivery protocol.Delivery) (answer protocol.Answer, err error) {
	request, err := l.hub.newRequest(ctx, l.hub.url.String()+protocol.Path, "application/json", bytes.NewReader(protocol.FromDelivery(delivery).JSON()))
	if err != nil {
		return answer, unreachable(err)
	}
	// This empty key is not sent. It lets net/http try again when a kept connection proves dead.
	request.Header["Idempotency-Key"] = nil

	response, err := l.transport.RoundTrip(request)
	if err != nil {
		return answer, connectionError(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes))
	switch {
	case response.StatusCode == http.StatusBadRequest && bytes.HasPrefix(body, []byte(invalidOpening)):
		return answer, notReceiver(errInvalid)
	case response.StatusCode == http.StatusServiceUnavailable && bytes.HasPrefix(body, []byte(fullOpening)):
		return answer, hubFull()
	case response.StatusCode != http.StatusOK:
		return answer, statusError(response.StatusCode)
	case err != nil:
		return answer, unreachable(err)
	}
	if answer, err = protocol.AnswerFromJSON(body); err != nil {
		return protocol.Answer{}, notReceiver(errors.New("it answered 200 with a web page, or something else that is no receipt"))
	}
	answer.SentAtMS = cmp.Or(answer.SentAtMS, dateMS(response))
	return answer, nil
}

// newRequest is a POST in the guest's name.
func (e endpoint) newRequest(ctx context.Context, url, contentType string, body io.Reader) (*http.Request, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, body)
	if err != nil {
		return nil, err
	}
	for name, value := range e.headers {
		request.Header.Set(name, value)
	}
	request.Header.Set("Content-Type", contentType)
	request.Header.Set("User-Agent", userAgent)
	return request, nil
}

// dateMS is the Date header in milliseconds since 1970, or 0 if there is none.
func dateMS(response *http.Response) uint64 {
	date, _ := http.ParseTime(response.Header.Get("Date"))
	return uint64(max(date.UnixMilli(), 0))
}

func connectionError(err error) error {
	var certificate *tls.CertificateVerificationError
	var notTLS tls.RecordHeaderError
	var dns *net.DNSError
	switch {
	case errors.As(err, &certificate):
		return badCertificate(err)
	case errors.As(err, &notTLS), errors.Is(err, errNotHTTP2):
		return notReceiver(err)
	case errors.Is(err, syscall.ECONNREFUSED), errors.Is(err, syscall.ENETUNREACH), errors.As(err, &dns) && dns.IsNotFound:
		return refusedConnection(err)
	default:
		return unreachable(err)
	}
}

func statusError(code int) error {
	cause := fmt.Errorf("HTTP %d %s", code, http.StatusText(code))
	switch {
	case code == http.StatusUnauthorized:
		return refusedToken(cause)
	case code == http.StatusRequestEntityTooLarge:
		return unreachable(errTooLarge)
	case code == http.StatusForbidden, code == http.StatusProxyAuthRequired:
		// A receiver sends neither. An egress filter or a proxy does.
		return refusedConnection(cause)
	case code >= http.StatusInternalServerError, code == http.StatusRequestTimeout, code == http.StatusTooManyRequests:
		return unreachable(cause)
	default:
		return notReceiver(cause)
	}
}
