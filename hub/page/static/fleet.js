// The fleet view. The hub filters and sorts, so that the page holds one page of
// rows however many guests there are.

/** @import {Child} from "./dom.js" */
/** @import {FleetView, Row} from "./types.js" */
import { byId, html, patch } from "./dom.js";
import { className, count, label } from "./format.js";
import { labelChips } from "./labels.js";
import { button, gauge, panel } from "./parts.js";
import { canGrow, chosenLabels, route } from "./route.js";
import { guestTable } from "./rows.js";
import { sumByClass, trendPanel } from "./trend.js";
import { isForgettable, needsAttention, outcomeList, selected, triageButton } from "./triage.js";

/**
 * @param {FleetView} fleet
 * @param {boolean} canAct
 * @param {number} now
 */
export function renderFleet(fleet, canAct, now) {
  const empty = fleet.total === 0;
  patch(byId("headline"), headline(fleet));
  patch(byId("overview"), !empty && [causesPanel(fleet.causes), trendPanel(now)]);
  byId("toolbar").hidden = empty;
  patch(byId("chips"), chips(fleet), labelChips());
  patch(byId("selection"), selectionBar(selected(fleet.guests)), outcomeList());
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
    unconfirmed > 0 && html("small", {}, ` ${count(unconfirmed, "guest")} not heard from since the hub started`),
  ];
}

/**
 * @param {FleetView["causes"]} causes
 * @returns {Element}
 */
function causesPanel(causes) {
  const chosen = route("class");
  const totals = sumByClass(causes, ({ guests }) => guests);
  // The chosen cause stays when its last guest leaves, so that it can be switched off.
  if (chosen && !totals.has(chosen)) totals.set(chosen, 0);
  const [all, most] = [[...totals], Math.max(1, ...totals.values())];
  return panel("Causes", route("q") || chosenLabels().length > 0 ? "among the matches" : "needing attention", all.length === 0
    ? html("p.muted", {}, "None.")
    : html("div.causes", {}, all.map(([name, n]) =>
      button("cause", { value: name, "aria-pressed": String(name === chosen) },
        html("span", {}, className(name)), gauge(n / most, "plain"), html("b", {}, n.toLocaleString())))));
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
 * @returns {Child}
 */
function selectionBar(rows) {
  const [failing, ended] = [rows.filter(needsAttention).length, rows.filter(isForgettable).length];
  return rows.length > 0 && html("div.selected", {}, html("b", {}, `${rows.length.toLocaleString()} selected`),
    failing > 0 && triageButton("acknowledge", `Acknowledge ${failing}`), ended > 0 && triageButton("forget", `Forget ${ended}`));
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
  return guests.length < matched && html("p.more", {},
    `Showing ${guests.length.toLocaleString()} of ${matched.toLocaleString()}. `,
    canGrow() ? button("more", {}, "Show more") : "Filter to reach the rest.");
}
