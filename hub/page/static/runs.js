// The runs that share a sandbox with a guest.

/** @import {GuestView} from "./types.js" */
import { html } from "./dom.js";
import { count } from "./format.js";
import { panel, statusBadge } from "./parts.js";
import { cause, guestLink } from "./rows.js";

/**
 * @param {GuestView} view
 * @param {number} now
 * @returns {Element | false}
 */
export function otherRunsPanel({ other_runs: runs = [], more_runs: more = 0 }, now) {
  return runs.length > 0 && panel("Other runs in this sandbox", more > 0 ? `${runs.length} of ${runs.length + more}; a search finds them all` : count(runs.length, "run"),
    html("ul.runs", {}, runs.map((run) => html("li", { "data-key": run.id }, html("b", {}, guestLink(run.id)), statusBadge(run), html("div", {}, cause(run, now))))));
}
