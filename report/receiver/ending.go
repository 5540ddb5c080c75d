package receiver

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/receiver/internal/ingest"
	"github.com/clawguest/clawguest/report/receiver/internal/record"
	"github.com/clawguest/clawguest/report/wire"
)

// The reasons of an [Ending]. All but the first two give the class [report.Terminated].
const (
	EndedOOMKilled = record.ReasonOOMKilled
	EndedExited    = record.ReasonExited
	EndedEvicted   = record.ReasonEvicted
	EndedDeadline  = record.ReasonDeadline
	EndedDeleted   = record.ReasonDeleted
	EndedNodeLost  = record.ReasonNodeLost
	EndedInTurn    = record.ReasonInTurn
)

var endingReasons = []string{EndedOOMKilled, EndedExited, EndedEvicted, EndedDeadline, EndedDeleted, EndedNodeLost, EndedInTurn}

// Ending is a platform's word on how a sandbox ended. Only Reason is required.
type Ending struct {
	Reason   string `json:"reason"`
	ExitCode *int   `json:"exit_code,omitempty"`

	// Incarnation, StartedAt and FinishedAt choose the run, which is otherwise the latest. The times are the
	// sandbox's, by the clock of the machine that ran it. Whole seconds will do.
	Incarnation string    `json:"incarnation,omitempty"`
	StartedAt   time.Time `json:"started_at,omitzero"`
	FinishedAt  time.Time `json:"finished_at,omitzero"`
	// Key names one life of one sandbox, as a container's id does. All that is said under a key is about one run.
	Key string `json:"key,omitempty"`
	// Unconfirmed means that nobody saw the processes end, as on a lost machine. The ending then waits until the guest is silent.
	Unconfirmed bool `json:"unconfirmed,omitempty"`

	// Class and ClassReason give the cause of [EndedExited], as from a termination message. They only choose among this release's sentences.
	Class       report.Class `json:"-"`
	ClassReason string       `json:"-"`
	// MemoryLimit is the sandbox's, in bytes.
	MemoryLimit int64 `json:"-"`
	// Labels win over the guest's own.
	Labels map[string]string `json:"-"`
	// Create records a sandbox whose guest never reported, unless it was deleted.
	Create bool `json:"-"`
}

// Check returns [ErrInvalid] for an ending that [Receiver.End] would refuse.
func (e Ending) Check() error {
	_, knownClass := e.Class.Info()
	isTime := func(t time.Time) bool { return t.IsZero() || t.Year() >= 1970 && t.Year() < 2200 }
	switch {
	case !slices.Contains(endingReasons, e.Reason):
		return fmt.Errorf("%w: the reason must be one of %s, not %.64q", ErrInvalid, strings.Join(endingReasons, ", "), e.Reason)
	case e.ExitCode != nil && (*e.ExitCode < 0 || *e.ExitCode > 255):
		return fmt.Errorf("%w: the exit code must be from 0 to 255, not %d; leave it out if it is not known", ErrInvalid, *e.ExitCode)
	case e.Incarnation != "" && wire.CheckName(e.Incarnation) != nil:
		return fmt.Errorf("%w: the incarnation %w", ErrInvalid, wire.CheckName(e.Incarnation))
	case e.Key != "" && wire.CheckName(e.Key) != nil:
		return fmt.Errorf("%w: the key %w", ErrInvalid, wire.CheckName(e.Key))
	case !isTime(e.StartedAt) || !isTime(e.FinishedAt):
		return fmt.Errorf("%w: the times must be from 1970 to 2199; leave out one that is not known", ErrInvalid)
	case e.Class != "" && (!knownClass || e.Class == report.GuestLost):
		return fmt.Errorf("%w: %.64q is not the class of a cause", ErrInvalid, e.Class)
	default:
		return checkLabels(e.Labels)
	}
}

func checkLabels(labels map[string]string) error {
	if err := report.CheckLabels(labels); err != nil {
		return fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	return nil
}

// End tells how a guest's sandbox ended, which makes its run terminal. The guest's own cause stays, unless it
// is a vaguer account of the same end. A newer run is left alone, and a run that proves to be alive goes on.
// The runs beside it (ID~SUFFIX) end too. End may be repeated, at any replica; changed is false for a repeat.
//
// The error is [ErrUnknownGuest] for a guest that has not reported, and [ErrChanged] for an incarnation that it has not had.
func (r *Receiver) End(ctx context.Context, id string, ending Ending) (changed bool, err error) {
	if err := ending.Check(); err != nil {
		return false, err
	}
	if err := wire.CheckName(id); err != nil {
		return false, fmt.Errorf("%w: the guest's id %w", ErrInvalid, err)
	}
	request := ending.request()
	changed, isLatest, err := r.editor.End(ctx, id, request)
	if err != nil || !isLatest || id != wire.SandboxID(id) {
		return changed, err
	}
	beside, err := r.store.IDsBeside(ctx, id)
	if err != nil {
		return changed, fmt.Errorf("cannot list the runs beside %q: %w", id, err)
	}
	// A key may name one container of several that share the id, and only one process has the exit code and the class.
	request.Unconfirmed = request.Unconfirmed || request.Key != ""
	request.Incarnation, request.Create, request.Class, request.ClassReason = "", false, "", ""
	for _, other := range beside {
		alsoChanged, _, err := r.editor.End(ctx, other, request)
		if err != nil && !errors.Is(err, ErrUnknownGuest) {
			return changed, err
		}
		changed = changed || alsoChanged
	}
	return changed, nil
}

func (e Ending) request() ingest.EndRequest {
	// A runtime gives 1970 for a container that never started.
	known := func(t time.Time) time.Time {
		if t.Unix() <= 0 {
			return time.Time{}
		}
		return t.UTC()
	}
	claim := record.Claim{
		Reason: e.Reason, Key: e.Key, StartedAt: known(e.StartedAt), FinishedAt: known(e.FinishedAt),
		Class: e.Class, ClassReason: record.Label(e.ClassReason), MemoryLimit: max(e.MemoryLimit, 0), Unconfirmed: e.Unconfirmed,
	}
	if e.ExitCode != nil {
		code := *e.ExitCode
		claim.ExitCode = &code
	}
	return ingest.EndRequest{Claim: claim, Incarnation: e.Incarnation, Labels: e.Labels, Create: e.Create}
}
