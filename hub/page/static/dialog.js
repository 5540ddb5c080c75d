// The one dialog, which asks before anything that cannot be undone.

/** @import {Standing} from "./parts.js" */
/** @import {Turn} from "./types.js" */
import { byId, html, patch } from "./dom.js";
import { count } from "./format.js";
import { hubNow } from "./live.js";
import { describeTurn, statusBadge, troubleOf, verdict } from "./parts.js";

const dialog = /** @type {HTMLDialogElement} */ (byId("confirm"));
byId("confirm-yes").addEventListener("click", () => dialog.close("yes"));
byId("confirm-no").addEventListener("click", dismiss);

/** Withdraws the question, as when what it is about has left the screen. */
export function dismiss() {
  dialog.close();
}

/**
 * The dialog lists the guests as they were when it opened, since the request is for just those.
 * @param {string} verb Such as "Stop".
 * @param {(Standing & {id: string, turn?: Turn | null})[]} guests
 * @param {string} consequence
 * @returns {Promise<boolean>} Whether the operator confirmed.
 */
export async function confirmed(verb, guests, consequence) {
  byId("confirm-title").textContent = `${verb} ${guests.length === 1 ? guests[0].id : count(guests.length, "guest")}?`;
  patch(byId("confirm-seen"), guests.map((guest) => {
    const failure = troubleOf(guest);
    return html("li", {},
      html("p", {}, guests.length > 1 && html("b", {}, guest.id, " "), statusBadge(guest)),
      failure && html("p", {}, verdict(guest.status, failure).message),
      guest.turn && html("p.muted", {}, describeTurn(guest.turn, hubNow())));
  }));
  byId("confirm-text").textContent = consequence;
  byId("confirm-yes").textContent = verb;
  dialog.returnValue = "";
  dialog.showModal();
  await new Promise((resolve) => dialog.addEventListener("close", resolve, { once: true }));
  return dialog.returnValue === "yes";
}
