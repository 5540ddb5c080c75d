package uplink

import (
	"context"
	"crypto/tls"
	"database/sql"
	"encoding/pem"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	_ "modernc.org/sqlite"

	"github.com/clawguest/clawguest/guest/journal"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/receiver"
	"github.com/clawguest/clawguest/report/receiver/receivergrpc"
	"github.com/clawguest/clawguest/testenv"
)

const secret = "secret-0000"

// hub is a real receiver behind one transport.
type hub struct {
	*receiver.Receiver
	t                         *testing.T
	scheme, address, database string
	options                   receiver.Options
	certificate               tls.Certificate
	caFile                    string
	// serverOptions are added to those of a gRPC server.
	serverOptions []grpc.ServerOption
	stop          func()
}

// eachTransport runs a test against a real receiver behind each of the four transports.
func eachTransport(t *testing.T, options receiver.Options, test func(*testing.T, *hub)) {
	t.Parallel()
	for _, scheme := range []string{"grpc", "grpcs", "http", "https"} {
		t.Run(scheme, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			h := &hub{t: t, scheme: scheme, address: fmt.Sprint("127.0.0.1:", testenv.FreePort(t)), database: filepath.Join(dir, "hub.db"), options: options}
			if strings.HasSuffix(scheme, "s") {
				donor := httptest.NewTLSServer(nil)
				donor.Close()
				h.certificate, h.caFile = donor.TLS.Certificates[0], filepath.Join(dir, "ca.pem")
				testenv.Must(t, os.WriteFile(h.caFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw}), 0o600))
			}
			h.start()
			t.Cleanup(func() { h.stop() })
			test(t, h)
		})
	}
}

func (h *hub) start() {
	db, err := sql.Open("sqlite", h.database+"?_pragma=journal_mode(WAL)")
	testenv.Must(h.t, err)
	h.options.DB, h.options.Authenticate = db, receiver.TokenAuthenticator(secret)
	guests, err := receiver.New(context.Background(), h.options)
	testenv.Must(h.t, err)
	listener, err := net.Listen("tcp", h.address)
	testenv.Must(h.t, err)
	disconnect := h.serve(listener, guests)
	h.Receiver, h.stop = guests, sync.OnceFunc(func() {
		disconnect()
		listener.Close()
		guests.Close()
		db.Close()
	})
}

func (h *hub) serve(listener net.Listener, guests *receiver.Receiver) (disconnect func()) {
	if strings.HasPrefix(h.scheme, "grpc") {
		options := append(receivergrpc.ServerOptions(), h.serverOptions...)
		if h.caFile != "" {
			options = append(options, grpc.Creds(credentials.NewServerTLSFromCert(&h.certificate)))
		}
		server := grpc.NewServer(options...)
		receivergrpc.Register(server, guests)
		go func() { _ = server.Serve(listener) }()
		return server.Stop
	}
	if h.caFile != "" {
		listener = tls.NewListener(listener, &tls.Config{Certificates: []tls.Certificate{h.certificate}})
	}
	server := &http.Server{Handler: guests, ErrorLog: quiet}
	go func() { _ = server.Serve(listener) }()
	return func() { server.Close() }
}

var quiet = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)

// guest is a real journal and its uplink.
type guest struct {
	*Uplink
	t       *testing.T
	journal *journal.Writer
	runner  runner
}

// runner is a running guest whose answers a test may set.
type runner struct {
	heartbeat func() report.Heartbeat
	execute   func(context.Context, report.Action) (bool, string)
}

func (r runner) Heartbeat() report.Heartbeat {
	if r.heartbeat == nil {
		return report.Heartbeat{}
	}
	return r.heartbeat()
}

func (r runner) Execute(ctx context.Context, action report.Action) (bool, string) {
	return r.execute(ctx, action)
}

func (h *hub) guest(adjust ...func(*Options)) *guest {
	return newGuest(h.t, h.scheme+"://"+h.address, append([]func(*Options){func(o *Options) { o.Target.CAFile = h.caFile }}, adjust...)...)
}

func newGuest(t *testing.T, address string, adjust ...func(*Options)) *guest {
	g := &guest{t: t, journal: journal.NewWriter(t.TempDir(), journal.Options{ID: "c1", Destination: address})}
	t.Cleanup(g.journal.Close)
	options := Options{
		Target: Target{Address: address, ID: "c1", Token: receiver.Token(secret, "c1")}, Source: g.journal, Sealed: g.journal,
		Emit:     func(r report.Report) { g.journal.Append(r) },
		Warnings: func() []report.Note { return g.journal.Document().Warnings },
		Delays:   Delays{Heartbeat: 50 * time.Millisecond, Answer: testenv.Patience, MinBackoff: 2 * time.Millisecond, MaxBackoff: 20 * time.Millisecond, WarnAfter: time.Hour},
	}
	for _, change := range adjust {
		change(&options)
	}
	var err error
	g.Uplink, err = New(options)
	testenv.Must(t, err)
	return g
}

// openLink opens a link that lasts as long as the test.
func openLink(t *testing.T, target Target) link {
	hub, err := newEndpoint(target)
	testenv.Must(t, err)
	link, err := hub.open(hub.Token, Delays{Answer: testenv.Patience}, func() {})
	testenv.Must(t, err)
	t.Cleanup(link.close)
	return link
}

func (g *guest) notice(count int) {
	for range count {
		g.journal.Append(report.Report{Kind: report.KindNotice, Notice: &report.Note{Code: "test", Message: "é <b> \"quoted\""}})
		g.Wake()
	}
}

// run opens a run whose agent is ready, and keeps it connected until stop.
func (g *guest) run() (stop func()) {
	g.journal.Append(report.Report{Kind: report.KindRunStarted, Run: &report.Run{}},
		report.Report{Kind: report.KindProcess, Process: &report.Process{Name: report.Agent, State: report.ProcessRunning}})
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { g.Run(ctx, g.runner) })
	stop = func() { cancel(); running.Wait() }
	g.t.Cleanup(stop)
	return stop
}

func (g *guest) flush() error {
	ctx, cancel := context.WithTimeout(context.Background(), testenv.Patience)
	defer cancel()
	return g.Flush(ctx)
}

func (g *guest) warns(code string) bool {
	return slices.ContainsFunc(g.journal.Document().Warnings, func(n report.Note) bool { return n.Code == code })
}

// awaitCopy waits until the hub holds the guest's journal: all of it, once, in order.
func (h *hub) awaitCopy(g *guest) {
	h.t.Helper()
	testenv.Eventually(h.t, func() error {
		want, err := g.journal.After(0, 0)
		testenv.Must(h.t, err)
		got, err := h.Reports(context.Background(), "c1", g.journal.Incarnation(), 0, 1000)
		if err == nil && !reflect.DeepEqual(got, want) {
			err = fmt.Errorf("the hub's %d reports are not the journal's %d", len(got), len(want))
		}
		return err
	})
}

func (h *hub) await(want func(report.Document) bool) (doc report.Document) {
	h.t.Helper()
	testenv.Eventually(h.t, func() error {
		doc, _ = h.Status(h.t.Context(), "c1")
		if !want(doc) {
			return fmt.Errorf("the hub says %+v", doc)
		}
		return nil
	})
	return doc
}
