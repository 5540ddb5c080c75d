package receiver

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/wire"
)

// CommandState is how far a command has got.
type CommandState string

// The states of a command.
const (
	// CommandPending has not been handed to the guest yet.
	CommandPending CommandState = "pending"
	// CommandDelivered has been handed over, and has no outcome yet.
	CommandDelivered CommandState = "delivered"
	// CommandDone was carried out.
	CommandDone CommandState = "done"
	// CommandFailed was refused by the guest, or could not be carried out.
	CommandFailed CommandState = "failed"
	// CommandExpired was not handed over in time. It never ran and never will.
	CommandExpired CommandState = "expired"
	// CommandUnanswered was handed over, and may have run. A late outcome still counts.
	CommandUnanswered CommandState = "unanswered"
)

// Command is an action that an operator asked of a guest.
type Command struct {
	ID     string        `json:"id"`
	Action report.Action `json:"action"`
	State  CommandState  `json:"state"`
	// Message is the guest's own word on the outcome.
	Message  string    `json:"message,omitempty"`
	IssuedAt time.Time `json:"issued_at"`

	// runner is the one process that may be given the command. That process ignores
	// an id that it has seen, so the command can be repeated and still run once.
	runner              string
	deliverBy, answerBy time.Time
}

// maxCommands is how many of a guest's commands are kept.
const maxCommands = 32

// asOf applies the deadlines, which need no write to take effect.
func (c Command) asOf(now time.Time) Command {
	switch {
	case c.State == CommandPending && !now.Before(c.deliverBy):
		c.State = CommandExpired
	case c.State == CommandDelivered && !now.Before(c.answerBy):
		c.State = CommandUnanswered
	}
	return c
}

func (c Command) open() bool { return c.State == CommandPending || c.State == CommandDelivered }

// CanHear says whether a guest can be given a command now, and if not, why.
func (r *Receiver) CanHear(id string) (ok bool, why string) {
	why, known := view(r, id, func(g *guest) string { return g.whyNotConnected(r.now()) })
	if !known {
		return false, ErrUnknownGuest.Error()
	}
	return why == "", why
}

func (g *guest) whyNotConnected(now time.Time) string {
	switch doc := g.document(now); {
	case slices.ContainsFunc(g.essential, func(r report.Report) bool { return r.Kind == report.KindRunEnded }):
		return "clawguest run has exited"
	case now.Before(g.heardUntil):
		return ""
	case doc.Run == nil:
		return "clawguest run has not been started in this sandbox"
	case doc.Status == report.StatusOffline:
		return "the guest is offline"
	default:
		return "the guest is not connected"
	}
}

// Issue asks a guest to retry, restart or stop, and returns once the request is on
// disk. While the same action is still pending or delivered it returns that
// command, so a double click does no harm.
func (r *Receiver) Issue(ctx context.Context, id string, action report.Action) (Command, error) {
	if action != report.ActionRetry && action != report.ActionRestart && action != report.ActionStop {
		return Command{}, fmt.Errorf("%w: the action %q is not retry, restart or stop", ErrInvalid, action)
	}
	g, ok := view(r, id, func(g *guest) *guest { return g })
	if !ok {
		return Command{}, ErrUnknownGuest
	}
	g.writing.Lock()
	defer g.writing.Unlock()
	if err := ctx.Err(); err != nil {
		return Command{}, err
	}

	r.mu.Lock()
	now := r.now()
	why, runner := g.whyNotConnected(now), g.runner
	r.mu.Unlock()
	if why != "" {
		return Command{}, fmt.Errorf("%w: %s", ErrCannotHear, why)
	}
	for _, c := range g.commands {
		if c.Action == action && c.runner == runner && c.asOf(now).open() {
			return c, nil
		}
	}
	command := Command{
		ID: rand.Text(), Action: action, State: CommandPending, IssuedAt: now.UTC(),
		runner: runner, deliverBy: now.Add(r.options.CommandTTL), answerBy: now.Add(r.options.OutcomeWait),
	}
	if err := r.store.write(addCommand(id, command)...); err != nil {
		return Command{}, fmt.Errorf("cannot record the command: %w", err)
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	g.commands = append(g.commands[max(0, len(g.commands)+1-maxCommands):], command)
	g.requestHeartbeat(runner)
	r.publish(g, r.now())
	return command, nil
}

// requestHeartbeat asks a runner for one, whose receipt carries its commands. The caller holds Receiver.mu.
func (g *guest) requestHeartbeat(runner string) {
	g.wantedFrom = runner
	g.heartbeatWanted.fire()
}

// Commands lists a guest's latest commands, the newest first.
func (r *Receiver) Commands(id string) []Command {
	g, ok := view(r, id, func(g *guest) *guest { return g })
	if !ok {
		return nil
	}
	// Waiting out a write keeps a command that is being handed over from showing as expired.
	g.writing.Lock()
	defer g.writing.Unlock()
	list, now := make([]Command, 0, len(g.commands)), time.Now()
	for _, c := range slices.Backward(g.commands) {
		list = append(list, c.asOf(now))
	}
	return list
}

// AwaitCommand is for transports. It returns nil when the guest's runner should be
// told to send a heartbeat, as when a command is waiting, and otherwise ctx's error or [ErrClosed].
func (r *Receiver) AwaitCommand(ctx context.Context, id, runner string) error {
	for {
		if err := ctx.Err(); err != nil {
			return err
		}
		r.mu.Lock()
		g, ok := r.known(id)
		if ok && runner != "" && g.wantedFrom == runner {
			g.wantedFrom = ""
			r.mu.Unlock()
			return nil
		}
		wake := &r.changed
		if ok {
			wake = &g.heartbeatWanted
		}
		next := wake.next()
		r.mu.Unlock()

		select {
		case <-next:
		case <-ctx.Done():
		case <-r.closing:
			return ErrClosed
		}
	}
}

// recordOutcome notes a guest's answer, if it is the first to a command that it was given.
func (p *plan) recordOutcome(outcome report.CommandOutcome) {
	for i, c := range p.commands {
		if c.ID == outcome.ID && c.State == CommandDelivered {
			c.State, c.Message = CommandFailed, outcome.Message
			if outcome.Done {
				c.State = CommandDone
			}
			p.updateCommand(i, c)
		}
	}
}

// handOver puts a runner's commands in the receipt. They are marked on disk before
// it leaves, so that "expired" always means that a command never ran.
func (p *plan) handOver(runner string) {
	for i, c := range p.commands {
		if c.runner != runner || !c.open() || !p.now.Before(c.deliverBy) {
			continue
		}
		if c.State == CommandPending {
			c.State = CommandDelivered
			p.updateCommand(i, c)
		}
		p.receipt.Commands = append(p.receipt.Commands, &wire.Command{Id: c.ID, Action: string(c.Action)})
	}
}

func (p *plan) updateCommand(index int, c Command) {
	p.commands[index] = c
	p.writes = append(p.writes, saveCommandState(p.guest.id, c))
}
