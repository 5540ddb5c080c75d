package datadir

import (
	"context"
	"database/sql"
	"errors"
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

// Snapshot copies those of the named databases that exist into a new temporary folder, and changes
// none of them. They may be in use.
func (d Dir) Snapshot(ctx context.Context, names ...string) (Dir, error) {
	temp, err := os.MkdirTemp("", "clawguest-hub-")
	if err != nil {
		return "", fmt.Errorf("cannot make a folder for a copy of the databases: %w; name another place in TMPDIR", err)
	}
	for _, name := range names {
		if !d.Has(name) {
			continue
		}
		db, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: d.file(name), RawQuery: "mode=ro&_pragma=busy_timeout(30000)"}).String())
		if err == nil {
			_, err = db.ExecContext(ctx, `VACUUM INTO ?`, Dir(temp).file(name))
			db.Close()
		}
		if err != nil {
			return "", errors.Join(fmt.Errorf("cannot copy %s to %s: %w", d.file(name), temp, err), os.RemoveAll(temp))
		}
	}
	return Dir(temp), nil
}
