//go:build real

package replica_test

import (
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/report/receiver"
	"github.com/clawguest/clawguest/report/wire"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/pgserver"
	"github.com/clawguest/clawguest/testenv/replicas"
)

var (
	started  = report.Report{Kind: report.KindRunStarted, Run: &report.Run{}}
	ready    = report.Report{Kind: report.KindProcess, Process: &report.Process{Name: report.Agent, State: report.ProcessRunning}}
	timedOut = catalog.TurnTimedOut.Raise(catalog.Facts{Subject: "session 1"})
	notice   = report.Report{Kind: report.KindNotice, Notice: &report.Note{Code: "note"}}
)

// batch numbers reports from after, as a run that is alive would send them.
func batch(after uint64, reports ...report.Report) *wire.Delivery {
	delivery := &wire.Delivery{Incarnation: "one", After: after, Runner: "runner", Heartbeat: &wire.Heartbeat{}}
	for i, r := range reports {
		r.Seq = after + uint64(i) + 1
		delivery.Reports = append(delivery.Reports, wire.FromReport(r))
	}
	return delivery
}

func deliver(t *testing.T, r replicas.Replica, delivery *wire.Delivery) *wire.Receipt {
	t.Helper()
	receipt, err := r.Deliver("c1", delivery)
	testenv.Must(t, err)
	return receipt
}

// beat sends the heartbeats of c1, which has made two reports, for a time.
func beat(t *testing.T, r replicas.Replica, length time.Duration) {
	t.Helper()
	for end := time.Now().Add(length); time.Now().Before(end); time.Sleep(5 * time.Second) {
		delivery := batch(2)
		delivery.Heartbeat.Memory = &wire.Memory{UsedBytes: 1, LimitBytes: 5000}
		deliver(t, r, delivery)
	}
}

// pair is two replicas on a fake clock, and what either has announced.
type pair struct {
	a, b      replicas.Replica
	mu        sync.Mutex
	announced []string
}

// withReplicas runs a test on a fake clock, which the server must be started outside of.
func withReplicas(t *testing.T, test func(*testing.T, *pair)) {
	url := pgserver.Start(t, "fsync=off").Database(t)
	synctest.Test(t, func(t *testing.T) {
		p := &pair{}
		options := receiver.Options{DB: replicas.Empty(t, url), OnChange: func(c receiver.Change) {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.announced = append(p.announced, c.Now.ID+" "+string(c.Now.Status))
		}}
		p.a, p.b = replicas.Start(t, options), replicas.Start(t, options)
		defer p.a.Close()
		defer p.b.Close()
		test(t, p)
	})
}

func (p *pair) expect(t *testing.T, want ...string) {
	t.Helper()
	time.Sleep(2 * time.Second)
	p.mu.Lock()
	defer p.mu.Unlock()
	if !slices.Equal(p.announced, want) {
		t.Fatalf("announced %q, want %q", p.announced, want)
	}
}

func TestOverlappingDeliveriesToTwoReplicasAreStoredOnce(t *testing.T) {
	withReplicas(t, func(t *testing.T, p *pair) {
		const guests, reports = 10, 10
		var senders sync.WaitGroup
		for i := range 2 * guests {
			senders.Go(func() {
				r, id := []replicas.Replica{p.a, p.b}[i%2], fmt.Sprint("c", i/2)
				for after := uint64(0); after < reports; {
					next := []report.Report{started, ready, timedOut, notice}[min(after, 3)]
					receipt, err := r.Deliver(id, batch(after, next))
					if err != nil {
						t.Error(err)
						return
					}
					after = receipt.Acked
				}
			})
		}
		senders.Wait()
		time.Sleep(5 * time.Second)
		for i := range guests {
			if stored, _ := p.b.Reports(t.Context(), fmt.Sprint("c", i), "", 0, 0); len(stored) != reports {
				t.Errorf("c%d has %d reports", i, len(stored))
			}
		}
		fleet, err := p.a.Fleet(t.Context(), receiver.Query{})
		testenv.Must(t, err)
		history, err := p.b.Failures(t.Context(), time.Time{}, nil)
		testenv.Must(t, err)
		p.mu.Lock()
		defer p.mu.Unlock()
		if distinct := len(slices.Compact(slices.Sorted(slices.Values(p.announced)))); fleet.Total != guests || fleet.Attention != guests ||
			history.Total != guests || distinct != 3*guests || len(p.announced) != distinct {
			t.Errorf("%d guests, %d need attention, %d failures; announced %q", fleet.Total, fleet.Attention, history.Total, p.announced)
		}
	})
}

func TestAReplicaKnowsTheGuestsOfAnother(t *testing.T) {
	withReplicas(t, func(t *testing.T, p *pair) {
		deliver(t, p.a, batch(0, started, ready))
		beat(t, p.a, time.Minute)
		detail, err := p.b.Inspect(t.Context(), "c1")
		testenv.Must(t, err)
		if detail.Link != receiver.LinkConnected || len(detail.Memory) < 10 || detail.Guest.Memory == nil {
			t.Errorf("the other replica shows %+v", detail)
		}
		command, err := p.b.Ask(t.Context(), "c1", receiver.Request{Action: report.ActionStop})
		testenv.Must(t, err)
		testenv.Must(t, p.a.AwaitCommand(t.Context(), "c1", "runner"))
		if got := deliver(t, p.a, batch(2)).Commands; len(got) != 1 || got[0].Id != command.ID {
			t.Errorf("the guest is given %v", got)
		}
		time.Sleep(16 * time.Second)
		p.expect(t, "c1 running", "c1 offline")
	})
}

func TestTroubleAtTheHubBlamesNoGuest(t *testing.T) {
	for name, trouble := range map[string]func(*pair){
		"its replica dies": func(p *pair) { p.a.Crash() },
		"the database is away": func(p *pair) {
			for _, broken := range []bool{true, false} {
				p.a.Broken.Store(broken)
				p.b.Broken.Store(broken)
				time.Sleep(map[bool]time.Duration{true: 5 * time.Minute}[broken])
			}
		},
		"its replica is cut off from the database": func(p *pair) {
			p.a.Broken.Store(true)
			for i := 0; i < 100 && takesHeartbeats(p.a); i++ {
				time.Sleep(time.Second)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			withReplicas(t, func(t *testing.T, p *pair) {
				deliver(t, p.a, batch(0, started, ready))
				beat(t, p.a, 10*time.Second)
				trouble(p)
				time.Sleep(18 * time.Second)
				beat(t, p.b, 40*time.Second)
				p.expect(t, "c1 running")
				time.Sleep(16 * time.Second)
				p.expect(t, "c1 running", "c1 offline")
			})
		})
	}
}

func takesHeartbeats(r replicas.Replica) bool {
	_, err := r.Deliver("c1", batch(2))
	return err == nil
}
