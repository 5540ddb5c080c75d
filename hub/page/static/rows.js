// The table of guests in the fleet view.

/** @import {Child} from "./dom.js" */
/** @import {Memory, Row} from "./types.js" */
import { html } from "./dom.js";
import { bytes, count, inWords } from "./format.js";
import { labelButtons } from "./labels.js";
import { describeLoop, describeTurn, gauge, isHeldUp, loopOf, memoryTone, sourceTag, statusBadge, tags, timeAgo, troubleOf, verdict, withFlags } from "./parts.js";
import { isSelectable, selected } from "./triage.js";

/**
 * @param {Row[]} rows
 * @param {boolean} canAct
 * @param {number} now
 * @returns {Element}
 */
export function guestTable(rows, canAct, now) {
  const [ticked, selectable] = [new Set(selected(rows)), rows.filter(isSelectable).length];
  const headings = ["Guest", "Status", "Cause", "Memory", "When"];
  // The roles keep it a table for screen readers when a narrow window lays it out as a grid.
  return html("div.card", {}, html(canAct ? "table.guests.ticks" : "table.guests", { role: "table", "aria-label": "Guests" },
    html("thead", {}, html("tr", { role: "row" },
      canAct && html("td.tick", {}, selectable > 0 && tickBox("", "Select all that are listed", ticked.size === selectable)),
      headings.map((heading) => html("th", { scope: "col" }, heading)))),
    html("tbody", {}, rows.map((row) => html("tr", { role: "row", "data-key": row.id, "data-acknowledged": row.acknowledged },
      canAct && html("td.tick", {}, isSelectable(row) && tickBox(row.id, `Select ${row.id}`, ticked.has(row))),
      html("th.name", { scope: "row" }, guestLink(row.id)),
      html("td.state", {}, statusBadge(row), sourceTag(row.failure), tags(row)),
      html("td.why", {}, cause(row, now), labelButtons(row.labels)),
      html("td.use", {}, row.memory && memoryUse(row.memory)),
      html("td.when", {}, when(row, now)))))));
}

/**
 * @param {string} id
 * @returns {Element}
 */
export const guestLink = (id) => html("a", { href: `#${new URLSearchParams({ guest: id })}` }, id);

/**
 * @param {string} id
 * @param {string} name
 * @param {boolean} checked
 * @returns {Element}
 */
function tickBox(id, name, checked) {
  return html("label", {}, html("input", { type: "checkbox", "data-do": "select", value: id, checked }), html("span", {}, name));
}

/**
 * @param {Row} row
 * @param {number} now
 * @returns {Child}
 */
export function cause(row, now) {
  const { status, turn, warnings, warning, unprompted } = row;
  const [failure, loop] = [troubleOf(row), loopOf(row)];
  const heldUp = turn && isHeldUp(turn) && html("p.held-up", {}, describeTurn(turn, now));
  if (failure) {
    const { message, remedy } = verdict(status, failure);
    return [html("p", {}, message), loop ? html("p.held-up", {}, describeLoop(loop, now)) : heldUp, html("p.muted.remedy", {}, withFlags(remedy))];
  }
  const warned = warning?.message ? inWords(warning.message) + (warnings > 1 ? `, and ${count(warnings - 1, "other warning")}` : "") : warnings > 0 && count(warnings, "warning");
  const remarks = [turn ? describeTurn(turn, now) : unprompted && status === "running" && "No prompt yet", warned].filter(Boolean);
  return heldUp || (remarks.length > 0 && html("p.muted", {}, remarks.join(" · ")));
}

/**
 * @param {Row} row
 * @param {number} now
 * @returns {Child}
 */
function when(row, now) {
  const [{ status, last_seen: seen }, failure] = [row, troubleOf(row)];
  if (!failure || status === "offline") return ["seen ", timeAgo(seen, now)];
  // A guest's clock may run ahead.
  return ["failed ", timeAgo(Date.parse(failure.at) < Date.parse(seen) ? failure.at : seen, now)];
}

/**
 * @param {Memory} memory
 * @returns {Child}
 */
function memoryUse(memory) {
  const { used_bytes: used, limit_bytes: limit } = memory;
  if (!limit) return bytes(used);
  return html("span", { title: `${bytes(used)} of ${bytes(limit)}` }, gauge(used / limit, memoryTone(memory)), `${Math.round((100 * used) / limit)}%`);
}
