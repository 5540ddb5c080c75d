// One guest's view: what is wrong and what to do first, the supporting facts after.

/** @import {Action, ActionState, GuestView, Run} from "./types.js" */
import { actionButton, actionStates } from "./commands.js";
import { byId, html, patch } from "./dom.js";
import { label } from "./format.js";
import { labelLinks } from "./labels.js";
import { memoryPanel } from "./memory.js";
import { capabilitiesPanel, processesPanel, readinessPanel } from "./panels.js";
import { timeAgo } from "./parts.js";
import { postMortemPanel } from "./postmortem.js";
import { sandboxesPanel } from "./sandboxes.js";
import { timelinePanel } from "./timeline.js";
import { isForgettable, outcomeList, triageButton } from "./triage.js";
import { statusCard } from "./verdict.js";

/**
 * @param {GuestView} view
 * @param {boolean} canAct
 * @param {number} now
 */
export function renderGuest(view, canAct, now) {
  const { guest } = view;
  const actions = canAct ? actionStates(view) : null;
  patch(byId("detail"),
    heading(view, actions, now),
    statusCard(view, actions, now),
    postMortemPanel(view, now),
    html("div.panels", {},
      processesPanel(guest.processes, view.link !== "connected"), memoryPanel(view.memory, now),
      readinessPanel(guest.checks), capabilitiesPanel(guest.capabilities)),
    sandboxesPanel(guest.id, view.sandboxes.slice(1), now),
    timelinePanel(view, now));
  document.title = `${guest.id}: ${label(guest.status)} · clawguest`;
}

/** @param {string} id */
export function renderUnknownGuest(id) {
  patch(byId("detail"), html("h1", {}, id),
    html("div.card.unknown", {}, html("p.empty", {}, "The hub has no guest of this name. If one reports, it appears here."), outcomeList()));
  document.title = `${id} · clawguest`;
}

/**
 * @param {GuestView} view
 * @param {Record<Action, ActionState> | null} actions Null for a token that only reads.
 * @param {number} now
 * @returns {Element}
 */
function heading(view, actions, now) {
  const { id, run, last_seen: lastSeen } = view.guest;
  return html("div.heading", {},
    html("div", {}, html("h1", {}, id), html("p.facts", {},
      html("span", {}, "Seen ", timeAgo(lastSeen, now)),
      run && describeAgent(run) && html("span", {}, describeAgent(run)),
      run?.unprompted && html("span", {}, "No prompt yet"),
      run?.guest_version && html("span", {}, `clawguest ${run.guest_version}`)), labelLinks(view.guest.labels)),
    actions && html("div.controls", {},
      html("div.buttons", {},
        actionButton("restart", actions.restart, "control-note"), actionButton("stop", actions.stop, "control-note"),
        isForgettable(view) && triageButton("forget", "Forget")),
      html("p.note", { id: "control-note" }, whyDisabled(actions))));
}

/**
 * @param {Record<Action, ActionState>} actions
 * @returns {string}
 */
function whyDisabled({ restart, stop }) {
  if (!restart.enabled && !stop.enabled && restart.reason === stop.reason) return `No restart or stop: ${stop.reason}.`;
  return [!restart.enabled && `No restart: ${restart.reason}.`, !stop.enabled && `No stop: ${stop.reason}.`].filter(Boolean).join(" ");
}

const agentNames = new Map([
  ["openclaw", "OpenClaw"], ["claude-code", "Claude Code"], ["codex", "Codex"], ["stream", "A stream agent"], ["command", "A plain command"],
]);

/**
 * @param {Run} run The oldest stored reports give only OpenClaw's version.
 * @returns {string} Such as "Claude Code 2.1.0", or "" if nothing is known.
 */
function describeAgent(run) {
  const name = run.agent_name || run.agent_kind || (run.openclaw_version ? "openclaw" : "");
  return `${agentNames.get(name) ?? name} ${run.agent_version || run.openclaw_version || ""}`.trim();
}
