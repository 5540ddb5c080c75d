// Acknowledging and forgetting, of one guest or of those selected in the list.

/** @import {Tone} from "./parts.js" */
/** @import {Row, Triage} from "./types.js" */
import { explain, guestPath, request } from "./api.js";
import { confirmed } from "./dialog.js";
import { html } from "./dom.js";
import { count } from "./format.js";
import { freshness } from "./live.js";
import { button, remark } from "./parts.js";

/** @typedef {Triage & {id: string, incarnation: string}} Target */

/** A browser allows a host six connections, and the live view needs one. */
const sideBySide = 4;

/** @type {Set<string>} The rows that are ticked, each as it was then. */
const ticked = new Set();

/** @type {[tone: Tone, title: string, text?: string] | null} What came of the last request. */
let outcome = null;

/**
 * A row that fails anew is no longer the one that was ticked, so nobody acknowledges a failure unseen.
 * @param {Target} row
 * @returns {string}
 */
const identity = ({ id, incarnation, failure_key: key }) => JSON.stringify([id, incarnation, key]);

/** @param {Triage} guest */
export const needsAttention = (guest) => guest.attention;

/** @param {Triage} guest One that lives would come back with its next heartbeat. */
export const isForgettable = ({ link }) => link === "silent" || link === "ended";

/** @param {Triage} guest */
export const isSelectable = (guest) => needsAttention(guest) || isForgettable(guest);

/**
 * @param {Row[]} rows
 * @returns {Row[]}
 */
export const selected = (rows) => rows.filter((row) => isSelectable(row) && ticked.has(identity(row)));

/**
 * Ticks or unticks a row.
 * @param {Row[]} rows Those that are shown.
 * @param {string} id "" means all of them.
 */
export function select(rows, id) {
  const chosen = rows.filter((row) => isSelectable(row) && (id === "" || row.id === id)).map(identity);
  const allTicked = chosen.every((row) => ticked.has(row));
  for (const row of chosen) ticked[allTicked ? "delete" : "add"](row);
  outcome = null;
}

export function resetTriage() {
  ticked.clear();
  outcome = null;
}

/**
 * Shows what came of a request.
 * @param {NonNullable<typeof outcome>} words
 */
export function tell(...words) {
  outcome = words;
}

/** @returns {Element} */
export function outcomeList() {
  return html("ul.remarks", { id: "triage", "data-key": "triage", "aria-live": "polite", tabindex: -1 }, outcome && remark(...outcome));
}

/**
 * @param {"acknowledge" | "forget"} name
 * @param {string} text
 * @returns {Element}
 */
export function triageButton(name, text) {
  return button(name, { id: name, disabled: freshness().state === "lost" }, text);
}

/** @param {Target[]} guests */
export function acknowledge(guests) {
  return forEach(guests.filter(needsAttention), "acknowledged", ({ id, failure_key }) =>
    request(`${guestPath(id)}/acknowledge`, { method: "POST", body: { failure_key } }));
}

/** @param {Target[]} guests */
export async function forget(guests) {
  const ended = guests.filter(isForgettable);
  const consequence = "The hub deletes all reports, earlier sandboxes and post-mortems, for good. A guest that reports again comes back.";
  if (!(await confirmed("Forget", ended.length === 1 ? ended[0].id : count(ended.length, "guest"), consequence))) return;
  await forEach(ended, "forgotten", ({ id }) => request(guestPath(id), { method: "DELETE" }));
}

/**
 * Makes a request for each guest. Those for which it fails stay ticked.
 * @param {Target[]} guests
 * @param {string} done Such as "acknowledged".
 * @param {(guest: Target) => Promise<unknown>} send
 */
async function forEach(guests, done, send) {
  tell("busy", `${count(guests.length, "guest")} being ${done}`);
  const [queue, shown] = [guests.values(), outcome];
  /** @type {string[]} */
  const problems = [];
  await Promise.all(Array.from({ length: sideBySide }, async () => {
    for (const guest of queue) {
      await send(guest).then(() => ticked.delete(identity(guest)), (error) => problems.push(`${guest.id}: ${explain(error)}`));
    }
  }));
  // The reader has moved on.
  if (outcome !== shown) return;
  if (problems.length === 0) return tell("plain", `${count(guests.length, "guest")} ${done}`);
  const others = problems.length > 1 ? `; and ${problems.length - 1} more` : "";
  tell("warn", `${guests.length - problems.length} of ${count(guests.length, "guest")} ${done}`, problems[0] + others);
}
