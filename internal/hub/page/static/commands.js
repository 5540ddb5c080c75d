// Asking for Retry, Restart and Stop.

/** @import {Action, Guest} from "./types.js" */
import { guestPath, ApiError, request } from "./api.js";
import { byId } from "./dom.js";
import { label } from "./format.js";

const consequences = {
  restart: "The agent is stopped and started again. A turn that is running is cut short.",
  stop: "The agent ends for good, and a turn that is running is cut short. This page cannot start it again.",
};

const dialog = /** @type {HTMLDialogElement} */ (byId("confirm"));
byId("confirm-yes").addEventListener("click", () => dialog.close("yes"));
byId("confirm-no").addEventListener("click", () => dialog.close());
// The question is about the guest on screen, so it goes when that does.
addEventListener("hashchange", () => dialog.close());

/**
 * @param {Action} action
 * @param {string} id
 * @returns {Promise<boolean>} Whether the operator confirmed. Retry loses nothing, so it needs no confirmation.
 */
export async function confirmed(action, id) {
  if (action === "retry") return true;
  byId("confirm-title").textContent = `${label(action)} ${id}?`;
  byId("confirm-text").textContent = consequences[action];
  byId("confirm-yes").textContent = label(action);
  dialog.returnValue = "";
  dialog.showModal();
  await new Promise((resolve) => dialog.addEventListener("close", resolve, { once: true }));
  return dialog.returnValue === "yes";
}

/**
 * @param {Action} action
 * @param {Guest} guest As it was on screen: the hub refuses if the sandbox has been replaced since.
 * @returns {Promise<string>} Why the hub did not accept the command, or "" if it did.
 */
export async function send(action, { id, incarnation }) {
  try {
    await request(`${guestPath(id)}/commands`, { body: { action, incarnation }, timeout: 30_000 });
    return "";
  } catch (error) {
    return error instanceof ApiError ? error.message : "the hub did not answer; if it got the command, that shows here once it is back";
  }
}
