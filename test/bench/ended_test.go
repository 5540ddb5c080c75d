//go:build real

package bench_test

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/clawguest/clawguest/hub/datadir"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/wire"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/cgroups"
	"github.com/clawguest/clawguest/testenv/pgserver"
	"github.com/clawguest/clawguest/testenv/sandbox"
)

const (
	// routeBudget is what each route may take, as the median of that many tries.
	routeBudget = 300 * time.Millisecond
	tries       = 5
)

// cappedHub is a hub that has not started, under a memory limit of 256 MiB. open gives its database.
func cappedHub(b *testing.B, store string) (hub *sandbox.Hub, open func() (*sql.DB, error)) {
	hub = sandbox.NewHub(b)
	hub.Home.Limit(cgroups.Limits{Memory: 256 << 20})
	if store == "sqlite" {
		return hub, func() (*sql.DB, error) {
			return datadir.Dir(hub.Home.Path("data")).Database(context.Background(), "guests.db")
		}
	}
	url := pgserver.Start(b, "fsync=off", "max_wal_size=8GB").Database(b)
	hub.Flags = []string{"--database", url, "--drain", "0"}
	return hub, func() (*sql.DB, error) { return sql.Open("pgx", url) }
}

// BenchmarkEndedGuests times every route of a hub that has had many guests in a week, and as many failures.
// The smaller size shows whether its memory grows with them.
func BenchmarkEndedGuests(b *testing.B) {
	for _, store := range []string{"sqlite", "postgres"} {
		for _, guests := range []int{50_000, 500_000} {
			b.Run(fmt.Sprint(store, "-", guests), func(b *testing.B) { endedGuests(b, store, scaled(guests)/10*10) })
		}
	}
}

func endedGuests(b *testing.B, store string, guests int) {
	hub, open := cappedHub(b, store)
	// The one living guest sends no heartbeats, and its loss would change the counts.
	hub.Flags = append(hub.Flags, "--offline-after", "1h")
	hub.Start()
	// Each of these real guests stands for that many tenths of the fleet.
	tenths := map[string]int{"killed": 6, "exited": 2, "refused": 1, "clean": 1}
	for id, command := range map[string][]string{
		"killed":  {"--", "sh", "-c", "kill -9 $$"},
		"exited":  {"--", "sh", "-c", "exit 3"},
		"refused": {"--repo", "acme/api", "--", "true"},
		"clean":   {"--", "true"},
	} {
		s := sandbox.New(b)
		hub.Enrol(s, "grpc", id)
		s.Do(append([]string{"run", "--label", "team=payments", "--label", "zone=north", "--label", "job=" + id}, command...)...)
		hub.Await(b, id, func(doc report.Document) bool { return doc.Run != nil && doc.Run.ExitCode != nil })
	}
	hub.Process.Signal(syscall.SIGTERM).Wait()

	db, err := open()
	testenv.Must(b, err)
	defer db.Close()
	for id, share := range tenths {
		clone(b, db, id, guests/10*share)
	}
	// As many guests have failed twice as have not failed.
	_, err = db.Exec(`INSERT INTO clawguest_failures (guest, incarnation, seq, at, class, reason)
		SELECT guest, incarnation, 0, at, class, reason FROM clawguest_failures WHERE guest LIKE 'refused-%'`)
	size := `SELECT page_count * page_size FROM pragma_page_count, pragma_page_size`
	if err == nil && store == "postgres" {
		size = `SELECT pg_database_size(current_database())`
		_, err = db.Exec(`VACUUM ANALYZE`)
	}
	var bytes float64
	testenv.Must(b, cmp.Or(err, db.QueryRow(size).Scan(&bytes), db.Close()))

	began := time.Now()
	hub.Start()
	figures := map[string]float64{"start-ms": milliseconds(time.Since(began)), "start-cpu-ms": milliseconds(hub.Process.CPU()), "disk-KiB/guest": bytes / 1024 / float64(guests)}
	figures["over-budget"] = 0
	for _, r := range everyRoute(b, hub, guests) {
		before := hub.Process.CPU()
		took := r.median(b, hub)
		if testing.Verbose() {
			fmt.Printf("%-18s %6.1f ms, and %6.1f ms of the hub's CPU: %s\n", r.name, took, milliseconds(hub.Process.CPU()-before)/tries, r.request)
		}
		figures[r.name+"-ms"], figures["slowest-ms"] = took, max(figures["slowest-ms"], took)
		if took > milliseconds(routeBudget) {
			figures["over-budget"]++
		}
	}
	began = time.Now()
	var clients sync.WaitGroup
	for range 4 {
		clients.Go(func() { get(b, hub, "/v1/failures?since=2000-01-01T00:00:00Z") })
	}
	clients.Wait()
	figures["four-failures-at-once-ms"], figures["hub-peak-MiB"] = milliseconds(time.Since(began)), hub.Process.MiB("VmHWM")
	show(b, figures)
}

// route is a request, and a text that its answer must have. Each "#" in the request stands for the number of the try.
type route struct{ name, request, body, want string }

func (r route) median(b *testing.B, hub *sandbox.Hub) float64 {
	var times []time.Duration
	for try := range tries {
		method, path, _ := strings.Cut(strings.ReplaceAll(r.request, "#", fmt.Sprint(try)), " ")
		began := time.Now()
		var status int
		var answer string
		if path == wire.Path {
			status, answer = post(b, hub, "living", delivery(uint64(2+try), report.Report{Kind: report.KindChecks}))
		} else {
			status, answer = hub.Call(b, method, path, r.body)
		}
		times = append(times, time.Since(began))
		if status >= http.StatusMultipleChoices || !strings.Contains(answer, r.want) {
			b.Fatalf("%s gives %d without %s: %.600s", r.request, status, r.want, answer)
		}
	}
	return quantile(times, 0.5)
}

// everyRoute adds a living guest, and lists the requests. The totals include the guests that were cloned.
func everyRoute(b *testing.B, hub *sandbox.Hub, guests int) []route {
	living := delivery(0, report.Report{Kind: report.KindRunStarted, Run: &report.Run{}},
		report.Report{Kind: report.KindProcess, Process: &report.Process{Name: report.Agent, State: report.ProcessRunning}})
	living.SealedPostmortem = &wire.SealedPostMortem{Seq: 1, AgeFile: []byte(strings.Repeat("sealed", 10_000))}
	post(b, hub, "living", living)

	const fleet, one = "GET /v1/fleet?limit=100", "/v1/guests/killed-000012"
	matched := func(count int) string { return fmt.Sprintf(`"matched":%d,`, count) }
	tenth, failures := guests/10, fmt.Sprintf(`"total":%d,`, guests+3)
	return []route{
		{"uplink", "POST " + wire.Path, "", `"acked"`},
		{"command", "POST /v1/guests/living/commands", `{"action": "restart"}`, `"restart"`},
		{"commands", "GET /v1/guests/living/commands", "", `"restart"`},
		{"postmortem", "GET /v1/guests/living/postmortem", "", "sealed"},
		{"page", "GET /", "", "<html"},
		{"healthz", "GET /healthz", "", "ok"},
		{"readyz", "GET /readyz", "", "ok"},
		{"metrics", "GET /metrics", "", "clawguest_healthy 1"},
		{"status", "GET " + one, "", `"killed"`},
		{"view", "GET " + one + "/view", "", `"timeline"`},
		{"reports", "GET " + one + "/reports", "", `"run_ended"`},
		{"incarnations", "GET " + one + "/incarnations", "", `"first_cause"`},
		{"guests", "GET /v1/guests", "", `"clean-000012"`},
		{"guests-labels", "GET /v1/guests?cursor=k&label=team=payments&label=zone=north", "", `"killed-000012"`},
		{"guests-rare-label", "GET /v1/guests?label=team=payments&label=job=refused-000012", "", `"refused-000012"`},
		{"guests-no-label", "GET /v1/guests?label=team=payments&label=zone=south", "", `"guests":[]`},
		{"failures-day", "GET /v1/failures", "", `"killed"`},
		{"failures-all", "GET /v1/failures?since=2000-01-01T00:00:00Z", "", failures},
		{"fleet", fleet, "", matched(guests + 5)},
		{"fleet-1000", "GET /v1/fleet", "", matched(guests + 5)},
		{"fleet-history", fleet + "&span=170h", "", failures},
		{"fleet-died", fleet + "&show=died", "", matched(8*tenth + 2)},
		{"fleet-cause", fleet + "&class=exited", "", matched(2*tenth + 1)},
		{"fleet-label", fleet + "&label=team=payments", "", matched(guests + 4)},
		{"fleet-rare-label", fleet + "&label=job=killed-000012", "", matched(1)},
		{"search-id", fleet + "&q=killed-000012", "", matched(1)},
		{"search-nothing", fleet + "&q=Out+of+memory", "", matched(0)},
		{"search-signal", fleet + "&q=SIGKILL", "", matched(6*tenth + 1)},
		{"search-phrase", fleet + "&q=Stopped+cleanly", "", matched(tenth + 1)},
		{"every-filter", fleet + "&q=SIGKILL&label=team=payments&class=killed&show=trouble&span=12h", "", matched(6*tenth + 1)},
		{"ended", "POST /v1/guests/killed-00002#/ended", `{"reason": "deleted"}`, `"terminal":true`},
		{"acknowledge", "POST /v1/guests/killed-00002#/acknowledge", "", "true"},
		{"forget", "DELETE /v1/guests/killed-00002#", "", "true"},
	}
}

// clone copies all that is stored of a real guest under new ids, which is far quicker than to deliver it. The copies failed over the last week.
func clone(b *testing.B, db *sql.DB, id string, copies int) {
	// The new ids come in order, so that the indexes grow at their ends.
	newID := "'" + id + "-' || substr('' || n, 2)"
	earlier := fmt.Sprintf(" - (%d - n) * %d", 1_000_000+copies, 7*24*time.Hour.Milliseconds()/int64(copies))
	changes := map[string]string{"at": "at" + earlier, "since": "since" + earlier, "words": fmt.Sprintf("%s || substr(words, %d)", newID, len(id)+1)}
	for _, column := range []string{"label", "labels"} {
		changes[column] = fmt.Sprintf("replace(%s, '%s', %s)", column, id, newID)
	}
	for _, table := range []struct{ name, key, columns string }{
		{"guests", "id", "last_seen, announced, version, holder, connected, due, tier, status, class, reason, since, words, labels, record"},
		{"reports", "guest", "incarnation, seq, received, essential, body, class"},
		{"failures", "guest", "incarnation, seq, at, class, reason, memory_limit, memory"},
		{"labels", "guest", "label"},
	} {
		values := newID
		for column := range strings.SplitSeq(table.columns, ", ") {
			values += ", " + cmp.Or(changes[column], column)
		}
		_, err := db.Exec(fmt.Sprintf(`WITH RECURSIVE numbers (n) AS (SELECT 1000000 UNION ALL SELECT n + 1 FROM numbers WHERE n < 999999 + %[1]d),
			original AS MATERIALIZED (SELECT * FROM clawguest_%[2]s WHERE %[3]s = '%[4]s')
			INSERT INTO clawguest_%[2]s (%[3]s, %[5]s) SELECT %[6]s FROM numbers CROSS JOIN original`, copies, table.name, table.key, id, table.columns, values))
		testenv.Must(b, err)
	}
	_, err := db.Exec(fmt.Sprintf(`UPDATE clawguest_counts SET guests = guests + %d WHERE class = (SELECT class FROM clawguest_guests WHERE id = '%s')`, copies, id))
	testenv.Must(b, err)
}
