package store

import "github.com/clawguest/clawguest/report/sqlstore"

// sqliteSteps bring an empty database, or one of an earlier release, to the present version.
// clawguest-hub has the same tables for PostgreSQL, so a new step needs one there too.
var sqliteSteps = []sqlstore.Step{
	{From: 0, To: 3, SQL: reportsTable + otherTables},
	{From: 1, To: 3, SQL: fromVersion1},
	{From: 3, To: 4, SQL: labelsTable},
	{From: 4, To: 5, SQL: countingIndexes},
}

// Times are milliseconds since 1970, by the receiver's clock.
const (
	reportsTable = `
	CREATE TABLE clawguest_reports (
		guest       TEXT NOT NULL,
		incarnation TEXT NOT NULL,
		seq         INTEGER NOT NULL,
		received    INTEGER NOT NULL,
		essential   INTEGER NOT NULL, -- 1 if the status rests on it
		body        TEXT NOT NULL,
		class       TEXT NOT NULL,    -- of a failure
		PRIMARY KEY (guest, incarnation, seq)
	);
	CREATE INDEX clawguest_reports_essential ON clawguest_reports (guest, incarnation, seq) WHERE essential = 1;
	CREATE INDEX clawguest_reports_history ON clawguest_reports (received) WHERE essential = 0;`

	otherTables = `
	-- The column record has a record.Record. Those from holder on repeat parts of it, for queries.
	CREATE TABLE clawguest_guests (
		id        TEXT PRIMARY KEY,
		version   INTEGER NOT NULL,
		record    TEXT NOT NULL,
		announced TEXT NOT NULL DEFAULT '{}', -- the last headline to have left the outbox
		holder    TEXT NOT NULL,              -- the incarnation that owns the id
		last_seen INTEGER NOT NULL,
		connected INTEGER NOT NULL DEFAULT 0,
		due       INTEGER NOT NULL DEFAULT 0,
		tier      INTEGER NOT NULL DEFAULT 0,
		status    TEXT NOT NULL DEFAULT '',
		class     TEXT NOT NULL DEFAULT '',
		reason    TEXT NOT NULL DEFAULT '',
		since     INTEGER NOT NULL DEFAULT 0,
		words     TEXT NOT NULL DEFAULT ''
	);
	CREATE INDEX clawguest_guests_listed ON clawguest_guests (tier, since DESC, id, status, class, reason, words);
	CREATE INDEX clawguest_guests_by_presence ON clawguest_guests (connected, last_seen);
	CREATE INDEX clawguest_guests_due ON clawguest_guests (due) WHERE due > 0;
	CREATE TABLE clawguest_counts (
		tier   INTEGER NOT NULL,
		status TEXT NOT NULL,
		class  TEXT NOT NULL,
		reason TEXT NOT NULL,
		guests INTEGER NOT NULL,
		PRIMARY KEY (tier, status, class, reason)
	);
	CREATE TABLE clawguest_failures (
		guest        TEXT NOT NULL,
		incarnation  TEXT NOT NULL,
		seq          INTEGER NOT NULL, -- the report's, or below 0 for a loss
		at           INTEGER NOT NULL,
		class        TEXT NOT NULL,
		reason       TEXT NOT NULL,
		memory_limit INTEGER NOT NULL DEFAULT 0,
		memory       BLOB,
		PRIMARY KEY (guest, incarnation, seq)
	);
	CREATE INDEX clawguest_failures_by_time ON clawguest_failures (at, class, reason, guest);
	CREATE TABLE clawguest_postmortems (
		guest       TEXT NOT NULL,
		incarnation TEXT NOT NULL,
		age_file    BLOB NOT NULL,
		PRIMARY KEY (guest, incarnation)
	);
	-- The outbox.
	CREATE TABLE clawguest_news (number INTEGER PRIMARY KEY AUTOINCREMENT, guest TEXT NOT NULL, body TEXT NOT NULL);
	CREATE INDEX clawguest_news_by_guest ON clawguest_news (guest, number);
	-- The update log.
	CREATE TABLE clawguest_bulletins (number INTEGER PRIMARY KEY, replica TEXT NOT NULL, at INTEGER NOT NULL, body BLOB NOT NULL);`

	// From version 4 on, a record may also have endings and labels.
	labelsTable = `
	CREATE TABLE clawguest_labels (
		label TEXT NOT NULL, -- KEY=VALUE
		guest TEXT NOT NULL,
		PRIMARY KEY (label, guest)
	);
	CREATE INDEX clawguest_labels_by_guest ON clawguest_labels (guest);`

	// These let a search, and the history, be counted from ranges of an index. labelsColumn explains the new column.
	// The first is read backwards. With since DESC, new guests would enter at its start, and leave its pages half empty.
	countingIndexes = `
	ALTER TABLE clawguest_guests ADD labels TEXT NOT NULL DEFAULT '';
	UPDATE clawguest_guests SET labels = '?' WHERE id IN (SELECT guest FROM clawguest_labels);
	CREATE INDEX clawguest_guests_grouped ON clawguest_guests (tier, status, class, reason, since, id DESC, words, labels);
	CREATE INDEX clawguest_failures_by_cause ON clawguest_failures (class, reason, at);
	CREATE INDEX clawguest_failures_by_cause_and_guest ON clawguest_failures (class, reason, guest, at);`
)

// fromVersion1 gathers each guest's rows in three tables into its record. SQL cannot work out a
// status, so the records are left [Store.Unlisted].
var fromVersion1 = `
	ALTER TABLE clawguest_guests RENAME TO clawguest_old_guests;
	ALTER TABLE clawguest_reports ADD class TEXT NOT NULL DEFAULT '';` + otherTables + `

	-- Runs keep the order in which they were met. One whose reports may have been dropped counts as the oldest.
	ALTER TABLE clawguest_incarnations ADD run_start INTEGER NOT NULL DEFAULT 0;
	UPDATE clawguest_incarnations AS i SET run_start = CASE
		WHEN EXISTS (SELECT 1 FROM clawguest_reports r
			WHERE r.guest = i.guest AND r.incarnation = i.name AND instr(body, '"kind":"run_started"')) THEN first_seen
		ELSE EXISTS (SELECT 1 FROM clawguest_incarnations later WHERE later.guest = i.guest AND later.ordinal > i.ordinal) END;

	INSERT INTO clawguest_guests (id, version, record, announced, holder, last_seen)
		SELECT id, 1, '{}', iif(json_valid(announced), announced, '{}'),
			(SELECT name FROM clawguest_incarnations WHERE guest = g.id ORDER BY ordinal DESC LIMIT 1), last_seen
		FROM clawguest_old_guests AS g WHERE id IN (SELECT guest FROM clawguest_incarnations);
	UPDATE clawguest_guests AS g SET record = json_object(
		'queued', json(announced),
		'connected', json(iif(announced ->> 'status' = 'offline' OR announced ->> 'terminal', 'false', 'true')),
		'sandboxes', json((SELECT json_group_array(json(entry)) FROM (SELECT json_object(
			'name', name, 'seq', seq, 'has_held', json('true'),
			'first_seen', ` + jsonTime("first_seen") + `, 'run_start', iif(run_start, ` + jsonTime("run_start") + `, NULL),
			'last_seen', ` + jsonTime(`max(iif(name = g.holder, g.last_seen, first_seen),
				coalesce((SELECT max(received) FROM clawguest_reports WHERE guest = g.id AND incarnation = name), 0))`) + `
			) AS entry FROM clawguest_incarnations WHERE guest = g.id ORDER BY ordinal))),
		'commands', json((SELECT json_group_array(json(entry)) FROM (SELECT json_object(
			'id', id, 'action', action, 'state', state, 'message', message, 'run', runner,
			'issued_at', ` + jsonTime("issued") + `, 'deliver_by', ` + jsonTime("deliver_by") + `, 'answer_by', ` + jsonTime("answer_by") + `
			) AS entry FROM clawguest_commands WHERE guest = g.id ORDER BY number))));
	DROP TABLE clawguest_old_guests;
	DROP TABLE clawguest_incarnations;
	DROP TABLE clawguest_commands;

	UPDATE clawguest_reports SET class = substr(coalesce(body ->> '$.failure.class', ''), 1, 64)
		WHERE instr(body, '"kind":"failure"') AND json_valid(body);
	INSERT INTO clawguest_failures (guest, incarnation, seq, at, class, reason)
		SELECT guest, incarnation, seq,
			iif(body ->> '$.at' > '1970', min(received, unixepoch(body ->> '$.at') * 1000), received),
			class, substr(body ->> '$.failure.reason', 1, 64)
		FROM clawguest_reports WHERE class != '';`

// jsonTime returns SQLite's expression for a time in milliseconds as JSON has it.
func jsonTime(milliseconds string) string {
	return `strftime('%Y-%m-%dT%H:%M:%fZ', ` + milliseconds + ` / 1000.0, 'unixepoch')`
}
