// The page's side of the operator API. The token travels in a header and never in
// a cookie, so another site's request cannot carry it.

export const tokenKey = "clawguest.operator-token";

/** An error response from the hub itself. Any other error leaves it open whether the hub got the request. */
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

/** @typedef {{method?: string, body?: object, token?: string, signal?: AbortSignal, timeout?: number}} Options */

/**
 * @param {string} path Relative, so that the hub can sit under a proxy's prefix.
 * @param {Options} [options]
 * @returns {Promise<Response>} A successful response from the hub.
 */
export async function request(path, { method = "GET", body, token = savedToken() ?? "", signal, timeout = 15_000 } = {}) {
  // A header holds bytes, and the hub compares UTF-8.
  const bearer = String.fromCharCode(...new TextEncoder().encode(token));
  const response = await fetch(path, {
    method,
    headers: { Authorization: `Bearer ${bearer}`, ...(body && { "Content-Type": "application/json" }) },
    body: body && JSON.stringify(body),
    signal: AbortSignal.any([AbortSignal.timeout(timeout), ...(signal ? [signal] : [])]),
    redirect: "error",
  });
  if (!response.headers.has("Clawguest-Hub")) throw new ProxyError(`a proxy answered in its place, with HTTP ${response.status}`);
  if (!response.ok) throw new ApiError(response.status, (await response.json()).error);
  return response;
}

/**
 * @param {string} path
 * @param {Options} [options]
 * @returns {Promise<any>} The JSON of a successful response.
 */
export const read = (path, options) => request(path, options).then((response) => response.json());

/** A response that the hub did not write, whatever its status and body say. */
class ProxyError extends Error {}

/**
 * @param {unknown} error From a request.
 * @returns {string} A phrase that says what happened.
 */
export function explain(error) {
  if (error instanceof ApiError) return error.message;
  return error instanceof ProxyError ? `the hub did not answer; ${error.message}` : "the hub did not answer";
}

/**
 * @param {string} id
 * @returns {string}
 */
export function guestPath(id) {
  return `v1/guests/${encodeURIComponent(id)}`;
}
