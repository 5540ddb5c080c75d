//go:build real

package bench_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"math"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/clawguest/clawguest/internal/reporting/catalog"
	"github.com/clawguest/clawguest/internal/reporting/uplink"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/receiver"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

// lightGuest is the real uplink on a journal in memory, since 5,000 processes would measure the machine.
type lightGuest struct {
	id   string
	link *uplink.Uplink

	mu      sync.Mutex
	reports []report.Report
	acked   uint64
	// waits holds each report's time from its making to its receipt.
	waits []time.Duration
}

func (g *lightGuest) ID() string       { return g.id }
func (g *lightGuest) MarkSent()        {}
func (g *lightGuest) Sent() uint64     { return math.MaxUint64 }
func (g *lightGuest) Fork(string) bool { return false }

func (g *lightGuest) Incarnation() string { return "one" }

func (g *lightGuest) After(seq uint64, limit int) ([]report.Report, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.reports[seq:min(len(g.reports), int(seq)+limit)], nil
}

func (g *lightGuest) Acked(string) uint64 {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.acked
}

func (g *lightGuest) SetAcked(_ string, seq uint64) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for ; g.acked < seq; g.acked++ {
		g.waits = append(g.waits, time.Since(g.reports[g.acked].At))
	}
}

func (g *lightGuest) Heartbeat() report.Heartbeat { return report.Heartbeat{} }

func (g *lightGuest) Execute(context.Context, report.Action) (bool, string) { return false, "" }

func (g *lightGuest) add(r report.Report) {
	g.mu.Lock()
	defer g.mu.Unlock()
	r.Seq, r.At = uint64(len(g.reports)+1), time.Now()
	g.reports = append(g.reports, r)
	g.link.Wake()
}

// work joins within the first interval, and then reports once in each.
func (g *lightGuest) work(ctx context.Context, reports int, interval time.Duration) {
	time.Sleep(rand.N(interval))
	g.add(report.Report{Kind: report.KindRunStarted, Run: &report.Run{}})
	g.add(report.Report{Kind: report.KindProcess, Process: &report.Process{Name: report.Agent, State: report.ProcessRunning}})
	go g.link.Run(ctx, g)
	for range reports - 2 {
		time.Sleep(interval)
		g.add(catalog.TurnFellBackUnnamed.Notice(catalog.Facts{}))
	}
	delivering, cancel := context.WithTimeout(ctx, testenv.Patience)
	defer cancel()
	_ = g.link.Flush(delivering) // what does not arrive is counted as lost
}

func BenchmarkFleet(b *testing.B) {
	b.Run("grpc", func(b *testing.B) { fleet(b, "grpc", false) })
	b.Run("http", func(b *testing.B) { fleet(b, "http", false) })
	b.Run("grpc-hub-killed", func(b *testing.B) { fleet(b, "grpc", true) })
}

func fleet(b *testing.B, scheme string, kill bool) {
	const size, reports, interval = 5000, 6, 10 * time.Second
	log.SetOutput(io.Discard) // every guest would log the hub's outage
	hub := sandbox.StartHub(b)
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	guests, began := make([]*lightGuest, size), time.Now()
	var working sync.WaitGroup
	for i := range guests {
		id := fmt.Sprint("c", i)
		g := &lightGuest{id: id}
		var err error
		target := uplink.Target{Address: scheme + "://" + hub.Address, ID: id, Token: receiver.Token(sandbox.HubSecret, id)}
		g.link, err = uplink.New(uplink.Options{Target: target, Source: g})
		testenv.Must(b, err)
		guests[i] = g
		working.Go(func() { g.work(ctx, reports, interval) })
	}
	if kill {
		time.Sleep(2 * interval)
		hub.Kill()
		hub.Start()
		began = time.Now()
	}
	working.Wait()
	figures := map[string]float64{"hub-MiB": hub.Process.MiB("VmRSS"), "hub-cores": float64(hub.Process.CPU()) / float64(time.Since(began))}

	var waits []time.Duration
	for i, g := range guests {
		_, lines := hub.Call(b, http.MethodGet, fmt.Sprintf("/v1/guests/c%d/reports", i), "")
		for seq := range reports {
			copies := strings.Count(lines, fmt.Sprintf(`{"seq":%d,`, seq+1))
			figures["lost"] += float64(max(0, 1-copies))
			figures["doubled"] += float64(max(0, copies-1))
		}
		if sandbox.Running(hub.Guest(b, fmt.Sprint("c", i))) {
			figures["running"]++
		}
		waits = append(waits, g.waits...)
	}
	figures["stored-ms"], figures["stored-p99-ms"] = quantile(waits, 0.5), quantile(waits, 0.99)
	show(b, figures)
}
