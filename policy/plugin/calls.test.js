import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import diagnostics from "node:diagnostics_channel";
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import net from "node:net";
import os from "node:os";
import path from "node:path";
import readline from "node:readline";
import { test } from "node:test";
import zlib from "node:zlib";
import { CODES, isKeepAlive, refusalCode, streamEnding } from "./answers.js";
import plugin from "./index.js";
import { shared } from "./shared.js";

const SSE = { "content-type": "text/event-stream" };
const event = (value) => `data: ${JSON.stringify(value)}\n\n`;
const text = (content) => event({ choices: [{ delta: { content }, finish_reason: null }] });
const finish = (reason) => event({ choices: [{ delta: {}, finish_reason: reason }] });
const stream = (...events) => (response) => response.writeHead(200, SSE).end(events.join(""));
const refusal = (status, error) => (response) => response.writeHead(status).end(JSON.stringify({ error }));

/** Starts the plugin, and a provider that answers each path as `call` was told. */
async function start(t, config = {}) {
  const stateDir = fs.mkdtempSync(path.join(os.tmpdir(), "guard-"));
  fs.mkdirSync(path.join(stateDir, "policy"));
  const [hooks, replies] = [{}, {}];
  let service;
  plugin.register({ pluginConfig: { stateDir }, config, on: (name, handler) => (hooks[name] = handler), registerService: (s) => (service = s) });
  shared.runs.clear();
  service.start();
  const provider = http.createServer((request, response) => replies[request.url](response));
  await once(provider.listen(0, "127.0.0.1"), "listening");
  t.after(() => {
    service.stop();
    provider.close().closeAllConnections();
    fs.rmSync(stateDir, { recursive: true });
  });
  const request = (reply, init) => {
    const url = `/${Object.keys(replies).length}`;
    replies[url] = reply;
    return fetch(`http://127.0.0.1:${provider.address().port}${url}`, init).then((response) => response.text()).catch(() => {});
  };
  return {
    hooks,
    request,
    async call(runId, reply, signal) {
      const context = { runId, sessionKey: "a secret session", modelProviderId: "p", trace: { spanId: randomBytes(8).toString("hex") } };
      hooks.model_call_started({}, context);
      if (reply) await request(reply, { signal, headers: { traceparent: `00-${"1".repeat(32)}-${context.trace.spanId}-01` } });
      hooks.model_call_ended({}, context);
      return shared.runs.get(runId);
    },
    connect: () => net.connect(`\0${JSON.parse(fs.readFileSync(path.join(stateDir, "policy", "guard.live"))).socket}`),
  };
}

const brief = (value) => JSON.parse(JSON.stringify(value ?? null));

test("reports how each call ended", async (t) => {
  const { call } = await start(t);
  const gzipped = (response) => response.writeHead(429, { "content-encoding": "gzip" }).end(zlib.gzipSync('{"error":{"code":"insufficient_quota"}}'));
  const cases = [
    [stream(text("Hi"), finish("stop")), null],
    [stream(text('{"error":{"code":"insufficient_quota"},"finish_reason":"length"}'), finish("stop")), null],
    [stream(...Array(5000).fill(text("a long reply")), event({ type: "error", error: { type: "overloaded_error" } })), { code: "overloaded_error" }],
    [stream(event({ type: "response.failed", response: { error: { code: "context_length_exceeded" } } })), { code: "context_length_exceeded" }],
    [stream(event({ error: { code: "a secret" } })), { code: "stream_error" }],
    [stream(text("Hi"), finish("content_filter")), { code: "content_filter" }],
    [stream(text('{"finish_reason":"content_filter"}'), finish("stop")), null],
    [stream(event({ type: "message_delta", delta: { stop_reason: "refusal" } })), { code: "content_filter" }],
    [stream(event({ response: { incomplete_details: { reason: "content_filter" } } })), { code: "content_filter" }],
    [stream(text("Hi"), event({ error: { code: 402, message: "m" } })), { code: "billing_error" }],
    [stream(text("Hi"), event({ error: { code: 502, message: "m" } })), { code: "stream_error" }],
    [refusal(403, { code: 403, metadata: { flagged_input: "a secret" } }), { status: 403, html: false, code: "content_filter" }],
    [refusal(422, { type: "budget_exceeded", code: "422" }), { status: 422, html: false, code: "budget_exceeded" }],
    [refusal(400, { message: "litellm.ContextWindowExceededError: m", code: "400" }), { status: 400, html: false, code: "context_length_exceeded" }],
    [refusal(400, { message: "You have reached your specified API usage limits." }), { status: 400, html: false, code: "spend_limit_reached" }],
    [refusal(404, { code: "DeploymentNotFound" }), { status: 404, html: false, code: "DeploymentNotFound" }],
    [gzipped, { status: 429, html: false, code: "insufficient_quota" }],
    [refusal(400, { code: "a secret", message: "a secret: prompt is too long" }), { status: 400, html: false }],
    [refusal(400, { status: "INVALID_ARGUMENT", details: [{ reason: "API_KEY_INVALID" }] }), { status: 400, html: false, code: "API_KEY_INVALID" }],
    [(response) => response.writeHead(403, { "content-type": "text/html" }).end("<p>a secret"), { status: 403, html: true }],
    [(response) => response.destroy(), { error: "network" }],
  ];
  // All at once, which shows that turns do not mix.
  const runs = await Promise.all(cases.map(([reply], i) => call(`run ${i}`, reply)));
  assert.deepEqual(runs.map((run) => brief(run.failure)), cases.map(([, want]) => want));
  assert.deepEqual(runs.map((run) => run.requests), cases.map(() => 1));
  assert.equal(runs[1].truncated, false);
  assert.doesNotMatch(JSON.stringify(runs), /secret/);
});

test("counts failures in a row, until a call is answered", async (t) => {
  const { call } = await start(t);
  await call("run", refusal(500, {}));
  assert.equal((await call("run", refusal(503, {}))).failures, 2);
  const { failures, answered, truncated } = await call("run", stream(text("Half"), finish("length")));
  assert.deepEqual({ failures, answered, truncated }, { failures: 0, answered: 1, truncated: true });
  assert.equal((await call("run")).unseen, true);
});

test("sees the timeout of a call whose request is left open", async (t) => {
  const config = { models: { providers: { p: { timeoutSeconds: 3600 } } } };
  const { hooks, request } = await start(t, config);
  const givenUp = async (runId) => {
    const context = { runId, modelProviderId: "p", trace: { spanId: randomBytes(8).toString("hex") } };
    hooks.model_call_started({}, context);
    await new Promise((arrived) => request(arrived, { headers: { traceparent: `00-${"1".repeat(32)}-${context.trace.spanId}-01` } }));
    hooks.model_call_ended({}, context);
    return brief(shared.runs.get(runId).failure);
  };
  assert.equal(await givenUp("cancelled"), null);
  config.models.providers.p.timeoutSeconds = 1e-9;
  assert.deepEqual(await givenUp("timed out"), { error: "timeout" });
});

test("takes an abort for a timeout only after the provider's share of silence", async (t) => {
  const config = { models: { providers: { p: { timeoutSeconds: 3600 } } } };
  const { call } = await start(t, config);
  const abortedAfter = (runId, sent) => {
    const control = new AbortController();
    const abort = () => setTimeout(() => control.abort(new DOMException("late", "TimeoutError")), 20);
    diagnostics.subscribe("undici:request:bodyChunkReceived", abort);
    return call(runId, (response) => response.writeHead(200, SSE).write(sent), control.signal)
      .finally(() => diagnostics.unsubscribe("undici:request:bodyChunkReceived", abort));
  };
  const deadline = await abortedAfter("deadline", text("Half"));
  assert.deepEqual([deadline.failures, deadline.answered, deadline.bytes > 0], [0, 0, true]);
  config.models.providers.p.timeoutSeconds = 0.001;
  const silent = await abortedAfter("silent", ': keep-alive\n\nevent: ping\ndata: {"type": "ping"}\n\n');
  assert.deepEqual([brief(silent.failure), silent.bytes], [{ error: "timeout" }, 0]);
  assert.equal((await abortedAfter("whole", finish("stop"))).answered, 1);
});

test("leaves out a tool's own request, even in the middle of a call", async (t) => {
  const { call, request } = await start(t);
  const run = await call("run", async (response) => {
    await request(refusal(401, {}));
    await request(refusal(401, {}), { headers: { traceparent: `00-${"1".repeat(32)}-${"2".repeat(16)}-01` } });
    stream(finish("stop"))(response);
  });
  assert.deepEqual([run.requests, run.failures, run.answered], [1, 0, 1]);
});

test("tells a guest that connects late what it missed, and then each change", async (t) => {
  const { call, connect, hooks } = await start(t);
  await call("abc", refusal(401, {}));
  connect().destroy();
  const socket = connect();
  const lines = readline.createInterface({ input: socket })[Symbol.asyncIterator]();
  const next = async () => JSON.parse((await lines.next()).value);
  assert.deepEqual(await next(), { version: 1 });
  const missed = await next();
  assert.deepEqual([missed.run, missed.failure.status], [0xba7816bf8f01, 401]);
  hooks.before_prompt_build({}, { runId: "beat", trigger: "heartbeat" });
  assert.equal((await next()).scheduled, true);
  socket.destroy();
});

test("stays within its memory when the guest stops reading", async (t) => {
  const { connect, hooks } = await start(t);
  const socket = connect();
  await once(socket, "readable");
  for (let i = 0; i < 20000; i++) hooks.before_prompt_build({}, { runId: `run ${i}` });
  assert.equal(shared.runs.size, 1000);
  await once(socket.on("error", () => {}).resume(), "close");
});

test("never throws, and gives only listed codes, whatever it is sent", async (t) => {
  await start(t);
  for (const step of ["create", "headers", "bodyChunkReceived", "trailers", "error"]) {
    for (const message of [undefined, {}, { request: 7 }, { request: { headers: [null] } }]) diagnostics.channel(`undici:request:${step}`).publish(message);
  }
  const sample = Buffer.from(event({ type: "error", error: { type: "api_error", message: "m", details: [{ reason: "r" }, null] } }));
  let seed = 1;
  const random = (below) => (seed = (seed * 48271) % 2147483647) % below;
  for (let i = 0; i < 5000; i++) {
    const bytes = Buffer.from(sample);
    for (let changes = random(3); changes > 0; changes--) bytes[random(bytes.length)] = random(256);
    isKeepAlive(bytes);
    for (const code of [streamEnding(bytes).code, refusalCode(bytes.subarray("data:".length), ["", "gzip", "br"][random(3)])]) {
      assert.ok(code === undefined || CODES.has(code), code);
    }
  }
});
