package postgres

import (
	"context"
	"fmt"

	"github.com/clawguest/clawguest/report/sqlstore"
)

// MigrateReceiver brings the receiver's tables up to date.
func (s *Store) MigrateReceiver(ctx context.Context) error {
	if err := s.Migrate(ctx, sqlstore.VersionTable("clawguest_schema"), receiverSteps...); err != nil {
		return fmt.Errorf("cannot prepare the receiver's tables in PostgreSQL: %w", err)
	}
	return nil
}

// receiverSteps make the tables that report/receiver/internal/store makes in SQLite, and explains. A replica that
// is being replaced keeps running beside a newer one, so a step may only add. COLLATE "C" sorts by bytes, as SQLite does.
var receiverSteps = []sqlstore.Step{{From: 0, To: 1, SQL: `
	CREATE TABLE clawguest_guests (
		id        TEXT COLLATE "C" PRIMARY KEY,
		last_seen INT8 NOT NULL,
		announced TEXT NOT NULL DEFAULT '{}',
		version   INT8 NOT NULL,
		holder    TEXT COLLATE "C" NOT NULL,
		connected INT8 NOT NULL,
		due       INT8 NOT NULL,
		tier      INT8 NOT NULL,
		status    TEXT COLLATE "C" NOT NULL,
		class     TEXT COLLATE "C" NOT NULL,
		reason    TEXT COLLATE "C" NOT NULL,
		since     INT8 NOT NULL,
		words     TEXT NOT NULL,
		record    TEXT NOT NULL
	);
	CREATE INDEX clawguest_guests_listed ON clawguest_guests (tier, since DESC, id, status, class, reason, words);
	CREATE INDEX clawguest_guests_by_presence ON clawguest_guests (connected, last_seen);
	CREATE INDEX clawguest_guests_due ON clawguest_guests (due) WHERE due > 0;
	CREATE TABLE clawguest_reports (
		guest       TEXT COLLATE "C" NOT NULL,
		incarnation TEXT COLLATE "C" NOT NULL,
		seq         INT8 NOT NULL,
		received    INT8 NOT NULL,
		essential   INT8 NOT NULL,
		body        TEXT NOT NULL,
		class       TEXT COLLATE "C" NOT NULL,
		PRIMARY KEY (guest, incarnation, seq)
	);
	CREATE INDEX clawguest_reports_essential ON clawguest_reports (guest, incarnation, seq) WHERE essential = 1;
	CREATE INDEX clawguest_reports_history ON clawguest_reports (received) WHERE essential = 0;
	CREATE TABLE clawguest_counts (
		tier   INT8 NOT NULL,
		status TEXT COLLATE "C" NOT NULL,
		class  TEXT COLLATE "C" NOT NULL,
		reason TEXT COLLATE "C" NOT NULL,
		guests INT8 NOT NULL,
		PRIMARY KEY (tier, status, class, reason)
	);
	CREATE TABLE clawguest_failures (
		guest        TEXT COLLATE "C" NOT NULL,
		incarnation  TEXT COLLATE "C" NOT NULL,
		seq          INT8 NOT NULL,
		at           INT8 NOT NULL,
		class        TEXT COLLATE "C" NOT NULL,
		reason       TEXT COLLATE "C" NOT NULL,
		memory_limit INT8 NOT NULL DEFAULT 0,
		memory       BYTEA,
		PRIMARY KEY (guest, incarnation, seq)
	);
	CREATE INDEX clawguest_failures_by_time ON clawguest_failures (at, class, reason, guest);
	CREATE TABLE clawguest_postmortems (
		guest       TEXT COLLATE "C" NOT NULL,
		incarnation TEXT COLLATE "C" NOT NULL,
		age_file    BYTEA NOT NULL,
		PRIMARY KEY (guest, incarnation)
	);
	CREATE TABLE clawguest_news (number BIGSERIAL PRIMARY KEY, guest TEXT COLLATE "C" NOT NULL, body TEXT NOT NULL);
	CREATE INDEX clawguest_news_by_guest ON clawguest_news (guest, number);
	CREATE TABLE clawguest_bulletins (number INT8 PRIMARY KEY, replica TEXT COLLATE "C" NOT NULL, at INT8 NOT NULL, body BYTEA NOT NULL);`,
}, {From: 1, To: 2, SQL: `
	CREATE TABLE clawguest_labels (label TEXT COLLATE "C" NOT NULL, guest TEXT COLLATE "C" NOT NULL, PRIMARY KEY (label, guest));
	CREATE INDEX clawguest_labels_by_guest ON clawguest_labels (guest);`,
}, {From: 2, To: 3, SQL: `
	ALTER TABLE clawguest_guests ADD labels TEXT COLLATE "C" NOT NULL DEFAULT '';
	UPDATE clawguest_guests SET labels = '?' WHERE id IN (SELECT guest FROM clawguest_labels);
	CREATE INDEX clawguest_guests_grouped ON clawguest_guests (tier, status, class, reason, since, id DESC, words, labels);
	CREATE INDEX clawguest_failures_by_cause ON clawguest_failures (class, reason, at);
	CREATE INDEX clawguest_failures_by_cause_and_guest ON clawguest_failures (class, reason, guest, at);`,
}}
