//go:build real

package bench_test

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/clawguest/clawguest/hub/datadir"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/pgserver"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

// BenchmarkEndedGuests shows what guests that have ended cost a hub. One in ten has died.
func BenchmarkEndedGuests(b *testing.B) {
	for _, store := range []string{"sqlite", "postgres"} {
		for _, guests := range []int{50_000, 500_000} {
			b.Run(fmt.Sprint(store, "-", guests), func(b *testing.B) { endedGuests(b, store == "postgres", scaled(guests)) })
		}
	}
}

func endedGuests(b *testing.B, onPostgres bool, guests int) {
	hub := sandbox.NewHub(b)
	open := func() (*sql.DB, error) {
		return datadir.Dir(hub.Home.Path("data")).Database(context.Background(), "guests.db")
	}
	size := `SELECT page_count * page_size FROM pragma_page_count, pragma_page_size`
	if onPostgres {
		url := pgserver.Start(b, "fsync=off", "max_wal_size=8GB").Database(b)
		hub.Flags, size = []string{"--database", url, "--drain", "0"}, `SELECT pg_database_size(current_database())`
		open = func() (*sql.DB, error) { return sql.Open("pgx", url) }
	}
	hub.Start()
	for _, id := range []string{"stopped", "died"} {
		s := sandbox.New(b)
		hub.Enrol(s, "grpc", id)
		run := s.Start("run", "--", "sleep", "1000")
		if agent := sandbox.AgentPID(hub.Await(b, id, sandbox.Running)); id == "died" {
			s.Kill(agent, syscall.SIGKILL)
		} else {
			s.Do("stop").Want(0)
		}
		run.Wait()
		hub.Await(b, id, func(doc report.Document) bool { return doc.Run.ExitCode != nil })
	}
	hub.Process.Signal(syscall.SIGTERM).Wait()

	db, err := open()
	testenv.Must(b, err)
	defer db.Close()
	clone(b, db, "died", guests/10)
	clone(b, db, "stopped", guests-guests/10)
	var bytes float64
	if onPostgres {
		_, err = db.Exec(`VACUUM ANALYZE`)
	}
	testenv.Must(b, cmp.Or(err, db.QueryRow(size).Scan(&bytes)))

	began := time.Now()
	hub.Start()
	figures := map[string]float64{"start-ms": milliseconds(time.Since(began)), "start-cpu-ms": milliseconds(hub.Process.CPU()), "disk-KiB/guest": bytes / 1024 / float64(guests)}
	for name, query := range map[string]string{"fleet-ms": "", "search-ms": "&q=died-12"} {
		var times []time.Duration
		for range 9 {
			began := time.Now()
			if _, view := hub.Call(b, http.MethodGet, "/v1/fleet?limit=100"+query, ""); !strings.Contains(view, fmt.Sprintf(`"total":%d,`, guests+2)) {
				b.Fatalf("the fleet is %.300s", view)
			}
			times = append(times, time.Since(began))
		}
		figures[name] = quantile(times, 0.5)
	}
	figures["hub-MiB"] = hub.Process.MiB("VmRSS")
	show(b, figures)
}

// clone copies all that is stored of a real guest under new ids, which is far quicker than to deliver it.
func clone(b *testing.B, db *sql.DB, id string, copies int) {
	// The new ids come in order, so that the indexes grow at their ends.
	newID := "'" + id + "-' || substr('' || n, 2)"
	for _, table := range []struct{ name, key, columns string }{
		{"guests", "id", "last_seen, announced, version, holder, connected, due, tier, status, class, reason, since, words, record"},
		{"reports", "guest", "incarnation, seq, received, essential, body, class"},
		{"failures", "guest", "incarnation, seq, at, class, reason, memory_limit, memory"},
	} {
		values := newID + ", " + strings.Replace(table.columns, "words", newID+" || ' ' || words", 1)
		_, err := db.Exec(fmt.Sprintf(`WITH RECURSIVE numbers (n) AS (SELECT 1000000 UNION ALL SELECT n + 1 FROM numbers WHERE n < 999999 + %[1]d),
			original AS MATERIALIZED (SELECT * FROM clawguest_%[2]s WHERE %[3]s = '%[4]s')
			INSERT INTO clawguest_%[2]s (%[3]s, %[5]s) SELECT %[6]s FROM numbers CROSS JOIN original`, copies, table.name, table.key, id, table.columns, values))
		testenv.Must(b, err)
	}
	_, err := db.Exec(fmt.Sprintf(`UPDATE clawguest_counts SET guests = guests + %d WHERE class = (SELECT class FROM clawguest_guests WHERE id = '%s')`, copies, id))
	testenv.Must(b, err)
}
