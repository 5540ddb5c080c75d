package simulation_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/receiver"
	"github.com/clawguest/clawguest/report/wire"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/replicas"
)

// world is the sandboxes, the network and the hub, with a record of what really happened.
type world struct {
	t    *testing.T
	dir  string
	seed uint64
	// folders holds every state folder, and home is that of the latest sandbox.
	folders []*folder
	home    *folder
	runs    []*run
	// background has the guests' goroutines.
	background sync.WaitGroup
	end        context.Context
	finish     context.CancelFunc

	// mu guards the rest, and what the guests' goroutines touch of folders and runs.
	mu sync.Mutex
	db *sql.DB
	// hub is nil while it is stopped, and resumed is nil unless it is paused. It is the first of
	// replicas, of which there are two on PostgreSQL.
	hub             *receiver.Receiver
	replicas        []replicas.Replica
	arrivals        int
	resumed         chan struct{}
	diskFull, lossy bool
	backup          []byte

	// owner says whose each incarnation is, and made under which id each report was.
	owner     map[string]*folder
	made      map[string]string
	deaths    []string
	announced []report.Document
	incidents map[string]receiver.Incident
	// faults are the kinds that have occurred which excuse part of the check.
	faults map[fault]bool
	wrong  error
}

type fault int

const (
	compaction fault = iota
	manyFailures
	damage
	hubRestored
	secondFolder
	secondID
	nodeLost
	hubCrashed
)

func newWorld(t *testing.T, dir string, seed uint64) *world {
	w := &world{t: t, dir: dir, seed: seed, owner: map[string]*folder{}, made: map[string]string{}, faults: map[fault]bool{},
		incidents: map[string]receiver.Incident{}}
	w.end, w.finish = context.WithCancel(context.Background())
	w.home = w.newFolder("sandbox 0", "c1")
	w.startHub()
	return w
}

func (w *world) wait(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (w *world) locked(do func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	do()
}

func (w *world) close() {
	w.finish()
	for _, f := range w.folders {
		if f.run != nil {
			f.run.kill()
		}
	}
	w.background.Wait()
	w.stopHub()
}

func (w *world) toggleHub(int) {
	if w.hub == nil {
		w.startHub()
	} else {
		w.stopHub()
	}
}

func (w *world) pauseHub(choice int) {
	if w.hub == nil {
		return
	}
	resumed := make(chan struct{})
	for _, r := range w.replicas {
		r.PauseTicks(resumed)
	}
	w.locked(func() { w.resumed = resumed })
	w.wait(time.Duration(1+choice) * 4 * time.Second)
	w.locked(func() { w.resumed = nil })
	close(resumed)
}

// restoreHub goes back to the backup, or without one to nothing.
func (w *world) restoreHub(int) {
	w.stopHub()
	w.restoreDatabase()
	w.locked(func() {
		w.faults[hubRestored] = true
		for _, r := range w.runs {
			r.heard = false
		}
	})
	w.startHub()
}

func (w *world) toggleNetwork(int) {
	w.locked(func() {
		w.lossy = !w.lossy
		for _, f := range w.folders {
			f.troubledAt = time.Now()
		}
	})
}

func (w *world) announce(change receiver.Change) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.diskFull {
		return errors.New("the disk is full")
	}
	doc := change.Now
	w.announced = append(w.announced, doc)
	if f := w.owner[doc.Incarnation]; doc.Status == report.StatusOffline && f.run != nil && f.run.id == doc.ID {
		// The longest that a guest backs off, and then some.
		const recovery = 30 * time.Second
		if !w.lossy && f.run.resumed == nil && f.troubledAt.Add(recovery).Before(doc.LastSeen) {
			w.wrong = fmt.Errorf("the guest of %s was announced as lost, and was well", f.name)
		}
	}
	return nil
}

func (w *world) alert(change receiver.Change, incident receiver.Incident) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if doc := change.Now; doc.Failure != nil && !incident.Open {
		w.wrong = fmt.Errorf("%s of %s is in no incident", doc.Failure.Class, doc.ID)
	}
	w.incidents[change.Now.ID] = incident
	return nil
}

var errNetwork = errors.New("the connection broke")

// network carries one process's deliveries. sender is nil for a command.
func (w *world) network(f *folder, id string, sender *run) func(context.Context, *wire.Delivery) (*wire.Receipt, error) {
	random := rand.New(rand.NewPCG(w.seed, uint64(time.Now().UnixNano())))
	return func(ctx context.Context, delivery *wire.Delivery) (*wire.Receipt, error) {
		const lost, receiptLost, repeated, repeatedLate = 0, 1, 2, 3
		fate, paused := -1, (chan struct{})(nil)
		w.locked(func() {
			w.owner[delivery.Incarnation] = f
			if w.lossy {
				fate = random.IntN(8)
			}
			if sender != nil {
				paused = sender.resumed
			}
		})
		if paused != nil {
			<-paused
			return nil, errNetwork
		}
		if fate == lost {
			<-ctx.Done()
			return nil, errNetwork
		}
		answered := make(chan *wire.Receipt, 1)
		w.background.Go(func() {
			receipt := w.arrive(id, delivery, sender)
			answered <- receipt
			if receipt != nil && (fate == repeated || fate == repeatedLate && w.sameHubAfter(3*time.Second)) {
				w.arrive(id, delivery, nil)
			}
		})
		select {
		case receipt := <-answered:
			if receipt != nil && fate != receiptLost {
				return receipt, nil
			}
		case <-ctx.Done():
		}
		return nil, errNetwork
	}
}

func (w *world) sameHubAfter(delay time.Duration) (same bool) {
	var before *receiver.Receiver
	w.locked(func() { before = w.hub })
	time.Sleep(delay)
	w.locked(func() { same = w.hub == before })
	return same
}

// arrive returns nil if the hub gives no receipt. A paused hub reads a delivery later, even if its sender has given up.
func (w *world) arrive(id string, delivery *wire.Delivery, sender *run) *wire.Receipt {
	var hub *receiver.Receiver
	var resumed chan struct{}
	w.locked(func() { hub, resumed = w.balance(), w.resumed })
	if hub == nil {
		return nil
	}
	if resumed != nil {
		<-resumed
	}
	receipt, err := hub.Deliver(id, delivery)
	w.locked(func() {
		if errors.Is(err, receiver.ErrInvalid) {
			w.wrong = err
		}
		if sender != nil && err == nil && delivery.RunAgeMs != nil && receipt.RetryAfterMs == 0 {
			sender.heard = true
		}
	})
	return receipt
}

// inspect returns what the hub has of a guest. It is empty if the hub is stopped, or has nothing.
func (w *world) inspect(id string) receiver.Detail {
	if w.hub == nil {
		return receiver.Detail{}
	}
	detail, err := w.hub.Inspect(context.Background(), id)
	if !errors.Is(err, receiver.ErrUnknownGuest) {
		testenv.Must(w.t, err)
	}
	return detail
}

func (w *world) hubStatus(id string) report.Document { return w.inspect(id).Guest }

// hubHasRunOf reports whether the hub shows the folder's last run, whose number stands in for its release.
func (w *world) hubHasRunOf(f *folder) bool {
	run := w.hubStatus(f.id).Run
	return run != nil && f.last != nil && run.GuestVersion == fmt.Sprint(f.last.number)
}
