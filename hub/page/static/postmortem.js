// What led up to a failure. It comes with the failure's report, so it outlives the sandbox and the hub's memory.

/** @import {Child} from "./dom.js" */
/** @import {Point} from "./memory.js" */
/** @import {Failure, GuestView, Sandbox} from "./types.js" */
import { guestPath, request } from "./api.js";
import { html } from "./dom.js";
import { bytes, className, duration } from "./format.js";
import { memoryPlot } from "./memory.js";
import { button, gauge, panel, timeAgo } from "./parts.js";

/**
 * Shows the active failure, or else the last one, so that a restart does not take the evidence away.
 * @param {GuestView} view
 * @param {number} now
 * @returns {Element | false}
 */
export function postMortemPanel({ guest, sandboxes: [sandbox] }, now) {
  const failure = sandbox && firstWithEvidence(sandbox, [...guest.conditions, guest.last_failure]);
  const parts = [failure && leadUp(sandbox, failure), sandbox && sealedOffer(guest.id, sandbox, now)];
  return parts.some(Boolean) && panel("Post-mortem", failure && [className(failure.class), ", ", timeAgo(failure.at, now)], ...parts);
}

/**
 * @param {Sandbox} sandbox
 * @param {(Failure | null)[]} failures
 * @returns {Failure | null | undefined}
 */
export function firstWithEvidence(sandbox, failures) {
  return failures.find((failure) => {
    const { largest, signatures } = failure?.evidence?.postmortem ?? {};
    return failure && (largest || signatures || curveOf(sandbox, failure).length > 0);
  });
}

/**
 * A guest that went silent sent no curve, and nor does every failure. The hub then keeps one from its heartbeats.
 * @param {Sandbox} sandbox
 * @param {Failure} failure
 * @returns {Point[]} Their times count from the failure.
 */
function curveOf({ status, memory: heard }, failure) {
  const sent = failure.evidence?.postmortem?.memory;
  if (sent) return sent.map((sample) => ({ at: -sample.before_ms, used: sample.used_bytes }));
  if (!heard || (heard.class !== failure.class && status !== "offline")) return [];
  return heard.samples.map((sample) => ({ at: Date.parse(sample.at) - Date.parse(heard.at), used: sample.used_bytes }));
}

/**
 * @param {Sandbox} sandbox
 * @param {Failure} failure
 * @returns {Element}
 */
export function leadUp(sandbox, failure) {
  const { largest = [], signatures = [] } = failure.evidence?.postmortem ?? {};
  const points = curveOf(sandbox, failure);
  const limit = failure.evidence?.limit_bytes ?? sandbox.memory?.samples.at(-1)?.limit_bytes ?? 0;
  const ofMemory = ["oom_killed", "tool_oom_killed", "heap_exhausted", "memory_pressure"].includes(failure.class);
  /** @param {number} at */
  const describe = (at) => (at >= 0 ? "the failure" : `${at > -1000 ? "just" : duration(-at)} before`);
  return html("div.lead-up", {},
    points.length > 0 && part("Memory before the failure", memoryPlot([points], limit, ofMemory ? "bad" : "plain", describe)),
    largest.length > 0 && part("Largest processes", html("table.sizes", {}, html("tbody", {}, largest.map((process) => html("tr", {},
      html("th", { scope: "row" }, process.name),
      html("td.share", {}, gauge(process.bytes / (largest[0].bytes || 1), "plain")),
      html("td", {}, bytes(process.bytes))))))),
    signatures.length > 0 && part("Signs at the end of the agent's output",
      html("ul.evidence", {}, signatures.map((name) => html("li", {}, name.replaceAll("_", " ")))),
      html("p.muted", {}, "These are hints, and may not be the cause.")));
}

/**
 * @param {string} title
 * @param {...Child} content
 * @returns {Element}
 */
function part(title, ...content) {
  return html("div", { "data-key": title }, html("h3", {}, title), ...content);
}

/**
 * @param {string} id
 * @param {string} incarnation
 * @returns {string} A name that needs no quoting in a shell, and is not taken for a flag.
 */
const fileName = (id, incarnation) => `postmortem-${id}-${incarnation.slice(0, 8)}.age`.replace(/[^\w.-]/g, "_");

/**
 * @param {string} id
 * @param {Sandbox} sandbox
 * @param {number} now
 * @returns {Element | false} Its latest sealed post-mortem, if it has one.
 */
export function sealedOffer(id, { name, postmortem_at: at }, now) {
  return at !== undefined && html("div.sealed", {},
    html("div", {},
      html("p", {}, "The end of the agent's output came ", timeAgo(at, now), ", sealed to your age key. Download it, and then run:"),
      html("pre", {}, `age --decrypt -i KEY_FILE ${fileName(id, name)}`)),
    button("download", { value: name }, "Download"));
}

/**
 * A plain link would not carry the token, so the page fetches the file and hands it to the browser.
 * @param {string} id
 * @param {string} incarnation
 */
export async function download(id, incarnation) {
  const response = await request(`${guestPath(id)}/postmortem?${new URLSearchParams({ incarnation })}`);
  const href = URL.createObjectURL(await response.blob());
  Object.assign(document.createElement("a"), { href, download: fileName(id, incarnation) }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
