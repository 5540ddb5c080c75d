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

// Migrate runs the steps that db has not had yet. The file's user_version counts
// those that it has, so steps are only ever appended.
func Migrate(ctx context.Context, db *sql.DB, steps ...string) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // It fails only after a commit.
	var version int
	if err := tx.QueryRowContext(ctx, "PRAGMA user_version").Scan(&version); err != nil {
		return err
	}
	if version > len(steps) {
		return fmt.Errorf("its format is version %d, and this clawguest-hub knows %d; use a newer release", version, len(steps))
	}
	for _, step := range steps[version:] {
		if _, err := tx.ExecContext(ctx, step); err != nil {
			return err
		}
	}
	if _, err := tx.ExecContext(ctx, fmt.Sprintf("PRAGMA user_version = %d", len(steps))); err != nil {
		return err
	}
	return tx.Commit()
}
