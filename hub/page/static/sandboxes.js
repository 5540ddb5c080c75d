// The sandboxes that had a guest's id before the present one, and what became of each.

/** @import {Tone} from "./parts.js" */
/** @import {Sandbox} from "./types.js" */
import { html } from "./dom.js";
import { clock, count } from "./format.js";
import { mark, panel, toneOf, verdict } from "./parts.js";
import { firstWithEvidence, leadUp, sealedOffer } from "./postmortem.js";

/**
 * @param {string} id
 * @param {Sandbox[]} earlier Newest first.
 * @param {number} now
 * @returns {Element | false}
 */
export function sandboxesPanel(id, earlier, now) {
  return earlier.length > 0 && panel("Earlier sandboxes", count(earlier.length, "sandbox", "sandboxes"), html("ul.list", {}, earlier.map((sandbox) => {
    const { name: incarnation, failure, first_cause: first, last_seen: lastSeen } = sandbox;
    const [tone, words] = describeEnd(sandbox);
    const explained = firstWithEvidence(sandbox, [failure, first]);
    const evidence = [explained && leadUp(sandbox, explained), sealedOffer(id, sandbox, now)];
    return html("li.marked", { "data-key": incarnation }, mark(tone), html("div", {},
      html("p", {}, html("b", {}, words), " ", html("time.muted", { datetime: lastSeen }, clock(lastSeen, now))),
      first && first.message !== failure?.message && html("p.muted", {}, `First cause: ${first.message}`),
      evidence.some(Boolean) && html("details", {}, html("summary", {}, "Post-mortem"), ...evidence)));
  })));
}

/**
 * @param {Sandbox} sandbox One that has been replaced.
 * @returns {[Tone, string]}
 */
function describeEnd({ status, failure }) {
  if (!status) return ["plain", "its reports have aged out"];
  if (failure) return [toneOf({ status, failure }), verdict(status, failure).message];
  return ["plain", status === "stopped" ? "the agent ended with no failure" : "no agent was started"];
}
