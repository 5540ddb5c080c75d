// What the page says of the operator's own requests. Each message is about some guests as
// they were, and goes when one of them has another failure or another run.

/** @import {Tone} from "./parts.js" */
import { remark } from "./parts.js";

/** @typedef {{id: string, incarnation: string, failure_key: string, run?: string}} Seen A guest as it was on screen. */
/** @typedef {[tone: Tone, title: string, text?: string]} Words */

/**
 * How long a message holds for a guest: while it stays as it was seen, while it stays as the
 * next answer shows it (for a refusal, which tells of a change), or until an answer has it at all.
 * @typedef {"as seen" | "as next seen" | "until next seen"} Term
 */

/**
 * @param {Seen} guest
 * @returns {string} It changes with the guest's failure, run or sandbox.
 */
export const identity = ({ id, incarnation, run, failure_key: key }) => JSON.stringify([id, incarnation, run, key]);

/** @type {Map<string, Message>} The latest at each place on the page. */
const messages = new Map();

/** Has a "change" event when a message is to be drawn anew. */
export const messageEvents = new EventTarget();

/** The message about one request. It replaces the last one at its place. */
export class Message {
  /** @type {Words | null} */
  words = null;
  /** Whether the request has yet to end. Until then the message holds, whatever becomes of its guests. */
  isOpen = true;
  /** @type {Map<string, string | null>} By id, the identity that each guest must keep, or null to take its next. */
  #about = new Map();
  #place;

  /** @param {string} place */
  constructor(place) {
    this.#place = place;
    messages.set(place, this);
  }

  /** @returns {boolean} Whether the reader can still see it. */
  get isShown() {
    return messages.get(this.#place) === this;
  }

  /** @param {Words} words */
  say(...words) {
    this.words = words;
    messageEvents.dispatchEvent(new Event("change"));
  }

  /**
   * @param {Seen} guest
   * @param {Term} term
   */
  concerns(guest, term) {
    this.#about.set(guest.id, { "as seen": identity(guest), "as next seen": null, "until next seen": "" }[term]);
  }

  /**
   * Gives the last word. Ask for the view again at once, so that the next answer is later than the request.
   * @param {Words} words
   */
  end(...words) {
    this.isOpen = false;
    this.say(...words);
  }

  /**
   * @param {Seen[]} guests
   * @returns {boolean}
   */
  holdsFor(guests) {
    return this.isOpen || guests.every((guest) => {
      if (this.#about.get(guest.id) === null) this.#about.set(guest.id, identity(guest));
      return !this.#about.has(guest.id) || this.#about.get(guest.id) === identity(guest);
    });
  }
}

/**
 * Call this with each answer of the hub.
 * @param {Seen[]} guests Those in the answer.
 */
export function dropOldMessages(guests) {
  for (const [place, message] of messages) if (!message.holdsFor(guests)) messages.delete(place);
}

export const clearMessages = () => messages.clear();

/**
 * @param {string} place
 * @returns {boolean} Whether a request made there has yet to end.
 */
export const isUnderWay = (place) => messages.get(place)?.isOpen ?? false;

/**
 * @param {string} place
 * @returns {Element | null} An item for a list of remarks.
 */
export function messageAt(place) {
  const words = messages.get(place)?.words;
  return words ? remark(...words) : null;
}
