// The causes that need attention, each of which narrows the list to its guests.

/** @import {Child} from "./dom.js" */
/** @import {FleetView} from "./types.js" */
import { html } from "./dom.js";
import { className, count } from "./format.js";
import { button, gauge, panel } from "./parts.js";
import { chosenLabels, route } from "./route.js";

/** Whether the panel has two columns, as fleet.css gives it. */
export const twoColumns = matchMedia("(width >= 64rem)");

/** The panel has this many lines until the reader unfolds it, so that no number of causes moves the list beneath. */
const lines = 4;

let isUnfolded = false;

export function toggleCauses() {
  isUnfolded = !isUnfolded;
}

/**
 * @param {FleetView["causes"]} causes
 * @returns {Element}
 */
export function causesPanel(causes) {
  const chosen = route("class");
  const totals = sumByClass(causes, ({ guests }) => guests);
  // The chosen cause stays when its last guest leaves, so that it can be switched off.
  if (chosen && !totals.has(chosen)) totals.set(chosen, 0);
  const [all, most, room] = [[...totals], Math.max(1, ...totals.values()), twoColumns.matches ? 2 * lines : lines];
  const shown = all.length <= room || isUnfolded ? all : all.slice(0, room - 1);
  if (chosen && !shown.some(([name]) => name === chosen)) shown[shown.length - 1] = [chosen, totals.get(chosen) ?? 0];
  return panel("Causes", route("q") || chosenLabels().length > 0 ? "among the matches" : "needing attention", all.length === 0
    ? html("p.muted", {}, "None.")
    : html("div.causes", {},
      shown.map(([name, n]) => button("cause", { value: name, title: className(name), "aria-pressed": String(name === chosen) },
        html("span", {}, className(name)), gauge(n / most, "plain"), html("b", {}, n.toLocaleString()))),
      all.length > room && button("causes", { class: "unfold", "aria-expanded": String(isUnfolded) },
        isUnfolded ? "Show fewer" : `Show ${count(all.length - shown.length, "more cause")}`)));
}

/** @returns {Child} The cause that the list is narrowed to, with a way to drop it. */
export function causeChip() {
  const chosen = route("class");
  return chosen && button("cause", { class: "chip", value: chosen, "aria-pressed": "true", "aria-label": `Stop filtering by ${className(chosen)}` }, `${className(chosen)} ×`);
}

/**
 * The hub counts by class and reason, and the page groups by class alone.
 * @template {{class: string}} T
 * @param {T[]} causes
 * @param {(cause: T) => number} measure
 * @returns {Map<string, number>} The largest first, and none that is zero.
 */
export function sumByClass(causes, measure) {
  /** @type {Map<string, number>} */
  const sums = new Map();
  for (const cause of causes) sums.set(cause.class, (sums.get(cause.class) ?? 0) + measure(cause));
  return new Map([...sums].filter(([, n]) => n > 0).sort(([, a], [, b]) => b - a));
}
