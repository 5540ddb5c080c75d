package hub

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/keepalive"

	"github.com/clawguest/clawguest/internal/hub/api"
	"github.com/clawguest/clawguest/internal/hub/oneport"
	"github.com/clawguest/clawguest/internal/hub/page"
	"github.com/clawguest/clawguest/report/receiver/receivergrpc"
	"github.com/clawguest/clawguest/report/wire"
)

const (
	// idleTimeout is how long a connection with no request or stream stays open.
	idleTimeout = 2 * time.Minute
	// drainTimeout is how long shutdown waits for requests in progress. The whole
	// shutdown must fit in a container runtime's grace period of ten seconds.
	drainTimeout = 5 * time.Second
)

// Serve answers guests and operators on listener until ctx ends, and then shuts down.
func (h *Hub) Serve(ctx context.Context, listener *net.TCPListener) error {
	log := h.config.Log
	port := oneport.New(listener, h.config.TLS)
	streams := grpc.NewServer(append(receivergrpc.ServerOptions(),
		grpc.ConnectionTimeout(drainTimeout),
		grpc.KeepaliveParams(keepalive.ServerParameters{MaxConnectionIdle: idleTimeout}))...)
	receivergrpc.Register(streams, h.guests)
	web := &http.Server{
		Handler:     h.routes(ctx.Done()),
		ReadTimeout: 30 * time.Second, WriteTimeout: time.Minute, IdleTimeout: idleTimeout, MaxHeaderBytes: 64 << 10,
		ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}

	var running sync.WaitGroup
	defer running.Wait()
	// These listeners fail only by being closed, so the servers' errors are ignored.
	running.Go(func() { _ = streams.Serve(port.HTTP2) })
	running.Go(func() { _ = web.Serve(port.HTTP1) })
	if h.webhook != nil {
		running.Go(func() { h.webhook.Run(ctx) })
	}
	port.Run(ctx, func(err error) { log.Error("cannot accept a connection", "error", err) })

	// Close the receiver first. That ends the guests' streams, which the servers would
	// wait for, and keeps it from marking guests offline during shutdown.
	err := h.guests.Close()
	draining, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTimeout)
	defer cancel()
	running.Go(streams.Stop)
	if web.Shutdown(draining) != nil {
		web.Close()
	}
	return err
}

func (h *Hub) routes(closing <-chan struct{}) http.Handler {
	mux := http.NewServeMux()
	mux.Handle(wire.Path, h.guests)
	mux.HandleFunc("GET /healthz", h.health)
	operator := &api.API{Guests: h.guests, Token: h.config.OperatorToken, ElasticClaw: h.elasticClaw, Retries: h.retrier, Log: h.config.Log, Closing: closing}
	operator.Mount(mux)
	page.Mount(mux)
	return mux
}

// health needs no token, so it tells nothing of the guests.
func (h *Hub) health(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	var tables int
	if err := h.records.QueryRowContext(r.Context(), "SELECT COUNT(*) FROM sqlite_schema").Scan(&tables); err != nil {
		http.Error(w, "cannot read the database", http.StatusServiceUnavailable)
		return
	}
	if h.guests.Health() != nil {
		http.Error(w, "cannot write to the database; see the hub's log", http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}
