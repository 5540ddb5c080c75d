package elasticclaw

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/report/receiver"
	"github.com/clawguest/clawguest/report/retry"
)

const (
	// quiet is how long nothing must run before a prompt. A bridge reconnects to its gateway every 5 s.
	quiet = 7 * time.Second
	// blindQuiet is the same where no guest says whether the gateway will resume the turn.
	blindQuiet = 30 * time.Second
	// startLimit is how long a continuation may take to start a turn.
	startLimit = 3 * time.Minute
	// stuckLimit is how long an answer may be pending with nothing running. It outlasts the
	// hub's keep-alive, which brings a dead guest back.
	stuckLimit = 6 * time.Minute
	// sameMoment allows for a turn's end being heard of just before the death that caused it.
	sameMoment = 3 * time.Second
)

// observation is what one check keeps for the next.
type observation struct {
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

// trackPendingAnswer notes that an answer is pending, or that it no longer is. Only a continuation
// settles it. The hub delivers its queue in order, so a message that waited out the restart
// goes first, and its turn clears the interruption without giving the lost answer.
func (w *worker) trackPendingAnswer() {
	cutOff, bridge := w.turnCutOff()
	interruption := activeFailure(w.doc, report.TurnInterrupted)
	key := retry.Key(w.doc, interruption)
	switch {
	case w.doc.Status == report.StatusOffline:
	case key != "" && key != w.Interruption:
		// A continuation that is cut short has failed, unless an operator did that.
		w.Interruption = key
		if !w.Pending.Prompted || w.Pending.Inferred || interruption.Reason == catalog.TurnRestarted.Reason {
			w.Pending = pendingAnswer{Key: key, Overtaken: w.Pending.Overtaken}
		}
	case w.Pending.Key == "" && cutOff:
		w.Pending = pendingAnswer{Key: fmt.Sprint(w.Incarnation, " reply ", w.now.UnixNano()), Inferred: true, Bridge: bridge}
	case key != "" || w.Pending.Inferred:
	// A new run starts without conditions, and raises the interruption again before its agent is ready.
	case w.doc.Ready() && w.Pending.unasked():
		w.Pending.Overtaken = true
	case w.doc.Ready() || w.doc.Terminal:
		w.Pending = pendingAnswer{}
	}
	busyFor := w.lasted("prompted since", w.Pending.unasked() && w.doc.Ready() && w.claw.Connected && w.claw.Busy)
	if busyFor >= sameMoment {
		w.Pending.Overtaken = true
	}
	w.Pending.Ran = w.Pending.Ran || w.Pending.Prompted && w.doc.Turn != nil
	switch {
	case !w.Pending.unasked():
		w.request = ""
	case !w.Pending.Inferred:
		// An operator's retry has the same key, so only one of the two is sent.
		w.Pending.Failed = cmp.Or(retry.Key(w.doc, retry.FailedTurn(w.doc)), w.Pending.Failed)
		if w.request == "" && !w.Pending.Overtaken {
			w.request = unstored(interruption, w.claw)
		}
	}
}

// unasked reports whether an answer is pending, and its continuation has yet to be sent.
func (p pendingAnswer) unasked() bool { return p.Key != "" && !p.Prompted }

// turnCutOff reports whether the bridge or the agent has just gone in a turn that the hub awaited, and
// whether it was the bridge alone. A guest reports only the agent, and only if it sees the turns.
func (w *worker) turnCutOff() (cutOff, bridge bool) {
	was, now := w.last, observation{awaitedUntil: w.last.awaitedUntil}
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
	now.awaited = w.claw.Busy && (w.doc.Turn != nil || blind)
	if now.awaited || was.awaited {
		now.awaitedUntil = w.now
	}
	w.last = now
	// A new run lists no bridge until it has found it again, so only a stopped or different one counts.
	bridgeWent := was.bridge != 0 && now.bridge != was.bridge && (now.bridge != 0 || activeFailure(w.doc, report.SidecarStopped) != nil)
	agentWent := was.agent != 0 && now.agent != was.agent && (now.agent != 0 || agentOf(w.doc).State == report.ProcessRestarting)
	return (bridgeWent || agentWent) && w.now.Sub(now.awaitedUntil) <= sameMoment, !agentWent
}

// failedContinuation reports whether an interrupted turn is past continuing.
func (w *worker) failedContinuation() (verdict, bool) {
	pending := w.Pending.Key != "" && !w.Pending.Inferred
	failed := retry.FailedTurn(w.doc)
	moving := (w.doc.Turn != nil || w.claw.Busy) && !stalled(w.doc)
	still := w.lasted("pending and still", pending && !moving)
	switch {
	case !pending:
	case w.Pending.Prompted && failed != nil && retry.Key(w.doc, failed) != w.Pending.Failed:
		return verdict{failure: failed, because: "the attempt to continue an interrupted turn failed too"}, true
	case w.Pending.Ran && still >= blindQuiet:
		// It ended with no verdict, as when someone aborts it. The operator has taken over.
		w.Pending = pendingAnswer{}
	case w.Pending.Prompted && !w.Pending.Ran && still >= startLimit:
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

// continueTurn sends the one prompt for a pending answer, when its time has come.
func (w *worker) continueTurn(ctx context.Context) error {
	key, wait := w.Pending.Failed, quiet
	if w.Pending.Inferred {
		key, wait = w.Pending.Key, blindQuiet
	}
	idle := w.idleFor()
	if !w.Pending.unasked() || key == "" || idle < wait {
		return nil
	}
	prompt := retry.Prompt
	if w.Pending.Overtaken {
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
	delete(w.began, "pending and still")
	delete(w.began, "idle")
	w.Pending.Prompted = true
	if w.Pending.Inferred {
		w.Pending = pendingAnswer{}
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
	loop := cmp.Or(activeFailure(w.doc, report.ToolPolicyLoop), activeFailure(w.doc, report.ToolErrorLoop))
	if loop == nil {
		w.Guided = ""
		return nil
	}
	cause, _ := catalog.Public(*loop)
	if w.Guided != "" || w.Pending.Key != "" || cause.Guidance == "" || !w.claw.working() || w.idleFor() < quiet {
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
