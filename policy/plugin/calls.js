// Watches the gateway's model calls on Node's diagnostics channels, and patches nothing.
// OpenClaw puts a call's span id both in the context of the hook model_call_started and in the
// request's traceparent header. That ties a request to its turn, and leaves out those of tools.
import { createHash } from "node:crypto";
import diagnostics from "node:diagnostics_channel";
import { isKeepAlive, refusalCode, streamEnding } from "./answers.js";
import { remember, shared } from "./shared.js";

/**
 * @typedef {object} Run All that is known of one turn's model calls, and all that leaves the plugin.
 * @property {number} run A digest of the run's id.
 * @property {number} session A digest of the session's key.
 * @property {number} at When it last changed, in milliseconds since 1970.
 * @property {boolean} scheduled Whether OpenClaw began it on a timer, or for its own maintenance.
 * @property {number} requests
 * @property {boolean} [unseen] Whether the last call ended with no request that could be seen.
 * @property {number} bytes Of replies, without keep-alives and refusals.
 * @property {number} answered How many requests got a whole reply.
 * @property {number} failures How many requests have failed since the last of those.
 * @property {Failure} [failure] The latest of them.
 * @property {boolean} [truncated] Whether the output limit cut the last reply.
 *
 * @typedef {{ status?: number, html?: boolean, code?: string, error?: "timeout" | "network" }} Failure
 *
 * @typedef {object} Call
 * @property {Run} run
 * @property {number} startedAt
 * @property {WeakRef<Message["request"]>} [request] Its latest request, if it has made one. That holds the whole prompt.
 * @property {number} timeoutMs The silence after which OpenClaw gives the call up.
 *
 * @typedef {object} Exchange One HTTP request of a call. A provider's client may make several.
 * @property {Call} call
 * @property {number} progressAt
 * @property {Buffer[]} chunks The start of a refusal, or the end of a reply.
 * @property {number} kept Their size.
 * @property {number} status
 * @property {boolean} html
 * @property {string} encoding
 *
 * @typedef {{ runId?: string, sessionKey?: string, trigger?: string, modelProviderId?: string, trace?: { spanId?: string } }} Context
 * @typedef {{ request: { headers?: unknown }, response?: { statusCode: number, headers?: unknown }, chunk?: Uint8Array, error?: any }} Message
 */

const KEPT_BYTES = 1 << 16;
const PROGRESS_EVERY_MS = 1000;
/** How long to wait for the body of a refusal. */
const REFUSAL_WAIT_MS = 250;
/** The shortest of OpenClaw's default timeouts for a silent model. */
const DEFAULT_TIMEOUT_SECONDS = 60;
/** The part of the timeout after which an abort counts as one, since OpenClaw's timer starts before a call is seen. */
const TIMEOUT_SHARE = 0.8;
const SCHEDULED_TRIGGERS = ["heartbeat", "cron", "memory"];
const CLIENT_TIMEOUTS = ["UND_ERR_HEADERS_TIMEOUT", "UND_ERR_BODY_TIMEOUT"];

/** @type {WeakMap<object, Exchange>} */
const exchanges = new WeakMap();

/** @type {(text: string) => number} */
const digest = (text) => createHash("sha256").update(text).digest().readUIntBE(0, 6);

/** @type {(run: Run) => void} */
function publish(run) {
  run.at = Date.now();
  shared.feed?.send(run);
}

/**
 * Returns a turn's record, and starts one if need be.
 * @type {(context: Context | undefined) => Run | undefined}
 */
export function recordRun(context) {
  if (!context?.runId) return undefined;
  let run = shared.runs.get(context.runId);
  if (!run) {
    const scheduled = SCHEDULED_TRIGGERS.includes(context.trigger ?? "");
    run = { run: digest(context.runId), session: digest(context.sessionKey ?? ""), at: 0, scheduled, requests: 0, bytes: 0, answered: 0, failures: 0 };
    publish(run);
  }
  remember(shared.runs, context.runId, run);
  return run;
}

/**
 * Records that a model call is about to make its request. config is OpenClaw's.
 * @type {(context: Context | undefined, config: any) => void}
 */
export function recordCall(context, config) {
  const run = recordRun(context);
  if (!run || !context?.trace?.spanId) return;
  const ofProvider = config?.models?.providers?.[context.modelProviderId ?? ""]?.timeoutSeconds;
  const seconds = Math.min(ofProvider || DEFAULT_TIMEOUT_SECONDS, config?.agents?.defaults?.timeoutSeconds || Infinity);
  remember(shared.calls, context.trace.spanId, { run, startedAt: performance.now(), timeoutMs: seconds * 1000 });
}

/**
 * Records the end of a model call. One makes no request if the provider's name cannot be resolved,
 * and none that shows if its transport is not undici. 2026.5.20 may time a call out and leave its request open.
 * @type {(context: Context | undefined) => void}
 */
export function recordCallEnded(context) {
  const call = shared.calls.get(context?.trace?.spanId ?? "");
  if (call && !call.request) {
    call.run.unseen = true;
    publish(call.run);
  }
  const request = call?.request?.deref();
  const exchange = request && exchanges.get(request);
  if (request && exchange && errorKind(exchange, {}) === "timeout") onEnd({ request, error: {} });
}

/**
 * Finds a header in undici's list of names and values, or in the object that it has for HTTP/2.
 * @type {(headers: any, name: string) => string}
 */
function header(headers, name) {
  if (!Array.isArray(headers)) return String(headers?.[name] ?? "");
  const i = headers.findIndex((item, i) => i % 2 === 0 && item.length === name.length && String(item).toLowerCase() === name);
  return i < 0 ? "" : String(headers[i + 1]);
}

/** @type {(exchange: Exchange) => boolean} */
const isRefusal = ({ status, html }) => status >= 400 || html;

/** @type {(run: Run, failure: Failure) => void} */
function fail(run, failure) {
  run.failures++;
  run.failure = failure;
}

/**
 * Distinguishes the network's errors from an abort, which may be OpenClaw's timeout for the model,
 * the turn's deadline or a person. Only the silence before it shows which.
 * @type {(exchange: Exchange, error: any) => Failure["error"]}
 */
function errorKind({ call, progressAt }, error) {
  if (CLIENT_TIMEOUTS.includes(error?.code)) return "timeout";
  if (typeof error?.code === "string" && !/ABORT|DESTROYED|CLOSED|^OPENCLAW/i.test(error.code)) return "network";
  return performance.now() - progressAt >= call.timeoutMs * TIMEOUT_SHARE ? "timeout" : undefined;
}

/** @type {(message: Message) => void} */
function onEnd({ request, error }) {
  const exchange = exchanges.get(request);
  if (!exchange) return;
  exchanges.delete(request);
  const { call, status, html, encoding } = exchange;
  const { run } = call;
  const body = Buffer.concat(exchange.chunks);
  if (isRefusal(exchange)) {
    fail(run, { status, html, code: html ? undefined : refusalCode(body, encoding) });
  } else if (status < 300) {
    const { code, complete, truncated } = streamEnding(body);
    // OpenClaw may abort a request as soon as it has read the last event. In a compressed
    // stream that event cannot be read, so an abort that is no timeout counts as the end.
    const kind = error && !complete ? errorKind(exchange, error) : undefined;
    if (code || kind) fail(run, code ? { code } : { error: kind });
    else if (complete || !error || encoding) Object.assign(run, { answered: run.answered + 1, failures: 0, failure: undefined, truncated });
  }
  publish(run);
}

/** @type {(message: Message) => void} */
function onCreate({ request }) {
  const call = shared.calls.get(header(request.headers, "traceparent").split("-")[2] ?? "");
  if (!call) return;
  exchanges.set(request, { call, progressAt: call.startedAt, chunks: [], kept: 0, status: 0, html: false, encoding: "" });
  call.request = new WeakRef(request);
  Object.assign(call.run, { requests: call.run.requests + 1, unseen: undefined, truncated: undefined });
  publish(call.run);
}

/** @type {(message: Message) => void} */
function onHeaders({ request, response }) {
  const exchange = exchanges.get(request);
  if (!exchange || !response || response.statusCode < 200) return;
  const redirect = response.statusCode >= 300 && response.statusCode < 400;
  exchange.status = response.statusCode;
  exchange.html = !redirect && /html/i.test(header(response.headers, "content-type"));
  exchange.encoding = header(response.headers, "content-encoding").toLowerCase().replace("identity", "");
  if (isRefusal(exchange)) setTimeout(ignoreErrors(onEnd), REFUSAL_WAIT_MS, { request }).unref();
}

/** @type {(message: Message) => void} */
function onChunk({ request, chunk }) {
  const exchange = exchanges.get(request);
  if (!exchange || !chunk) return;
  const bytes = Buffer.from(chunk.buffer, chunk.byteOffset, chunk.byteLength);
  if (isRefusal(exchange) && exchange.kept >= KEPT_BYTES) return;
  exchange.chunks.push(bytes);
  exchange.kept += bytes.length;
  if (isRefusal(exchange)) return;
  // Dropping half at a time keeps the cost of a chunk constant.
  if (exchange.kept > 2 * KEPT_BYTES) {
    const tail = Buffer.concat(exchange.chunks).subarray(-KEPT_BYTES);
    Object.assign(exchange, { chunks: [tail], kept: tail.length });
  }
  if (isKeepAlive(bytes)) return;
  const { run } = exchange.call;
  exchange.progressAt = performance.now();
  run.bytes += bytes.length;
  if (Math.abs(Date.now() - run.at) >= PROGRESS_EVERY_MS) publish(run);
}

/**
 * Wraps a handler so that it never throws. Node ends the process if a subscriber throws.
 * @type {(handler: (message: Message) => void) => (message: any) => void}
 */
const ignoreErrors = (handler) => (message) => {
  try {
    handler(message);
  } catch {
    // The guest then judges by OpenClaw's own events.
  }
};

/**
 * Starts to watch requests, and returns the function that stops it.
 * @type {() => () => void}
 */
export function watchRequests() {
  const handlers = { create: onCreate, headers: onHeaders, bodyChunkReceived: onChunk, trailers: onEnd, error: onEnd };
  const subscriptions = Object.entries(handlers).map(([step, handler]) => ({ name: `undici:request:${step}`, handler: ignoreErrors(handler) }));
  for (const { name, handler } of subscriptions) diagnostics.subscribe(name, handler);
  return () => subscriptions.forEach(({ name, handler }) => diagnostics.unsubscribe(name, handler));
}
