package receiver

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/receiver/internal/record"
)

// Sealed is a sealed post-mortem.
type Sealed struct {
	// File is an age file, or nil if there is none. Name is a name for it that says which failure it is of.
	File []byte
	Name string
	// Of is that failure, or nil if its report is not stored. Seq is the seq of that report.
	Of  *report.Failure
	Seq uint64
}

// SealedPostMortem is [Receiver.PostMortem], with what the file is about.
func (r *Receiver) SealedPostMortem(ctx context.Context, id, incarnation string) (Sealed, error) {
	v, err := r.readOne(ctx, id)
	if err != nil {
		return Sealed{}, err
	}
	for _, sandbox := range slices.Backward(v.Sandboxes) {
		if sandbox.SealedSeq == 0 || incarnation != "" && incarnation != sandbox.Name {
			continue
		}
		file, err := r.store.PostMortem(ctx, id, sandbox.Name)
		if err != nil {
			return Sealed{}, err
		}
		reports, err := r.store.Reports(ctx, id, sandbox.Name, sandbox.SealedSeq-1, sandbox.SealedSeq, 1)
		sealed := describeSealed(id, &sandbox, reports)
		sealed.File = file
		return sealed, err
	}
	return Sealed{}, nil
}

// describeSealed finds the failure of a sandbox's post-mortem among its reports.
func describeSealed(id string, sandbox *record.Sandbox, reports []report.Report) Sealed {
	sealed, at, class := Sealed{Seq: sandbox.SealedSeq}, sandbox.SealedAt, report.Class("failure")
	if i := slices.IndexFunc(reports, func(r report.Report) bool { return r.Seq == sealed.Seq && r.Failure != nil }); i >= 0 {
		failure := *reports[i].Failure
		failure.Evidence.PostMortem = nil
		failure.At = cmp.Or(failure.At, reports[i].At)
		sealed.Of, at = &failure, failure.At
		// An unknown class is the guest's own text, which does not belong in a file's name.
		if _, known := failure.Class.Info(); known {
			class = failure.Class
		}
	}
	sealed.Name = fmt.Sprintf("%s-%s-%s-seq%d-postmortem.age", id, at.UTC().Format("20060102T150405Z"), class, sealed.Seq)
	return sealed
}
