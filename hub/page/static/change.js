// Asking the hub for a change. The outcome is always the hub's word: if its answer is
// lost, the page looks the outcome up, and never sends the request again.

/** @import {Message} from "./messages.js" */
import { ApiError, explain } from "./api.js";

/** A request whose answer was lost may still be on its way, so the page goes on looking for this long. */
const lateMs = 4000;
const lookEveryMs = 1000;

/**
 * @typedef {object} Change
 * @property {() => Promise<unknown>} send
 * @property {() => Promise<boolean>} isMade Asks the hub whether it has made the change.
 * @property {(why: string) => void} onDoubt Is called if the outcome is unknown for now.
 */

/**
 * @param {Change} change
 * @param {Message} message The page stops looking once this is off the screen.
 * @returns {Promise<string>} Why the change was not made, or "" if it was.
 */
export async function carryOut({ send, isMade, onDoubt }, message) {
  try {
    await send();
    return "";
  } catch (error) {
    if (error instanceof ApiError && error.status < 500) return error.message;
    onDoubt(explain(error));
  }
  let deadline = Infinity;
  while (message.isShown) {
    const made = await isMade().catch((error) => (error instanceof ApiError && error.status < 500 ? false : null));
    if (made) return "";
    if (made === false) {
      if (performance.now() >= deadline) break;
      deadline = Math.min(deadline, performance.now() + lateMs);
    }
    await new Promise((resolve) => setTimeout(resolve, lookEveryMs));
  }
  return "the hub has no record of the request";
}
