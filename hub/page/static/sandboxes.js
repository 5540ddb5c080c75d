// The sandboxes that had a guest's id before the present one, and what became of each.

/** @import {Tone} from "./parts.js" */
/** @import {Sandbox} from "./types.js" */
import { html } from "./dom.js";
import { clock, count, inWords } from "./format.js";
import { mark, panel, toneOf, verdict, withFlags } from "./parts.js";
import { firstWithEvidence, leadUp, sealedOffer } from "./postmortem.js";

/**
 * @param {Sandbox[]} earlier Newest first.
 * @param {number} now
 * @returns {Element | false}
 */
export function sandboxesPanel(earlier, now) {
  return earlier.length > 0 && panel("Earlier sandboxes", count(earlier.length, "sandbox", "sandboxes"), html("ul.list", {}, earlier.map((sandbox) => {
    const { name: incarnation, failure, first_cause: first, last_seen: lastSeen } = sandbox;
    const [tone, words, remedy] = describeEnd(sandbox);
    const explained = firstWithEvidence(sandbox, [failure, first]);
    const evidence = [explained && leadUp(sandbox, explained), sealedOffer(sandbox, failure, now)];
    return html("li.marked", { "data-key": incarnation }, mark(tone), html("div", {},
      html("p", {}, html("b", {}, words), " ", html("time.muted", { datetime: lastSeen }, clock(lastSeen, now))),
      remedy && html("p.remedy", {}, withFlags(remedy)),
      first && first.message !== failure?.message && html("p.muted", {}, `First cause: ${inWords(first.message)}`),
      evidence.some(Boolean) && html("details", {}, html("summary", {}, "Post-mortem"), ...evidence)));
  })));
}

/** @param {Sandbox} sandbox One that has been replaced. */
export const isStillRunning = ({ alive, status }) => Boolean(alive) && status !== "stopped";

/**
 * @param {Sandbox} sandbox One that has been replaced.
 * @returns {[tone: Tone, words: string, remedy?: string]}
 */
function describeEnd(sandbox) {
  const { status, failure } = sandbox;
  if (isStillRunning(sandbox)) {
    const remedy = "Two sandboxes have this id, and the page follows the newer. Stop one, or give each a CLAWGUEST_ID of its own.";
    return ["warn", `replaced, and still running${failure ? `; ${inWords(failure.message)}` : ""}`, remedy];
  }
  if (!status) return ["plain", "its reports have aged out"];
  if (!failure) return ["plain", status === "stopped" ? "the agent ended with no failure" : "no agent was started"];
  const { message, remedy } = verdict(status, failure);
  return [toneOf({ status, failure }), message, remedy];
}
