package receiver

import (
	"context"
	"database/sql"

	"github.com/clawguest/clawguest/internal/sqlmigrate"
)

// migrations[n] takes the tables from version n to n+1. A released one is never
// edited. Times are milliseconds since 1970, by the receiver's clock.
var migrations = []string{`
	CREATE TABLE clawguest_guests (
		id        TEXT PRIMARY KEY,
		last_seen INTEGER NOT NULL,
		announced TEXT NOT NULL DEFAULT '{}'
	);
	CREATE TABLE clawguest_incarnations (
		guest      TEXT NOT NULL,
		name       TEXT NOT NULL,
		ordinal    INTEGER NOT NULL,
		first_seen INTEGER NOT NULL,
		seq        INTEGER NOT NULL,
		PRIMARY KEY (guest, name)
	);
	CREATE TABLE clawguest_reports (
		guest       TEXT NOT NULL,
		incarnation TEXT NOT NULL,
		seq         INTEGER NOT NULL,
		received    INTEGER NOT NULL,
		essential   INTEGER NOT NULL,
		body        TEXT NOT NULL,
		PRIMARY KEY (guest, incarnation, seq)
	);
	CREATE INDEX clawguest_reports_essential ON clawguest_reports (guest, incarnation, seq) WHERE essential = 1;
	CREATE INDEX clawguest_reports_history ON clawguest_reports (received) WHERE essential = 0;
	CREATE TABLE clawguest_commands (
		number     INTEGER PRIMARY KEY,
		guest      TEXT NOT NULL,
		id         TEXT NOT NULL,
		runner     TEXT NOT NULL,
		action     TEXT NOT NULL,
		state      TEXT NOT NULL,
		message    TEXT NOT NULL,
		issued     INTEGER NOT NULL,
		deliver_by INTEGER NOT NULL,
		answer_by  INTEGER NOT NULL,
		UNIQUE (guest, id)
	)`, `
	ALTER TABLE clawguest_incarnations ADD has_held     INTEGER NOT NULL DEFAULT 1;
	ALTER TABLE clawguest_incarnations ADD snapshot_seq INTEGER NOT NULL DEFAULT 0;
	ALTER TABLE clawguest_incarnations ADD runner       TEXT    NOT NULL DEFAULT '';
	ALTER TABLE clawguest_incarnations ADD run_start    INTEGER NOT NULL DEFAULT 0;
	-- Runs keep the order in which they were met. One that may have been dropped counts as the oldest.
	UPDATE clawguest_incarnations AS i SET run_start = CASE
		WHEN EXISTS (SELECT 1 FROM clawguest_reports r
			WHERE r.guest = i.guest AND r.incarnation = i.name AND instr(body, '"kind":"run_started"')) THEN first_seen
		ELSE EXISTS (SELECT 1 FROM clawguest_incarnations later WHERE later.guest = i.guest AND later.ordinal > i.ordinal) END;
	CREATE TABLE clawguest_news (
		guest  TEXT NOT NULL,
		number INTEGER NOT NULL,
		body   TEXT NOT NULL,
		PRIMARY KEY (guest, number)
	)`,
}

// migrate keeps its version in a table, since PRAGMA user_version may be the hub's.
func (s *store) migrate(ctx context.Context) error {
	return s.transact(ctx, func(conn *sql.Conn) error {
		return sqlmigrate.Within(ctx, conn, sqlmigrate.Table("clawguest_schema"), migrations...)
	})
}
