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
	before, asked := c.Status().Processes, time.Now()
	if _, err := c.ask(ctx, control.Request{Action: report.ActionRestart}); err != nil {
		return "", err
	}
	doc := c.Await(ctx, func(doc report.Document) bool {
		replaced := len(doc.Processes) > 0 && (len(before) == 0 || doc.Processes[0].Restarts > before[0].Restarts)
		// The last agent's start_timeout stays active until the new one is ready.
		timedOut := failures.Find(doc, func(f report.Failure) bool { return f.Class == report.StartTimeout && f.At.After(asked) }) != nil
		return doc.Terminal || replaced && (doc.Ready() || timedOut)
	})
	if failure := agentFinding(doc).Failure; failure != nil {
		return "", errors.New(failures.Describe(failure))
	}
	return "the agent has restarted, and is ready", nil
}

// Stop returns once the guest has left the folder, and delivers whatever the hub still lacks. Finding
// nothing to stop is no error, so that a teardown can be repeated.
func (c *Client) Stop(ctx context.Context) (outcome string, err error) {
	answer, err := c.ask(ctx, control.Request{Action: report.ActionStop})
	switch {
	case errors.Is(err, control.ErrNoGuest):
		outcome, err = c.stopOrphans()
	case err == nil, errors.Is(err, control.ErrHungUp) && (!c.GuestRuns() || c.Status().Terminal):
		// A guest may be gone before its answer is out.
		if !answer.AwaitEnd(ctx) {
			c.Await(ctx, func(report.Document) bool { return !c.GuestRuns() })
		}
		outcome, err = "stopped", ctx.Err()
	}
	if err == nil && !c.GuestRuns() {
		c.record(control.Record{})
		if records, _ := wrapper.LoadRecords(c.settings.StateDir); records != nil && records.AnyLives() && !c.GuestRuns() {
			if failure := failures.OfAgent(c.Status()); failure != nil {
				return "", errors.New(failures.Describe(failure))
			}
		}
	}
	return outcome, err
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
