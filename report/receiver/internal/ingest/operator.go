package ingest

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/outcome"
	"github.com/clawguest/clawguest/report/receiver/internal/record"
)

// Request has the fields of package receiver's type of that name.
type Request struct {
	Action               report.Action
	ID, Incarnation, Run string
}

// Ask stores a command for a guest, or returns the one that the request repeats.
func (ed *Editor) Ask(ctx context.Context, id string, request Request) (command record.Command, err error) {
	err = ed.updateKnown(ctx, id, func(e *edit) (err error) {
		command, err = e.issue(request)
		return err
	})
	return command, err
}

func (e *edit) issue(request Request) (record.Command, error) {
	rec := e.next
	if i := slices.IndexFunc(rec.Commands, func(c record.Command) bool { return c.ID == request.ID }); i >= 0 {
		c := rec.Commands[i]
		if c.Action != request.Action {
			return record.Command{}, fmt.Errorf("%w: that id belongs to a %s", ErrInvalid, c.Action)
		}
		return c.AsOf(e.now, rec.Runner), nil
	}
	switch why := e.before.CannotHear(); {
	case request.Incarnation != "" && request.Incarnation != rec.Owner().Name:
		return record.Command{}, fmt.Errorf("%w: its sandbox has been replaced; check its status before sending a command", ErrChanged)
	case why != "":
		return record.Command{}, fmt.Errorf("%w: %s", ErrCannotHear, why)
	case request.Run != "" && request.Run != rec.Runner:
		return record.Command{}, fmt.Errorf("%w: a new run has begun; check its status before sending a command", ErrChanged)
	}
	doc := e.status()
	for _, c := range rec.Commands {
		if c.Action == request.Action && c.Run == rec.Runner && (c.AsOf(e.now, rec.Runner).IsOpen() || isStillRetrying(c, doc, e.now)) {
			return c, nil
		}
	}
	c := record.Command{
		ID: cmp.Or(request.ID, rand.Text()), Action: request.Action, State: record.Pending, IssuedAt: e.now, Run: rec.Runner,
		DeliverBy: e.now.Add(e.editor.CommandTTL), AnswerBy: e.now.Add(e.editor.OutcomeWait),
	}
	rec.Commands, e.wanted = record.AppendCapped(rec.Commands, c, record.MaxCommands), rec.Runner
	e.logCommand(c)
	return c, nil
}

// isStillRetrying reports whether c is a retry that has started a turn for the present failure. The guest would refuse a second.
func isStillRetrying(c record.Command, doc report.Document, now time.Time) bool {
	isRecent := now.Before(c.DeliverBy) || doc.Turn != nil
	return c.Action == report.ActionRetry && c.State == record.Done && isRecent && c.Before.Failure == outcome.BaselineOf(doc).Failure
}

func (e *edit) logCommand(c record.Command) {
	e.afterwards = append(e.afterwards, func() {
		e.editor.Logger.Info("command", "guest", e.next.ID, "id", c.ID, "action", c.Action, "state", c.State)
	})
}

// Acknowledge marks a guest's present problems as seen. If key is not empty, it must be their [record.CombinedKey].
func (ed *Editor) Acknowledge(ctx context.Context, id, key string) error {
	return ed.updateKnown(ctx, id, func(e *edit) error {
		problems := e.next.Problems(e.status())
		if key != "" && len(problems) > 0 && key != record.CombinedKey(problems) {
			return fmt.Errorf("%w: it has another failure now; look at that first", ErrChanged)
		}
		e.next.Acknowledged = problems
		return nil
	})
}

// Forget deletes all that is stored of a guest. If key is not empty, it must be the guest's [record.Record.StateKey].
func (ed *Editor) Forget(ctx context.Context, id, key string) error {
	return ed.updateKnown(ctx, id, func(e *edit) error {
		if key != "" && key != e.next.StateKey(e.status()) {
			return fmt.Errorf("%w: it has failed, recovered or begun a new run; look at it again before forgetting it", ErrChanged)
		}
		e.forget()
		return nil
	})
}

func (e *edit) forget() {
	e.next = record.Empty(e.next.ID)
	e.rows.DeleteAll()
}
