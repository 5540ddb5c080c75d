// Reads what a provider sent, and keeps nothing of it but a code from a closed list.
import zlib from "node:zlib";

/** The codes that may leave the plugin. The guest has the same list. */
export const CODES = new Set([
  "authentication_error", "permission_error", "invalid_api_key", "API_KEY_INVALID", "UNAUTHENTICATED", "PERMISSION_DENIED",
  "billing_error", "insufficient_quota", "billing_hard_limit_reached", "BILLING_DISABLED",
  "rate_limit_error", "rate_limit_exceeded", "RESOURCE_EXHAUSTED",
  "context_length_exceeded", "request_too_large", "model_not_found", "DeploymentNotFound",
  "budget_exceeded", "usage_limit_reached", "account_deactivated", "content_filter", "content_policy_violation", "cyber_policy",
  "api_error", "overloaded_error", "server_error", "server_is_overloaded", "INTERNAL", "UNAVAILABLE",
  "unmatched_tool_result", "stream_error", "spend_limit_reached", "provider_timeout",
]);

/** OpenRouter gives an error inside a stream the HTTP status that it would have had, as its code. */
const STATUSES = new Map([[401, "authentication_error"], [402, "billing_error"], [408, "provider_timeout"], [429, "rate_limit_error"]]);

/**
 * Errors that differ only in their message. Each pattern is anchored, since the rest of
 * a message may quote the request.
 * @type {[RegExp, string][]}
 */
const MESSAGES = [
  [/^your credit balance is too low/i, "billing_error"],
  [/^(you have reached your specified (workspace )?api usage limits|budget has been exceeded|exceededbudget)/i, "spend_limit_reached"],
  [/^this organization has been disabled/i, "account_deactivated"],
  [/^litellm\.ContentPolicyViolationError/, "content_filter"],
  [/^api key (not valid|expired)/i, "API_KEY_INVALID"],
  [/^(prompt is too long|this (model|endpoint)'s maximum context length|litellm\.ContextWindowExceededError|the input token count .* exceeds)/i, "context_length_exceeded"],
  [/^(model: |models\/\S+ is not found)/, "model_not_found"],
  [/^messages\.\S+ (unexpected `tool_use_id`|`tool_use` ids were found without)/, "unmatched_tool_result"],
  [/^(invalid parameter: )?(messages with role 'tool' must|an assistant message with 'tool_calls' must)/i, "unmatched_tool_result"],
  [/^no tool (call|output) found for function call/i, "unmatched_tool_result"],
  [/^please ensure that (function response turn|function call turn|the number of function response parts)/i, "unmatched_tool_result"],
];

const MAX_MESSAGE = 200;
const MAX_INFLATED_BYTES = 1 << 18;
/** How many of a stream's last events may hold its error. */
const LAST_EVENTS = 3;

// A model's own text cannot match these, since its quotes are escaped.
const LAST_EVENT = /"(finish_reason|finishReason|stop_reason)":\s*"|"type":\s*"response\.(completed|incomplete)"|"done":\s*true|^data: \[DONE\]/m;
const OUTPUT_LIMIT = /"(finish_reason|finishReason|stop_reason|done_reason|reason)":\s*"(length|MAX_TOKENS|max_tokens|max_output_tokens)"/;
const FILTERED = /"(finish_reason|finishReason|stop_reason|blockReason|incomplete_details":\s*\{\s*"reason)":\s*"(content_filter|refusal|SAFETY|PROHIBITED_CONTENT|BLOCKLIST|SPII|RECITATION|IMAGE_SAFETY)"/;
const KEEP_ALIVE_LINE = /^(:.*|event: ?(ping|keepalive)|data: ?\{\s*"type":\s*"(ping|keepalive)".*|\s*)$/;
const MAX_KEEP_ALIVE_BYTES = 256;

/** @type {(text: string) => any} */
function parse(text) {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/**
 * Returns the most exact code of an error object, in the shape of any of the providers.
 * @type {(error: any) => string | undefined}
 */
function codeOf(error) {
  const message = String(error?.message).slice(0, MAX_MESSAGE);
  const reasons = Array.isArray(error?.details) ? error.details.map((/** @type {any} */ detail) => detail?.reason) : [];
  const fromMessage = MESSAGES.find(([pattern]) => pattern.test(message))?.[1];
  // OpenRouter's moderation answers 403, and only this member tells that from a refused key.
  const flagged = error?.metadata?.flagged_input === undefined ? undefined : "content_filter";
  return [fromMessage, flagged, ...reasons, error?.code, error?.type, error?.status, STATUSES.get(error?.code)].find((code) => CODES.has(code));
}

/**
 * Returns a body's text, or as much as its start gives. It is empty if the body cannot be read.
 * @type {(body: Buffer, encoding: string) => string}
 */
function decode(body, encoding) {
  const maxOutputLength = MAX_INFLATED_BYTES;
  try {
    if (encoding === "br") return String(zlib.brotliDecompressSync(body, { maxOutputLength, finishFlush: zlib.constants.BROTLI_OPERATION_FLUSH }));
    if (encoding === "zstd") return String(zlib.zstdDecompressSync(body, { maxOutputLength }));
    return String(encoding ? zlib.unzipSync(body, { maxOutputLength, finishFlush: zlib.constants.Z_SYNC_FLUSH }) : body);
  } catch {
    return "";
  }
}

/**
 * Returns the code in the body of a refusal.
 * @type {(body: Buffer, encoding: string) => string | undefined}
 */
export function refusalCode(body, encoding) {
  const parsed = parse(decode(body, encoding));
  // Google wraps the error of a streaming request in a list.
  const answer = Array.isArray(parsed) ? parsed[0] : parsed;
  return codeOf(answer?.error ?? answer);
}

/**
 * Reads how a stream ended from its last bytes. A code means that it ended in an error.
 * @type {(tail: Buffer) => { code?: string, complete: boolean, truncated: boolean }}
 */
export function streamEnding(tail) {
  const text = tail.toString("latin1");
  const events = text.split("\n").filter((line) => line.startsWith("data:"));
  for (const line of events.slice(-LAST_EVENTS)) {
    const event = line.includes('"error"') ? parse(line.slice("data:".length)) : undefined;
    const error = event?.error ?? event?.response?.error ?? (event?.type === "error" ? event : undefined);
    if (error) return { code: codeOf(error) ?? "stream_error", complete: false, truncated: false };
  }
  if (FILTERED.test(text)) return { code: "content_filter", complete: false, truncated: false };
  return { complete: LAST_EVENT.test(text), truncated: OUTPUT_LIMIT.test(text) };
}

/**
 * Reports whether a chunk only holds the connection open, which is no progress.
 * @type {(chunk: Buffer) => boolean}
 */
export function isKeepAlive(chunk) {
  return chunk.length <= MAX_KEEP_ALIVE_BYTES && chunk.toString("latin1").split(/\r?\n/).every((line) => KEEP_ALIVE_LINE.test(line));
}
