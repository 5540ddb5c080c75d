package uplink

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/report/receiver"
	"github.com/clawguest/clawguest/report/wire"
	"github.com/clawguest/clawguest/testenv"
)

// serveBoth serves HTTP/1.1 and HTTP/2 in clear, and returns the host and port.
func serveBoth(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewUnstartedServer(handler)
	server.Config.Protocols = new(http.Protocols)
	server.Config.Protocols.SetHTTP1(true)
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	server.Start()
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func expectWarning(t *testing.T, what string, err error, want catalog.Warning) {
	t.Helper()
	if got, ok := errors.AsType[*deliveryError](err); !ok || got.warning != want {
		t.Errorf("%s gives %v, want %s", what, err, want.Code)
	}
}

func TestTheWrongSchemeIsNoReceiver(t *testing.T) {
	eachTransport(t, receiver.Options{}, func(t *testing.T, h *hub) {
		target := h.guest().Target()
		testenv.Must(t, Probe(t.Context(), target))
		wrong := map[string]string{"grpc": "grpcs", "http": "grpc", "https": "grpcs"}[h.scheme]
		if wrong != "" {
			target.Address = wrong + "://" + h.address
			expectWarning(t, wrong, Probe(t.Context(), target), catalog.HubNotReceiver)
		}
	})
}

// A TCP load balancer with no hub behind it does this, with or without TLS of its own.
func TestAServerThatHangsUpIsOnlyUnreachable(t *testing.T) {
	eachTransport(t, receiver.Options{}, func(t *testing.T, h *hub) {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		testenv.Must(t, err)
		defer listener.Close()
		go func() {
			for _, handshake := range []bool{false, h.caFile != ""} {
				conn, err := listener.Accept()
				if err != nil {
					return
				}
				if handshake {
					_ = tls.Server(conn, &tls.Config{Certificates: []tls.Certificate{h.certificate}, NextProtos: []string{"h2"}}).Handshake()
				}
				conn.Close()
			}
			listener.Close()
		}()
		target := h.guest().Target()
		target.Address = h.scheme + "://" + listener.Addr().String()
		for range 2 {
			expectWarning(t, "hanging up", Probe(t.Context(), target), catalog.HubUnreachable)
		}
	})
}

func TestGRPCStatusesWithNoCodeAreExplained(t *testing.T) {
	for status, want := range map[string]catalog.Warning{
		"16": catalog.HubRefusedToken, "12": catalog.HubNotReceiver, "14": catalog.HubUnreachable, "8": catalog.HubUnreachable, "3": catalog.HubUnreachable,
	} {
		address := serveBoth(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/grpc+proto")
			w.Header().Set("Grpc-Status", status)
			w.Header().Set("Grpc-Message", "the hub is full: 100%25 larger than max")
		})
		err := Probe(t.Context(), Target{Address: "grpc://" + address, ID: "c1"})
		expectWarning(t, status, err, want)
		if isTooLarge(err) || !strings.Contains(err.Error(), "100% larger") {
			t.Errorf("%s is taken for too large, or lacks the server's words: %v", status, err)
		}
	}
}

func TestARefusalIsKnownByItsCodeInAnyWords(t *testing.T) {
	for code, want := range map[wire.ErrorCode]catalog.Warning{
		wire.ErrorFull: catalog.HubFull, wire.ErrorNoID: catalog.HubNoID, wire.ErrorUnauthorized: catalog.HubRefusedToken,
		wire.ErrorTooLarge: catalog.HubUnreachable, wire.ErrorInvalid: catalog.HubUnreachable, "of a later release": catalog.HubUnreachable,
	} {
		address := serveBoth(t, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set(wire.ErrorHeader, string(code))
			if r.ProtoMajor == 1 {
				http.Error(w, "non\x1b[2J", http.StatusServiceUnavailable)
				return
			}
			w.Header().Set("Content-Type", "application/grpc")
			w.Header().Set("Grpc-Status", "14")
			w.Header().Set("Grpc-Message", "non%1B[2J")
		})
		for _, scheme := range []string{"http", "grpc"} {
			err := Probe(t.Context(), Target{Address: scheme + "://" + address, ID: "c1"})
			expectWarning(t, fmt.Sprint(code, " over ", scheme), err, want)
			if isTooLarge(err) != (code == wire.ErrorTooLarge) || !strings.Contains(err.Error(), ": non: ") {
				t.Errorf("%s over %s gives %#v", code, scheme, err)
			}
		}
	}
}

// Guests of the release 1b7c69b know no codes, and look for these statuses and words.
func TestTheReceiversRefusalsHaveCodesAndKeepTheirWords(t *testing.T) {
	eachTransport(t, receiver.Options{MaxGuests: 1}, func(t *testing.T, h *hub) {
		h.guest().run()
		h.await(is(report.StatusRunning))
		target := h.guest().Target()
		target.ID, target.Token = "c2", receiver.Token(secret, "c2")
		for _, c := range []struct {
			delivery   *wire.Delivery
			want       catalog.Warning
			http, grpc string
		}{
			{&wire.Delivery{}, catalog.HubUnreachable, "400 Bad Request: invalid request: ", "InvalidArgument: invalid request: "},
			{
				&wire.Delivery{Incarnation: "i", Runner: "r", Heartbeat: &wire.Heartbeat{}}, catalog.HubFull,
				"503 Service Unavailable: the hub is full: ", "ResourceExhausted: the hub is full: ",
			},
			{
				&wire.Delivery{Reports: slices.Repeat([]*wire.Report{{}}, 40_000)}, catalog.HubUnreachable,
				"413 Request Entity Too Large: ", "ResourceExhausted: the delivery is larger than max",
			},
		} {
			words := c.http
			if strings.HasPrefix(h.scheme, "grpc") {
				words = c.grpc
			}
			_, err := openLink(t, target).exchange(t.Context(), c.delivery)
			expectWarning(t, words, err, c.want)
			if isTooLarge(err) != (len(c.delivery.Reports) > 0) || !strings.Contains(err.Error(), words) {
				t.Errorf("the refusal is %#v: %v; want %q", err, err, words)
			}
		}
	})
}

func TestASmallerLimitOnTheWayShrinksTheDeliveries(t *testing.T) {
	const limit = 2000
	for _, scheme := range []string{"grpc", "http"} {
		h := &hub{t: t, scheme: scheme, address: fmt.Sprint("127.0.0.1:", testenv.FreePort(t)), database: t.TempDir() + "/hub.db"}
		h.serverOptions = []grpc.ServerOption{grpc.MaxRecvMsgSize(limit)}
		h.start()
		defer h.stop()
		address := h.address
		if scheme == "http" {
			address = serveBoth(t, func(w http.ResponseWriter, r *http.Request) {
				if r.ContentLength <= limit {
					h.ServeHTTP(w, r)
					return
				}
				_, _ = io.Copy(io.Discard, r.Body)
				w.WriteHeader(http.StatusRequestEntityTooLarge)
			})
		}
		g := newGuest(t, scheme+"://"+address)
		g.notice(200)
		testenv.Must(t, g.flush())
		h.awaitCopy(g)
	}
}

func TestAWarningIsRaisedOnceAndClearedByAnotherProcess(t *testing.T) {
	eachTransport(t, receiver.Options{}, func(t *testing.T, h *hub) {
		g := h.guest(func(o *Options) { o.Target.Token = "wrong" })
		g.notice(1)
		for range 3 {
			expectWarning(t, "a wrong token", g.flush(), catalog.HubRefusedToken)
		}
		options := g.options
		options.Target.Token = receiver.Token(secret, "c1")
		next, err := New(options)
		testenv.Must(t, err)
		testenv.Must(t, next.Flush(t.Context()))
		reports, err := g.journal.After(1, 0)
		if err != nil || len(reports) != 2 || reports[0].Kind != report.KindWarning || reports[1].Kind != report.KindWarningCleared {
			t.Errorf("the journal holds %+v, %v", reports, err)
		}
	})
}

// nginx's proxy_pass takes HTTP/2, and waits for the end of a request before it passes that on.
func TestAProxyThatHoldsBackTheStreamIsExplained(t *testing.T) {
	arrived := make(chan struct{})
	address := serveBoth(t, func(_ http.ResponseWriter, r *http.Request) {
		close(arrived)
		_, _ = io.Copy(io.Discard, r.Body)
	})
	hub, err := newEndpoint(Target{Address: "grpc://" + address, ID: "c1"})
	testenv.Must(t, err)
	link, err := newGRPCLink(hub, "", func() {})
	testenv.Must(t, err)
	defer link.close()
	_, err = link.exchange(timesOutAt{t.Context(), arrived}, &wire.Delivery{})
	expectWarning(t, "a silent stream", err, catalog.HubNoStream)
}

// timesOutAt is a context whose time runs out when a channel is closed, however slow the machine is.
type timesOutAt struct {
	context.Context //nolint:containedctx // It is a context.
	done            chan struct{}
}

func (c timesOutAt) Done() <-chan struct{} { return c.done }

func (c timesOutAt) Err() error {
	select {
	case <-c.done:
		return context.DeadlineExceeded
	default:
		return nil
	}
}
