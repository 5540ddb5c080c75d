// The page's side of the operator API. The token travels in a header and never in
// a cookie, so another site's request cannot carry it.

export const tokenKey = "clawguest.operator-token";

/** An error response from the hub. */
export class ApiError extends Error {
  /**
   * @param {number} status
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @type {string | null} Holds the token when local storage is disabled. */
let unstoredToken = null;

/** @returns {string | null} */
export function savedToken() {
  try {
    return unstoredToken ?? localStorage.getItem(tokenKey);
  } catch {
    return null;
  }
}

/** @param {string | null} token Null signs out. */
export function saveToken(token) {
  try {
    if (token) localStorage.setItem(tokenKey, token);
    else localStorage.removeItem(tokenKey);
    unstoredToken = null;
  } catch {
    unstoredToken = token;
  }
}

/**
 * @param {string} path Relative, so that the hub can sit under a proxy's prefix.
 * @param {{body?: object, token?: string, signal?: AbortSignal, timeout?: number}} [options] A body makes it a POST.
 * @returns {Promise<any>}
 */
export async function request(path, { body, token = savedToken() ?? "", signal, timeout = 12_000 } = {}) {
  // A header holds bytes, and the hub compares UTF-8.
  const bearer = String.fromCharCode(...new TextEncoder().encode(token));
  const response = await fetch(path, {
    method: body ? "POST" : "GET",
    headers: { Authorization: `Bearer ${bearer}`, ...(body && { "Content-Type": "application/json" }) },
    body: body && JSON.stringify(body),
    signal: AbortSignal.any([AbortSignal.timeout(timeout), ...(signal ? [signal] : [])]),
    redirect: "error",
  });
  // A response that is not JSON came from a proxy, and rejects here.
  const answer = await response.json();
  if (!response.ok) throw new ApiError(response.status, answer.error);
  return answer;
}

/**
 * @param {string} id
 * @returns {string}
 */
export function guestPath(id) {
  return `v1/guests/${encodeURIComponent(id)}`;
}

const pollDelays = { visible: 400, failed: 1500, hidden: 10_000 };

/**
 * Calls show with a view each time it may have changed, and fail each time a request
 * fails, until signal aborts. The hub holds each request until the view changes, or
 * for a few seconds. A hidden tab asks rarely and holds no request open, since a
 * browser allows a host only six connections.
 * @param {string} path Ends in a query.
 * @param {AbortSignal} signal
 * @param {(view: any, now: number) => void} show
 * @param {(error: unknown) => void} fail
 */
export async function follow(path, signal, show, fail) {
  let revision = "";
  while (!signal.aborted) {
    const wait = revision && !document.hidden ? `&after=${revision}` : "";
    try {
      const answer = await request(path + wait, { signal });
      if (signal.aborted) return;
      revision = answer.revision;
      show(answer.view, Date.parse(answer.now));
    } catch (error) {
      if (signal.aborted) return;
      revision = "";
      fail(error);
    }
    const pause = document.hidden ? pollDelays.hidden : revision ? pollDelays.visible : pollDelays.failed;
    await new Promise((resolve) => setTimeout(resolve, pause));
  }
}
