package receiver_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"

	_ "modernc.org/sqlite"

	"github.com/clawguest/clawguest/report/receiver"
)

// A hub mounts the receiver on one route, and hears of every change of status.
func Example() {
	dir, err := os.MkdirTemp("", "hub")
	check(err)
	defer os.RemoveAll(dir)
	db, err := sql.Open("sqlite", filepath.Join(dir, "hub.db")+"?_pragma=journal_mode(WAL)")
	check(err)
	defer db.Close()

	const secret = "a long random secret"
	comments := make(chan string, 1)
	guests, err := receiver.New(context.Background(), receiver.Options{
		DB:           db,
		Authenticate: receiver.TokenAuthenticator(secret),
		OnChange:     func(change receiver.Change) { comments <- receiver.Summary(change.Now) },
	})
	check(err)
	defer guests.Close()
	mux := http.NewServeMux()
	mux.Handle("/api/guests/v1/uplink", guests) // for CLAWGUEST_HUB=https://HOST/api/guests

	// A guest, with the token that the hub put in its sandbox, reports a failure.
	request := httptest.NewRequest(http.MethodPost, "/api/guests/v1/uplink", strings.NewReader(
		`{"incarnation": "7f3a", "reports": [{"seq": 1, "kind": "failure", "failure": {"class": "tool_missing", "subject": "tool gh"}}]}`))
	request.Header.Set("Clawguest-Id", "c1")
	request.Header.Set("Authorization", "Bearer "+receiver.Token(secret, "c1"))
	mux.ServeHTTP(httptest.NewRecorder(), request)

	fmt.Println(<-comments)
	// Output: bootstrap_failed (tool_missing): a required tool is missing or too old. Install it in the image, on the PATH that the agent gets.
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
