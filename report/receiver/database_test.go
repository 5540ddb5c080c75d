package receiver_test

import (
	"database/sql"
	"testing"

	"github.com/clawguest/clawguest/report/internal/testutil"
	"github.com/clawguest/clawguest/report/receiver"
)

// The main module runs this package's tests again on PostgreSQL, with hub/replica/testdata/database_test.go in place of this file.

const onPostgres = false

// database returns an empty one.
func database(t testing.TB) *sql.DB { return sqliteDatabase(t) }

// releasedDatabase returns one that the last release has filled.
func releasedDatabase(t *testing.T) *sql.DB { return restore(t, database(t), "testdata/v3.sql") }

func start(t testing.TB, options receiver.Options) *receiver.Receiver {
	t.Helper()
	r, err := receiver.New(t.Context(), options)
	testutil.Must(t, err)
	return r
}
