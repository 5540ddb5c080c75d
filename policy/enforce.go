package policy

import (
	"context"
	"errors"
	"log"
	"slices"

	"github.com/clawguest/clawguest/internal/userfile"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
)

// withdrawEverywhere takes the policy out of every config that has had it, and out of the copy if there is one.
func (p *Policy) withdrawEverywhere(s *state) (all Result, err error) {
	paths := append([]string{p.ownPath(s)}, s.Configs...)
	if s.Copy != nil {
		paths = append(paths, s.Copy.Path)
	}
	for _, path := range paths {
		result, err := p.withdraw(path, s)
		if err != nil {
			return Result{}, err
		}
		all.Changed, all.Changes = all.Changed || result.Changed, append(all.Changes, result.Changes...)
	}
	// A gateway that runs on the copy still needs it.
	if !p.hasMarker() {
		err = p.dropCopy(s)
	}
	return all, err
}

// enforce makes every file match s. If the config cannot be written, the policy goes into a copy.
func (p *Policy) enforce(ctx context.Context, s *state) (Result, error) {
	attempt := func() (Result, error) {
		plan, err := p.plan(s)
		if err != nil {
			return Result{}, err
		}
		return p.execute(ctx, plan, s)
	}
	result, err := retryIfRaced(attempt)
	if _, refused := errors.AsType[configWriteError](err); refused && !errors.Is(err, userfile.ErrChanged) {
		log.Printf("the policy goes into a copy of the config: %v", err)
		s.Copy = p.newCopy(p.target.ConfigPath)
		return attempt()
	}
	return result, err
}

// configWriteError is a failure to write the owner's config, as opposed to a file of our own.
type configWriteError struct{ error }

func (e configWriteError) Unwrap() error { return e.error }

// execute writes the files of a plan. The config comes after the plugin, since a gateway may reload it at once.
func (p *Policy) execute(ctx context.Context, plan *plan, s *state) (Result, error) {
	result := plan.result(s.Warnings)
	if s.NoteDir != plan.noteDir {
		p.removeWorkspaceNote(ctx, s.NoteDir)
	}
	next := *s
	next.Edits, next.Warnings, next.NoteDir, next.Copy = plan.edits, plan.warnings, plan.noteDir, plan.copy
	next.Written = digestOutsidePlugins(plan.after.Source)
	if own := p.ownPath(s); !slices.Contains(s.Configs, own) {
		next.Configs = append(slices.Clip(s.Configs), own)
	}
	next.Browser = result.Tools.Browser && (s.Sandbox.LocalBrowser || result.Tools.RemoteBrowser)
	if err := p.installPlugin(); err != nil {
		return Result{}, err
	}
	// If the same policy is already in place, a full disk leaves the note stale but must not prevent a start.
	essential := result.Changed || s.changedChoices
	err := p.writeNote(ctx, &next)
	if err != nil && essential {
		return Result{}, err
	} else if err != nil {
		log.Print(err)
	}
	if result.Changed && plan.copy != nil {
		if err := p.writeCopy(plan, s); err != nil {
			return Result{}, err
		}
	} else if result.Changed {
		result.Backup, err = p.writeConfig(plan)
		if err != nil {
			return Result{}, configWriteError{err}
		}
	}
	if err := p.saveState(&next); err != nil && essential {
		return Result{}, err
	} else if err != nil {
		log.Print(err)
	}
	return result, nil
}

func warningReports(before, after []report.Note) []report.Report {
	var reports []report.Report
	for _, old := range before {
		if !slices.ContainsFunc(after, func(n report.Note) bool { return n.Code == old.Code && n.Subject == old.Subject }) {
			reports = append(reports, catalog.Warning{Code: old.Code}.Clear(old.Subject))
		}
	}
	for _, note := range after {
		reports = append(reports, report.Report{Kind: report.KindWarning, Warning: &note})
	}
	return reports
}
