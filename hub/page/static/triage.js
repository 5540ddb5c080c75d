// Acknowledging and forgetting, of one guest or of those selected in the list. Each request
// says what was on screen, and the hub refuses it if the guest has changed since.

/** @import {Seen, Term} from "./messages.js" */
/** @import {Row, Triage} from "./types.js" */
import { ApiError, guestPath, read, request } from "./api.js";
import { carryOut } from "./change.js";
import { confirmed } from "./dialog.js";
import { html } from "./dom.js";
import { count } from "./format.js";
import { freshness } from "./live.js";
import { identity, isUnderWay, Message, messageAt } from "./messages.js";
import { button } from "./parts.js";

/** @typedef {Seen & Triage & Pick<Row, "status" | "failure">} Target */

/** A browser allows a host six connections, and the live view needs one. */
const sideBySide = 4;

/** @type {Set<string>} The identities of the ticked rows. A row that fails anew loses its tick, so nobody acknowledges a failure unseen. */
const ticked = new Set();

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
}

export const clearSelection = () => ticked.clear();

/** @returns {Element} What came of the last Acknowledge or Forget. */
export function outcomeList() {
  return html("ul.remarks", { id: "triage", "data-key": "triage", "aria-live": "polite", tabindex: -1 }, messageAt("triage"));
}

/**
 * @param {"acknowledge" | "forget"} name
 * @param {string} text
 * @returns {Element}
 */
export function triageButton(name, text) {
  return button(name, { id: name, disabled: freshness().state === "lost" || isUnderWay("triage") }, text);
}

/** @param {Target[]} guests */
export function acknowledge(guests) {
  return forEach(guests.filter(needsAttention), {
    done: "acknowledged",
    term: "as seen",
    send: ({ id, failure_key }) => request(`${guestPath(id)}/acknowledge`, { method: "POST", body: { failure_key } }),
    isMade: ({ id }) => read(`${guestPath(id)}/view?limit=1`).then(({ view }) => view.acknowledged),
  });
}

/** @param {Target[]} guests */
export async function forget(guests) {
  const ended = guests.filter(isForgettable);
  const consequence = "The hub deletes all reports, earlier sandboxes and post-mortems, for good. A guest that reports again comes back.";
  if (!(await confirmed("Forget", ended, consequence))) return;
  await forEach(ended, {
    done: "forgotten",
    term: "until next seen",
    send: ({ id, state_key }) => request(`${guestPath(id)}?${new URLSearchParams({ state_key })}`, { method: "DELETE" }),
    isMade: ({ id }) => request(guestPath(id)).then(() => false, (error) => (error instanceof ApiError && error.status === 404) || Promise.reject(error)),
  });
}

/**
 * @typedef {object} Job
 * @property {string} done Such as "acknowledged".
 * @property {Term} term How long it stays true that a guest has been.
 * @property {(guest: Target) => Promise<unknown>} send
 * @property {(guest: Target) => Promise<boolean>} isMade
 */

/**
 * Makes a request for each guest. Those for which it fails stay ticked.
 * @param {Target[]} guests
 * @param {Job} job
 */
async function forEach(guests, { done, term, send, isMade }) {
  const [queue, message] = [guests.values(), new Message("triage")];
  const subject = guests.length === 1 ? guests[0].id : count(guests.length, "guest");
  message.say("busy", `${subject} being ${done}`);
  /** @param {string} why */
  const onDoubt = (why) => message.say("warn", `Not known yet whether ${subject} ${guests.length === 1 ? "was" : "were"} ${done}`, why);
  /** @type {{id: string, why: string}[]} */
  const refusals = [];
  await Promise.all(Array.from({ length: sideBySide }, async () => {
    for (const guest of queue) {
      const why = await carryOut({ send: () => send(guest), isMade: () => isMade(guest), onDoubt }, message);
      if (why) refusals.push({ id: guest.id, why });
      else ticked.delete(identity(guest));
      message.concerns(guest, why ? "as next seen" : term);
    }
  }));
  if (refusals.length === 0) return message.end("plain", `${subject} ${done}`);
  const [{ id, why }, ...others] = refusals;
  if (guests.length === 1) return message.end("warn", `${id} was not ${done}`, why);
  message.end("warn", `${guests.length - refusals.length} of ${subject} ${done}`, `${id}: ${why}${others.length ? `; and ${others.length} more` : ""}`);
}
