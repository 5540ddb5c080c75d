package receiver

import (
	"context"
	"fmt"
	"slices"

	"github.com/clawguest/clawguest/report/receiver/internal/live"
	"github.com/clawguest/clawguest/report/wire"
)

// Beside lists the other runs in a guest's sandbox by id: at most limit of them, and fewer if they are large, as for [Receiver.Page].
// more counts those that it leaves out.
func (r *Receiver) Beside(ctx context.Context, id string, limit int) (runs []Standing, more int, err error) {
	first := wire.SandboxID(id)
	ids, err := r.store.IDsBeside(ctx, first)
	if err != nil {
		return nil, 0, fmt.Errorf("cannot list the runs in the sandbox: %w", err)
	}
	ids = slices.DeleteFunc(append(ids, first), func(other string) bool { return other == id })
	if len(ids) == 0 {
		return nil, 0, nil
	}
	slices.Sort(ids)
	listed, total := ids[:min(len(ids), pageSize(limit))], 0
	more = len(ids) - len(listed)
	err = r.visit(ctx, listed, func(v live.View, bytes int) bool {
		runs, total = append(runs, standingOf(v)), total+bytes
		if total >= maxPageBytes {
			more = len(ids) - slices.Index(ids, v.ID) - 1
		}
		return total < maxPageBytes
	})
	return runs, more, err
}
