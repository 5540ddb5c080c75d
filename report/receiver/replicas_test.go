//go:build real

package receiver_test

import (
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/receiver"
	"github.com/clawguest/clawguest/report/wire"
	"github.com/clawguest/clawguest/testenv"
)

// pair is two replicas on a fake clock, and what either has announced.
type pair struct {
	a, b      replica
	mu        sync.Mutex
	announced []string
}

func withReplicas(t *testing.T, test func(*testing.T, *pair)) {
	if !onPostgres() {
		t.Skip("replicas need PostgreSQL; TestRealPostgres runs this")
	}
	synctest.Test(t, func(t *testing.T) {
		db, p := database(t), &pair{}
		options := receiver.Options{OnChange: func(c receiver.Change) {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.announced = append(p.announced, c.Now.ID+" "+string(c.Now.Status))
		}}
		p.a, p.b = newReplica(t, db, options), newReplica(t, db, options)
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
				r, id := []replica{p.a, p.b}[i%2], fmt.Sprint("c", i/2)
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
		deliver(t, p.a.Receiver, "c1", batch(0, started, ready))
		beat(t, p.a.Receiver, time.Minute)
		if detail := inspect(t, p.b.Receiver); detail.Link != receiver.LinkConnected || len(detail.Memory) < 10 || detail.Guest.Memory == nil {
			t.Errorf("the other replica shows %+v", detail)
		}
		command, err := p.b.Issue(t.Context(), "c1", report.ActionStop)
		testenv.Must(t, err)
		testenv.Must(t, p.a.AwaitCommand(t.Context(), "c1", "runner"))
		if got := deliver(t, p.a.Receiver, "c1", batch(2)).Commands; len(got) != 1 || got[0].Id != command.ID {
			t.Errorf("the guest is given %v", got)
		}
		time.Sleep(16 * time.Second)
		p.expect(t, "c1 running", "c1 offline")
	})
}

func TestTroubleAtTheHubBlamesNoGuest(t *testing.T) {
	for name, trouble := range map[string]func(*pair){
		"its replica dies": func(p *pair) { p.a.crash() },
		"the database is away": func(p *pair) {
			for _, broken := range []bool{true, false} {
				p.a.broken.Store(broken)
				p.b.broken.Store(broken)
				time.Sleep(map[bool]time.Duration{true: 5 * time.Minute}[broken])
			}
		},
		"its replica is cut off from the database": func(p *pair) {
			p.a.broken.Store(true)
			for i := 0; i < 100 && p.a.canTake(batch(2)); i++ {
				time.Sleep(time.Second)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			withReplicas(t, func(t *testing.T, p *pair) {
				deliver(t, p.a.Receiver, "c1", batch(0, started, ready))
				beat(t, p.a.Receiver, 10*time.Second)
				trouble(p)
				time.Sleep(18 * time.Second)
				beat(t, p.b.Receiver, 40*time.Second)
				p.expect(t, "c1 running")
				time.Sleep(16 * time.Second)
				p.expect(t, "c1 running", "c1 offline")
			})
		})
	}
}

func (r replica) canTake(delivery *wire.Delivery) bool {
	_, err := r.Deliver("c1", delivery)
	return err == nil
}
