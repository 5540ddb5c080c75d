// The card that leads a guest's view: the cause, the remedy, and what is being done about it.

/** @import {Action, ActionState, Failure, Guest, GuestView} from "./types.js" */
import { actionButton, commandList } from "./commands.js";
import { html } from "./dom.js";
import { bytes, duration, label } from "./format.js";
import { describeLoop, describeTurn, isHeldUp, loopOf, remark, sourceTag, statusBadge, tags, timeAgo, toneOf, troubleOf, verdict, withFlags } from "./parts.js";
import { isStillRunning } from "./sandboxes.js";
import { needsAttention, outcomeList, triageButton } from "./triage.js";

/**
 * @param {GuestView} view
 * @param {Record<Action, ActionState> | null} actions Null for a token that only reads.
 * @param {number} now
 * @returns {Element}
 */
export function statusCard(view, actions, now) {
  const guest = { ...view.guest, link: view.link, crash_loop: view.crash_loop };
  const { status, turn, last_failure: last } = guest;
  const [failure, loop] = [troubleOf(guest), loopOf(guest)];
  const { message, remedy } = failure ? verdict(status, failure) : { message: describeHealthy(guest), remedy: "" };
  // The lead says these already.
  const warnings = guest.warnings.filter(({ code }) => !(code === "waiting" && !failure) && !(code === "model_retrying" && turn?.attempt));
  return html("section.card.verdict", { "data-tone": toneOf(guest), "aria-label": "Status" },
    html("div.lead", {},
      html("div", {},
        html("p.state", {}, statusBadge(guest), failure && html("span.muted", {}, timeAgo(status === "offline" ? guest.last_seen : failure.at, now)), sourceTag(failure), tags(view)),
        html("h2", { id: "cause", "aria-live": "polite" }, message),
        remedy && html("p", { id: "remedy" }, withFlags(remedy)),
        view.link === "unconfirmed" && html("p.muted", { "data-key": "unconfirmed" }, "The hub has restarted or had trouble since this was reported, and is waiting to hear from the guest."),
        loop && html("p.held-up", { id: "loop", "data-key": "loop" }, describeLoop(loop, now), "."),
        turn && html(isHeldUp(turn) ? "p.held-up" : "p.muted", { id: "turn", "data-key": "turn" }, label(describeTurn(turn, now)), "."),
        failure && evidence(failure)),
      actions && (view.actions.retry.enabled || failure) && controls(actions.retry, needsAttention(view))),
    commandList(view, now),
    outcomeList(),
    html("ul.remarks", { id: "also", "aria-label": "Also known" },
      // Once the agent has ended, its other troubles are history, and their remedies are no longer the next step.
      guest.conditions.slice(1).map((other) => (status === "stopped"
        ? remark("plain", "Along with it", other.message, timeAgo(other.at, now))
        : remark("warn", "Also", other.message, withFlags(other.remedy)))),
      warnings.map((warning) => remark("warn", "Warning", warning.message ?? warning.code, withFlags(warning.remedy ?? ""))),
      view.sandboxes.slice(1).some(isStillRunning) && remark("warn", "Warning", "an earlier sandbox with this id is still running", "It is listed below."),
      !failure && last && remark("plain", "Last failure", last.message, timeAgo(last.at, now))));
}

/**
 * @param {ActionState} retry
 * @param {boolean} canAcknowledge
 * @returns {Element}
 */
function controls(retry, canAcknowledge) {
  const note = retry.enabled ? retry.via && `Retry goes through ${retry.via}.` : `No retry: ${retry.reason}.`;
  return html("div.controls", {},
    html("div.buttons", {}, canAcknowledge && triageButton("acknowledge", "Acknowledge"), actionButton("retry", retry, "retry-note")),
    note && html("p.note", { id: "retry-note" }, note));
}

/**
 * @param {Guest & {link: string}} guest One with no active failure.
 * @returns {string}
 */
function describeHealthy({ status, link, warnings, processes, run }) {
  const waits = warnings.filter(({ code }) => code === "waiting").map(({ message }) => message).join("; ");
  switch (status) {
    case "running":
      if (link === "unconfirmed") return "the agent was alive and ready when last heard from";
      return run?.unprompted ? "the agent is alive, and has had no prompt yet" : "the agent is alive and ready";
    case "starting": return waits || (processes.length ? "the agent is not ready yet" : "the sandbox is being checked before the agent starts");
    case "stopped": return "the agent ended with no failure";
    default: return "no run is open, and no check has failed";
  }
}

/**
 * @param {Failure} failure
 * @returns {Element}
 */
function evidence(failure) {
  // A count means only what the message says it does: calls, restarts, a line. The post-mortem has a panel.
  const measures = Object.entries(failure.evidence ?? {}).filter(([name]) => name !== "count" && name !== "postmortem").map(([name, value]) => {
    const [, measure, unit] = name.match(/^(.*)_(bytes|ms)$/) ?? [];
    if (!unit) return `${name.replaceAll("_", " ")} ${value}`;
    const n = Number(value);
    return `${measure} ${unit === "bytes" ? bytes(n) : n < 1000 ? `${n}ms` : duration(n)}`;
  });
  const name = failure.reason ? `${failure.class}/${failure.reason}` : failure.class;
  return html("ul.evidence", { "aria-label": "Evidence" }, [name, ...measures].map((text) => html("li", {}, text)));
}
