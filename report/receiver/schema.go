package receiver

import (
	"context"
	"strings"

	"github.com/clawguest/clawguest/internal/sqlmigrate"
)

// sqliteSteps[n] takes the tables from version n to n+1. A released one is never edited.
// Times are milliseconds since 1970, by the receiver's clock.
var sqliteSteps = []string{`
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
	sqliteRecords + sqliteTypes.Replace(commonTables) + sqliteHistory,
}

// sqliteRecords gathers what version 2 had in three tables into each guest's record.
// A record with no listing is completed by [Receiver.listMigrated].
var sqliteRecords = `
	ALTER TABLE clawguest_guests ADD version   INTEGER NOT NULL DEFAULT 1;
	ALTER TABLE clawguest_guests ADD holder    TEXT    NOT NULL DEFAULT '';
	ALTER TABLE clawguest_guests ADD connected INTEGER NOT NULL DEFAULT 0;
	ALTER TABLE clawguest_guests ADD due       INTEGER NOT NULL DEFAULT 0;
	ALTER TABLE clawguest_guests ADD tier      INTEGER NOT NULL DEFAULT 0;
	ALTER TABLE clawguest_guests ADD status    TEXT    NOT NULL DEFAULT '';
	ALTER TABLE clawguest_guests ADD class     TEXT    NOT NULL DEFAULT '';
	ALTER TABLE clawguest_guests ADD reason    TEXT    NOT NULL DEFAULT '';
	ALTER TABLE clawguest_guests ADD since     INTEGER NOT NULL DEFAULT 0;
	ALTER TABLE clawguest_guests ADD words     TEXT    NOT NULL DEFAULT '';
	ALTER TABLE clawguest_guests ADD record    TEXT    NOT NULL DEFAULT '{}';
	ALTER TABLE clawguest_reports ADD class TEXT NOT NULL DEFAULT '';
	ALTER TABLE clawguest_news RENAME TO clawguest_old_news;
	DELETE FROM clawguest_guests WHERE id NOT IN (SELECT guest FROM clawguest_incarnations);
	UPDATE clawguest_guests AS g SET
		holder = (SELECT name FROM clawguest_incarnations WHERE guest = g.id ORDER BY ordinal DESC LIMIT 1),
		announced = iif(json_valid(announced), announced, '{}');
	UPDATE clawguest_guests AS g SET record = json_object(
		'queued', json(announced),
		'connected', json(iif(announced ->> 'status' = 'offline' OR announced ->> 'terminal', 'false', 'true')),
		'sandboxes', json((SELECT json_group_array(json(entry)) FROM (SELECT json_object(
			'name', name, 'seq', seq, 'snapshot_seq', snapshot_seq, 'runner', runner, 'has_held', json(iif(has_held, 'true', 'false')),
			'first_seen', ` + jsonTime("first_seen") + `, 'run_start', iif(run_start, ` + jsonTime("run_start") + `, NULL),
			'last_seen', ` + jsonTime(`max(iif(name = g.holder, g.last_seen, first_seen),
				coalesce((SELECT max(received) FROM clawguest_reports WHERE guest = g.id AND incarnation = name), 0))`) + `
			) AS entry FROM clawguest_incarnations WHERE guest = g.id ORDER BY ordinal))),
		'commands', json((SELECT json_group_array(json(entry)) FROM (SELECT json_object(
			'id', id, 'action', action, 'state', state, 'message', message, 'run', runner,
			'issued_at', ` + jsonTime("issued") + `, 'deliver_by', ` + jsonTime("deliver_by") + `, 'answer_by', ` + jsonTime("answer_by") + `
			) AS entry FROM clawguest_commands WHERE guest = g.id ORDER BY number))));
	DROP TABLE clawguest_incarnations;
	DROP TABLE clawguest_commands;`

// jsonTime is SQLite's expression for a time in milliseconds as JSON has it.
func jsonTime(milliseconds string) string {
	return `strftime('%Y-%m-%dT%H:%M:%fZ', ` + milliseconds + ` / 1000.0, 'unixepoch')`
}

// sqliteHistory fills the new tables from the old.
const sqliteHistory = `
	INSERT INTO clawguest_news (guest, body) SELECT guest, body FROM clawguest_old_news ORDER BY number;
	DROP TABLE clawguest_old_news;
	UPDATE clawguest_reports SET class = substr(coalesce(body ->> '$.failure.class', ''), 1, 64)
		WHERE instr(body, '"kind":"failure"') AND json_valid(body);
	INSERT INTO clawguest_failures (guest, incarnation, seq, at, class, reason)
		SELECT guest, incarnation, seq,
			iif(body ->> '$.at' > '1970', min(received, unixepoch(body ->> '$.at') * 1000), received),
			class, substr(body ->> '$.failure.reason', 1, 64)
		FROM clawguest_reports WHERE class != '';`

// postgresSteps is sqliteSteps for replicas. One that is being replaced keeps running
// beside a newer, so a step may only add.
var postgresSteps = []string{postgresTypes.Replace(`
	CREATE TABLE clawguest_guests (
		id        NAME PRIMARY KEY,
		last_seen INT8 NOT NULL,
		announced TEXT NOT NULL DEFAULT '{}',
		version   INT8 NOT NULL,
		holder    NAME NOT NULL,
		connected INT8 NOT NULL,
		due       INT8 NOT NULL,
		tier      INT8 NOT NULL,
		status    NAME NOT NULL,
		class     NAME NOT NULL,
		reason    NAME NOT NULL,
		since     INT8 NOT NULL,
		words     TEXT NOT NULL,
		record    TEXT NOT NULL
	);
	CREATE TABLE clawguest_reports (
		guest       NAME NOT NULL,
		incarnation NAME NOT NULL,
		seq         INT8 NOT NULL,
		received    INT8 NOT NULL,
		essential   INT8 NOT NULL,
		body        TEXT NOT NULL,
		class       NAME NOT NULL,
		PRIMARY KEY (guest, incarnation, seq)
	);
	CREATE INDEX clawguest_reports_essential ON clawguest_reports (guest, incarnation, seq) WHERE essential = 1;
	CREATE INDEX clawguest_reports_history ON clawguest_reports (received) WHERE essential = 0;` + commonTables),
}

// These give the column types of commonTables in each dialect. A NAME sorts by its bytes.
var (
	sqliteTypes   = strings.NewReplacer("NAME", "TEXT", "INT8", "INTEGER", "BYTES", "BLOB", "COUNTER", "INTEGER PRIMARY KEY AUTOINCREMENT")
	postgresTypes = strings.NewReplacer("NAME", `TEXT COLLATE "C"`, "BYTES", "BYTEA", "COUNTER", "BIGSERIAL PRIMARY KEY")
)

// commonTables is part of SQLite's third step and of PostgreSQL's first.
const commonTables = `
	CREATE INDEX clawguest_guests_listed ON clawguest_guests (tier, since DESC, id, status, class, reason, words);
	CREATE INDEX clawguest_guests_by_presence ON clawguest_guests (connected, last_seen);
	CREATE INDEX clawguest_guests_due ON clawguest_guests (due) WHERE due > 0;
	CREATE TABLE clawguest_counts (
		tier   INT8 NOT NULL,
		status NAME NOT NULL,
		class  NAME NOT NULL,
		reason NAME NOT NULL,
		guests INT8 NOT NULL,
		PRIMARY KEY (tier, status, class, reason)
	);
	CREATE TABLE clawguest_news (number COUNTER, guest NAME NOT NULL, body TEXT NOT NULL);
	CREATE INDEX clawguest_news_by_guest ON clawguest_news (guest, number);
	CREATE TABLE clawguest_failures (
		guest        NAME NOT NULL,
		incarnation  NAME NOT NULL,
		seq          INT8 NOT NULL, -- the report's, or below 0 for a loss
		at           INT8 NOT NULL,
		class        NAME NOT NULL,
		reason       NAME NOT NULL,
		memory_limit INT8 NOT NULL DEFAULT 0,
		memory       BYTES,
		PRIMARY KEY (guest, incarnation, seq)
	);
	CREATE INDEX clawguest_failures_by_time ON clawguest_failures (at, class, reason, guest);
	CREATE TABLE clawguest_postmortems (
		guest       NAME NOT NULL,
		incarnation NAME NOT NULL,
		age_file    BYTES NOT NULL,
		PRIMARY KEY (guest, incarnation)
	);
	CREATE TABLE clawguest_bulletins (number INT8 PRIMARY KEY, replica NAME NOT NULL, at INT8 NOT NULL, body BYTES NOT NULL);`

// migrate keeps its version in a table, since PRAGMA user_version may be the hub's.
func (r *Receiver) migrate(ctx context.Context) error {
	steps := sqliteSteps
	if r.shared != nil {
		steps = postgresSteps
	}
	if err := r.store.Migrate(ctx, sqlmigrate.Table("clawguest_schema"), steps...); err != nil {
		return err
	}
	return r.listMigrated(ctx)
}

// listMigrated completes the records that a migration has made, whose status SQL cannot work out.
func (r *Receiver) listMigrated(ctx context.Context) error {
	ids, err := r.ids(ctx, sqlf(`SELECT id FROM clawguest_guests WHERE tier = 0`))
	if err != nil {
		return err
	}
	return each(ids, func(id string) error {
		defer r.evict(id)
		return r.update(ctx, id, func(*edit) error { return nil })
	})
}
