//go:build real

package bench_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/receiver"
	"github.com/clawguest/clawguest/report/wire"
	"github.com/clawguest/clawguest/report/wiregrpc"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

// delivery numbers reports from after, as a run that is alive would send them.
func delivery(after uint64, reports ...report.Report) *wire.Delivery {
	d := &wire.Delivery{Incarnation: "one", After: after, Runner: "runner", Heartbeat: &wire.Heartbeat{}}
	for i, r := range reports {
		r.Seq = after + uint64(i) + 1
		d.Reports = append(d.Reports, wire.FromReport(r))
	}
	return d
}

func post(b *testing.B, hub *sandbox.Hub, id string, d *wire.Delivery) (status int, answer string) {
	body, err := wire.EncodeJSON(d)
	testenv.Must(b, err)
	request, err := http.NewRequest(http.MethodPost, hub.URL()+wire.Path, bytes.NewReader(body))
	testenv.Must(b, err)
	for name, value := range wire.Headers(id, receiver.Token(sandbox.HubSecret, id)) {
		request.Header.Set(name, value)
	}
	response, err := http.DefaultClient.Do(request)
	testenv.Must(b, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	testenv.Must(b, err)
	return response.StatusCode, string(content)
}

// sender makes one delivery, and reports whether the hub was too busy for it.
type sender func(b *testing.B, hub *sandbox.Hub, id string, d *wire.Delivery) (busy bool)

func byHTTP(b *testing.B, hub *sandbox.Hub, id string, d *wire.Delivery) (busy bool) {
	status, answer := post(b, hub, id, d)
	if status != http.StatusOK && status != http.StatusServiceUnavailable {
		b.Fatalf("a delivery gets %d %s", status, answer)
	}
	return status != http.StatusOK
}

func byGRPC(b *testing.B, hub *sandbox.Hub, id string, d *wire.Delivery) (busy bool) {
	conn, err := grpc.NewClient(hub.Address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	testenv.Must(b, err)
	defer conn.Close()
	ctx := metadata.NewOutgoingContext(b.Context(), metadata.New(wire.Headers(id, receiver.Token(sandbox.HubSecret, id))))
	stream, err := wiregrpc.NewUplinkServiceClient(conn).Connect(ctx)
	testenv.Must(b, err)
	_ = stream.Send(d) // Recv gives the error.
	if _, err = stream.Recv(); status.Code(err) != codes.Unavailable {
		testenv.Must(b, err)
	}
	return err != nil
}

// BenchmarkLargeRequests has 150 guests each send 1 MiB at once, to a hub under a limit of 256 MiB. That gives each a status
// of 430 KB, and 8 clients then list them all at once.
func BenchmarkLargeRequests(b *testing.B) {
	for _, store := range []string{"sqlite", "postgres"} {
		b.Run(store, func(b *testing.B) { largeRequests(b, store, scaled(150)) })
	}
}

func largeRequests(b *testing.B, store string, guests int) {
	hub, _ := cappedHub(b, store)
	hub.Start()
	// Sixteen reports of checks fill a delivery, and seven of them have names of their own.
	reports := []report.Report{{Kind: report.KindRunStarted, Run: &report.Run{}}}
	for i := range 16 {
		r := report.Report{Kind: report.KindChecks}
		for j := range 31 {
			r.Checks = append(r.Checks, report.Check{Name: fmt.Sprint(i%7, "-", j), Result: "pass", Message: strings.Repeat("x ", 1000)})
		}
		reports = append(reports, r)
	}
	figures := map[string]float64{}
	var turnedAway atomic.Int64
	atOnce := func(name string, clients int, do func(client int)) {
		began := time.Now()
		var running sync.WaitGroup
		for i := range clients {
			running.Go(func() { do(i) })
		}
		running.Wait()
		if !hub.Process.Alive() {
			b.Fatalf("the hub has ended during %q, after %d OOM kills", name, hub.Home.Group.OOMKills())
		}
		figures[name+"-s"], figures[name+"-peak-MiB"] = time.Since(began).Seconds(), hub.Process.MiB("VmHWM")
	}
	for round, senders := range [][]sender{{byHTTP}, {byGRPC}, {byHTTP, byGRPC}} {
		d := delivery(uint64(round*len(reports)), reports...)
		atOnce([]string{"1-http", "2-grpc", "3-both"}[round], guests*len(senders), func(i int) {
			for senders[i/guests](b, hub, fmt.Sprint("c", i%guests), d) {
				turnedAway.Add(1)
				time.Sleep(250 * time.Millisecond)
			}
		})
	}

	read := func(path string) string {
		for {
			if status, answer := hub.Call(b, http.MethodGet, path, ""); status != http.StatusServiceUnavailable {
				return answer
			}
			turnedAway.Add(1)
		}
	}
	atOnce("4-lists", 8, func(client int) {
		listed := 0
		for cursor := ""; listed == 0 || cursor != ""; {
			var page struct {
				Guests []struct{}
				Next   string
			}
			if err := json.Unmarshal([]byte(read("/v1/guests?cursor="+cursor)), &page); err != nil || len(page.Guests) == 0 {
				b.Fatalf("a page has no guests: %v", err)
			}
			listed, cursor = listed+len(page.Guests), page.Next
		}
		if view := read("/v1/fleet"); listed != guests || strings.Count(view, `"link"`) != guests {
			b.Errorf("%d guests are listed, and the fleet's view is %.300s", listed, view)
		}
		read(fmt.Sprintf("/v1/guests/c%d/view", client%guests))
	})
	// The guests have stopped sending, so the hub now writes and announces all those statuses together.
	atOnce("5-offline", 1, func(int) {
		testenv.Eventually(b, func() error {
			if !strings.Contains(read("/metrics"), fmt.Sprintf("clawguest_guests{status=\"offline\"} %d\n", guests)) {
				return io.ErrNoProgress
			}
			return nil
		})
	})
	var lost atomic.Int64
	atOnce("6-reports", guests, func(i int) {
		lost.Add(int64(3*len(reports) - strings.Count(read(fmt.Sprintf("/v1/guests/c%d/reports", i)), "\n")))
	})
	figures["turned-away"], figures["lost"] = float64(turnedAway.Load()), float64(lost.Load())
	show(b, figures)
}
