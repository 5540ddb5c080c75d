package receiver

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/clawguest/clawguest/report"
)

// The inserts replace, because a commit that reported an error may still have
// reached the disk, and the guest then sends the same again.

// makeRoomForIncarnation adds the guest if it is new, and drops what has fallen too far behind the latest ordinal.
func makeRoomForIncarnation(id string, latest int64, now time.Time) []statement {
	if latest == 1 {
		return []statement{sqlf(`INSERT OR IGNORE INTO clawguest_guests (id, last_seen) VALUES (?, ?)`, id, now.UnixMilli())}
	}
	return []statement{
		dropEarlyReports(id, latest),
		sqlf(`DELETE FROM clawguest_incarnations WHERE guest = ? AND ordinal <= ?`, id, latest-incarnationsRemembered),
	}
}

func dropEarlyReports(id string, latest int64) statement {
	return sqlf(`DELETE FROM clawguest_reports WHERE guest = ? AND incarnation IN
		(SELECT name FROM clawguest_incarnations WHERE guest = ? AND ordinal <= ?)`, id, id, latest-incarnationsWithReports)
}

func saveIncarnation(id string, i Incarnation) statement {
	var runStart int64
	if !i.runStart.IsZero() {
		runStart = i.runStart.UnixMilli()
	}
	return sqlf(`INSERT OR REPLACE INTO clawguest_incarnations VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)`,
		id, i.Name, i.ordinal, i.FirstSeen.UnixMilli(), i.Seq, i.hasHeld, i.snapshotSeq, i.runner, runStart)
}

func addNews(item *news) (statement, error) {
	body, err := json.Marshal(item.doc)
	if err != nil {
		return statement{}, fmt.Errorf("%w: the status cannot be stored: %w", ErrInvalid, err)
	}
	return sqlf(`INSERT OR REPLACE INTO clawguest_news VALUES (?, ?, ?)`, item.guest.id, item.number, string(body)), nil
}

func trimNews(id string) statement {
	return sqlf(`DELETE FROM clawguest_news WHERE guest = ?1 AND number <=
		(SELECT number FROM clawguest_news WHERE guest = ?1 ORDER BY number DESC LIMIT 1 OFFSET ?2)`, id, maxBacklog)
}

func dropNews(id string, upTo int64) statement {
	return sqlf(`DELETE FROM clawguest_news WHERE guest = ? AND number <= ?`, id, upTo)
}

func addReport(id string, r report.Report, essential bool, received time.Time) (statement, error) {
	body, err := json.Marshal(r)
	if err != nil {
		return statement{}, fmt.Errorf("%w: report %d: %w", ErrInvalid, r.Seq, err)
	}
	return sqlf(`INSERT OR REPLACE INTO clawguest_reports VALUES (?, ?, ?, ?, ?, ?)`,
		id, r.Incarnation, r.Seq, received.UnixMilli(), essential, string(body)), nil
}

// releaseReport lets retention have a report that the status no longer rests on.
func releaseReport(id string, r report.Report) statement {
	return sqlf(`UPDATE clawguest_reports SET essential = 0 WHERE guest = ? AND incarnation = ? AND seq = ?`, id, r.Incarnation, r.Seq)
}

// trimReports spares the first failure of each class, among which is the sandbox's first cause.
func trimReports(id, incarnation string, keep int) statement {
	const maxClasses = 64
	return sqlf(`DELETE FROM clawguest_reports WHERE guest = ?1 AND incarnation = ?2 AND essential = 0 AND seq <=
		(SELECT seq FROM clawguest_reports WHERE guest = ?1 AND incarnation = ?2 ORDER BY seq DESC LIMIT 1 OFFSET ?3)
		AND seq NOT IN (SELECT min(seq) FROM clawguest_reports WHERE guest = ?1 AND incarnation = ?2 AND instr(body, '"kind":"failure"')
			GROUP BY json_extract(body, '$.failure.class') ORDER BY 1 LIMIT ?4)`, id, incarnation, keep, maxClasses)
}

// dropHistory takes a bounded bite, so that it never holds up guests for long.
func dropHistory(before time.Time) statement {
	return sqlf(`DELETE FROM clawguest_reports WHERE rowid IN
		(SELECT rowid FROM clawguest_reports WHERE essential = 0 AND received < ? LIMIT 20000)`, before.UnixMilli())
}

func dropGuest(id string) []statement {
	return []statement{
		sqlf(`DELETE FROM clawguest_reports WHERE guest = ?`, id),
		sqlf(`DELETE FROM clawguest_commands WHERE guest = ?`, id),
		sqlf(`DELETE FROM clawguest_news WHERE guest = ?`, id),
		sqlf(`DELETE FROM clawguest_incarnations WHERE guest = ?`, id),
		sqlf(`DELETE FROM clawguest_guests WHERE id = ?`, id),
	}
}

func saveSeen(id string, lastSeen time.Time) statement {
	return sqlf(`UPDATE clawguest_guests SET last_seen = ? WHERE id = ?`, lastSeen.UnixMilli(), id)
}

func saveAnnounced(id string, h headline, lastSeen time.Time) statement {
	announced, _ := json.Marshal(h) // It holds only strings and a bool.
	return sqlf(`UPDATE clawguest_guests SET announced = ?, last_seen = max(last_seen, ?) WHERE id = ?`, string(announced), lastSeen.UnixMilli(), id)
}

func addCommand(id string, c Command) []statement {
	return []statement{
		sqlf(`INSERT INTO clawguest_commands VALUES (NULL, ?, ?, ?, ?, ?, '', ?, ?, ?)`,
			id, c.ID, c.runner, string(c.Action), string(c.State), c.IssuedAt.UnixMilli(), c.deliverBy.UnixMilli(), c.answerBy.UnixMilli()),
		sqlf(`DELETE FROM clawguest_commands WHERE guest = ? AND number <=
			(SELECT number FROM clawguest_commands WHERE guest = ? ORDER BY number DESC LIMIT 1 OFFSET ?)`, id, id, maxCommands),
	}
}

func saveCommandState(id string, c Command) statement {
	return sqlf(`UPDATE clawguest_commands SET state = ?, message = ? WHERE guest = ? AND id = ?`, string(c.State), c.Message, id, c.ID)
}
