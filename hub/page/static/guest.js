// One guest's view: what is wrong and what to do first, the supporting facts after.

/** @import {Action, ActionState, GuestView} from "./types.js" */
import { actionButton, actionStates } from "./commands.js";
import { byId, html, patch } from "./dom.js";
import { describeAgent } from "./format.js";
import { labelLinks } from "./labels.js";
import { memoryPanel } from "./memory.js";
import { capabilitiesPanel, processesPanel, readinessPanel } from "./panels.js";
import { statusName, timeAgo } from "./parts.js";
import { postMortemPanel } from "./postmortem.js";
import { otherRunsPanel } from "./runs.js";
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
  const usage = [processesPanel(guest.processes, view.link !== "connected"), memoryPanel(view.memory, view.sandboxes[0]?.memory, now)];
  const checks = [readinessPanel(guest.checks, guest.id), capabilitiesPanel(guest.capabilities)];
  patch(byId("detail"),
    heading(view, actions, now),
    statusCard(view, actions, now),
    postMortemPanel(view, now),
    otherRunsPanel(view, now),
    html("div.panels", {}, guest.processes.length > 0 && usage, checks),
    sandboxesPanel(view.sandboxes.slice(1), now),
    timelinePanel(view, now));
  document.title = `${guest.id}: ${statusName({ ...guest, ...view })} · clawguest`;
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
