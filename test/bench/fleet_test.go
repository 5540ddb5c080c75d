//go:build real

package bench_test

import (
	"cmp"
	"context"
	"encoding/json"
	"flag"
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

	"github.com/clawguest/clawguest/guest/uplink"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/report/receiver"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/haproxy"
	"github.com/clawguest/clawguest/testenv/pgserver"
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

func (g *lightGuest) Key() string { return "A-KEY-AS-LONG-AS-A-REAL-ONE" }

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

func (g *lightGuest) Heartbeat() report.Heartbeat {
	return report.Heartbeat{Memory: &report.Memory{UsedBytes: rand.Int64N(1 << 30), LimitBytes: 1 << 30}}
}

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

var (
	fleetScale = flag.Float64("fleet-scale", 1, "multiplies the number of guests in the hub's benchmarks")
	otherHub   = flag.String("hub", "", "measure this clawguest-hub, such as the last release's, where there is one hub")
)

func scaled(guests int) int { return int(float64(guests) * *fleetScale) }

// deployment is what a fleet reports to.
type deployment struct {
	// fronts are the addresses that share the guests. Each of hubs has the whole fleet.
	fronts []string
	hubs   []*sandbox.Hub
}

func oneHub(b *testing.B) deployment {
	hub := sandbox.NewHub(b)
	hub.Home.Program = cmp.Or(*otherHub, hub.Home.Program)
	hub.Start()
	return deployment{[]string{hub.Address}, []*sandbox.Hub{hub}}
}

func twoReplicas(b *testing.B) deployment {
	hubs := sandbox.StartReplicas(b, pgserver.Start(b).Database(b), 2)
	// One HAProxy takes half as many guests as it may open files, which can be just short of 10,000.
	balancer := func() string { return haproxy.Start(b, hubs[0].Address, hubs[1].Address) }
	return deployment{[]string{balancer(), balancer()}, hubs}
}

func BenchmarkFleet(b *testing.B) {
	b.Run("grpc", func(b *testing.B) { fleet(b, oneHub(b), "grpc", 5000, nil) })
	b.Run("http", func(b *testing.B) { fleet(b, oneHub(b), "http", 5000, nil) })
	b.Run("grpc-hub-killed", func(b *testing.B) {
		fleet(b, oneHub(b), "grpc", 5000, func(hub *sandbox.Hub) { hub.Kill(); hub.Start() })
	})
	b.Run("grpc-replica-killed", func(b *testing.B) { fleet(b, twoReplicas(b), "grpc", 10_000, (*sandbox.Hub).Kill) })
}

// connect starts guests that each make that many reports, and returns once they have been delivered.
func (d deployment) connect(b *testing.B, scheme string, size, reports int, interval time.Duration) []*lightGuest {
	log.SetOutput(io.Discard) // every guest would log a hub's outage
	guests := make([]*lightGuest, size)
	var working sync.WaitGroup
	for i := range guests {
		g := &lightGuest{id: fmt.Sprint("c", i)}
		address := scheme + "://" + d.fronts[i%len(d.fronts)]
		var err error
		g.link, err = uplink.New(uplink.Options{Target: uplink.Target{Address: address, ID: g.id, Token: receiver.Token(sandbox.HubSecret, g.id)}, Source: g})
		testenv.Must(b, err)
		guests[i] = g
		working.Go(func() { g.work(b.Context(), reports, interval) })
	}
	working.Wait()
	return guests
}

// get fails the benchmark unless the hub answers 200, since an error would read as a count of 0.
func get(b *testing.B, hub *sandbox.Hub, path string) string {
	status, answer := hub.Call(b, http.MethodGet, path, "")
	if status != http.StatusOK {
		b.Fatalf("%s gives %d: %s", path, status, answer)
	}
	return answer
}

// fleet calls mishap, if any, with the first hub when a third of the reports are made. It measures the last hub.
func fleet(b *testing.B, d deployment, scheme string, size int, mishap func(*sandbox.Hub)) {
	const reports, interval = 6, 10 * time.Second
	hub, began := d.hubs[len(d.hubs)-1], time.Now()
	done := make(chan []*lightGuest, 1)
	go func() {
		defer close(done)
		done <- d.connect(b, scheme, scaled(size), reports, interval)
	}()
	var spent time.Duration
	if mishap != nil {
		time.Sleep(2 * interval)
		mishap(d.hubs[0])
		began, spent = time.Now(), hub.Process.CPU()
	}
	guests := <-done
	figures := map[string]float64{"hub-MiB": hub.Process.MiB("VmRSS"), "hub-cores": float64(hub.Process.CPU()-spent) / float64(time.Since(began))}

	var waits, reads []time.Duration
	for _, g := range guests {
		began := time.Now()
		lines := get(b, hub, "/v1/guests/"+g.id+"/reports")
		for seq := range reports {
			copies := strings.Count(lines, fmt.Sprintf(`{"seq":%d,`, seq+1))
			figures["lost"] += float64(max(0, 1-copies))
			figures["doubled"] += float64(max(0, copies-1))
		}
		waits, reads = append(waits, g.waits...), append(reads, time.Since(began))
	}
	figures["read-ms"] = quantile(reads, 0.5)
	var running struct{ View struct{ Matched float64 } }
	var history receiver.History
	testenv.Must(b, json.Unmarshal([]byte(get(b, hub, "/v1/failures")), &history))
	testenv.Must(b, json.Unmarshal([]byte(get(b, hub, "/v1/fleet?limit=1&show=running")), &running))
	figures["running"] = running.View.Matched
	figures["blamed"], figures["stored-ms"], figures["stored-p99-ms"] = float64(history.Total), quantile(waits, 0.5), quantile(waits, 0.99)
	show(b, figures)
}

// BenchmarkHeartbeats measures a hub whose guests only say that they live.
func BenchmarkHeartbeats(b *testing.B) {
	measure := func(deploy func(*testing.B) deployment, scheme string) func(*testing.B) {
		return func(b *testing.B) {
			const period, interval = 30 * time.Second, 5 * time.Second
			d := deploy(b)
			cpu := func() (total time.Duration) {
				for _, hub := range d.hubs {
					total += hub.Process.CPU()
				}
				return total
			}
			empty := d.hubs[0].Process.MiB("VmRSS")
			guests := float64(len(d.connect(b, scheme, scaled(5000), 2, 2*interval)))
			time.Sleep(interval)
			before := cpu()
			time.Sleep(period)
			cores := float64(cpu()-before) / float64(period)
			show(b, map[string]float64{
				"hub-cores": cores, "µs/heartbeat": cores * float64(interval.Microseconds()) / guests,
				"KiB/guest": (d.hubs[0].Process.MiB("VmRSS") - empty) * 1024 / guests,
			})
		}
	}
	b.Run("grpc", measure(oneHub, "grpc"))
	b.Run("http", measure(oneHub, "http"))
	b.Run("grpc-replicas", measure(twoReplicas, "grpc"))
}
