package receiver

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"time"

	"github.com/clawguest/clawguest/internal/capped"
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
	// CommandDone has had its effect: the agent is ready again, or has stopped, or has been asked to continue.
	CommandDone CommandState = "done"
	// CommandFailed was refused by the guest, or did not have its effect.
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
	// Message says how far it has got, mostly in the guest's own words.
	Message  string    `json:"message,omitempty"`
	IssuedAt time.Time `json:"issued_at"`
	// Accepted means that the guest has begun to carry it out.
	Accepted bool `json:"accepted,omitempty"`
	// Run names the one `clawguest run` process that may be given the command. That process
	// ignores an id that it has seen, so the command can be repeated and still run once.
	Run string `json:"run,omitempty"`
}

// Request asks for a command. Only Action is required.
type Request struct {
	Action report.Action `json:"action"`
	// ID names the command. If the guest has had one of that name, the request is a repeat, and gets that one.
	ID string `json:"id"`
	// Incarnation and Run are those that the caller means. If either has been replaced, the error is [ErrChanged].
	Incarnation string `json:"incarnation"`
	Run         string `json:"run"`
}

// Check returns [ErrInvalid] for a request that no guest could be given.
func (q Request) Check() error {
	if q.Action != report.ActionRetry && q.Action != report.ActionRestart && q.Action != report.ActionStop {
		return fmt.Errorf("%w: the action must be retry, restart or stop, not %q", ErrInvalid, q.Action)
	}
	if err := wire.CheckName(q.ID); err != nil && q.ID != "" {
		return fmt.Errorf("%w: the command's id %w", ErrInvalid, err)
	}
	return nil
}

// command is a [Command] as it is stored.
type command struct {
	Command
	DeliverBy time.Time `json:"deliver_by"`
	AnswerBy  time.Time `json:"answer_by"`
	// Incarnation and Before say where it was handed over, and how things stood there.
	Incarnation string   `json:"incarnation,omitempty"`
	Before      baseline `json:"before,omitzero"`
	// RunIsOver means that a later run has begun, whose reports say nothing of this command.
	RunIsOver bool `json:"run_is_over,omitempty"`
}

// maxCommands is how many of a guest's commands are kept.
const maxCommands = 32

// asOf applies the deadlines, which need no write to take effect. runner is the guest's present one.
func (c command) asOf(now time.Time, runner string) Command {
	switch isOver := c.RunIsOver || c.Run != runner && runner != ""; {
	case c.State == CommandPending && (isOver || !now.Before(c.DeliverBy)):
		c.State = CommandExpired
	case c.State == CommandDelivered && (isOver || !now.Before(c.AnswerBy)):
		c.State = CommandUnanswered
	}
	return c.Command
}

func (c Command) open() bool { return c.State == CommandPending || c.State == CommandDelivered }

// deadline is when an open command will lapse.
func (c command) deadline() time.Time {
	if c.State == CommandPending {
		return c.DeliverBy
	}
	return c.AnswerBy
}

// awaitsHandOver reports whether a runner's receipts should carry the command.
func (c command) awaitsHandOver(runner string, now time.Time) bool {
	return c.Run == runner && c.open() && !c.Accepted && !c.RunIsOver && now.Before(c.DeliverBy)
}

// CanHear says whether a guest can be given a command now, and if not, why.
func (r *Receiver) CanHear(id string) (ok bool, why string) {
	s, err := r.readOne(context.Background(), id)
	if err != nil {
		return false, err.Error()
	}
	why = s.whyNotConnected()
	return why == "", why
}

func (s reading) whyNotConnected() string {
	switch doc := s.status(); {
	case hasExited(s.essential):
		return "clawguest run has exited"
	case s.heard && s.Runner != "":
		return ""
	case doc.Run == nil:
		return "clawguest run has not been started in this sandbox"
	case doc.Status == report.StatusOffline:
		return "the guest is offline"
	default:
		return "the guest is not connected"
	}
}

// Issue is [Receiver.Ask] for an action alone.
func (r *Receiver) Issue(ctx context.Context, id string, action report.Action) (Command, error) {
	return r.Ask(ctx, id, Request{Action: action})
}

// Ask asks a guest to retry, restart or stop, and returns once the request is on disk. While
// the same action is still under way it returns that command, so a double click does no harm.
func (r *Receiver) Ask(ctx context.Context, id string, request Request) (issued Command, err error) {
	if err := cmp.Or(request.Check(), ctx.Err(), r.follow(ctx)); err != nil {
		return Command{}, err
	}
	err = r.updateKnown(ctx, id, func(e *edit) (err error) {
		issued, err = e.issue(request)
		return err
	})
	return issued, err
}

func (e *edit) issue(request Request) (Command, error) {
	rec, options := e.next, &e.r.options
	if i := slices.IndexFunc(rec.Commands, func(c command) bool { return c.ID == request.ID }); i >= 0 {
		if c := rec.Commands[i]; c.Action != request.Action {
			return Command{}, fmt.Errorf("%w: that id belongs to a %s", ErrInvalid, c.Action)
		}
		return rec.Commands[i].asOf(e.now, rec.Runner), nil
	}
	switch why := e.before.whyNotConnected(); {
	case request.Incarnation != "" && request.Incarnation != rec.holder().Name:
		return Command{}, fmt.Errorf("%w: its sandbox has been replaced; check its status before sending a command", ErrChanged)
	case why != "":
		return Command{}, fmt.Errorf("%w: %s", ErrCannotHear, why)
	case request.Run != "" && request.Run != rec.Runner:
		return Command{}, fmt.Errorf("%w: a new run has begun; check its status before sending a command", ErrChanged)
	}
	doc := e.status()
	for _, c := range rec.Commands {
		if c.Action == request.Action && c.Run == rec.Runner && (c.asOf(e.now, rec.Runner).open() || c.isStillRetrying(doc, e.now)) {
			return c.Command, nil
		}
	}
	c := command{
		Command:   Command{ID: cmp.Or(request.ID, rand.Text()), Action: request.Action, State: CommandPending, IssuedAt: e.now, Run: rec.Runner},
		DeliverBy: e.now.Add(options.CommandTTL), AnswerBy: e.now.Add(options.OutcomeWait),
	}
	rec.Commands, e.wanted = capped.Append(rec.Commands, c, maxCommands), rec.Runner
	e.logCommand(c)
	return c.Command, nil
}

func (e *edit) logCommand(c command) {
	e.afterwards = append(e.afterwards, func() {
		e.r.options.Logger.Info("command", "guest", e.next.id, "id", c.ID, "action", c.Action, "state", c.State)
	})
}

// requestHeartbeat asks a runner for one, whose receipt carries its commands. The caller holds Receiver.mu.
func (g *guest) requestHeartbeat(runner string) {
	g.wantedFrom = runner
	g.heartbeatWanted.fire()
}

// Commands lists a guest's latest commands, the newest first.
func (r *Receiver) Commands(id string) []Command {
	s, err := r.readOne(context.Background(), id)
	if r.logRead(err); err != nil {
		return nil
	}
	return s.commands()
}

func (s reading) commands() []Command {
	// A command that is being handed over at its deadline must not show as expired meanwhile.
	now := cmp.Or(s.editedAt, s.now)
	list := make([]Command, 0, len(s.Commands))
	for _, c := range slices.Backward(s.Commands) {
		list = append(list, c.asOf(now, s.Runner))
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
		g := r.guests[id]
		if g != nil && runner != "" && g.wantedFrom == runner {
			g.wantedFrom = ""
			r.mu.Unlock()
			return nil
		}
		wanted := r.feed.absentSignal(id)
		if g != nil {
			wanted = &g.heartbeatWanted
		}
		next := wanted.next()
		r.mu.Unlock()

		select {
		case <-next:
		case <-ctx.Done():
		case <-r.life.Done():
			return ErrClosed
		}
	}
}
