// A guest's labels, each of which narrows the fleet to the guests that have it.

/** @import {Child} from "./dom.js" */
import { html } from "./dom.js";
import { button } from "./parts.js";
import { chosenLabels } from "./route.js";

/**
 * @param {Record<string, string> | undefined} labels
 * @returns {string[]} Each as KEY=VALUE, in order.
 */
const pairs = (labels) => Object.entries(labels ?? {}).map(([key, value]) => `${key}=${value}`).sort();

/**
 * For a row of the fleet, where a label adds to the filters.
 * @param {Record<string, string> | undefined} labels
 * @returns {Child}
 */
export function labelButtons(labels) {
  return labels && html("p.labels", {}, pairs(labels).map((pair) =>
    button("label", { class: "label", value: pair, title: pair, "aria-pressed": String(chosenLabels().includes(pair)) }, pair)));
}

/**
 * For a guest's view, where a label leads to the fleet.
 * @param {Record<string, string> | undefined} labels
 * @returns {Child}
 */
export function labelLinks(labels) {
  return labels && html("p.labels", {}, pairs(labels).map((pair) =>
    html("a.label", { href: `#${new URLSearchParams({ label: pair })}`, title: pair }, pair)));
}

/** @returns {Element[]} The labels that the fleet is filtered by, each with a way to drop it. */
export function labelChips() {
  return chosenLabels().map((pair) =>
    button("label", { class: "chip", value: pair, "aria-pressed": "true", "aria-label": `Stop filtering by ${pair}` }, `${pair} ×`));
}

/**
 * @param {string} pair
 * @returns {string[]} The chosen labels with that one switched on or off. It replaces another value of its key.
 */
export function toggledLabels(pair) {
  const [chosen, key] = [chosenLabels(), pair.split("=")[0]];
  const others = chosen.filter((other) => other.split("=")[0] !== key);
  return chosen.includes(pair) ? others : [...others, pair];
}
