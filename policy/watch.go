package policy

import (
	"context"
	"errors"
	"log"
	"path/filepath"
	"slices"
	"time"

	"github.com/clawguest/clawguest/internal/filewatch"
	"github.com/clawguest/clawguest/internal/openclawconfig"
	"github.com/clawguest/clawguest/internal/sleep"
	"github.com/clawguest/clawguest/internal/userfile"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
)

// timings holds the watcher's delays.
type timings struct {
	// debounce is the delay after an event, which lets a writer finish before the file is read.
	debounce time.Duration
	// reload is how long a gateway takes to act on a config that it has read. A marker
	// from before then proves nothing, and a file broken for less was only half written.
	reload time.Duration
	// markerTimeout is how long the marker may be missing while a gateway starts or reloads.
	markerTimeout time.Duration
	// firstRewrite is the first delay before the config is written again for a gateway that missed it.
	firstRewrite time.Duration
	// quietPeriod is the time without an overwrite after which the count of repairs resets.
	quietPeriod time.Duration
	// poll is the interval between checks while something is wrong, and idlePoll while nothing is.
	poll, idlePoll time.Duration
}

var defaultTimings = timings{
	debounce: 100 * time.Millisecond, reload: 3 * time.Second, markerTimeout: 45 * time.Second,
	firstRewrite: 15 * time.Second, quietPeriod: time.Minute, poll: time.Second, idlePoll: time.Minute,
}

const (
	// maxRepairs is how many overwrites in a row are repaired at once. Each further
	// one waits for quietPeriod, then twice that, and so on.
	maxRepairs  = 5
	maxRewrites = 3
)

// Watch restores the policy whenever it is overwritten, until ctx ends. Start it when the gateway is
// ready; drifted says whether policy_drift is active already. It emits only changes.
func (p *Policy) Watch(ctx context.Context, drifted bool, emit func(report.Report)) {
	w := &watcher{Policy: p, emit: emit}
	if drifted {
		w.reported = &catalog.Cause{}
	}
	files := filewatch.New()
	defer files.Close()
	for ctx.Err() == nil {
		complete := watchFiles(files, append(w.inputs(), p.file(markerFile)))
		interval := p.timings.idlePoll
		stable := w.check(ctx, time.Now())
		if !stable || !complete {
			interval = p.timings.poll
		}
		if files.Wait(ctx, interval) {
			sleep.For(ctx, p.timings.debounce)
		}
	}
}

type watcher struct {
	*Policy
	emit func(report.Report)
	// reported is the active drift, or nil.
	reported *catalog.Cause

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
	// markerResetAt is when to delete the marker, so that a loaded plugin makes a new one.
	// It is zero once that is done.
	markerResetAt time.Time
	// markerMissingSince is set while the marker is missing.
	markerMissingSince time.Time
	rewrites           int
}

func (w *watcher) inputs() []string {
	return append([]string{w.target.ConfigPath, w.file(stateFile), w.file(settingsFile), filepath.Join(w.pluginDir(), "index.js")}, w.included...)
}

// check repairs the policy if its files have changed, and reports drift. It returns true
// if all is well, so that no further check is needed until an event comes.
func (w *watcher) check(ctx context.Context, now time.Time) (stable bool) {
	known := w.included
	// A failed write is tried again even if no file has changed.
	retry := !w.brokenSince.IsZero() || !w.retryAt.IsZero() && now.After(w.retryAt)
	if current := fingerprint(w.inputs()); current != w.seen || retry {
		w.seen = current
		err := w.locked(ctx, func(s *state) error { return w.reconcile(ctx, s, now) })
		if err == nil || errors.Is(err, userfile.ErrChanged) {
			w.brokenSince = time.Time{}
		} else if w.brokenSince.IsZero() {
			log.Printf("cannot restore the policy: %v", err)
			w.brokenSince = now
		}
	}
	// A newly included file is not watched yet.
	return w.updateDrift(ctx, now) && slices.Equal(w.included, known)
}

// reconcile restores the policy if it was overwritten, unless mayRepair says to back off.
func (w *watcher) reconcile(ctx context.Context, s *state, now time.Time) error {
	w.removed = s.Removed
	if s.Removed {
		return nil
	}
	plan, err := w.plan(s)
	if err != nil {
		return err
	}
	w.included, w.guarded = plan.watched, plan.guarded
	w.guardExpected = w.guardExpected || plan.guarded
	// A copy that follows a change in the original has not drifted.
	overwritten := len(changes(plan.before.Source, plan.after.Source)) > 0 && !plan.recopy
	if overwritten && !w.mayRepair(now) {
		return nil
	}
	if overwritten || !w.retryAt.IsZero() {
		w.retryAt, w.markerResetAt, w.rewrites = time.Time{}, now.Add(w.timings.reload), 0
		w.setDrift(&catalog.PolicyOverwritten)
	}
	// A file that has the policy is left as its writer made it, comments and all.
	plan.keepText = !overwritten && !plan.recopy
	result, err := w.execute(ctx, plan, s)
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

// mayRepair reports whether to repair an overwrite now. After maxRepairs in a row it backs
// off exponentially, since another program is evidently managing the config.
func (w *watcher) mayRepair(now time.Time) bool {
	if !w.retryAt.IsZero() {
		return now.After(w.retryAt)
	}
	if now.Sub(w.repairedAt) > w.timings.quietPeriod {
		w.repairs = 0
	}
	if w.repairs < maxRepairs {
		return true
	}
	w.retryAt = now.Add(w.timings.quietPeriod << min(w.repairs-maxRepairs, 10))
	return false
}

// updateDrift raises or clears policy_drift, and returns true if nothing is pending.
func (w *watcher) updateDrift(ctx context.Context, now time.Time) (stable bool) {
	switch {
	case w.removed:
		w.markerMissingSince = time.Time{}
		w.setDrift(nil)
		return true
	case !w.brokenSince.IsZero():
		if now.Sub(w.brokenSince) >= w.timings.reload {
			w.markerResetAt = now
			w.setDrift(&catalog.PolicyUnrestorable)
		}
	case !w.retryAt.IsZero():
		w.setDrift(&catalog.PolicyContested)
	case now.Before(w.markerResetAt):
	case !w.markerResetAt.IsZero():
		// A gateway that saw only the repaired file reloads nothing, so have its plugin make a new marker.
		w.removeMarker()
		w.markerResetAt, w.markerMissingSince = time.Time{}, now
	case w.hasMarker() || !w.guardExpected:
		w.markerMissingSince, w.rewrites = time.Time{}, 0
		w.setDrift(nil)
		return true
	default:
		w.awaitMarker(ctx, now)
	}
	return false
}

// awaitMarker raises the drift once the marker has been missing for too long, and prompts a reload.
func (w *watcher) awaitMarker(ctx context.Context, now time.Time) {
	if w.markerMissingSince.IsZero() {
		w.markerMissingSince = now
	}
	missing := now.Sub(w.markerMissingSince)
	switch {
	case missing >= w.timings.markerTimeout:
		w.setDrift(&catalog.PolicyNotLoaded)
	case now.Sub(w.repairedAt) < w.timings.quietPeriod:
		// The gateway was slow, and is only now acting on the overwritten file.
		w.setDrift(&catalog.PolicyOverwritten)
	}
	if w.reported != nil && w.guarded && w.rewrites < maxRewrites && missing >= w.timings.firstRewrite<<w.rewrites {
		w.rewrites++
		w.promptReload(ctx)
	}
}

// promptReload writes the config again unchanged, since a gateway misses a write that lands while it restarts.
func (w *watcher) promptReload(ctx context.Context) {
	err := w.locked(ctx, func(s *state) error {
		path := w.target.ConfigPath
		if s.Copy != nil {
			path = s.Copy.Path
		}
		config, err := openclawconfig.Load(path, w.target.Getenv)
		if err != nil {
			return unreadable(err)
		}
		return w.rewrite(config, config.Text, "")
	})
	if err != nil {
		log.Printf("cannot make the gateway reload its config: %v", err)
	}
}

// setDrift emits a report if drift, which is nil for none, differs from the active one.
func (w *watcher) setDrift(drift *catalog.Cause) {
	switch {
	case drift == w.reported:
	case drift == nil:
		w.emit(catalog.Recovered(report.PolicyDrift, ""))
	case drift == &catalog.PolicyContested:
		w.emit(drift.Raise(catalog.Facts{Evidence: report.Evidence{Count: int64(w.repairs + 1)}}))
	default:
		w.emit(drift.Raise(catalog.Facts{}))
	}
	w.reported = drift
}
