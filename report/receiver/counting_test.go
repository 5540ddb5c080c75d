package receiver_test

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/report/internal/testutil"
	"github.com/clawguest/clawguest/report/receiver"
)

// storedFailure is a row of the fleet's history.
type storedFailure struct {
	guest string
	cause receiver.Cause
	at    time.Time
}

// countOneByOne is the plain way to make a history with the buckets of like.
func countOneByOne(failures []storedFailure, since time.Time, like receiver.History, visible func(string) bool) receiver.History {
	history, bucket := like, time.Duration(like.BucketSeconds)*time.Second
	history.Total, history.Failures = 0, []receiver.Series{}
	series, guests := map[receiver.Cause]*receiver.Series{}, map[storedFailure]bool{}
	for _, f := range failures {
		if f.at.Before(since) || f.at.After(like.Until) || visible != nil && !visible(f.guest) {
			continue
		}
		if series[f.cause] == nil {
			series[f.cause] = &receiver.Series{Cause: f.cause, First: f.at, Last: f.at, Buckets: make([]int, like.Until.Sub(like.Since)/bucket+1)}
		}
		s, pair := series[f.cause], storedFailure{guest: f.guest, cause: f.cause}
		if !guests[pair] {
			guests[pair] = true
			s.Guests++
		}
		times := []time.Time{s.First, s.Last, f.at}
		s.First, s.Last = slices.MinFunc(times, time.Time.Compare), slices.MaxFunc(times, time.Time.Compare)
		s.Buckets[f.at.Sub(like.Since)/bucket]++
		s.Count++
		history.Total++
	}
	sorted := slices.SortedFunc(maps.Values(series), func(a, b *receiver.Series) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Class, b.Class), cmp.Compare(a.Reason, b.Reason))
	})
	for _, s := range sorted[:min(len(sorted), 100)] {
		history.Failures = append(history.Failures, *s)
	}
	return history
}

func TestTheDatabaseCountsFailuresAsOneByOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, random := database(t), rand.New(rand.NewPCG(1, 2))
		r := open(t, db, receiver.Options{})
		// There are more causes than an answer has, and more failures than are read at once. Many lie on a bucket's edge, or ahead of the clock.
		var failures []storedFailure
		var rows []string
		for seq := range 6000 {
			age := []time.Duration{time.Millisecond, time.Minute, time.Hour}[random.IntN(3)] * time.Duration(random.IntN(200)-2)
			cause := receiver.Cause{Class: report.Class(fmt.Sprint("class", random.IntN(15))), Reason: strings.Repeat("r", random.IntN(15))}
			f := storedFailure{fmt.Sprint("c", random.IntN(20)), cause, time.Now().UTC().Add(-age)}
			failures = append(failures, f)
			rows = append(rows, fmt.Sprintf("('%s', 'one', %d, %d, '%s', '%s')", f.guest, seq, f.at.UnixMilli(), cause.Class, cause.Reason))
		}
		_, err := db.Exec(`INSERT INTO clawguest_failures (guest, incarnation, seq, at, class, reason) VALUES ` + strings.Join(rows, ", "))
		testutil.Must(t, err)

		for _, span := range []time.Duration{0, 90 * time.Second, 12 * time.Hour, 20 * 24 * time.Hour} {
			since := time.Now().Add(-span)
			for _, visible := range []func(string) bool{nil, func(id string) bool { return id != "c7" }} {
				got, err := r.Failures(t.Context(), since, visible)
				testutil.Must(t, err)
				if want := countOneByOne(failures, since, got, visible); want.Total == 0 || !reflect.DeepEqual(got, want) {
					t.Errorf("over %s the history is\n%.900s, want\n%.900s", span, fmt.Sprintf("%+v", got), fmt.Sprintf("%+v", want))
				}
			}
		}
	})
}

func TestSearchFindsThePagesWords(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := open(t, database(t), receiver.Options{})
		killed := dies(catalog.AgentKilled)
		killed.Failure.Evidence.Signal = "SIGKILL"
		for id, last := range map[string]report.Report{"c1": notice, "c2": stopped, "c3": killed, "c4": dies(catalog.AgentOOMKilled), "c5": timedOut} {
			deliver(t, r, id, batch(0, started, ready, last))
		}
		for text, want := range map[string]string{
			"Out of memory": "c4", "out of mem": "c4", "Stopped cleanly": "c2", "SIGKILL": "c3", "Stopped by a failure": "c3 c4", "c3 stopped by": "c3",
			"Needs attention": "c3 c4 c5", "Model timeout": "c5", "Out of processes": "", "tent": "",
		} {
			expectFleet(t, r, receiver.Query{Text: text}, want)
		}
	})
}

func TestASearchCountsBeyondItsPageAndByLabelsOfAnyLength(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := open(t, database(t), receiver.Options{})
		for i := range 12 {
			run := started
			run.Labels = map[string]string{"team": []string{"pay", "Pay", "payments"}[i%3], "zone": fmt.Sprint(i % 2)}
			for padding := range i / 6 * 8 {
				run.Labels[fmt.Sprint("long", padding)] = strings.Repeat("x ", 100) + "x"
			}
			// Guests end in pairs, so that a page can end between two of one time.
			time.Sleep(time.Duration(1-i%2) * time.Second)
			deliver(t, r, fmt.Sprintf("job-%02d", i), batch(0, run, ready, stopped, ended))
		}
		for limit, want := range map[int]string{1: "job-10", 3: "job-10 job-11 job-08"} {
			if fleet := expectFleet(t, r, receiver.Query{Text: "job-", Limit: limit}, want); fleet.Matched != 12 {
				t.Errorf("with a limit of %d, %d guests match", limit, fleet.Matched)
			}
		}
		labels := map[string]string{"team": "pay", "zone": "0"}
		fleet, err := r.FleetWithLabels(t.Context(), labels, receiver.Query{Limit: 1})
		testutil.Must(t, err)
		docs, _, err := r.PageWithLabels(t.Context(), labels, "", 0)
		testutil.Must(t, err)
		if fleet.Matched != 2 || fleet.Guests[0].Guest.ID != "job-06" || len(docs) != 2 || docs[0].ID != "job-00" || docs[1].ID != "job-06" {
			t.Errorf("%d guests have the labels, and %d are listed", fleet.Matched, len(docs))
		}
	})
}

func TestLabelsOfVersion4AreStillFound(t *testing.T) {
	db, labelled := sqliteDatabase(t), started
	labelled.Labels = map[string]string{"team": "payments"}
	r := open(t, db, receiver.Options{})
	deliver(t, r, "c1", batch(0, labelled, ready))
	deliver(t, r, "c2", batch(0, started, ready))
	testutil.Must(t, r.Close())
	_, err := db.Exec(`DROP INDEX clawguest_guests_grouped; DROP INDEX clawguest_failures_by_cause; DROP INDEX clawguest_failures_by_cause_and_guest;
		ALTER TABLE clawguest_guests DROP labels; DELETE FROM clawguest_schema WHERE version > 4`)
	testutil.Must(t, err)
	fleet, err := open(t, db, receiver.Options{}).FleetWithLabels(t.Context(), labelled.Labels, receiver.Query{})
	if err != nil || fleet.Matched != 1 || fleet.Guests[0].Guest.ID != "c1" {
		t.Errorf("%d guests have the label: %v", fleet.Matched, err)
	}
}
