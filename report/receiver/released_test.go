package receiver_test

import (
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/internal/testutil"
	"github.com/clawguest/clawguest/report/receiver"
)

// The files in testdata are dumps of what releases stored. They are never edited, and every later release must open them.

// restore runs a dump in db.
func restore(t *testing.T, db *sql.DB, file string) *sql.DB {
	dump, err := os.ReadFile(file)
	testutil.Must(t, err)
	_, err = db.Exec(string(dump))
	testutil.Must(t, err)
	return db
}

// testdata/v3.json is what the release itself gave for describe, when it opened the same data at the same time.
func TestTheLastReleasesDatabaseOpensWhole(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := releasedDatabase(t)
		time.Sleep(time.Minute)
		announced := make(chan receiver.Change, 10)
		r := open(t, db, receiver.Options{OnChange: func(c receiver.Change) { announced <- c }})
		recorded, err := os.ReadFile("testdata/v3.json")
		testutil.Must(t, err)
		var want, got any
		testutil.Must(t, errors.Join(json.Unmarshal(recorded, &want), json.Unmarshal(describe(t, r, announced), &got)))
		expectAllOf(t, "", want, got)

		// The run goes on where it was, and its command is followed to its outcome.
		deliver(t, r, "c1", batch(5, agentIs(report.ProcessRestarting, 0), agentIs(report.ProcessRunning, 1)))
		if commands := commandsOf(t, r, "c1"); commands[0].State != receiver.CommandDone {
			t.Errorf("the commands are %+v", commands)
		}
	})
}

// expectAllOf compares decoded JSON. got may have more fields, and other words for a loss, which are not stored.
func expectAllOf(t *testing.T, path string, want, got any) {
	switch want := want.(type) {
	case map[string]any:
		fields, _ := got.(map[string]any)
		for name, value := range want {
			if want["class"] != string(report.GuestLost) || name != "message" && name != "remedy" {
				expectAllOf(t, path+"."+name, value, fields[name])
			}
		}
	case []any:
		items, _ := got.([]any)
		if len(items) != len(want) {
			t.Errorf("%s is %v, want %v", path, got, want)
			return
		}
		for i := range want {
			expectAllOf(t, fmt.Sprintf("%s[%d]", path, i), want[i], items[i])
		}
	default:
		if got != want {
			t.Errorf("%s is %v, want %v", path, got, want)
		}
	}
}

// describe gives all that a receiver tells of its guests, as JSON.
func describe(t *testing.T, r *receiver.Receiver, announced <-chan receiver.Change) []byte {
	ctx := t.Context()
	var all []any
	add := func(value any, err error) {
		testutil.Must(t, err)
		all = append(all, value)
	}
	ids, err := r.Active(ctx, time.Time{})
	testutil.Must(t, err)
	slices.Sort(ids)
	for _, id := range ids {
		detail, err := r.Inspect(ctx, id)
		add(detail, err)
		add(r.Outcomes(ctx, id))
		add(r.PostMortem(ctx, id, ""))
		for _, incarnation := range detail.Incarnations {
			add(r.Reports(ctx, id, incarnation.Name, 0, 0))
		}
	}
	add(r.Failures(ctx, time.Now().Add(-10*time.Minute), nil))
	fleet, err := r.Fleet(ctx, receiver.Query{})
	fleet.Guests = nil
	add(fleet, err)
	synctest.Wait()
	var changes []string
	for len(announced) > 0 {
		c := <-announced
		changes = append(changes, fmt.Sprint(c.Now.ID, " ", c.Was, " ", c.Now.Status, " ", c.Past))
	}
	text, err := json.Marshal(append(all, changes))
	testutil.Must(t, err)
	return text
}

func TestVersion1DatabaseOpens(t *testing.T) {
	db := restore(t, sqliteDatabase(t), "testdata/v1.sql")
	if onPostgres {
		released := db
		db = database(t)
		for range 2 {
			if guests, err := receiver.Import(t.Context(), db, released); guests != 1 || err != nil {
				t.Fatalf("the import gives %d, %v", guests, err)
			}
		}
	}
	r := open(t, db, receiver.Options{KeepFor: 200 * 365 * 24 * time.Hour})
	expectStatus(t, r, report.StatusStopped, report.Killed)
	reports, err := r.Reports(t.Context(), "c1", "", 0, 1000)
	if err != nil || len(reports) != 9 || len(inspect(t, r).Incarnations) != 2 || commandsOf(t, r, "c1")[0].State != receiver.CommandDone {
		t.Errorf("the database gives %d reports, %v, %+v and %+v", len(reports), err, inspect(t, r).Incarnations, commandsOf(t, r, "c1"))
	}
	history, err := r.Failures(t.Context(), time.Time{}, nil)
	testutil.Must(t, err)
	outcomes, err := r.Outcomes(t.Context(), "c1")
	testutil.Must(t, err)
	if doc := statusOf(t, r, "c1"); history.Total != 2 || outcomes[1].FirstCause.Class != report.WorkspaceIncomplete || doc.LastSeen.UnixMilli() != 1798187556213 {
		t.Errorf("the history is %+v, the outcomes %+v, and the last contact %s", history, outcomes, doc.LastSeen)
	}
	expectFleet(t, r, receiver.Query{Show: receiver.Died, Text: "killed"}, "c1")
}

func TestAVersionThatNoStepLeadsFromIsRefused(t *testing.T) {
	for version, want := range map[int]string{2: "which no release has written", 999: "run the newer release"} {
		db := sqliteDatabase(t)
		_, err := db.Exec(fmt.Sprintf(`CREATE TABLE clawguest_schema (version INTEGER PRIMARY KEY); INSERT INTO clawguest_schema VALUES (%d)`, version))
		testutil.Must(t, err)
		_, err = receiver.New(t.Context(), receiver.Options{DB: db, Authenticate: receiver.TokenAuthenticator(secret)})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("version %d gives %v", version, err)
		}
	}
}
