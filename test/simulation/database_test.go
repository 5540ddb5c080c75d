package simulation_test

import (
	"database/sql"
	"flag"
	"strings"
	"sync"
	"testing"

	"github.com/clawguest/clawguest/testenv/replicas"
)

// TestPostgres sets this flag.
var postgresURLs = flag.String("postgres", "", "run on these PostgreSQL databases, with spaces between them, in place of SQLite")

func onPostgres() bool { return *postgresURLs != "" }

// inUse has the URLs of the databases that a test has taken.
var inUse sync.Map

// database returns an empty PostgreSQL database.
func database(t testing.TB) *sql.DB {
	for url := range strings.FieldsSeq(*postgresURLs) {
		if _, taken := inUse.LoadOrStore(url, true); !taken {
			t.Cleanup(func() { inUse.Delete(url) })
			return replicas.Empty(t, url)
		}
	}
	t.Fatal("-postgres names too few databases")
	return nil
}
