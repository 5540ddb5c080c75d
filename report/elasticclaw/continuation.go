package elasticclaw

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/clawguest/clawguest/report"
	"github.com/clawguest/clawguest/report/catalog"
	"github.com/clawguest/clawguest/report/receiver"
	"github.com/clawguest/clawguest/report/retry"
)

// sameMoment allows for a turn's end being heard of just before the death that caused it.
const sameMoment = 3 * time.Second

// observation is what one check keeps for the next.
type observation struct {
	agent, bridge int
	// awaited says that a turn was running for the hub, and awaitedUntil is when that was last so.
	awaited      bool
	awaitedUntil time.Time
}

// trackPendingAnswer notes that an answer is pending, or that it no longer is. Only a continuation
// settles it. The hub delivers its queue in order, so a message that waited out the restart
// goes first, and its turn clears the interruption without giving the lost answer.
func (w *worker) trackPendingAnswer() {
	cutOff, bridge := w.turnCutOff()
	interruption := activeFailure(w.doc, report.TurnInterrupted)
	key, failed, prompt := retry.Key(w.doc, interruption), retry.Key(w.doc, retry.FailedTurn(w.doc)), digest(w.claw.LastPrompt)
	p := &w.Pending
	switch {
	case w.doc.Status == report.StatusOffline:
	case key != "" && key != w.Interruption:
		// A continuation that is cut short has failed, unless an operator did that.
		w.Interruption = key
		if !p.Prompted || interruption.Reason == catalog.TurnRestarted.Reason {
			*p = pendingAnswer{Key: key, Overtaken: p.Overtaken, Replaced: p.Replaced, LastPrompt: prompt}
		}
	case p.Key == "" && cutOff:
		*p = pendingAnswer{Key: fmt.Sprint(w.Incarnation, " reply ", w.now.UnixNano()), Inferred: true, Bridge: bridge, LastPrompt: prompt}
	case key != "" || p.Inferred:
	// A new run starts without conditions, and raises the interruption again before its agent is ready.
	case w.doc.Ready() && p.unasked():
		p.Overtaken = true
	case w.doc.Ready() || w.doc.Terminal:
		*p = pendingAnswer{}
	}
	// One incident gets one continuation, whoever sends it.
	if p.unasked() && p.LastPrompt != "" && p.LastPrompt != prompt && w.claw.continued() {
		w.markPrompted()
	}
	// The turn that a lost prompt left the hub waiting for overtakes nothing.
	newTurn := w.claw.Connected && w.claw.Busy && (!p.Lost || p.LastPrompt != prompt)
	if w.lasted("prompted since", p.unasked() && w.doc.Ready() && newTurn) >= sameMoment {
		p.Overtaken = true
	}
	p.Ran = p.Ran || p.Prompted && w.doc.Turn != nil
	if p.Prompted && failed != "" && failed != p.Failed {
		// The continuation has failed too. The sandbox still works, so the operator hears of it and can retry.
		*p = pendingAnswer{}
	}
	if !p.unasked() {
		w.request = ""
		return
	}
	if !p.Inferred {
		// An operator's retry has the same key, so only one of the two is sent.
		p.Failed = cmp.Or(failed, p.Failed)
	}
	if w.request == "" && !p.Overtaken && (p.Lost || p.Replaced && w.claw.Task == "" || interruption != nil && mayBeUnstored(interruption)) {
		w.request = lastRequest(w.claw)
	}
}

// unasked reports whether an answer is pending, and its continuation has yet to be sent.
func (p pendingAnswer) unasked() bool { return p.Key != "" && !p.Prompted }

// markPrompted notes that the continuation has gone. Where the guest reported no interruption, it will report no recovery to wait for.
func (w *worker) markPrompted() {
	w.Pending.Prompted = true
	if w.Pending.Inferred {
		w.Pending = pendingAnswer{}
	}
}

// dropPending ends the wait for a continuation that ended with no verdict, as when an operator aborts it.
func (w *worker) dropPending(context.Context) error {
	w.Pending = pendingAnswer{}
	return nil
}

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
	now.awaited = w.claw.Busy && (w.doc.Turn != nil || turnsUnseen(w.doc))
	if now.awaited || was.awaited {
		now.awaitedUntil = w.now
	}
	w.last = now
	// A new run lists no bridge until it has found it again, so only a stopped or different one counts.
	bridgeWent := was.bridge != 0 && now.bridge != was.bridge && (now.bridge != 0 || activeFailure(w.doc, report.SidecarStopped) != nil)
	agentWent := was.agent != 0 && now.agent != was.agent && (now.agent != 0 || agentOf(w.doc).State == report.ProcessRestarting)
	return (bridgeWent || agentWent) && w.now.Sub(now.awaitedUntil) <= sameMoment, !agentWent
}

// continueTurn sends the one prompt for a pending answer.
func (w *worker) continueTurn(ctx context.Context) error {
	key := cmp.Or(w.Pending.Failed, w.Pending.Key)
	if w.Pending.Repeats > 0 {
		key += fmt.Sprint(" repeat ", w.Pending.Repeats)
	}
	text := continuation(retry.Prompt, w.request, w.claw.Task)
	switch {
	case w.Pending.Replaced:
		text = replacedPrompt + section(taskHeading, w.claw.Task) + section(requestHeading, w.request)
	case w.Pending.Overtaken:
		text = continuation(overtakenPrompt, w.request, w.claw.Task)
	}
	if err := w.prompt(ctx, key, text); err != nil {
		return err
	}
	w.markPrompted()
	return nil
}

// guide passes a loop's guidance on once its turn has ended, since the agent reads no prompt
// before then. If the agent loops again, it is not told again.
func (w *worker) guide(ctx context.Context) error {
	loop, guidance := activeLoop(w.doc)
	key := retry.Key(w.doc, loop)
	if err := w.prompt(ctx, key, guidance); err != nil {
		return err
	}
	w.Guided = key
	return nil
}

// activeLoop returns a loop of tool calls, or nil, and what to tell the agent about it.
func activeLoop(doc report.Document) (loop *report.Failure, guidance string) {
	loop = cmp.Or(activeFailure(doc, report.ToolPolicyLoop), activeFailure(doc, report.ToolErrorLoop))
	if loop == nil {
		return nil, ""
	}
	cause, _ := catalog.Public(*loop)
	return loop, cause.Guidance
}

// prompt returns nil if the prompt with that key has been queued, now or before.
func (w *worker) prompt(ctx context.Context, key, text string) error {
	command, err := w.promptOnce(ctx, w.id, key, text)
	if command.State == receiver.CommandDone || errors.Is(err, retry.ErrRetried) {
		return nil
	}
	return cmp.Or(err, errors.New(command.Message))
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

// mayBeUnstored reports whether the gateway may lack a failed turn's request. It stores a new
// session's first prompt only with the model's first reply, and only an interruption counts its tool calls.
func mayBeUnstored(failure *report.Failure) bool {
	return failure.Class != report.TurnInterrupted || failure.Evidence.Count == 0
}

// lastRequest is the claw's last prompt, or the request inside it if that was a continuation.
func lastRequest(claw Claw) string {
	if !isContinuation(claw.LastPrompt) {
		return claw.LastPrompt
	}
	_, request, found := strings.Cut(claw.LastPrompt, requestHeading)
	if !found && strings.Contains(claw.LastPrompt, taskHeading) {
		return claw.Task
	}
	return request
}

func isContinuation(prompt string) bool {
	return strings.HasPrefix(prompt, retry.Prompt) || strings.HasPrefix(prompt, overtakenPrompt) || strings.HasPrefix(prompt, replacedPrompt)
}

// continued reports whether the last prompt told the agent to take up its work.
func (c Claw) continued() bool {
	return c.Resumed || isContinuation(c.LastPrompt) || c.Task != "" && c.LastPrompt == c.Task
}

// continuation adds a request, if there is one, to a prompt. The request may only refer to the
// task, as the hub's reminders do, so the task goes with it.
func continuation(prompt, request, task string) string {
	if request == "" || strings.Contains(request, task) {
		task = ""
	}
	return prompt + section(taskHeading, task) + section(requestHeading, request)
}

func section(heading, text string) string {
	if text == "" {
		return ""
	}
	return heading + text
}

func joinRequests(first, second string) string {
	if strings.Contains(first, second) {
		return first
	}
	return strings.TrimSpace(first + "\n\n" + second)
}

// digest tells one prompt from another, so that none need be stored.
func digest(prompt string) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(prompt))) }
