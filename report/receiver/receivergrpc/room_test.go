package receivergrpc_test

import (
	"context"
	"database/sql"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	_ "modernc.org/sqlite"

	"github.com/clawguest/clawguest/report/internal/testutil"
	"github.com/clawguest/clawguest/report/receiver"
	"github.com/clawguest/clawguest/report/receiver/receivergrpc"
	"github.com/clawguest/clawguest/report/wire"
	"github.com/clawguest/clawguest/report/wiregrpc"
)

const secret = "secret-0000"

func open(t *testing.T) *receiver.Receiver {
	db, err := sql.Open("sqlite", filepath.Join(t.TempDir(), "hub.db"))
	testutil.Must(t, err)
	t.Cleanup(func() { db.Close() })
	r, err := receiver.New(t.Context(), receiver.Options{DB: db, Authenticate: receiver.TokenAuthenticator(secret), Logger: slog.New(slog.DiscardHandler)})
	testutil.Must(t, err)
	t.Cleanup(func() { r.Close() })
	return r
}

// stallingConn passes on only its first 200 KB, as a link that has gone bad does.
type stallingConn struct {
	net.Conn
	written int
}

func (c *stallingConn) Write(data []byte) (int, error) {
	if c.written += len(data); c.written > 200_000 {
		return len(data), nil
	}
	return c.Conn.Write(data)
}

type dialer func(ctx context.Context, address string) (net.Conn, error)

// sender returns the error of one delivery, on a connection of its own.
type sender func(ctx context.Context, dial dialer, id string, delivery *wire.Delivery) error

func overGRPC(t *testing.T, r *receiver.Receiver) sender {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testutil.Must(t, err)
	server := grpc.NewServer(append(receivergrpc.ServerOptions(), grpc.WaitForHandlers(true))...)
	receivergrpc.Register(server, r)
	go server.Serve(listener) //nolint:errcheck // It ends with Stop.
	t.Cleanup(server.Stop)
	return func(ctx context.Context, dial dialer, id string, delivery *wire.Delivery) error {
		conn, err := grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithContextDialer(dial))
		if err != nil {
			return err
		}
		defer conn.Close()
		stream, err := wiregrpc.NewUplinkServiceClient(conn).Connect(metadata.NewOutgoingContext(ctx, metadata.New(wire.Headers(id, receiver.Token(secret, id)))))
		if err != nil {
			return err
		}
		_ = stream.Send(delivery) // Recv gives the error.
		if _, err := stream.Recv(); err != nil {
			return fmt.Errorf("%w: %s", err, stream.Trailer().Get(wire.ErrorHeader))
		}
		return nil
	}
}

func overHTTP(t *testing.T, r *receiver.Receiver) sender {
	server := httptest.NewServer(r)
	t.Cleanup(server.Close)
	return func(ctx context.Context, dial dialer, id string, delivery *wire.Delivery) error {
		body, _ := wire.EncodeJSON(delivery)
		// The reader hides the length, as a proxy may.
		request, _ := http.NewRequestWithContext(ctx, http.MethodPost, server.URL, io.MultiReader(strings.NewReader(string(body))))
		for name, value := range wire.Headers(id, receiver.Token(secret, id)) {
			request.Header.Set(name, value)
		}
		transport := http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, address string) (net.Conn, error) { return dial(ctx, address) }}
		response, err := transport.RoundTrip(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if text, _ := io.ReadAll(response.Body); response.StatusCode != http.StatusOK {
			return fmt.Errorf("%s: [%s]", text, response.Header.Get(wire.ErrorHeader))
		}
		return nil
	}
}

func TestStalledSendersGiveWayToOthers(t *testing.T) {
	direct := func(ctx context.Context, address string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", address)
	}
	stalling := func(ctx context.Context, address string) (net.Conn, error) {
		conn, err := direct(ctx, address)
		return &stallingConn{Conn: conn}, err
	}
	large := &wire.Delivery{Incarnation: "one", SealedPostmortem: &wire.SealedPostMortem{AgeFile: make([]byte, 750_000)}}
	for name, serve := range map[string]func(*testing.T, *receiver.Receiver) sender{"grpc": overGRPC, "http": overHTTP} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			send := serve(t, open(t))
			// Together they would take more than the room for reading.
			const stalled = 20
			ended := make(chan error, stalled)
			for i := range stalled {
				go func() { ended <- send(t.Context(), stalling, fmt.Sprint("slow", i), large) }()
			}
			testutil.Eventually(t, func() error {
				select {
				case err := <-ended:
					if text := fmt.Sprint(err); strings.Contains(text, "the hub is busy") && strings.Contains(text, "[unavailable]") {
						return nil
					}
					return fmt.Errorf("a stalled sender gets %w", err)
				default:
					return io.ErrNoProgress
				}
			})
			testutil.Eventually(t, func() error { return send(t.Context(), direct, "c1", large) })
		})
	}
}
