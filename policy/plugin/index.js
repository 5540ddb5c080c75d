// clawguest's guard. It runs inside the OpenClaw gateway. It reads the guest's settings from
// guard.json, and writes guard.live, which names the socket where it reports model calls.
import { randomUUID } from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import { recordCall, recordCallEnded, recordRun } from "./calls.js";
import { closeFeed, openFeed } from "./feed.js";
import { ID, remember, shared } from "./shared.js";

/**
 * @typedef {object} Settings The content of guard.json.
 * @property {number} [version]
 * @property {string} [note] Text for the system prompt.
 * @property {boolean} [keepRefusing] Never run an elevated call as an ordinary one.
 * @property {string} [oomCounter] A file with an `oom_kill N` line.
 * @property {string} [memoryLimit] Such as "2 GiB".
 * @property {boolean} [middleware] Whether this release takes middleware for chosen tools.
 *
 * @typedef {{ runId?: string, sessionKey?: string, toolCallId?: string }} Context
 * @typedef {Context & { toolName: string, params?: Record<string, unknown> }} Call
 * @typedef {{ content?: unknown, details?: { status?: string, sessionId?: string } }} Result
 * @typedef {{ block: true, blockReason: string } | { params: Record<string, unknown> }} Verdict
 *
 * @typedef {object} Api The part of OpenClaw's plugin API in use.
 * @property {{ stateDir?: string }} [pluginConfig]
 * @property {unknown} [config] OpenClaw's config, as it was when the plugin loaded.
 * @property {{ config?: { current?(): unknown } }} [runtime]
 * @property {(method: string, handler: (request: any) => unknown, options: object) => void} registerGatewayMethod
 * @property {{ warn(message: string): void }} [logger]
 * @property {(hook: string, handler: (event: any, context: any) => unknown) => void} on
 * @property {(service: { id: string, start(): void, stop(): void }) => void} registerService
 * @property {(handler: (event: any) => unknown, options: object) => void} registerAgentToolResultMiddleware
 */

const SETTINGS_VERSION = 1;
const REFUSALS_PER_TURN = 2;
const MARKER_CHECK_MS = 1000;

// The guest recognises a refusal by its first four words.
const REFUSAL =
  "elevated exec is unavailable in this sandbox, and asking again will not change that. " +
  "The command did not run. Run it again without the `elevated` parameter. " +
  "If it then fails for lack of privilege, find a way that needs none, or tell the user what is blocked.";

/**
 * Reads the settings each time, so that a change needs no reload. The guard works without them.
 * @type {(dir: string) => Settings}
 */
function readSettings(dir) {
  try {
    const settings = JSON.parse(fs.readFileSync(path.join(dir, "guard.json"), "utf8"));
    return settings.version === SETTINGS_VERSION ? settings : {};
  } catch {
    return {};
  }
}

/** @type {(file: string) => number} */
function readKills(file) {
  try {
    return Number(/^oom_kill (\d+)$/m.exec(fs.readFileSync(file, "utf8"))?.[1]);
  } catch {
    return NaN;
  }
}

/**
 * Reads how many stalled commands the guest has ended, and its notice about the last.
 * @type {(dir: string) => { stall_kills?: number, note?: string }}
 */
function readStalls(dir) {
  try {
    const stalls = JSON.parse(fs.readFileSync(path.join(dir, "..", "stall-kills.json"), "utf8"));
    return stalls.version === 1 ? stalls : {};
  } catch {
    return {};
  }
}

/**
 * Reads the kills for memory by the kernel and by the guest's memory guard, and then those for a stall.
 * The kernel's count is NaN, which is neither more nor less than any count, if it cannot be read.
 * @type {(settings: Settings, dir: string) => number[]}
 */
const countKills = (settings, dir) => [
  readKills(settings.oomCounter ?? ""),
  readKills(path.join(dir, "..", "guard-kills")) || 0,
  readStalls(dir).stall_kills ?? 0,
];

/** @type {(call: Call, context: Context | undefined, dir: string) => Verdict | undefined} */
function beforeExec(call, context, dir) {
  const settings = readSettings(dir);
  remember(shared.killsBefore, `call ${call.toolCallId ?? context?.toolCallId}`, countKills(settings, dir));
  if (call.params?.elevated !== true) return undefined;

  const turn = call.runId ?? context?.runId ?? context?.sessionKey ?? "";
  const count = (shared.elevatedCalls.get(turn) ?? 0) + 1;
  remember(shared.elevatedCalls, turn, count);
  if (count <= REFUSALS_PER_TURN || settings.keepRefusing) return { block: true, blockReason: REFUSAL };
  // OpenClaw merges these over the original parameters, so leaving the flag out would keep it.
  return { params: { ...call.params, elevated: false } };
}

/**
 * Returns the part to add to a command's result if a count of kills rose while it
 * ran. It reports each rise once.
 * @type {(callId: string, result: Result, dir: string) => { type: "text", text: string } | undefined}
 */
function killNotice(callId, result, dir) {
  // A slow command goes to the background, and the process tool gives the rest of its result.
  const job = `job ${result.details?.sessionId}`;
  const key = [`call ${callId}`, job].find((candidate) => shared.killsBefore.has(candidate));
  if (!key || !Array.isArray(result.content)) return undefined;

  const settings = readSettings(dir);
  const now = countKills(settings, dir);
  const [byKernel, byGuard, forStall] = (shared.killsBefore.get(key) ?? []).map((before, i) => Number(now[i]) > before);
  shared.killsBefore.delete(key);
  if (result.details?.sessionId && result.details.status === "running") remember(shared.killsBefore, job, now);
  if (forStall) return { type: "text", text: `\n${readStalls(dir).note}` };
  if (!byKernel && !byGuard) return undefined;

  const limit = settings.memoryLimit ? `The sandbox's memory limit is ${settings.memoryLimit}, for all processes together. ` : "";
  const text =
    `\n[clawguest] A process was killed for lack of memory while this command ran, so its output may be incomplete. ${limit}` +
    "Do not repeat the command unchanged: use fewer parallel jobs, or work on less at a time.";
  return { type: "text", text };
}

/**
 * Keeps the marker in place, and the feed open, for as long as the gateway has this plugin loaded. Only a
 * gateway starts services, so an `openclaw` command leaves no marker. The guest
 * deletes the marker to ask for fresh proof.
 * @type {(dir: string) => { id: string, start(): void, stop(): void }}
 */
function markerService(dir) {
  const file = path.join(dir, "guard.live");
  let marker = "";
  /** @type {string | undefined} */
  let socket;
  /** @type {ReturnType<typeof setInterval> | undefined} */
  let timer;
  /** @type {(step: () => void) => void} */
  const ignoreErrors = (step) => {
    try {
      step();
    } catch {
      // The guest reports a missing marker.
    }
  };
  return {
    id: ID,
    start() {
      ignoreErrors(() => (socket ??= openFeed()));
      marker = JSON.stringify({ version: 1, pid: process.pid, load: randomUUID(), socket });
      const write = () => ignoreErrors(() => fs.writeFileSync(file, marker));
      write();
      clearInterval(timer);
      timer = setInterval(() => fs.existsSync(file) || write(), MARKER_CHECK_MS);
      ignoreErrors(() => timer?.unref());
    },
    stop() {
      clearInterval(timer);
      if (socket) ignoreErrors(closeFeed);
      socket = undefined;
      // On a reload, the next copy may have started already.
      ignoreErrors(() => fs.readFileSync(file, "utf8") === marker && fs.unlinkSync(file));
    },
  };
}

/**
 * Answers which sessions wait for a command's approval. Before 2026.8 the gateway reveals that only
 * to a client that may approve, and would then wait for the guest to do so.
 * @type {(request: { context: any, respond(ok: boolean, payload: object): void }) => void}
 */
function listApprovals({ context, respond }) {
  const pending = context?.execApprovalManager?.listPendingRecords?.();
  const sessions = (Array.isArray(pending) ? pending : []).map((record) => ({ key: record?.request?.sessionKey }));
  respond(true, { sessions });
}

/** @type {(api: Api) => void} */
function register(api) {
  const dir = path.join(String(api.pluginConfig?.stateDir), "policy");

  /**
   * Wraps a step so that it logs an error and never throws. OpenClaw fails a tool call whose hook throws.
   * @type {(step: (...args: any[]) => unknown) => (...args: any[]) => unknown}
   */
  const safely = (step) => (...args) => {
    try {
      return step(...args);
    } catch (error) {
      try {
        api.logger?.warn(`${ID}: ${error}`);
      } catch {
        // The logger itself has failed.
      }
      return undefined;
    }
  };
  const on = safely((hook, handler) => api.on(hook, safely(handler)));

  on("before_tool_call", (/** @type {Call} */ call, /** @type {Context} */ context) =>
    call.toolName === "exec" ? beforeExec(call, context, dir) : undefined,
  );

  on("before_prompt_build", (/** @type {unknown} */ _, /** @type {Context | undefined} */ context) => {
    safely(recordRun)(context);
    // Calls that carry no run id are counted by session, from the start of the turn.
    shared.elevatedCalls.delete(context?.sessionKey ?? "");
    const { note } = readSettings(dir);
    return typeof note === "string" && note ? { appendSystemContext: note } : undefined;
  });

  on("model_call_started", (/** @type {unknown} */ _, /** @type {Context | undefined} */ context) =>
    recordCall(context, api.runtime?.config?.current?.() ?? api.config),
  );
  on("model_call_ended", (/** @type {unknown} */ _, /** @type {Context | undefined} */ context) => recordCallEnded(context));

  safely(() => api.registerGatewayMethod("clawguest.approvals", listApprovals, { scope: "operator.read" }))();

  on("tool_result_persist", (/** @type {{ toolCallId: string, message: Result & { content: unknown[] } }} */ event) => {
    const notice = killNotice(event.toolCallId, event.message, dir);
    // A returned message would reach the model only in its next turn.
    if (notice) event.message.content.push(notice);
  });

  // Middleware is the documented way to change a result. It is used only where it
  // can be limited to commands, since OpenClaw reshapes every result that passes it.
  if (readSettings(dir).middleware) {
    const addNotice = safely(({ toolCallId, result }) => {
      const notice = killNotice(toolCallId, result, dir);
      return notice && { result: { ...result, content: [...result.content, notice] } };
    });
    safely(() => api.registerAgentToolResultMiddleware(addNotice, { matcher: ["exec", "process"] }))();
  }

  safely(() => api.registerService(markerService(dir)))();
}

export default { id: ID, name: "clawguest guard", register };
