package receiver_test

import (
	"database/sql"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/internal/testutil"
	"github.com/clawguest/clawguest/report/receiver"
)

// The files in testdata are dumps of what releases stored. They are never edited, and every later release must open them.

const forever = 200 * 365 * 24 * time.Hour

// restore loads a dump into SQLite. On PostgreSQL it imports that, twice, and expects so many guests.
func restore(t *testing.T, file string, guests int) *sql.DB {
	dump, err := os.ReadFile(file)
	testutil.Must(t, err)
	released := sqliteDatabase(t)
	_, err = released.Exec(string(dump))
	testutil.Must(t, err)
	if !onPostgres {
		return released
	}
	db := database(t)
	for range 2 {
		if imported, err := receiver.Import(t.Context(), db, released); imported != guests || err != nil {
			t.Fatalf("the import gives %d, %v", imported, err)
		}
	}
	return db
}

func TestVersion1DatabaseOpens(t *testing.T) {
	r := open(t, restore(t, "testdata/v1.sql", 1), receiver.Options{KeepFor: forever})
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
