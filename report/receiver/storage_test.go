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
	"github.com/clawguest/clawguest/report/internal/testutil"
	"github.com/clawguest/clawguest/report/receiver"
	"github.com/clawguest/clawguest/report/receiver/cluster"
	"github.com/clawguest/clawguest/report/sqlstore"
)

// hookedStore is SQLite with a function that runs after the next commit, and gives its result.
type hookedStore struct {
	sqlstore.Store
	afterCommit atomic.Pointer[func() error]
}

func (s *hookedStore) Transact(ctx context.Context, do func(sqlstore.Exec) error) error {
	err := s.Store.Transact(ctx, do)
	if hook := s.afterCommit.Swap(nil); hook != nil && err == nil {
		return (*hook)()
	}
	return err
}

// runningOnHookedStore returns a receiver whose guest c1 is running, and whose next commit is followed by hook.
func runningOnHookedStore(t *testing.T, hook func() error) *receiver.Receiver {
	db := sqliteDatabase(t)
	store := &hookedStore{Store: sqlstore.For(db)}
	options := receiver.Options{DB: db, Authenticate: receiver.TokenAuthenticator(secret), Logger: slog.New(slog.DiscardHandler)}
	r, err := receiver.NewReplica(t.Context(), options, store, &cluster.Single{})
	testutil.Must(t, err)
	t.Cleanup(func() { r.Close() })
	deliver(t, r, "c1", batch(0, started, ready))
	store.afterCommit.Store(&hook)
	return r
}

func TestASlowCommitIsNotTheGuestsSilence(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := runningOnHookedStore(t, func() error {
			time.Sleep(50 * time.Second)
			return nil
		})
		delivered := make(chan error)
		go func() {
			_, err := r.Deliver("c1", batch(2, notice))
			delivered <- err
		}()
		time.Sleep(45 * time.Second)
		if doc := statusOf(t, r, "c1"); doc.Status != report.StatusRunning {
			t.Errorf("while its delivery is stored, the guest is %s", doc.Status)
		}
		testutil.Must(t, <-delivered)
	})
}

func TestACommitThatFailedOnlyInItsAnswerIsShown(t *testing.T) {
	r := runningOnHookedStore(t, func() error { return errors.New("the connection broke") })
	if receipt, err := r.Deliver("c1", batch(2, timedOut)); err == nil {
		t.Fatalf("the receipt is %v", receipt)
	}
	if doc := statusOf(t, r, "c1"); doc.Status != report.StatusModelTimeout {
		t.Errorf("the status is %s, and the database has the failure", doc.Status)
	}
}

func TestAnImportKeepsTheLaterStatusAndBothHistories(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source, target := sqliteDatabase(t), database(t)
		old, current := open(t, source, receiver.Options{}), open(t, target, receiver.Options{})
		pastRun := []report.Report{started, ready, timedOut, stopped, ended}
		deliver(t, old, "moved", from("earlier", "run 1", batch(0, pastRun...)))
		deliver(t, current, "stayed", from("earlier", "run 1", batch(0, pastRun...)))
		time.Sleep(time.Second)
		deliver(t, current, "moved", from("later", "run 2", batch(0, started, ready)))
		deliver(t, old, "stayed", from("later", "run 2", batch(0, started, ready)))
		testutil.Must(t, errors.Join(old.Close(), current.Close()))

		_, err := receiver.Import(t.Context(), target, source)
		testutil.Must(t, err)
		r := open(t, target, receiver.Options{})
		for _, id := range []string{"moved", "stayed"} {
			history, err := r.Reports(t.Context(), id, "earlier", 0, 0)
			testutil.Must(t, err)
			if doc := statusOf(t, r, id); doc.Incarnation != "later" || doc.Status != report.StatusRunning || len(history) != len(pastRun) {
				t.Errorf("%s is %s in the sandbox %s, and has %d earlier reports", id, doc.Status, doc.Incarnation, len(history))
			}
		}
	})
}
