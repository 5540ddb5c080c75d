package ingest

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/receiver/internal/record"
	"github.com/clawguest/clawguest/report/receiver/internal/store"
)

// Import merges every guest of another store into the editor's, and returns how many it has done.
func (ed *Editor) Import(ctx context.Context, source *store.Store) (int, error) {
	ids, err := source.IDs(ctx)
	if err != nil {
		return 0, fmt.Errorf("cannot list the guests: %w", err)
	}
	var copied atomic.Int64
	err = each(ids, func(id string) error {
		defer ed.Table.Evict(id)
		if err := ed.update(ctx, id, func(e *edit) error { return e.importFrom(source) }); err != nil {
			return fmt.Errorf("cannot import %q: %w", id, err)
		}
		copied.Add(1)
		return nil
	})
	return int(copied.Load()), err
}

// importFrom takes the status from the side that saw the guest last, and the history from both.
func (e *edit) importFrom(source *store.Store) error {
	records, err := source.Load(e.ctx, e.next.ID)
	if err != nil {
		return err
	}
	imported := records[0]
	sourceIsNewer := !e.next.Known() || imported.Owner().LastSeen.After(e.next.Owner().LastSeen)
	if sourceIsNewer {
		e.next, e.before.Presence = merge(imported, e.next), report.Presence{}
		if err := e.rows.CopyOutbox(e.ctx, source); err != nil {
			return err
		}
	} else {
		e.next = merge(e.next, imported)
	}
	err = e.rows.CopyHistory(e.ctx, source, func(incarnation string) bool { return sourceIsNewer || e.before.Sandbox(incarnation) == nil })
	if err != nil {
		return err
	}
	// The rows of dropped sandboxes may have just been copied again.
	for i := range e.next.Sandboxes {
		e.next.Sandboxes[i].Dropped = false
	}
	e.dropOldSandboxes()
	return nil
}

// merge adds to newer the sandboxes and the commands that only older has, and returns it.
func merge(newer, older *record.Record) *record.Record {
	sandboxes := slices.DeleteFunc(slices.Clone(older.Sandboxes), func(s record.Sandbox) bool { return newer.Sandbox(s.Name) != nil })
	newer.Sandboxes = append(sandboxes, newer.Sandboxes...)
	commands := slices.DeleteFunc(slices.Clone(older.Commands), func(c record.Command) bool {
		return slices.ContainsFunc(newer.Commands, func(other record.Command) bool { return other.ID == c.ID })
	})
	commands = append(commands, newer.Commands...)
	newer.Commands = commands[max(0, len(commands)-record.MaxCommands):]
	return newer
}
