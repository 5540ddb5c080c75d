// Small pieces that several views share.

/** @import {Child} from "./dom.js" */
/** @import {Failure, Memory, Turn} from "./types.js" */
import { html, svg } from "./dom.js";
import { ago, duration, label } from "./format.js";

/** @typedef {"good" | "warn" | "bad" | "busy" | "plain"} Tone */

/**
 * @param {{status: string, failure: Failure | null}} guest
 * @returns {Tone}
 */
export function toneOf({ status, failure }) {
  if (!failure) return status === "running" ? "good" : status === "starting" ? "busy" : "plain";
  return ["degraded", "model_timeout", "starting"].includes(status) ? "warn" : "bad";
}

/**
 * Sets the flags in a remedy as code, which also keeps each on one line.
 * @param {string} text
 * @returns {Child}
 */
export const withFlags = (text) => text.split(/(?<= )(--[a-z][a-z-]*)/).map((part, i) => (i % 2 ? html("code.flag", {}, part) : part));

/** Each tone has a shape of its own, so that nothing is told by colour alone. */
const marks = {
  good: "M4.5 8.3l2.4 2.4 4.6-5",
  warn: "M8 4.3v4.3M8 11.5v.1",
  bad: "M5.3 5.3l5.4 5.4M10.7 5.3l-5.4 5.4",
  busy: "M8 4.3V8l2.4 1.6",
  plain: "M5 8h6",
};

/**
 * @param {Tone} tone
 * @param {string} [meaning] For screen readers, where no text beside it says the same.
 * @returns {Element}
 */
export function mark(tone, meaning) {
  const role = meaning ? { role: "img", "aria-label": meaning } : { "aria-hidden": "true" };
  return svg("svg.mark", { viewBox: "0 0 16 16", "data-tone": tone, ...role },
    svg("circle", { cx: 8, cy: 8, r: 8 }), svg("path", { d: marks[tone] }));
}

/**
 * @param {{status: string, failure: Failure | null}} guest
 * @returns {Element}
 */
export function statusBadge(guest) {
  const tone = toneOf(guest);
  return html("span.status", { "data-tone": tone }, mark(tone), label(guest.status));
}

/**
 * @param {string} at
 * @param {number} now
 * @returns {Element}
 */
export function timeAgo(at, now) {
  return html("time", { datetime: at, title: new Date(at).toString() }, ago(at, now));
}

/**
 * @param {Turn} turn
 * @param {number} now
 * @returns {string}
 */
export function describeTurn(turn, now) {
  const subject = turn.running > 1 ? `${turn.running} turns running, one` : "a turn is";
  const object = turn.waiting_on === "tool" ? "a tool" : `the ${turn.waiting_on}`;
  return `${subject} waiting on ${object} (${duration(now - Date.parse(turn.since))})`;
}

/**
 * @param {Memory} memory
 * @returns {Tone}
 */
export function memoryTone({ used_bytes: used, limit_bytes: limit }) {
  return limit > 0 && used / limit >= 0.9 ? "warn" : "busy";
}

/**
 * @param {string} title
 * @param {Child} summary Shown beside the title.
 * @param {...Child} content
 * @returns {Element}
 */
export function panel(title, summary, ...content) {
  const id = title.toLowerCase();
  return html("section.card.panel", { id, "data-key": id, "aria-label": title },
    html("header", {}, html("h2", {}, title), html("span.muted", {}, summary)), ...content);
}
