// One guest's view: what is wrong and what to do first, the supporting facts after.

/** @import {Child} from "./dom.js" */
/** @import {Tone} from "./parts.js" */
/** @import {Action, Command, Failure, Guest, GuestView, ActionState} from "./types.js" */
import { byId, html, patch } from "./dom.js";
import { bytes, duration, label } from "./format.js";
import { memoryPanel } from "./memory.js";
import { capabilitiesPanel, processesPanel, readinessPanel } from "./panels.js";
import { describeTurn, mark, statusBadge, timeAgo, toneOf, withFlags } from "./parts.js";
import { timelinePanel } from "./timeline.js";

/**
 * What the page knows and the hub does not.
 * @typedef {object} Local
 * @property {number} now
 * @property {string} blocked Why no button can be used, if so.
 * @property {string} refusal Why the last command was rejected, if so.
 * @property {boolean} canGrow Whether the hub would give a longer timeline if asked.
 */

/**
 * @param {GuestView} view
 * @param {Local} local
 */
export function renderGuest(view, local) {
  const { guest } = view;
  const { now, blocked } = local;
  const none = { enabled: false, reason: blocked };
  const actionStates = blocked ? { retry: none, restart: none, stop: none } : view.actions;
  patch(byId("detail"),
    heading(guest, actionStates, now),
    statusCard(view, actionStates.retry, local),
    html("div.panels", {},
      readinessPanel(guest.checks), capabilitiesPanel(guest.capabilities),
      processesPanel(guest.processes, guest.status === "offline"), memoryPanel(view.memory, now)),
    timelinePanel(view.timeline, view.more && local.canGrow, now));
  document.title = `${guest.id}: ${label(guest.status)} · clawguest`;
}

/** @param {string} id */
export function renderUnknownGuest(id) {
  patch(byId("detail"), html("h1", {}, id),
    html("p.card.empty", {}, "The hub has no guest of this name. If one reports, it appears here."));
  document.title = `${id} · clawguest`;
}

/**
 * @param {Guest} guest
 * @param {Record<Action, ActionState>} actionStates
 * @param {number} now
 * @returns {Element}
 */
function heading({ id, run, last_seen: lastSeen }, { restart, stop }, now) {
  const reasons = new Set([restart, stop].flatMap((state) => (state.enabled ? [] : [state.reason])));
  return html("div.heading", {},
    html("div", {}, html("h1", {}, id), html("p.facts", {},
      html("span", {}, "Seen ", timeAgo(lastSeen, now)),
      run?.openclaw_version && html("span", {}, `OpenClaw ${run.openclaw_version}`),
      run?.guest_version && html("span", {}, `clawguest ${run.guest_version}`))),
    html("div.controls", {},
      html("div.buttons", {}, button("restart", restart, "control-note"), button("stop", stop, "control-note")),
      reasons.size > 0 && html("p.note", { id: "control-note" }, `Unavailable: ${[...reasons].join("; ")}.`)));
}

/**
 * @param {Action} action
 * @param {ActionState} state
 * @param {string} note The id of the text that says why it is disabled.
 * @returns {Element}
 */
function button(action, state, note) {
  return html(action === "retry" ? "button.primary" : "button",
    { type: "button", id: action, "data-action": action, disabled: !state.enabled, "aria-describedby": note }, label(action));
}

/**
 * @param {GuestView} view
 * @param {ActionState} retry
 * @param {Local} local
 * @returns {Element}
 */
function statusCard({ guest, actions, commands }, retry, { now, refusal }) {
  const { failure, last_failure: last } = guest;
  const retryNote = retry.enabled ? retry.via && `Goes through ${retry.via}.` : `Unavailable: ${retry.reason}.`;
  return html("section.card.verdict", { "data-tone": toneOf(guest), "aria-label": "Status" },
    html("div.lead", {},
      html("div", {},
        html("p.state", {}, statusBadge(guest), failure && html("span.muted", {}, timeAgo(failure.at, now))),
        html("h2", { id: "cause", "aria-live": "polite" }, failure ? failure.message : describeHealthy(guest)),
        failure && html("p", { id: "remedy" }, withFlags(failure.remedy)),
        guest.turn && html("p.muted", { id: "turn" }, label(describeTurn(guest.turn, now)), "."),
        failure && evidence(failure)),
      (actions.retry.enabled || failure) && html("div.controls", {},
        button("retry", retry, "retry-note"), retryNote && html("p.note", { id: "retry-note" }, retryNote))),
    html("ul.remarks", { id: "commands", "data-key": "commands", "aria-live": "polite", "aria-label": "Commands", tabindex: -1 },
      refusal && remark("bad", "Not accepted", refusal),
      commands.map((command) => outcome(command, now))),
    html("ul.remarks", { id: "also", "aria-label": "Also known" },
      guest.conditions.slice(1).map((other) => remark("warn", "Also", other.message, other.remedy)),
      guest.warnings.map((warning) => remark("warn", "Warning", warning.message ?? warning.code, warning.remedy)),
      !failure && last && remark("plain", "Last failure", last.message, timeAgo(last.at, now))));
}

/**
 * @param {Guest} guest One with no failure in force.
 * @returns {string}
 */
function describeHealthy({ status }) {
  switch (status) {
    case "running": return "the agent is alive and ready";
    case "starting": return "the agent is not ready yet";
    case "stopped": return "the agent ended with no failure";
    default: return "no run is open, and no check has failed";
  }
}

/**
 * @param {Failure} failure
 * @returns {Element}
 */
function evidence(failure) {
  const measures = Object.entries(failure.evidence ?? {}).map(([name, value]) => {
    const [, measure, unit] = name.match(/^(.*)_(bytes|ms)$/) ?? [];
    if (!unit) return `${name.replaceAll("_", " ")} ${value}`;
    const n = Number(value);
    return `${measure} ${unit === "bytes" ? bytes(n) : n < 1000 ? `${n}ms` : duration(n)}`;
  });
  const name = failure.reason ? `${failure.class}/${failure.reason}` : failure.class;
  return html("ul.evidence", { "aria-label": "Evidence" }, [name, ...measures].map((text) => html("li", {}, text)));
}

/** @type {Record<string, [Tone, string]>} */
const outcomes = {
  pending: ["busy", "waiting for the guest"],
  delivered: ["busy", "in progress"],
  done: ["good", "done"],
  failed: ["bad", "failed"],
  expired: ["warn", "expired before the guest got it"],
  unanswered: ["warn", "unanswered"],
};

/**
 * @param {Command} command
 * @param {number} now
 * @returns {Element}
 */
function outcome({ action, state, message, issued_at: at }, now) {
  const [tone, words] = outcomes[state] ?? ["plain", state];
  // The age ticks, and a screen reader would read out every tick.
  return remark(tone, `${label(action)} ${words}`, message ?? "", html("span", { "aria-hidden": "true" }, timeAgo(at, now)));
}

/**
 * @param {Tone} tone
 * @param {string} title
 * @param {string} text
 * @param {Child} [aside]
 * @returns {Element}
 */
function remark(tone, title, text, aside) {
  return html("li.marked", {}, mark(tone),
    html("p", {}, html("b", {}, title), text && `: ${text}`, " ", aside && html("span.muted", {}, aside)));
}
