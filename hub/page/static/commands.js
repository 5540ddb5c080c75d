// Retry, Restart and Stop: their buttons, sending them, and how far each has got.

/** @import {Tone} from "./parts.js" */
/** @import {Action, ActionState, Command, GuestView} from "./types.js" */
import { ApiError, guestPath, request } from "./api.js";
import { confirmed } from "./dialog.js";
import { html } from "./dom.js";
import { label } from "./format.js";
import { freshness, hubNow } from "./live.js";
import { button, remark, timeAgo } from "./parts.js";

/** Retry loses nothing, so it needs no confirmation. */
const consequences = {
  retry: "",
  restart: "The agent is stopped and started again. A turn that is running is cut short.",
  stop: "The agent ends for good, and a turn that is running is cut short. This page cannot start it again.",
};

/** How long the hub's view must go without a command whose answer was lost, before the page says that it never came. */
const lateMs = 5000;

/**
 * A command from this tab that the hub has yet to list.
 * @typedef {object} Sent
 * @property {Action} action
 * @property {GuestView} view As it was on screen.
 * @property {string} [id] The hub's name for it. A repeat of a command gets the name of the first.
 * @property {number} [endedAt] When the request ended.
 * @property {string} [refusal] Why the hub did not accept it.
 */

/** @type {Sent | null} */
let sent = null;

/**
 * @param {Action} action
 * @param {GuestView} view As it was on screen: the hub refuses if the run has been replaced since.
 * @param {() => void} onSending
 */
export async function issue(action, view, onSending) {
  const { id, incarnation } = view.guest;
  if (consequences[action] && !(await confirmed(label(action), id, consequences[action]))) return;
  /** @type {Sent} */
  const command = { action, view };
  sent = command;
  onSending();
  try {
    const response = await request(`${guestPath(id)}/commands`, { method: "POST", body: { action, incarnation, run: view.run }, timeout: 30_000 });
    command.id = (await response.json()).id;
  } catch (error) {
    // After any other error the command may have run, and only the hub's list can tell.
    if (error instanceof ApiError && error.status < 500) command.refusal = error.message;
  }
  command.endedAt = hubNow();
}

/** Drops the word on a command that the hub did not list. */
export function forgetSent() {
  sent = null;
}

/**
 * @param {GuestView} view
 * @returns {{action: Action, state: string, message?: string} | null} This tab's command, until the view has it.
 */
function unlisted({ run, commands }) {
  if (!sent) return null;
  const { action, view: before, id, endedAt, refusal } = sent;
  if (refusal) return { action, state: "refused", message: refusal };
  const added = commands.filter((command) => !before.commands.some((old) => old.id === command.id));
  const listed = commands.some((command) => command.id === id) || added.some((command) => command.action === action);
  if (listed || run !== before.run) return (sent = null);
  return { action, state: endedAt && freshness().answeredAt > endedAt + lateMs ? "missing" : "sent" };
}

/**
 * @param {GuestView} view
 * @returns {Record<Action, ActionState>} The hub's word on each action, unless the page knows better.
 */
export function actionStates(view) {
  const reason = freshness().state === "lost" ? "the hub cannot be reached" : unlisted(view)?.state === "sent" && "a command is being sent";
  if (!reason) return view.actions;
  const none = { enabled: false, reason };
  return { retry: none, restart: none, stop: none };
}

/**
 * @param {Action} action
 * @param {ActionState} state
 * @param {string} note The id of the text that says why it is disabled.
 * @returns {Element}
 */
export function actionButton(action, state, note) {
  return button("command", { id: action, value: action, class: action === "retry" && "primary", disabled: !state.enabled, "aria-describedby": note }, label(action));
}

/** @type {Record<string, [Tone, string]>} The first three are this page's own states, and the rest the hub's. */
const states = {
  sent: ["busy", "sent, and the hub has not confirmed it"],
  missing: ["warn", "did not reach the hub"],
  refused: ["warn", "not accepted"],
  pending: ["busy", "waiting for the guest"],
  delivered: ["busy", "under way"],
  done: ["good", "done"],
  failed: ["bad", "failed"],
  expired: ["warn", "expired before the guest got it"],
  unanswered: ["warn", "was delivered, and its outcome is unknown"],
};

/** @type {typeof states} A guest answers a retry as it prompts the agent. How that turn goes is the status's to say. */
const retryStates = { ...states, done: ["plain", "passed on"], failed: ["warn", "not passed on"] };

/**
 * @param {GuestView} view
 * @param {number} now
 * @returns {Element}
 */
export function commandList(view, now) {
  /** @type {(Pick<Command, "action" | "state"> & Partial<Command>)[]} */
  const commands = [unlisted(view) ?? [], view.commands].flat();
  return html("ul.remarks", { id: "commands", "data-key": "commands", "aria-live": "polite", "aria-label": "Commands", tabindex: -1 },
    commands.map(({ action, state, message, issued_at: at }) => {
      const [tone, words] = (action === "retry" ? retryStates : states)[state] ?? ["plain", state];
      // The age ticks, and a screen reader would read out every tick.
      return remark(tone, `${label(action)} ${words}`, message, at && html("span", { "aria-hidden": "true" }, timeAgo(at, now)));
    }));
}
