// Retry, Restart and Stop: their buttons, sending them, and how far each has got.

/** @import {Tone} from "./parts.js" */
/** @import {Target} from "./triage.js" */
/** @import {Action, ActionState, Command, GuestView} from "./types.js" */
import { guestPath, read, request } from "./api.js";
import { carryOut } from "./change.js";
import { confirmed } from "./dialog.js";
import { byId, html } from "./dom.js";
import { label } from "./format.js";
import { freshness } from "./live.js";
import { isUnderWay, Message, messageAt } from "./messages.js";
import { button, remark, timeAgo } from "./parts.js";

/** Retry loses nothing, so it needs no confirmation. */
const consequences = {
  retry: "",
  restart: "The agent is stopped and started again. A turn that is running is cut short.",
  stop: "The agent ends for good, and a turn that is running is cut short. This page cannot start it again.",
};

/** @returns {string} A name for a command, by which the page finds it if the answer is lost. randomUUID needs HTTPS. */
const newName = () => `page-${crypto.getRandomValues(new BigUint64Array(2)).join("-")}`;

/**
 * Sends a command. The page speaks of it only until the hub's view has it, or if the hub did not take it.
 * @param {Action} action
 * @param {Target} guest As it was on screen: the hub refuses if the run has been replaced since.
 */
export async function issue(action, guest) {
  if (consequences[action] && !(await confirmed(label(action), [guest], consequences[action]))) return;
  const [path, id, message] = [`${guestPath(guest.id)}/commands`, newName(), new Message("command")];
  // The button is about to be disabled, so the focus moves to where the outcome shows.
  byId("commands")?.focus({ preventScroll: true });
  message.say("busy", `${label(action)} sent`);
  const why = await carryOut({
    send: () => request(path, { method: "POST", body: { action, id, incarnation: guest.incarnation, run: guest.run }, timeout: 30_000 }),
    isMade: () => read(path).then(({ commands }) => commands.some((/** @type {Command} */ command) => command.id === id)),
    onDoubt: (doubt) => message.say("warn", `${label(action)} sent, and its outcome is not known yet`, doubt),
  }, message);
  message.concerns(guest, why ? "as next seen" : "until next seen");
  if (why) message.end("warn", `${label(action)} not accepted`, why);
  else message.end("busy", `${label(action)} sent`);
}

/**
 * @param {GuestView} view
 * @returns {Record<Action, ActionState>} The hub's word on each action, unless no request should be made now.
 */
export function actionStates(view) {
  const reason = freshness().problem || (isUnderWay("command") && "a command is being sent");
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

/** @type {Record<string, [Tone, string]>} The words for each state that the hub gives a command. */
const states = {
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
export function commandList({ commands }, now) {
  return html("ul.remarks", { id: "commands", "data-key": "commands", "aria-live": "polite", "aria-label": "Commands", tabindex: -1 },
    messageAt("command"),
    // One that a later failure has overtaken would read as the word on that failure.
    commands.filter(({ outdated }) => !outdated).map(({ action, state, message, issued_at: at }) => {
      const [tone, words] = (action === "retry" ? retryStates : states)[state] ?? ["plain", state];
      // The age ticks, and a screen reader would read out every tick.
      return remark(tone, `${label(action)} ${words}`, message, html("span", { "aria-hidden": "true" }, timeAgo(at, now)));
    }));
}
