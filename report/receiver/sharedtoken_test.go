package receiver_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"reflect"
	"testing"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/internal/testutil"
	"github.com/clawguest/clawguest/report/receiver"
	"github.com/clawguest/clawguest/report/wire"
)

// sharing returns a receiver, and a call to it for the guest c1 with a fleet token.
func sharing(t *testing.T, options receiver.Options) (*receiver.Receiver, *receiver.Caller) {
	options.Authenticators, options.Burst = []receiver.Authenticator{receiver.FleetAuthenticator(secret, "", nil)}, 100_000
	r := open(t, database(t), options)
	caller, err := r.Identify(t.Context(), "c1", receiver.NewFleetToken(secret, "c", time.Time{}))
	testutil.Must(t, err)
	return r, caller
}

// keyed gives a delivery the names and the key of a sandbox.
func keyed(d *wire.Delivery, incarnation, runner, key string) *wire.Delivery {
	d.Incarnation, d.Runner, d.SandboxKey = incarnation, runner, key
	return d
}

func expectAnswer(t *testing.T, caller *receiver.Caller, d *wire.Delivery, want wire.ErrorCode) *wire.Receipt {
	t.Helper()
	var code wire.ErrorCode
	receipt, err := caller.Deliver(d)
	if err != nil {
		code, _ = receiver.Refusal(err)
	}
	if code != want {
		t.Fatalf("%v gives %v, want %q", d, err, want)
	}
	return receipt
}

var runEnded = report.Report{Kind: report.KindRunEnded, Run: &report.Run{}}

func TestNothingThatAnotherSandboxSendsTouchesALivingRun(t *testing.T) {
	r, caller := sharing(t, receiver.Options{OfflineAfter: time.Hour})
	// The other sandbox has had the id before, so the hub knows one incarnation of its own.
	expectAnswer(t, caller, keyed(batch(0, started, runEnded), "earlier", "earlier run", "other key"), "")
	expectAnswer(t, caller, keyed(batch(0, started, ready), "one", "runner", "key"), "")
	command, err := r.Ask(t.Context(), "c1", receiver.Request{Action: report.ActionRestart})
	testutil.Must(t, err)
	before, err := r.Reports(t.Context(), "c1", "one", 0, 100)
	testutil.Must(t, err)

	random := rand.New(rand.NewPCG(1, 2))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	for i := range 400 {
		d := []*wire.Delivery{
			{}, batch(2), batch(0, started, ready), batch(2, timedOut), batch(2, started, ready), batch(2, runEnded),
			{SealedPostmortem: &wire.SealedPostMortem{Seq: 2, AgeFile: []byte("forged")}},
			{Snapshot: &wire.Snapshot{Seq: 9, Reports: batch(0, started, timedOut).Reports}},
		}[random.IntN(8)]
		if random.IntN(2) == 0 {
			d.Heartbeat = nil
		}
		receipt, _ := caller.Deliver(keyed(d, pick("one", "earlier", fmt.Sprint("new ", i)), pick("runner", "", fmt.Sprint("run ", i)), pick("", "other key", "none")))
		if len(receipt.GetCommands()) > 0 || receipt != nil && d.Incarnation == "one" {
			t.Fatalf("%v gets %v", d, receipt)
		}
		if doc := statusOf(t, r, "c1"); doc.Incarnation != "one" || doc.Status != report.StatusRunning {
			t.Fatalf("after %v the status is %+v", d, doc)
		}
	}
	after, err := r.Reports(t.Context(), "c1", "one", 0, 100)
	testutil.Must(t, err)
	outcomes, err := r.Outcomes(t.Context(), "c1")
	if err != nil || len(outcomes) != 2 || !reflect.DeepEqual(before, after) {
		t.Errorf("the history is %+v of the sandboxes %+v: %v", after, outcomes, err)
	}

	waiting, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if code, _ := receiver.Refusal(caller.AwaitCommand(waiting, keyed(&wire.Delivery{}, "", "runner", "other key"))); code != wire.ErrorOtherSandbox {
		t.Errorf("a wait for another sandbox's commands gives %s", code)
	}
	testutil.Must(t, caller.AwaitCommand(waiting, keyed(&wire.Delivery{}, "", "runner", "key")))
	if receipt := expectAnswer(t, caller, keyed(batch(2), "one", "runner", "key"), ""); len(receipt.Commands) != 1 || receipt.Commands[0].Id != command.ID {
		t.Errorf("the run's own receipt is %v", receipt)
	}
}

func TestASandboxKeepsItsIDThroughAFork(t *testing.T) {
	r, caller := sharing(t, receiver.Options{OfflineAfter: time.Hour})
	for age, incarnation := range []string{"one", "forked"} {
		d := keyed(batch(0, started, ready), incarnation, "runner", "key")
		milliseconds := uint64(age)
		d.RunAgeMs = &milliseconds
		expectAnswer(t, caller, d, "")
	}
	if doc := statusOf(t, r, "c1"); doc.Incarnation != "forked" {
		t.Errorf("the status is %+v", doc)
	}
}

func TestAReplacementGetsTheIDOnceTheRunIsOffline(t *testing.T) {
	r, caller := sharing(t, receiver.Options{OfflineAfter: 100 * time.Millisecond, Grace: 100 * time.Millisecond})
	expectAnswer(t, caller, keyed(batch(0, started, ready), "one", "runner", "key"), "")
	testutil.Eventually(t, func() error {
		// These name the dead run, and must not keep it alive.
		expectAnswer(t, caller, keyed(batch(2), "one", "runner", "other key"), wire.ErrorOtherSandbox)
		_, err := caller.Deliver(keyed(batch(0, started, ready), "two", "second run", "other key"))
		return err
	})
	if doc := statusOf(t, r, "c1"); doc.Incarnation != "two" {
		t.Errorf("the status is %+v", doc)
	}
}

func TestLaterSandboxesCannotPushOutTheFirst(t *testing.T) {
	r, caller := sharing(t, receiver.Options{OfflineAfter: time.Hour})
	for i := range 260 {
		name := fmt.Sprint(i)
		expectAnswer(t, caller, keyed(batch(0, started, runEnded), name, name, name), "")
	}
	expectAnswer(t, caller, keyed(batch(2, notice), "0", "", "259"), wire.ErrorOtherSandbox)
	for incarnation, want := range map[string]int{"0": 2, "100": 0, "259": 2} {
		if reports, _ := r.Reports(t.Context(), "c1", incarnation, 0, 10); len(reports) != want {
			t.Errorf("the sandbox %s has %d reports, want %d", incarnation, len(reports), want)
		}
	}
}

func TestGuestsThatSendNoKey(t *testing.T) {
	t.Run("with a fleet token", func(t *testing.T) {
		_, caller := sharing(t, receiver.Options{OfflineAfter: time.Hour})
		expectAnswer(t, caller, batch(0, started, ready), "")
		expectAnswer(t, caller, batch(2, notice), "")
		expectAnswer(t, caller, keyed(batch(0, started), "two", "second run", ""), wire.ErrorIDInUse)
	})
	t.Run("with a token of its own", func(t *testing.T) {
		r, caller := sharing(t, receiver.Options{OfflineAfter: time.Hour})
		deliver(t, r, "c1", batch(0, started, ready))
		expectAnswer(t, caller, batch(2, notice), wire.ErrorOtherSandbox)
		expectAnswer(t, caller, keyed(batch(0, started), "two", "second run", "key"), wire.ErrorIDInUse)
	})
}

func TestAnIdleCallEndsWhenItsTokenExpires(t *testing.T) {
	valid := true
	r := open(t, database(t), receiver.Options{OfflineAfter: 30 * time.Millisecond, Authenticators: []receiver.Authenticator{
		func(context.Context, string) (receiver.Grant, error) {
			if !valid {
				return receiver.Grant{}, receiver.ErrUnauthorized
			}
			return receiver.Grant{Prefix: "c"}, nil
		},
	}})
	caller, err := r.Identify(t.Context(), "c1", "token")
	testutil.Must(t, err)
	valid = false
	waiting, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if code, _ := receiver.Refusal(caller.AwaitCommand(waiting, nil)); code != wire.ErrorUnauthorized {
		t.Errorf("the wait ends with %s", code)
	}
}
