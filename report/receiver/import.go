package receiver

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/clawguest/clawguest/internal/sqlstore"
	"github.com/clawguest/clawguest/report"
)

// Import copies every guest of one receiver's database into another's, which may be in use, and
// returns their number. It may be repeated. Where both have a guest, the status is that of the one
// that saw it last, and the history is that of both. from is brought up to this release's tables.
func Import(ctx context.Context, to, from *sql.DB) (guests int, err error) {
	var receivers [2]*Receiver
	for i, db := range []*sql.DB{from, to} {
		// With a callback, changes are stored for the hub to announce.
		options := Options{DB: db, Authenticate: TokenAuthenticator(""), OnChange: func(Change) {}}
		if err := options.complete(); err != nil {
			return 0, err
		}
		if receivers[i], err = open(ctx, options, sqlstore.For(db)); err != nil {
			return 0, err
		}
		defer receivers[i].writer.close()
	}
	source, target := receivers[0], receivers[1]
	ids, err := source.ids(ctx, sqlf(`SELECT id FROM clawguest_guests`))
	if err != nil {
		return 0, fmt.Errorf("cannot list the guests: %w", err)
	}
	var copied atomic.Int64
	err = each(ids, func(id string) error {
		defer target.evict(id)
		if err := target.update(ctx, id, func(e *edit) error { return e.importFrom(source) }); err != nil {
			return fmt.Errorf("cannot import %q: %w", id, err)
		}
		copied.Add(1)
		return nil
	})
	return int(copied.Load()), err
}

func (e *edit) importFrom(source *Receiver) error {
	records, err := source.load(e.ctx, e.next.id)
	if err != nil {
		return err
	}
	newer, older := e.next, records[0]
	isNewer := !newer.known() || older.holder().LastSeen.After(newer.holder().LastSeen)
	if isNewer {
		newer, older = older, newer
		e.before.presence = report.Presence{}
		if err := e.importNews(source); err != nil {
			return err
		}
	}
	onlyOlder := slices.DeleteFunc(slices.Clone(older.Sandboxes), func(x sandbox) bool { return newer.sandbox(x.Name) != nil })
	newer.Sandboxes = append(onlyOlder, newer.Sandboxes...)
	commands := slices.DeleteFunc(slices.Clone(older.Commands), func(c command) bool {
		return slices.ContainsFunc(newer.Commands, func(other command) bool { return other.ID == c.ID })
	})
	commands = append(commands, newer.Commands...)
	newer.Commands, e.next = commands[max(0, len(commands)-maxCommands):], newer
	if err := e.importHistory(source, isNewer); err != nil {
		return err
	}
	// What has fallen too far behind has just been copied again.
	for i := range newer.Sandboxes {
		newer.Sandboxes[i].Dropped = false
	}
	e.dropEarlySandboxes()
	return nil
}

// importNews takes over what has been announced, and what waits to be.
func (e *edit) importNews(source *Receiver) error {
	id := e.next.id
	var text string
	err := source.store.Query(e.ctx, sqlf(`SELECT announced FROM clawguest_guests WHERE id = $1`, id), []any{&text}, func() error {
		e.writes = append(e.writes, sqlf(`UPDATE clawguest_guests SET announced = $1 WHERE id = $2`, text, id))
		return nil
	})
	if err != nil {
		return err
	}
	return source.store.Query(e.ctx, sqlf(`SELECT body FROM clawguest_news WHERE guest = $1 ORDER BY number`, id), []any{&text}, func() error {
		e.addNews(text)
		return nil
	})
}

// importHistory copies the guest's rows. The status of a sandbox rests on the reports of one side alone.
func (e *edit) importHistory(source *Receiver, isNewer bool) error {
	id := e.next.id
	givesStatus := func(name string) bool { return isNewer || e.before.sandbox(name) == nil }
	var name, class, text string
	var seq, at, number int64
	var data []byte
	released := map[string]bool{}
	q := sqlf(`SELECT incarnation, seq, received, essential, body, class FROM clawguest_reports WHERE guest = $1`, id)
	err := source.store.Query(e.ctx, q, []any{&name, &seq, &at, &number, &text, &class}, func() error {
		if !givesStatus(name) {
			e.writes = append(e.writes, sqlf(insertReport+`DO NOTHING`, id, name, seq, at, 0, text, label(class)))
			return nil
		}
		if !released[name] {
			released[name] = true
			e.writes = append(e.writes, sqlf(`UPDATE clawguest_reports SET essential = 0 WHERE guest = $1 AND incarnation = $2 AND essential = 1`, id, name))
		}
		e.writes = append(e.writes, sqlf(insertReport+replaceReport, id, name, seq, at, number, text, label(class)))
		return nil
	})
	if err != nil {
		return err
	}
	q = sqlf(`SELECT incarnation, seq, at, class, reason, memory_limit, memory FROM clawguest_failures WHERE guest = $1`, id)
	err = source.store.Query(e.ctx, q, []any{&name, &seq, &at, &class, &text, &number, &data}, func() error {
		e.writes = append(e.writes, sqlf(insertFailure, id, name, seq, at, label(class), label(text), number, data))
		return nil
	})
	if err != nil {
		return err
	}
	return source.store.Query(e.ctx, sqlf(`SELECT incarnation, age_file FROM clawguest_postmortems WHERE guest = $1`, id), []any{&name, &data}, func() error {
		if givesStatus(name) {
			e.writes = append(e.writes, sqlf(savePostMortem, id, name, data))
		}
		return nil
	})
}
