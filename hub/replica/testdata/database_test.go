package receiver_test

import (
	"database/sql"
	"os"
	"testing"

	"github.com/clawguest/clawguest/hub/postgres"
	"github.com/clawguest/clawguest/report/receiver"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/replicas"
)

// TestTheReceiversTestsPassOnPostgres compiles this file in place of report/receiver/database_test.go.

const onPostgres = true

func database(t testing.TB) *sql.DB { return replicas.Empty(t, os.Getenv("CLAWGUEST_TEST_DATABASE")) }

func releasedDatabase(t *testing.T) *sql.DB {
	db := database(t)
	_, err := db.Exec(`DROP SCHEMA public CASCADE; CREATE SCHEMA public`)
	testenv.Must(t, err)
	restore(t, db, "../../hub/replica/testdata/v1.sql")
	testenv.Must(t, postgres.StoreOf(db).MigrateReceiver(t.Context()))
	return db
}

func start(t testing.TB, options receiver.Options) *receiver.Receiver {
	return replicas.Start(t, options).Receiver
}
