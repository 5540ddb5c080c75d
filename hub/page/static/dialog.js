// The one dialog, which asks before anything that cannot be undone.

import { byId } from "./dom.js";

const dialog = /** @type {HTMLDialogElement} */ (byId("confirm"));
byId("confirm-yes").addEventListener("click", () => dialog.close("yes"));
byId("confirm-no").addEventListener("click", dismiss);

/** Withdraws the question, as when what it is about has left the screen. */
export function dismiss() {
  dialog.close();
}

/**
 * @param {string} verb Such as "Stop".
 * @param {string} object
 * @param {string} consequence
 * @returns {Promise<boolean>} Whether the operator confirmed.
 */
export async function confirmed(verb, object, consequence) {
  byId("confirm-title").textContent = `${verb} ${object}?`;
  byId("confirm-text").textContent = consequence;
  byId("confirm-yes").textContent = verb;
  dialog.returnValue = "";
  dialog.showModal();
  await new Promise((resolve) => dialog.addEventListener("close", resolve, { once: true }));
  return dialog.returnValue === "yes";
}
