package elasticclaw

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/clawguest/clawguest/internal/retry"
	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/report/receiver"
)

const (
	// quiet is how long nothing must run before a prompt. A bridge reconnects to its gateway every 5 s.
	quiet = 7 * time.Second
	// blindQuiet is the same where no guest says whether the gateway will resume the turn.
	blindQuiet = 30 * time.Second
	// startLimit is how long a continuation may take to start a turn.
	startLimit = 3 * time.Minute
	// stuckLimit is how long an answer may be owed with nothing running. It outlasts the
	// hub's keep-alive, which brings a dead guest back.
	stuckLimit = 6 * time.Minute
	// sameMoment allows for a turn's end being heard of just before the death that caused it.
	sameMoment = 3 * time.Second
)

// glimpse is what one look keeps for the next.
type glimpse struct {
	agent, bridge int
	// awaited says that a turn was running for the hub, and awaitedUntil is when that was last so.
	awaited      bool
	awaitedUntil time.Time
}

// obstacle says why the hub cannot pass a prompt on now, and is empty if it can.
func (c Claw) obstacle() string {
	switch {
	case !c.listening():
		return "the claw takes no prompts"
	case !c.Connected:
		return "the bridge is not connected"
	case c.Busy:
		return "a turn is running"
	default:
		return ""
	}
}

// trackDebt notes that an answer is owed, and that it no longer is. Only a continuation
// settles it. The hub delivers its queue in order, so a message that waited out the restart
// goes first, and its turn clears the interruption without giving the lost answer.
func (w *worker) trackDebt() {
	cutOff, bridge := w.turnCutOff()
	interruption := inForce(w.doc, report.TurnInterrupted)
	key := retry.Key(w.doc, interruption)
	switch {
	case w.doc.Status == report.StatusOffline:
	case key != "" && key != w.Interruption:
		// A continuation that is cut short has failed, unless an operator did that.
		if w.Interruption = key; !w.Owed.Prompted || w.Owed.Inferred || interruption.Reason == catalog.TurnRestarted.Reason {
			w.Owed = debt{Key: key, Overtaken: w.Owed.Overtaken}
		}
	case w.Owed.Key == "" && cutOff:
		w.Owed = debt{Key: fmt.Sprint(w.Incarnation, " reply ", w.now.UnixNano()), Inferred: true, Bridge: bridge}
	case key != "" || w.Owed.Inferred:
	// A new run starts without conditions, and raises the interruption again before its agent is ready.
	case w.doc.Ready() && w.Owed.unasked():
		w.Owed.Overtaken = true
	case w.doc.Ready() || w.doc.Terminal:
		w.Owed = debt{}
	}
	if w.lasted("prompted since", w.Owed.unasked() && w.doc.Ready() && w.claw.Connected && w.claw.Busy) >= sameMoment {
		w.Owed.Overtaken = true
	}
	w.Owed.Ran = w.Owed.Ran || w.Owed.Prompted && w.doc.Turn != nil
	switch {
	case !w.Owed.unasked():
		w.request = ""
	case !w.Owed.Inferred:
		// An operator's retry has the same key, so only one of the two is sent.
		w.Owed.Failed = cmp.Or(retry.Key(w.doc, retry.FailedTurn(w.doc)), w.Owed.Failed)
		if w.request == "" && !w.Owed.Overtaken {
			w.request = unstored(interruption, w.claw)
		}
	}
}

// unasked reports whether an answer is owed, and its continuation has yet to be sent.
func (d debt) unasked() bool { return d.Key != "" && !d.Prompted }

// turnCutOff reports whether the bridge or the agent has just gone in a turn that the hub awaited, and
// whether it was the bridge alone. A guest reports only the agent, and only if it is new enough and sees the turns.
func (w *worker) turnCutOff() (cutOff, bridge bool) {
	was, now := w.last, glimpse{awaitedUntil: w.last.awaitedUntil}
	for _, p := range w.doc.Processes {
		switch {
		case p.State != report.ProcessRunning:
		case p.Name == report.Agent:
			now.agent = p.PID
		case strings.Contains(p.Name, "bridge"):
			now.bridge = p.PID
		}
	}
	blind := slices.ContainsFunc(w.doc.Warnings, func(n report.Note) bool { return n.Code == catalog.TurnsUnseen.Code })
	if now.awaited = w.claw.Busy && (w.doc.Turn != nil || blind); now.awaited || was.awaited {
		now.awaitedUntil = w.now
	}
	w.last = now
	// A new run lists no bridge until it has found it again, so only a stopped or different one counts.
	bridgeWent := was.bridge != 0 && now.bridge != was.bridge && (now.bridge != 0 || inForce(w.doc, report.SidecarStopped) != nil)
	agentWent := was.agent != 0 && now.agent != was.agent && (now.agent != 0 || agentOf(w.doc).State == report.ProcessRestarting)
	return (bridgeWent || agentWent) && w.now.Sub(now.awaitedUntil) <= sameMoment, !agentWent
}

// failedContinuation reports whether an interrupted turn is past continuing.
func (w *worker) failedContinuation() (verdict, bool) {
	owed := w.Owed.Key != "" && !w.Owed.Inferred
	failed := retry.FailedTurn(w.doc)
	moving := (w.doc.Turn != nil || w.claw.Busy) && !stalled(w.doc)
	still := w.lasted("owed and still", owed && !moving)
	switch {
	case !owed:
	case w.Owed.Prompted && failed != nil && retry.Key(w.doc, failed) != w.Owed.Failed:
		return verdict{failure: failed, because: "the attempt to continue an interrupted turn failed too"}, true
	case w.Owed.Ran && still >= blindQuiet:
		// It ended with no verdict, as when someone aborts it. The operator has taken over.
		w.Owed = debt{}
	case w.Owed.Prompted && !w.Owed.Ran && still >= startLimit:
		return verdict{failure: failed, because: "the agent did not take up the request to continue"}, true
	case still >= stuckLimit:
		return verdict{failure: failed, because: "the interrupted turn could not be continued for " + catalog.Duration(stuckLimit)}, true
	}
	return verdict{}, false
}

// idleFor is how long a prompt could have been sent without meeting a turn.
func (w *worker) idleFor() time.Duration {
	return w.lasted("idle", cmp.Or(retry.PromptObstacle(w.doc), w.claw.obstacle()) == "")
}

// continueTurn sends the one prompt for an answer that is owed, when its time has come.
func (w *worker) continueTurn(ctx context.Context) error {
	key, wait := w.Owed.Failed, quiet
	if w.Owed.Inferred {
		key, wait = w.Owed.Key, blindQuiet
	}
	if idle := w.idleFor(); !w.Owed.unasked() || key == "" || idle < wait {
		return nil
	}
	prompt := retry.Prompt
	if w.Owed.Overtaken {
		prompt = overtakenPrompt
	}
	command, err := w.promptOnce(ctx, w.id, key, continuation(prompt, w.request))
	switch {
	case errors.Is(err, retry.ErrRetried):
	case err != nil:
		return err
	case command.State != receiver.CommandDone:
		return errors.New(command.Message)
	}
	delete(w.began, "owed and still")
	delete(w.began, "idle")
	if w.Owed.Prompted = true; w.Owed.Inferred {
		w.Owed = debt{}
	}
	return nil
}

// unstored returns the request of a failed turn if the gateway may not have it. A gateway
// stores a new session's first prompt only with the model's first reply.
func unstored(failure *report.Failure, claw Claw) string {
	if failure == nil || failure.Class != report.TurnInterrupted || failure.Evidence.Count > 0 {
		return ""
	}
	if strings.HasPrefix(claw.LastPrompt, retry.Prompt) || strings.HasPrefix(claw.LastPrompt, overtakenPrompt) {
		_, request, _ := strings.Cut(claw.LastPrompt, requestHeading)
		return request
	}
	return claw.LastPrompt
}

// continuation adds a request, if there is one, to a prompt.
func continuation(prompt, request string) string {
	if request == "" {
		return prompt
	}
	return prompt + requestHeading + request
}

func (a *Adapter) promptOnce(ctx context.Context, id, key, text string) (receiver.Command, error) {
	return a.retries.Retry(ctx, id, key, "", func(ctx context.Context) (receiver.CommandState, string) {
		if err := a.options.Claws.Prompt(ctx, id, text); err != nil {
			a.options.Logger.Error("cannot prompt a claw", "claw", id, "error", err)
			return receiver.CommandFailed, "the hub could not queue the prompt"
		}
		a.options.Logger.Info("prompted a claw", "claw", id)
		return receiver.CommandDone, "the hub has queued the prompt"
	})
}

// guide passes a loop's guidance on once its turn has ended, since the agent reads no prompt
// before then. If the agent loops again, it is not told again.
func (w *worker) guide(ctx context.Context) error {
	loop := cmp.Or(inForce(w.doc, report.ToolPolicyLoop), inForce(w.doc, report.ToolErrorLoop))
	if loop == nil {
		w.Guided = ""
		return nil
	}
	cause, _ := catalog.Public(*loop)
	if w.Guided != "" || w.Owed.Key != "" || cause.Guidance == "" || !w.claw.working() || w.idleFor() < quiet {
		return nil
	}
	key := retry.Key(w.doc, loop)
	command, err := w.promptOnce(ctx, w.id, key, cause.Guidance)
	if command.State == receiver.CommandDone || errors.Is(err, retry.ErrRetried) {
		w.Guided = key
		return nil
	}
	return cmp.Or(err, errors.New(command.Message))
}
