package receiver_test

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/report/internal/testutil"
	"github.com/clawguest/clawguest/report/receiver"
	"github.com/clawguest/clawguest/report/receiver/cluster"
	"github.com/clawguest/clawguest/report/sqlstore"
)

// fullStore is SQLite that can be made to read and not write.
type fullStore struct {
	sqlstore.Store
	full atomic.Bool
}

func (s *fullStore) Transact(ctx context.Context, do func(sqlstore.Exec) error) error {
	if s.full.Load() {
		return errors.New("the disk is full")
	}
	return s.Store.Transact(ctx, do)
}

func openOnFullStore(t *testing.T) (*receiver.Receiver, *atomic.Bool) {
	db := sqliteDatabase(t)
	store := &fullStore{Store: sqlstore.For(db)}
	options := receiver.Options{DB: db, Authenticate: receiver.TokenAuthenticator(secret), Logger: slog.New(slog.DiscardHandler)}
	r, err := receiver.NewReplica(t.Context(), options, store, &cluster.Single{})
	testutil.Must(t, err)
	t.Cleanup(func() { r.Close() })
	return r, &store.full
}

func TestAnIdleReceiverKnowsWhetherItCanStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, full := openOnFullStore(t)
		for _, isFull := range []bool{false, true, false} {
			full.Store(isFull)
			for second := range 50 {
				if err := r.Health(); second > 5 && errors.Is(err, receiver.ErrCannotStore) != isFull {
					t.Fatalf("%d s after the disk's being full became %t, the health is %v", second, isFull, err)
				}
				time.Sleep(time.Second)
			}
		}
	})
}

func TestACommitThatHangsIsUnhealthy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := runningOnHookedStore(t, func() error {
			time.Sleep(20 * time.Second)
			return nil
		})
		go r.Deliver("c1", batch(2, notice)) //nolint:errcheck // The health shows what came of it.
		for _, hangs := range []bool{false, true, false} {
			time.Sleep(8 * time.Second)
			if err := r.Health(); errors.Is(err, receiver.ErrCannotStore) != hangs {
				t.Errorf("the health is %v, want an error: %t", err, hangs)
			}
		}
	})
}

func TestAGuestThatWasTurnedAwayIsNotBlamed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, full := openOnFullStore(t)
		for _, id := range []string{"c1", "lost"} {
			deliver(t, r, id, batch(0, started, ready))
		}
		full.Store(true)
		death := batch(2, dies(catalog.AgentKilled), ended)
		if _, err := r.Deliver("c1", death); err == nil {
			t.Fatal("a full disk took a delivery")
		}
		time.Sleep(5 * time.Minute)
		if detail := inspect(t, r); detail.Guest.Failure != nil || detail.Link != receiver.LinkUnconfirmed {
			t.Errorf("the guest that was turned away is %s and %s", detail.Guest.Status, detail.Link)
		}
		if doc := statusOf(t, r, "lost"); doc.Status != report.StatusOffline {
			t.Errorf("the guest that did go silent is %s", doc.Status)
		}
		full.Store(false)
		time.Sleep(20 * time.Second)
		deliver(t, r, "c1", death)
		if history, err := r.Failures(t.Context(), time.Time{}, func(id string) bool { return id == "c1" }); err != nil || history.Total != 1 || history.Failures[0].Class != report.Killed {
			t.Errorf("its history is %+v: %v", history, err)
		}
	})
}
