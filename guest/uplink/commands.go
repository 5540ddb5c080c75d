package uplink

import (
	"context"
	"fmt"
	"slices"

	"github.com/clawguest/clawguest/internal/capped"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/report/wire"
)

// rememberedCommands is well above the 32 that a receiver keeps, and so can repeat.
const rememberedCommands = 128

// command is one that this process has taken.
type command struct {
	id     string
	action report.Action
	// done is closed once the outcome is in the source.
	done chan struct{}
}

// startCommands starts those not seen before. They run side by side, so that a
// stop never waits behind a retry.
func (u *Uplink) startCommands(ctx context.Context, messages []*wire.Command) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, message := range messages[:min(len(messages), rememberedCommands)] {
		seen := slices.ContainsFunc(u.commands, func(c *command) bool { return c.id == message.Id })
		if seen || wire.CheckName(message.Id) != nil || wire.CheckName(message.Action) != nil {
			continue
		}
		c := &command{id: message.Id, action: report.Action(message.Action), done: make(chan struct{})}
		u.commands = capped.Append(u.commands, c, rememberedCommands)
		go u.execute(ctx, c)
	}
}

func (u *Uplink) execute(ctx context.Context, c *command) {
	defer close(c.done)
	outcome := report.CommandOutcome{ID: c.id, Action: c.action, Message: catalog.HubUnknownCommand.Fill(catalog.Facts{})}
	known := c.action == report.ActionRetry || c.action == report.ActionRestart || c.action == report.ActionStop
	if known {
		outcome.Done, outcome.Message = u.runner.Execute(ctx, c.action)
	}
	u.emit(report.Report{Kind: report.KindCommand, Command: &outcome})
}

// awaitCommands waits for the outcomes that an exit would lose: that of a stop, and
// all of them once Run is over.
func (u *Uplink) awaitCommands(ctx context.Context) error {
	over := u.running() == nil
	u.mu.Lock()
	commands := slices.Clone(u.commands)
	u.mu.Unlock()
	for _, c := range commands {
		if !over && c.action != report.ActionStop {
			continue
		}
		select {
		case <-c.done:
		case <-ctx.Done():
			return fmt.Errorf("cannot report the outcome of %s, which is still under way: %w", c.action, ctx.Err())
		}
	}
	return nil
}
