package sqlstore_test

import (
	"database/sql"
	"path/filepath"
	"testing"

	_ "modernc.org/sqlite"

	"github.com/clawguest/clawguest/report/internal/testutil"
	"github.com/clawguest/clawguest/report/sqlstore"
)

func TestACommitIsSyncedAndTheHubKeepsItsSettings(t *testing.T) {
	db, err := sql.Open("sqlite", filepath.Join(t.TempDir(), "hub.db")+"?_pragma=synchronous(OFF)")
	testutil.Must(t, err)
	defer db.Close()
	db.SetMaxOpenConns(1)
	_, err = sqlstore.Run(t.Context(), sqlstore.For(db), sqlstore.SQL(`CREATE TABLE during AS SELECT * FROM pragma_synchronous, pragma_busy_timeout`))
	testutil.Must(t, err)

	for source, want := range map[string][2]int{"during": {2, 5000}, "pragma_synchronous, pragma_busy_timeout": {0, 0}} {
		var got [2]int
		testutil.Must(t, db.QueryRow(`SELECT * FROM `+source).Scan(&got[0], &got[1]))
		if got != want {
			t.Errorf("%s has the settings %v, want %v", source, got, want)
		}
	}
}
