// The fleet view. The hub filters and sorts, so that the page holds one page of
// rows however many guests there are.

/** @import {Child} from "./dom.js" */
/** @import {FleetView, Row} from "./types.js" */
import { causeChip, causesPanel } from "./causes.js";
import { byId, html, patch } from "./dom.js";
import { count, label } from "./format.js";
import { labelChips } from "./labels.js";
import { freshness } from "./live.js";
import { messageAt } from "./messages.js";
import { button } from "./parts.js";
import { canGrow, limit, route } from "./route.js";
import { guestTable } from "./rows.js";
import { trendPanel } from "./trend.js";
import { isForgettable, needsAttention, outcomeList, selected, triageButton } from "./triage.js";

/**
 * @param {FleetView} fleet
 * @param {boolean} canAct
 * @param {number} now
 */
export function renderFleet(fleet, canAct, now) {
  const empty = fleet.total === 0;
  patch(byId("headline"), headline(fleet));
  patch(byId("overview"), !empty && [causesPanel(fleet.causes), trendPanel(fleet.history, now)]);
  byId("toolbar").hidden = empty;
  patch(byId("chips"), chips(fleet), causeChip(), labelChips());
  patch(byId("selection"), selectionBar(selected(fleet.guests)));
  patch(byId("rows"), empty ? firstSteps(fleet) : fleet.guests.length ? guestTable(fleet.guests, canAct, now) : noMatch(), showMore(fleet));
  document.title = fleet.total_trouble ? `(${fleet.total_trouble}) clawguest` : "clawguest";
}

/**
 * @param {FleetView} fleet
 * @returns {Child} It speaks of the whole fleet, whatever the filters.
 */
function headline({ total, total_trouble: trouble, unconfirmed }) {
  if (total === 0) return "No guests yet";
  const attention = `${trouble.toLocaleString()} of ${count(total, "guest")} ${trouble === 1 ? "needs" : "need"} attention`;
  return [
    trouble ? attention : unconfirmed ? "No failure is known" : "Nothing needs attention",
    unconfirmed > 0 && html("small", {}, ` ${count(unconfirmed, "guest")} not heard from since the hub restarted or had trouble`),
  ];
}

const chipNames = new Map([["", "All"], ["trouble", "Needs attention"], ["died", "Stopped by a failure"], ["stopped", "Stopped cleanly"]]);

/**
 * @param {FleetView} fleet
 * @returns {Element[]}
 */
function chips({ trouble, statuses }) {
  const total = statuses.reduce((sum, { count: n }) => sum + n, 0);
  const show = route("show");
  const all = [{ status: "", count: total }, { status: "trouble", count: trouble }, ...statuses];
  // The chosen chip stays when its last guest leaves, to explain the empty list.
  if (!all.some(({ status }) => status === show)) all.push({ status: show, count: 0 });
  return all.map(({ status, count: n }) => button("show", { class: "chip", value: status, "aria-pressed": String(status === show) },
    chipNames.get(status) ?? label(status), " ", html("b", {}, n.toLocaleString())));
}

/**
 * @param {Row[]} rows Those that are selected.
 * @returns {Child} The actions on them, and what came of the last.
 */
function selectionBar(rows) {
  const [failing, ended] = [rows.filter(needsAttention).length, rows.filter(isForgettable).length];
  return [
    html("div", {},
      rows.length > 0 && html("div.selected", {}, html("b", {}, `${rows.length.toLocaleString()} selected`),
        failing > 0 && triageButton("acknowledge", `Acknowledge ${failing}`), ended > 0 && triageButton("forget", `Forget ${ended}`)),
      outcomeList(),
      rows.length > 0 && html("p.keys", {}, html("kbd", {}, "Enter"), " comes here from a row, and ", html("kbd", {}, "Esc"), " goes back")),
    (rows.length > 0 || messageAt("triage")) && button("dismiss", { class: "close", "aria-label": rows.length > 0 ? "Clear the selection" : "Close" }, "×"),
  ];
}

/** @returns {Element} */
function noMatch() {
  return html("p.card.empty", { "data-key": "no match" }, "No guest matches. ", button("unfilter", {}, "Show all"));
}

/**
 * @param {FleetView} fleet
 * @returns {Element}
 */
function firstSteps({ enrol }) {
  const intro = "A guest appears here with its first report.";
  if (!enrol) return html("p.card.empty", {}, intro);
  const example = `token=$(${enrol.token_command} c1) &&
CLAWGUEST_HUB=${location.origin}${location.pathname.replace(/\/$/, "")} CLAWGUEST_ID=c1 CLAWGUEST_HUB_TOKEN=$token \\
  clawguest run -- sleep 600`;
  const secret = enrol.secret_variable ? `, with ${enrol.secret_variable} set as it is for the hub` : "";
  return html("div.card.empty", {}, html("p", {}, `${intro} To try one, run this on the hub's machine${secret}:`), html("pre", {}, example),
    html("p", {}, "For a real agent, put its command, such as ", html("code.flag", {}, "openclaw gateway run"), ", after the two dashes."));
}

/**
 * @param {FleetView} fleet
 * @returns {Child}
 */
function showMore({ guests, matched }) {
  // The hub gives fewer rows than were asked for when they are very large.
  const wasCut = guests.length < limit() && freshness().state === "live";
  return guests.length < matched && html("p.more", {},
    `Showing ${guests.length.toLocaleString()} of ${matched.toLocaleString()}. `,
    canGrow() && !wasCut ? button("more", {}, "Show more") : "Filter to reach the rest.");
}
