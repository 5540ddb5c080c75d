// Small pieces that several views share.

/** @import {Attributes, Child} from "./dom.js" */
/** @import {CrashLoop, Failure, Memory, Triage, Turn} from "./types.js" */
import { html, svg } from "./dom.js";
import { ago, className, count, duration, inWords, label } from "./format.js";

/** @typedef {"good" | "warn" | "bad" | "busy" | "plain"} Tone */

/** @typedef {{status: string, failure: Failure | null, link?: string, crash_loop?: CrashLoop}} Standing */

/**
 * @param {Standing} guest
 * @returns {Failure | null} What is wrong with it, also between the crashes of a loop.
 */
export const troubleOf = ({ failure, crash_loop: loop }) => failure ?? loop?.failure ?? null;

/**
 * @param {Standing} guest
 * @returns {CrashLoop | undefined} The loop that it is in, unless it has ended or gone silent since.
 */
export const loopOf = ({ status, crash_loop: loop }) => (["stopped", "offline"].includes(status) ? undefined : loop);

/**
 * @param {CrashLoop} loop
 * @param {number} now
 * @returns {string}
 */
export function describeLoop({ crashes, since, settles_at: settles }, now) {
  return `${count(crashes, "crash", "crashes")} in the last ${duration(now - Date.parse(since))}, and it is ${settles ? "running again for now" : "down"}`;
}

/**
 * @param {Standing} guest
 * @returns {Tone}
 */
export function toneOf(guest) {
  const { status, failure, link } = guest;
  if (loopOf(guest)) return "bad";
  if (failure) return ["degraded", "model_timeout", "starting"].includes(status) ? "warn" : "bad";
  if (link === "unconfirmed") return "plain";
  return status === "running" ? "good" : status === "starting" ? "busy" : "plain";
}

/**
 * An offline guest keeps the failure that was active. That may be why it went silent, or may
 * be a lesser matter, so the silence comes first.
 * @param {string} status
 * @param {Failure} failure
 * @returns {{message: string, remedy: string}}
 */
export function verdict(status, failure) {
  const message = inWords(failure.message);
  if (status !== "offline" || failure.class === "guest_lost") return { message, remedy: failure.remedy };
  return {
    message: `the guest went silent; before that, ${message}`,
    remedy: `Check that the sandbox is running and can reach the hub. As for the earlier failure: ${failure.remedy}`,
  };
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
 * @param {Standing} guest
 * @returns {string} A loop has one name, where its status would change with every start and crash.
 */
export const statusName = (guest) => (loopOf(guest) ? "Crash loop" : label(guest.status));

/**
 * @param {Standing} guest
 * @returns {Element}
 */
export function statusBadge(guest) {
  const tone = toneOf(guest);
  return html("span.status", { "data-tone": tone }, mark(tone), statusName(guest));
}

/**
 * @param {Triage} guest
 * @returns {(Element | false | undefined)[]} What qualifies its status.
 */
export function tags({ link, acknowledged }) {
  return [
    link === "unconfirmed" && html("span.tag", { title: "The guest has not been heard from since the hub restarted or had trouble" }, "unconfirmed"),
    acknowledged && html("span.tag", {}, "acknowledged"),
  ];
}

/**
 * @param {Failure | null} failure
 * @returns {Child} A mark for a cause that the guest could not report.
 */
export function sourceTag(failure) {
  return failure?.source === "platform" && html("span.tag", { title: "The platform that ran the sandbox gave this cause" }, "from the platform");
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
  const subject = turn.running > 1 ? `${turn.running} turns are running, and one is` : "a turn is";
  const waited = duration(now - Date.parse(turn.since));
  if (!turn.attempt) return `${subject} waiting on ${waitedOn.get(turn.waiting_on) ?? `the ${turn.waiting_on}`} (${waited})`;
  const cause = [className(turn.class ?? "").toLowerCase(), turn.reason?.replaceAll("_", " "), turn.http_status && `HTTP ${turn.http_status}`];
  return `${subject} retrying the model after ${count(turn.attempt, "failed call")}: ${cause.filter(Boolean).join(", ")} (${waited})`;
}

const waitedOn = new Map([
  ["tool", "a tool"], ["approval", "an approval"], ["input", "input"], ["lock", "a lock"], ["server", "a server in the foreground"],
  ["timer", "a timer"], ["reader", "the reader of its output"],
]);

/**
 * @param {Turn} turn
 * @returns {boolean} Whether it is held up by something that an operator may want to know.
 */
export const isHeldUp = (turn) => Boolean(turn.attempt) || !["model", "tool"].includes(turn.waiting_on);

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
  const id = title.toLowerCase().replaceAll(" ", "-");
  return html("section.card.panel", { id, "data-key": id, "aria-label": title },
    html("header", {}, html("h2", {}, title), html("span.muted", {}, summary)), ...content);
}

/**
 * @param {Tone} tone
 * @param {string} title
 * @param {string} [text]
 * @param {Child} [aside]
 * @returns {Element}
 */
export function remark(tone, title, text, aside) {
  return html("li.marked", {}, mark(tone),
    html("p", {}, html("b", {}, title), text && `: ${inWords(text)}`, " ", aside && html("span.muted", {}, aside)));
}

/**
 * @param {string} name What the button does, from the list in app.js.
 * @param {Attributes} attributes Its value is the argument.
 * @param {...Child} children
 * @returns {Element}
 */
export function button(name, attributes, ...children) {
  return html("button", { type: "button", "data-do": name, "data-key": `${name} ${attributes.value}`, ...attributes }, ...children);
}

/**
 * A bar, to go beside the figure that it draws.
 * @param {number} share From 0 to 1.
 * @param {Tone} tone
 * @returns {Element}
 */
export function gauge(share, tone) {
  return svg("svg.gauge", { "aria-hidden": "true", "data-tone": tone }, svg("rect", { width: `${Math.max(0, Math.round(100 * share))}%`, height: "100%" }));
}
