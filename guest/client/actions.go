package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/clawguest/clawguest/guest/control"
	"github.com/clawguest/clawguest/guest/failures"
	"github.com/clawguest/clawguest/guest/journal"
	"github.com/clawguest/clawguest/guest/recorder"
	"github.com/clawguest/clawguest/internal/cgroup"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/report/outcome"
	"github.com/clawguest/clawguest/wrapper"
)

// orphanStopTimeout is the default of --stop-timeout.
const orphanStopTimeout = 10 * time.Second

// Retry asks the failed session to continue.
func (c *Client) Retry(ctx context.Context) (string, error) {
	answer, err := c.ask(ctx, control.Request{Action: report.ActionRetry})
	return answer.Message, err
}

// Restart returns once the new agent is ready, or has failed.
func (c *Client) Restart(ctx context.Context) (string, error) {
	before := outcome.BaselineOf(c.Status())
	if _, err := c.ask(ctx, control.Request{Action: report.ActionRestart}); err != nil {
		return "", err
	}
	var verdict outcome.Verdict
	awaitOtherThan := func(ctx context.Context, state outcome.State) {
		c.Await(ctx, func(doc report.Document) bool {
			verdict = outcome.Judge(report.ActionRestart, before, doc, false)
			return verdict.State != state
		})
	}
	for verdict.State == outcome.UnderWay {
		awaitOtherThan(ctx, outcome.UnderWay)
		if verdict.State == outcome.OnTrial {
			trial, cancel := context.WithTimeout(ctx, outcome.Trial)
			awaitOtherThan(trial, outcome.OnTrial)
			cancel()
		}
		if err := ctx.Err(); err != nil {
			return "", err
		}
	}
	return verdict.Message, errorOf(verdict)
}

// errorOf returns nil unless a command has failed.
func errorOf(verdict outcome.Verdict) error {
	switch {
	case verdict.State != outcome.Failed:
		return nil
	case verdict.Cause != nil:
		return errors.New(failures.Describe(verdict.Cause))
	default:
		return errors.New(verdict.Message)
	}
}

// Stop returns once the guest has left the folder, and delivers whatever the hub still lacks. Finding
// nothing to stop is no error, so that a teardown can be repeated.
func (c *Client) Stop(ctx context.Context) (message string, err error) {
	answer, err := c.ask(ctx, control.Request{Action: report.ActionStop})
	switch {
	case errors.Is(err, control.ErrNoGuest):
		message, err = c.stopOrphans()
	case err == nil, errors.Is(err, control.ErrHungUp) && (!c.GuestRuns() || c.Status().Terminal):
		// A guest may be gone before its answer is out.
		if !answer.AwaitEnd(ctx) {
			c.Await(ctx, func(report.Document) bool { return !c.GuestRuns() })
		}
		message, err = "stopped", ctx.Err()
	}
	if err == nil && !c.GuestRuns() {
		c.record(control.Record{})
		// While a process is left, any failure to end it still holds, however old.
		if records, _ := wrapper.LoadRecords(c.settings.StateDir); records != nil && records.AnyLives() && !c.GuestRuns() {
			err = errorOf(outcome.Judge(report.ActionStop, outcome.Baseline{}, c.Status(), true))
		}
	}
	return message, err
}

// stopOrphans ends what a dead guest left running, by adopting it for a moment.
func (c *Client) stopOrphans() (string, error) {
	records, err := wrapper.LoadRecords(c.settings.StateDir)
	if err != nil || !records.AnyLives() {
		return "nothing is running", err
	}
	lock, err := journal.TakeRunLock(c.settings.StateDir)
	if err != nil {
		return "", fmt.Errorf("%w; run clawguest stop again", err)
	}
	// The orphans are the last guest's, whatever id this command has.
	options := c.settings.JournalOptions()
	options.ID = ""
	writer, _ := journal.NewRunWriter(lock, options)
	defer writer.Close()
	wrapper.StopAdopted(wrapper.Options{
		Records: records, StopTimeout: orphanStopTimeout, Cgroup: cgroup.Self(),
		Emit: func(r report.Report) { _ = recorder.Record(writer, r) },
	})
	if writer.Err() != nil {
		// The reports are in this writer's memory alone.
		c.deliver(writer)
	}
	return "stopped what an earlier guest left running", nil
}

// Withdraw takes checks out of the status, with their failures, for those that can never pass.
func (c *Client) Withdraw(names []string) error {
	var known []string
	for _, check := range c.Status().Checks {
		known = append(known, check.Name)
	}
	if err := c.Journal.Err(); err != nil {
		return err
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			return fmt.Errorf("the status has no check called %q; its checks are %q", name, known)
		}
	}
	c.record(control.Record{Reports: []report.Report{catalog.Withdrawal(names...)}})
	return nil
}
