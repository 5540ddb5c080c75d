// What led up to a failure. It comes with the failure's report, so it outlives the sandbox and the hub's memory.

/** @import {Child} from "./dom.js" */
/** @import {Point} from "./memory.js" */
/** @import {Seen} from "./messages.js" */
/** @import {Failure, GuestView, Sandbox} from "./types.js" */
import { explain, guestPath, request } from "./api.js";
import { html } from "./dom.js";
import { bytes, className, clock, duration, inWords } from "./format.js";
import { isCurve, memoryPlot } from "./memory.js";
import { Message, messageAt } from "./messages.js";
import { button, gauge, panel, timeAgo } from "./parts.js";

/**
 * Shows the active failure, or else the last one, so that a restart does not take the evidence away.
 * @param {GuestView} view
 * @param {number} now
 * @returns {Element | false}
 */
export function postMortemPanel({ guest, sandboxes: [sandbox] }, now) {
  const failure = sandbox && firstWithEvidence(sandbox, [...guest.conditions, guest.last_failure]);
  const parts = [failure && leadUp(sandbox, failure), sandbox && sealedOffer(sandbox, guest.failure ?? guest.last_failure, now)];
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
    return failure && (largest || signatures || isWorthPlotting(curveOf(sandbox, failure), failure));
  });
}

/** @param {Failure} failure */
const isOfMemory = (failure) => ["oom_killed", "tool_oom_killed", "heap_exhausted", "memory_pressure"].includes(failure.class);

/**
 * @param {Point[]} points
 * @param {Failure} failure
 * @returns {boolean} The curve of less than a second tells nothing, unless memory was the cause.
 */
const isWorthPlotting = (points, failure) => isCurve(points) && (isOfMemory(failure) || points[0].at <= -1000);

/**
 * A guest that went silent sent no curve, and nor does every failure. The hub then keeps one from its heartbeats.
 * @param {Sandbox} sandbox
 * @param {Failure} failure
 * @returns {Point[]} Their times count from the failure.
 */
function curveOf({ status, memory: heard }, failure) {
  const sent = failure.evidence?.postmortem?.memory;
  if (sent) return sent.map((sample) => ({ at: -sample.before_ms, used: sample.used_bytes }));
  // Memory says nothing of a check that failed before anything ran.
  if (["workspace_incomplete", "bootstrap_failed"].includes(failure.status ?? "")) return [];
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
  /** @param {number} at */
  const describe = (at) => (at >= 0 ? "the failure" : `${at > -1000 ? "just" : duration(-at)} before`);
  return html("div.lead-up", {},
    isWorthPlotting(points, failure) && part("Memory before the failure", memoryPlot([points], limit, isOfMemory(failure) ? "bad" : "plain", describe)),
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
 * @param {Sandbox} sandbox
 * @returns {string} The hub's name for its file, in a form that needs no quoting in a shell and is not taken for a flag.
 */
const fileName = ({ postmortem_file: name = "postmortem.age" }) => name.replace(/^[-.]|[^\w.-]/g, "_");

/**
 * A guest that fails again and again does not seal the output of every failure, so the offer says which one it is of.
 * @param {Sandbox} sandbox
 * @param {Failure | null} latest The failure that is shown above the offer.
 * @param {number} now
 * @returns {Element | false} Its latest sealed post-mortem, if it has one.
 */
export function sealedOffer(sandbox, latest, now) {
  const { name, postmortem_at: came, postmortem_of: failure } = sandbox;
  const isEarlier = failure && latest && Date.parse(failure.at) < Date.parse(latest.at);
  return came !== undefined && html("div.sealed", {},
    html("div", {},
      failure
        ? html(isEarlier ? "p.held-up" : "p", {}, `The end of the agent's output is from ${isEarlier ? "an earlier" : "this"} failure, at ${clock(failure.at, now)}: ${inWords(failure.message)}.`)
        : html("p", {}, "The end of the agent's output came ", timeAgo(came, now), "."),
      html("p.muted", {}, "It is sealed to your age key. Download it, and then run:"),
      html("pre", {}, `age --decrypt -i KEY_FILE ${fileName(sandbox)}`)),
    button("download", { value: name }, "Download"),
    html("ul.remarks", { "aria-live": "polite" }, messageAt(`download ${name}`)));
}

/**
 * A plain link would not carry the token, so the page fetches the file and hands it to the browser.
 * @param {Seen} guest
 * @param {Sandbox} sandbox As it was on screen: the hub refuses if it has a newer file by now.
 */
export async function download(guest, sandbox) {
  const message = new Message(`download ${sandbox.name}`);
  message.say("busy", "Downloading");
  try {
    const response = await request(`${guestPath(guest.id)}/postmortem?${new URLSearchParams({ incarnation: sandbox.name, seq: String(sandbox.postmortem_seq) })}`);
    const href = URL.createObjectURL(await response.blob());
    Object.assign(document.createElement("a"), { href, download: fileName(sandbox) }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
    message.concerns(guest, "as seen");
    message.end("plain", "Downloaded");
  } catch (error) {
    message.concerns(guest, "as next seen");
    message.end("warn", "Cannot download it", explain(error));
  }
}
