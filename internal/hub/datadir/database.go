package datadir

import (
	"context"
	"database/sql"
	"fmt"
	"net/url"
	"os"

	_ "modernc.org/sqlite" // registers the driver
)

// maxConnections bounds file descriptors and page caches when thousands of guests
// arrive at once. SQLite has one writer whatever the number.
const maxConnections = 4

// Database opens a SQLite file in the folder. A commit is on disk when it returns.
func (d Dir) Database(ctx context.Context, name string) (*sql.DB, error) {
	path := d.file(name)
	// SQLite would make the file readable by all, and gives its side files the same mode.
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, fmt.Errorf("cannot open the database: %w", err)
	}
	file.Close()

	options := url.Values{
		"_pragma": {"busy_timeout(30000)", "journal_mode(WAL)", "synchronous(FULL)"},
		// A deferred transaction that turns to writing fails at once, whatever the busy timeout.
		"_txlock": {"immediate"},
	}
	db, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: path, RawQuery: options.Encode()}).String())
	if err != nil {
		return nil, fmt.Errorf("cannot open %s: %w", path, err)
	}
	db.SetMaxOpenConns(maxConnections)
	db.SetMaxIdleConns(maxConnections)
	if err := db.PingContext(ctx); err != nil {
		db.Close()
		return nil, fmt.Errorf("cannot open %s: %w; if it is damaged, restore it or move it away", path, err)
	}
	return db, nil
}
