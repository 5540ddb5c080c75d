// The fleet view. The hub filters and sorts, so that the page holds one page of
// rows however many guests there are.

/** @import {Child} from "./dom.js" */
/** @import {FleetView, Memory, Row} from "./types.js" */
import { byId, html, patch, svg } from "./dom.js";
import { bytes, count, label } from "./format.js";
import { describeTurn, memoryTone, statusBadge, timeAgo, withFlags } from "./parts.js";

/**
 * @param {FleetView} fleet
 * @param {string} show The chosen chip: "", "trouble" or a status.
 * @param {number} now
 * @param {boolean} canGrow Whether the hub would give more rows if asked.
 */
export function renderFleet(fleet, show, now, canGrow) {
  patch(byId("headline"), headline(fleet));
  patch(byId("chips"), chips(fleet, show));
  patch(byId("rows"), fleet.guests.length ? table(fleet.guests, now) : emptyState(fleet), showMore(fleet, canGrow));
  document.title = fleet.trouble ? `(${fleet.trouble}) clawguest` : "clawguest";
}

/**
 * @param {FleetView} fleet
 * @returns {string}
 */
function headline({ total, trouble }) {
  if (total === 0) return "No guests yet";
  if (trouble === 0) return "Nothing needs attention";
  return `${trouble.toLocaleString()} of ${count(total, "guest")} ${trouble === 1 ? "needs" : "need"} attention`;
}

/**
 * @param {FleetView} fleet
 * @param {string} show
 * @returns {Element[]}
 */
function chips({ total, trouble, statuses }, show) {
  const all = [{ status: "", count: total }, { status: "trouble", count: trouble }, ...statuses];
  // The chosen chip stays when its last guest leaves, to explain the empty list.
  if (!all.some(({ status }) => status === show)) all.push({ status: show, count: 0 });
  return all.map(({ status, count: n }) =>
    html("button.chip", { type: "button", "data-key": status, "data-show": status, "aria-pressed": String(status === show) },
      status === "trouble" ? "Needs attention" : label(status || "all"), " ", html("b", {}, n.toLocaleString())));
}

/**
 * @param {Row[]} rows
 * @param {number} now
 * @returns {Element}
 */
function table(rows, now) {
  const headings = ["Guest", "Status", "Cause", "Memory", "Last seen"];
  return html("div.card", {}, html("table.guests", {},
    html("thead", {}, html("tr", {}, headings.map((heading) => html("th", { scope: "col" }, heading)))),
    html("tbody", {}, rows.map((row) => html("tr", { "data-key": row.id },
      html("th.name", { scope: "row" }, html("a", { href: `#${new URLSearchParams({ guest: row.id })}` }, row.id)),
      html("td.state", {}, statusBadge(row)),
      html("td.why", {}, cause(row, now)),
      html("td.use", {}, row.memory && gauge(row.memory)),
      html("td.seen", {}, timeAgo(row.last_seen, now)))))));
}

/**
 * @param {Row} row
 * @param {number} now
 * @returns {Child}
 */
function cause({ failure, turn, warnings }, now) {
  if (failure) return [html("p", {}, failure.message), html("p.muted", {}, withFlags(failure.remedy))];
  const remarks = [turn && describeTurn(turn, now), warnings > 0 && count(warnings, "warning")].filter(Boolean);
  return remarks.length > 0 && html("p.muted", {}, remarks.join(" · "));
}

/**
 * @param {Memory} memory
 * @returns {Child}
 */
function gauge(memory) {
  const { used_bytes: used, limit_bytes: limit } = memory;
  if (!limit) return bytes(used);
  const percent = Math.round((100 * used) / limit);
  return html("span", { title: `${bytes(used)} of ${bytes(limit)}` },
    svg("svg.gauge", { "aria-hidden": "true", "data-tone": memoryTone(memory) },
      svg("rect", { width: `${Math.max(0, percent)}%`, height: "100%" })), `${percent}%`);
}

/**
 * @param {FleetView} fleet
 * @returns {Element}
 */
function emptyState({ total }) {
  if (total > 0) return html("p.card.empty", { "data-key": "no match" }, "No guest matches.");
  const example = `CLAWGUEST_HUB=${location.origin}${location.pathname.replace(/\/$/, "")} CLAWGUEST_ID=c1 \\
CLAWGUEST_HUB_TOKEN=$(clawguest-hub token c1) \\
  clawguest run -- openclaw gateway run`;
  return html("div.card.empty", {}, html("p", {}, "A guest appears here with its first report. To start one:"), html("pre", {}, example));
}

/**
 * @param {FleetView} fleet
 * @param {boolean} canGrow
 * @returns {Child}
 */
function showMore({ guests, matched }, canGrow) {
  return guests.length < matched && html("p.more", {},
    `Showing ${guests.length.toLocaleString()} of ${matched.toLocaleString()}. `,
    canGrow ? html("button", { type: "button", "data-more": true }, "Show more") : "Filter to reach the rest.");
}
