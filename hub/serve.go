package hub

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"google.golang.org/grpc"
	"google.golang.org/grpc/keepalive"

	"github.com/clawguest/clawguest/hub/api"
	"github.com/clawguest/clawguest/hub/oneport"
	"github.com/clawguest/clawguest/hub/page"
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
	log, stopping := h.config.Log, ctx.Done()
	ctx = h.outlast(ctx)
	port := oneport.New(listener, h.config.TLS)
	streams := grpc.NewServer(append(receivergrpc.ServerOptions(),
		grpc.ConnectionTimeout(drainTimeout),
		grpc.KeepaliveParams(keepalive.ServerParameters{MaxConnectionIdle: idleTimeout}))...)
	receivergrpc.Register(streams, h.guests)
	relay := oneport.NewRelay()
	web := &http.Server{
		Handler:     relay.Before(h.routes(stopping, ctx.Done())),
		ReadTimeout: 30 * time.Second, WriteTimeout: time.Minute, IdleTimeout: idleTimeout, MaxHeaderBytes: 64 << 10,
		// The default of a megabyte would be held for each request that waits its turn to be read.
		HTTP2:    &http.HTTP2Config{MaxReceiveBufferPerStream: 64 << 10, MaxReadFrameSize: 16 << 10},
		ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}

	var running sync.WaitGroup
	defer running.Wait()
	// These listeners fail only by being closed, so the servers' errors are ignored.
	running.Go(func() { _ = streams.Serve(port.GRPC) })
	running.Go(func() { _ = streams.Serve(relay) })
	running.Go(func() { _ = web.Serve(port.HTTP) })
	if h.webhook != nil {
		running.Go(func() { h.webhook.Run(ctx) })
	}
	if h.watcher != nil {
		running.Go(func() { h.watcher.Run(ctx, h.guests) })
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

// outlast returns a context that ends Config.Drain after ctx, which gives a load balancer time to notice.
func (h *Hub) outlast(ctx context.Context) context.Context {
	serving, stop := context.WithCancel(context.WithoutCancel(ctx))
	context.AfterFunc(ctx, func() { time.AfterFunc(h.config.Drain, stop) })
	return serving
}

// routes says that the hub is not ready once stopping is closed, and ends long polls once closing is.
func (h *Hub) routes(stopping, closing <-chan struct{}) http.Handler {
	c := h.config
	registry := prometheus.NewRegistry()
	registry.MustRegister(h.guests.Metrics(), collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	if h.webhook != nil {
		registry.MustRegister(h.webhook)
	}
	if h.watcher != nil {
		registry.MustRegister(h.watcher.Metrics())
	}
	mux := http.NewServeMux()
	mux.Handle(wire.Path, h.guests)
	mux.HandleFunc("GET /healthz", h.health)
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-stopping:
			http.Error(w, "the hub is stopping", http.StatusServiceUnavailable)
		default:
			h.health(w, r)
		}
	})
	routes := &api.API{
		Guests: h.guests, Token: c.OperatorToken, ViewerToken: c.ViewerToken, Enrolment: c.Enrolment,
		Metrics: promhttp.HandlerFor(registry, promhttp.HandlerOpts{}), ElasticClaw: h.elasticClaw, Retries: h.retrier, Log: c.Log, Closing: closing,
	}
	routes.Mount(mux)
	page.Mount(mux)
	return mux
}

// health needs no token, so it tells nothing of the guests.
func (h *Hub) health(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	ctx, cancel := context.WithTimeout(r.Context(), drainTimeout)
	defer cancel()
	var version int
	if err := h.records.QueryRowContext(ctx, "SELECT max(version) FROM clawguest_schema").Scan(&version); err != nil {
		http.Error(w, "cannot read the database", http.StatusServiceUnavailable)
		return
	}
	if h.guests.Health() != nil {
		http.Error(w, "cannot write to the database; see the hub's log", http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}
