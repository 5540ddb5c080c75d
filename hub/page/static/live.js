// Following a view, and knowing how old it is. "Live" needs a recent answer from a hub
// that says it is healthy, so no click, no pause of the tab and no broken database can keep it on.

/** @import {Answer} from "./types.js" */
import { ApiError, explain, read } from "./api.js";

const pollDelays = { visible: 400, failed: 1500, hidden: 10_000 };

/** The hub holds a request for 4 s at most, so twice that without an answer is not normal. */
const staleAfterMs = 8000;

const link = {
  /** The hub's clock at its last answer, and ours. */
  hubTime: 0,
  answeredAt: 0,
  /** When the first request since that answer was made, or 0. */
  askedAt: 0,
  /** Whether that answer was to the request being followed. */
  current: false,
  /** Why the last request failed, or "". */
  problem: "",
  /** What the hub said was wrong with itself in its last view, or "". */
  ailment: "",
};

let following = new AbortController();

/** @returns {number} The time by the hub's clock, which ages go by. */
export const hubNow = () => (link.hubTime ? link.hubTime + Date.now() - link.answeredAt : Date.now());

/**
 * @typedef {object} Freshness
 * @property {"live" | "updating" | "lost"} state
 * @property {string} problem Why it is lost.
 * @property {boolean} isAiling Whether that is the hub's own word. Its answers are then recent, and what they hold may not be.
 * @property {number} answeredAt By the hub's clock, or 0.
 */

/** @returns {Freshness} */
export function freshness() {
  /** @param {number} at The clock may have been set back since. */
  const isOld = (at) => Math.abs(Date.now() - at) > staleAfterMs;
  const unanswered = link.problem || (link.askedAt && isOld(link.askedAt) ? "the hub is not answering" : "");
  const problem = unanswered || link.ailment;
  const state = problem ? "lost" : link.current && !isOld(link.answeredAt) ? "live" : "updating";
  return { state, problem, isAiling: problem !== unanswered, answeredAt: link.hubTime };
}

/** Stops following, and forgets the link's past. */
export function unfollow() {
  following.abort();
  Object.assign(link, { askedAt: 0, current: false, problem: "", ailment: "" });
}

/**
 * Follows a view in place of the last one. The hub holds each request until the view
 * changes. A hidden tab asks rarely and holds no request open, since a browser allows
 * a host only six connections.
 * @param {string} path Ends in a query.
 * @param {(result: Answer | ApiError | null) => void} hear Gets an answer, a 401 or 404 from the hub, or null for any other failure.
 */
export async function follow(path, hear) {
  following.abort();
  const { signal } = (following = new AbortController());
  link.current = false;
  let revision = "";
  while (!signal.aborted) {
    link.askedAt ||= Date.now();
    const result = await read(revision && !document.hidden ? `${path}&after=${revision}` : path, { signal })
      .catch((error) => (error instanceof Error ? error : new Error()));
    // "No such guest" says nothing of the hub's health, which may be why it has not stored that guest.
    const health = result instanceof ApiError && result.status === 404 ? await read("v1/fleet?limit=1", { signal }).catch(() => ({})) : result;
    if (signal.aborted) return;
    const failed = result instanceof Error;
    if (failed && !(result instanceof ApiError && [401, 404].includes(result.status))) {
      link.problem = explain(result);
      hear(null);
    } else {
      Object.assign(link, { hubTime: failed ? hubNow() : Date.parse(result.now), answeredAt: Date.now(), askedAt: 0, current: true, problem: "" });
      link.ailment = health.problem ?? "";
      hear(result);
    }
    revision = failed ? "" : result.revision;
    const pause = document.hidden ? pollDelays.hidden : failed ? pollDelays.failed : pollDelays.visible;
    await new Promise((resolve) => setTimeout(resolve, pause));
  }
}
