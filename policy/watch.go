package policy

import (
	"context"
	"errors"
	"log"
	"path/filepath"
	"slices"
	"time"

	"github.com/clawguest/clawguest/internal/openclawconfig"
	"github.com/clawguest/clawguest/internal/reporting/catalog"
	"github.com/clawguest/clawguest/internal/system/filewatch"
	"github.com/clawguest/clawguest/internal/system/sleep"
	"github.com/clawguest/clawguest/report"
)

// pace holds the watcher's delays.
type pace struct {
	// gather lets a writer finish before the file is read.
	gather time.Duration
	// settle is how long a gateway takes to act on a config that it has read. A mark
	// from before then proves nothing, and a file broken for less was only half written.
	settle time.Duration
	// grace is how long the mark may be missing while a gateway starts or reloads.
	grace time.Duration
	// nudge is the first wait before the config is written again for a gateway that missed it.
	nudge time.Duration
	// calm is how long the policy must stand for the next overwrite to count as a new one.
	calm time.Duration
	// poll is the pause between looks while something is wrong, and idle while nothing is.
	poll, idle time.Duration
}

var defaultPace = pace{
	gather: 100 * time.Millisecond, settle: 3 * time.Second, grace: 45 * time.Second,
	nudge: 15 * time.Second, calm: time.Minute, poll: time.Second, idle: time.Minute,
}

const (
	// maxRepairs is how many overwrites in a row are repaired at once. Each further
	// one waits for calm, then twice that, and so on.
	maxRepairs = 5
	maxNudges  = 3
)

// Watch keeps the policy in force until ctx ends. Start it when the gateway is
// ready; drifted says whether policy_drift is in force already. It emits only changes.
func (p *Policy) Watch(ctx context.Context, drifted bool, emit func(report.Report)) {
	w := &watcher{Policy: p, emit: emit}
	if drifted {
		w.shown = &catalog.Cause{}
	}
	files := filewatch.New()
	defer files.Close()
	for ctx.Err() == nil {
		complete := watchFiles(files, append(w.inputs(), p.file(markFile)))
		interval := p.pace.idle
		if steady := w.look(ctx, time.Now()); !steady || !complete {
			interval = p.pace.poll
		}
		if files.Wait(ctx, interval) {
			sleep.For(ctx, p.pace.gather)
		}
	}
}

type watcher struct {
	*Policy
	emit func(report.Report)
	// shown is the drift in force, or nil.
	shown *catalog.Cause

	included []string
	// seen is the fingerprint of the inputs when they were last read.
	seen string
	// removed and guarded are from the last state and plan.
	removed, guarded bool
	// guardExpected is false while the config has kept the plugin out from the start.
	// That is its owner's choice, and has a warning of its own.
	guardExpected bool
	// brokenSince is set while the config cannot be read or written.
	brokenSince time.Time

	// repairs counts overwrites in a row. While retryAt is set, one is left unrepaired.
	repairs             int
	repairedAt, retryAt time.Time
	// proofDue is when to ask the plugin for a new mark. It is zero once that is done.
	proofDue time.Time
	// unmarkedSince is set while the mark is missing.
	unmarkedSince time.Time
	nudges        int
}

func (w *watcher) inputs() []string {
	return append([]string{w.target.ConfigPath, w.file(stateFile), w.file(settingsFile), filepath.Join(w.pluginDir(), "index.js")}, w.included...)
}

// look reports whether all is well, so that only an event calls for another.
func (w *watcher) look(ctx context.Context, now time.Time) (steady bool) {
	known := w.included
	// A write that failed may work now, with no change to show for it.
	retry := !w.brokenSince.IsZero() || !w.retryAt.IsZero() && now.After(w.retryAt)
	if current := fingerprint(w.inputs()); current != w.seen || retry {
		w.seen = current
		if err := w.locked(ctx, func(s *state) error { return w.reconcile(ctx, s, now) }); err == nil || errors.Is(err, errRaced) {
			w.brokenSince = time.Time{}
		} else if w.brokenSince.IsZero() {
			log.Printf("cannot keep the policy in force: %s", summary(err))
			w.brokenSince = now
		}
	}
	// A newly included file is not watched yet.
	return w.judge(ctx, now) && slices.Equal(w.included, known)
}

// reconcile puts the policy back if it is gone, unless that would be a fight.
func (w *watcher) reconcile(ctx context.Context, s *state, now time.Time) error {
	if w.removed = s.Removed; s.Removed {
		return nil
	}
	plan, err := w.plan(s)
	if err != nil {
		return err
	}
	w.included, w.guarded = plan.after.Included, plan.guarded
	w.guardExpected = w.guardExpected || plan.guarded
	overwritten := len(changes(plan.before.Source, plan.after.Source)) > 0
	if overwritten && !w.mayRepair(now) {
		return nil
	}
	if overwritten || !w.retryAt.IsZero() {
		w.retryAt, w.proofDue, w.nudges = time.Time{}, now.Add(w.pace.settle), 0
		w.show(&catalog.PolicyOverwritten)
	}
	// A file that has the policy is left as its writer made it, comments and all.
	plan.keepText = !overwritten
	result, err := w.carryOut(ctx, plan, s)
	if err != nil {
		return err
	}
	if overwritten {
		w.repairs++
		w.repairedAt = now
	}
	for _, r := range result.Reports {
		if r.Kind != report.KindWarning || !slices.Contains(s.Warnings, *r.Warning) {
			w.emit(r)
		}
	}
	return nil
}

func (w *watcher) mayRepair(now time.Time) bool {
	if !w.retryAt.IsZero() {
		return now.After(w.retryAt)
	}
	if now.Sub(w.repairedAt) > w.pace.calm {
		w.repairs = 0
	}
	if w.repairs < maxRepairs {
		return true
	}
	w.retryAt = now.Add(w.pace.calm << min(w.repairs-maxRepairs, 10))
	return false
}

// judge shows or clears the drift, and reports whether nothing is pending.
func (w *watcher) judge(ctx context.Context, now time.Time) (steady bool) {
	switch {
	case w.removed:
		w.unmarkedSince = time.Time{}
		w.show(nil)
		return true
	case !w.brokenSince.IsZero():
		if now.Sub(w.brokenSince) >= w.pace.settle {
			w.proofDue = now
			w.show(&catalog.PolicyUnrestorable)
		}
	case !w.retryAt.IsZero():
		w.show(&catalog.PolicyContested)
	case now.Before(w.proofDue):
	case !w.proofDue.IsZero():
		// A gateway that saw only the repaired file reloads nothing, so ask the plugin that it has.
		w.forgetMark()
		w.proofDue, w.unmarkedSince = time.Time{}, now
	case w.marked() || !w.guardExpected:
		w.unmarkedSince, w.nudges = time.Time{}, 0
		w.show(nil)
		return true
	default:
		w.awaitMark(ctx, now)
	}
	return false
}

func (w *watcher) awaitMark(ctx context.Context, now time.Time) {
	if w.unmarkedSince.IsZero() {
		w.unmarkedSince = now
	}
	missing := now.Sub(w.unmarkedSince)
	switch {
	case missing >= w.pace.grace:
		w.show(&catalog.PolicyNotLoaded)
	case now.Sub(w.repairedAt) < w.pace.calm:
		// The gateway was slow, and is only now acting on the overwritten file.
		w.show(&catalog.PolicyOverwritten)
	}
	if w.shown != nil && w.guarded && w.nudges < maxNudges && missing >= w.pace.nudge<<w.nudges {
		w.nudges++
		w.nudge(ctx)
	}
}

// nudge writes the config again as it is. A gateway misses a write that lands while it restarts.
func (w *watcher) nudge(ctx context.Context) {
	err := w.locked(ctx, func(*state) error {
		config, err := openclawconfig.Load(w.target.ConfigPath, w.target.Getenv)
		if err != nil {
			return unreadable(err)
		}
		return rewrite(config, config.Text, "")
	})
	if err != nil {
		log.Printf("cannot make the gateway reload its config: %s", summary(err))
	}
}

func (w *watcher) show(drift *catalog.Cause) {
	switch {
	case drift == w.shown:
	case drift == nil:
		w.emit(catalog.Recovered(report.PolicyDrift, ""))
	case drift == &catalog.PolicyContested:
		w.emit(drift.Raise(catalog.Facts{Evidence: report.Evidence{Count: int64(w.repairs + 1)}}))
	default:
		w.emit(drift.Raise(catalog.Facts{}))
	}
	w.shown = drift
}
