package room_test

import (
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/clawguest/clawguest/report/internal/testutil"
	"github.com/clawguest/clawguest/report/room"
)

func TestTheSmallestEntersFirstAndThenTheNewest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := room.New(10, time.Minute)
		full, err := r.Take(t.Context(), 1000)
		testutil.Must(t, err)
		var order []int
		var requests sync.WaitGroup
		for i, bytes := range []int{9, 6, 9, 7} {
			requests.Go(func() {
				share, _ := r.Take(t.Context(), bytes)
				order = append(order, i)
				share.Release()
			})
			synctest.Wait()
		}
		full.Release()
		requests.Wait()
		if !slices.Equal(order, []int{1, 3, 2, 0}) {
			t.Errorf("they enter in the order %v", order)
		}
	})
}

func TestARequestThatGivesUpLeavesNothingBehind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := room.New(10, 5*time.Second)
		first, err := r.Take(t.Context(), 6)
		testutil.Must(t, err)
		if _, err := r.Take(t.Context(), 5); !errors.Is(err, room.ErrBusy) {
			t.Errorf("a request that does not fit gets %v", err)
		}
		first.Release()
		first.Release()
		_, err = r.Take(t.Context(), 10)
		testutil.Must(t, err)
		if _, err := r.Take(t.Context(), 1); !errors.Is(err, room.ErrBusy) {
			t.Errorf("a full room gives %v", err)
		}
	})
}

func TestASlowTransferIsEndedOnlyForOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, ended := room.New(10, 5*time.Second), make(chan error, 1)
		slow, err := r.Take(t.Context(), 10)
		testutil.Must(t, err)
		go func() {
			defer slow.Release()
			stuck := make(chan error)
			ended <- slow.Transfer(6, func() error { return <-stuck }, func() { close(stuck) })
		}()
		_, err = r.Take(t.Context(), 4)
		testutil.Must(t, err)
		time.Sleep(time.Minute)
		if len(ended) > 0 {
			t.Fatalf("with nobody waiting, the transfer ends with %v", <-ended)
		}
		_, err = r.Take(t.Context(), 6)
		testutil.Must(t, err)
		if err := <-ended; !errors.Is(err, room.ErrBusy) {
			t.Errorf("the transfer ends with %v", err)
		}
	})
}
