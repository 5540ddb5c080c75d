//go:build real

package bench_test

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/clawguest/clawguest/hub/datadir"
	"github.com/clawguest/clawguest/hub/postgres"
	"github.com/clawguest/clawguest/hub/webhook"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/testenv"
	"github.com/clawguest/clawguest/testenv/pgserver"
)

// BenchmarkWebhookBacklog times the first thousand events of a short queue and of a long one.
func BenchmarkWebhookBacklog(b *testing.B) {
	for _, waiting := range []int{2_000, 200_000} {
		b.Run(fmt.Sprint("sqlite-", waiting), func(b *testing.B) {
			db, err := datadir.Dir(b.TempDir()).Database(b.Context(), "hub.db")
			testenv.Must(b, err)
			drainBacklog(b, db, webhook.Schema+webhook.SchemaForQueues, waiting)
		})
		b.Run(fmt.Sprint("postgres-", waiting), func(b *testing.B) {
			db, err := postgres.Open(b.Context(), pgserver.Start(b).Database(b))
			testenv.Must(b, err)
			drainBacklog(b, db, webhook.PostgresSchema, waiting)
		})
	}
}

func drainBacklog(b *testing.B, db *sql.DB, schema string, waiting int) {
	const timed = 1000
	defer db.Close()
	_, err := db.Exec(schema)
	testenv.Must(b, err)
	// Each guest has two events, and only its first is due.
	_, err = db.Exec(fmt.Sprintf(`WITH RECURSIVE numbers (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM numbers WHERE n < %d)
		INSERT INTO webhook_outbox (id, guest, body, created, due) SELECT 'msg_' || n, 'c' || (n / 2), '{}', %d, 1 - n %% 2 FROM numbers`,
		waiting-1, time.Now().UnixMilli()))
	testenv.Must(b, err)

	var received atomic.Int64
	first, last := make(chan time.Time, 1), make(chan time.Time, 1)
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		switch received.Add(1) {
		case 1:
			first <- time.Now()
		case 1 + timed:
			last <- time.Now()
		}
	}))
	defer server.Close()
	target, err := url.Parse(server.URL)
	testenv.Must(b, err)
	sender := webhook.New(db, target, [][]byte{[]byte("secret")}, func(report.Document) string { return "" }, slog.New(slog.DiscardHandler))
	ctx, stop := context.WithTimeout(b.Context(), testenv.Patience)
	var sending sync.WaitGroup
	defer sending.Wait()
	defer stop()
	sending.Go(func() { sender.Run(ctx) })
	select {
	case end := <-last:
		show(b, map[string]float64{"ms/event": milliseconds(end.Sub(<-first)) / timed})
	case <-ctx.Done():
		b.Fatalf("only %d events arrived", received.Load())
	}
}
