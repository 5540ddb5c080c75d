import assert from "node:assert/strict";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { test } from "node:test";
import plugin from "./index.js";

let ids = 0;

function load(t, settings = {}) {
  const stateDir = fs.mkdtempSync(path.join(os.tmpdir(), "guard-"));
  t.after(() => fs.rmSync(stateDir, { recursive: true, force: true }));
  const file = (name) => path.join(stateDir, "policy", name);
  fs.mkdirSync(file(""));
  const guard = {
    file,
    hooks: {},
    services: [],
    configure: (more) =>
      fs.writeFileSync(file("guard.json"), JSON.stringify({ version: 1, oomCounter: file("events"), memoryLimit: "1 GiB", ...more })),
    kills: (n) => fs.writeFileSync(file("events"), `oom_kill_disable 0\noom 9\noom_kill ${n}\noom_group_kill 7\n`),
    register: () =>
      plugin.register({
        pluginConfig: { stateDir },
        on: (name, handler) => (guard.hooks[name] = handler),
        registerService: (service) => guard.services.push(service),
        registerAgentToolResultMiddleware: (handler) => (guard.middleware = handler),
      }),
    elevated: (context) => guard.hooks.before_tool_call({ toolName: "exec", params: { command: "id", elevated: true } }, context),
    start() {
      const toolCallId = `call${ids++}`;
      assert.equal(guard.hooks.before_tool_call({ toolName: "exec", toolCallId, params: { command: "hog" } }, {}), undefined);
      return toolCallId;
    },
    finish(toolCallId, details) {
      const message = { content: [{ type: "text", text: "out" }], details };
      guard.hooks.tool_result_persist({ toolCallId, message });
      return message.content.map((part) => part.text).join("");
    },
  };
  guard.configure(settings);
  guard.kills(3);
  guard.register();
  return guard;
}

const newTurn = () => ({ runId: `run${ids++}` });

test("refuses two elevated calls a turn, then drops the flag", (t) => {
  const guard = load(t);
  const [turn, other] = [newTurn(), newTurn()];
  assert.match(guard.elevated(turn).blockReason, /^elevated exec is unavailable/);
  assert.equal(guard.elevated(other).block, true);
  guard.register();
  assert.equal(guard.elevated(turn).block, true);
  assert.deepEqual(guard.elevated(turn), { params: { command: "id", elevated: false } });
  assert.equal(guard.elevated(other).block, true);
});

test("counts by session, afresh each turn, when calls have no run id", (t) => {
  const guard = load(t);
  const context = { sessionKey: "s" };
  for (let turn = 0; turn < 2; turn++) {
    guard.hooks.before_prompt_build({}, context);
    assert.deepEqual([1, 2, 3].map(() => guard.elevated(context).block), [true, true, undefined]);
  }
});

test("keeps refusing when told to", (t) => {
  const guard = load(t, { keepRefusing: true });
  const turn = newTurn();
  for (let i = 0; i < 10; i++) assert.equal(guard.elevated(turn).block, true);
});

test("leaves other calls alone", (t) => {
  const { hooks } = load(t);
  assert.equal(hooks.before_tool_call({ toolName: "write", params: { elevated: true } }, newTurn()), undefined);
  assert.equal(hooks.before_tool_call({ toolName: "exec", params: { elevated: false } }, newTurn()), undefined);
});

test("gives the note as it is now", (t) => {
  const guard = load(t, { note: "one" });
  guard.configure({ note: "two" });
  assert.deepEqual(guard.hooks.before_prompt_build({}, {}), { appendSystemContext: "two" });
  guard.configure({ note: "three", version: 2 });
  assert.equal(guard.hooks.before_prompt_build({}, {}), undefined);
});

test("reports a kill during a command, and not of one before it", (t) => {
  const guard = load(t);
  const call = guard.start();
  guard.kills(4);
  assert.match(guard.finish(call), /^out\n.*killed for lack of memory.*limit is 1 GiB/);
  guard.kills(5);
  assert.equal(guard.finish(guard.start()), "out");
});

test("reports a kill by the memory guard, even with no counter of the kernel's", (t) => {
  const guard = load(t);
  fs.rmSync(guard.file("events"));
  const call = guard.start();
  fs.writeFileSync(guard.file("../guard-kills"), "version 1\noom_kill 1\n");
  assert.match(guard.finish(call), /killed for lack of memory/);
});

test("passes on the guest's notice about a stalled command, once", (t) => {
  const guard = load(t);
  const call = guard.start();
  fs.writeFileSync(guard.file("../stall-kills.json"), JSON.stringify({ version: 1, note: "It had stalled.", stall_kills: 1 }));
  assert.equal(guard.finish(call), "out\nIt had stalled.");
  assert.equal(guard.finish(guard.start()), "out");
});

test("follows a command into the background", (t) => {
  const guard = load(t);
  const running = { status: "running", sessionId: "calm-reef" };
  assert.equal(guard.finish(guard.start(), running), "out");
  assert.equal(guard.finish("poll1", running), "out");
  guard.kills(4);
  assert.match(guard.finish("poll2", { ...running, status: "completed" }), /killed/);
  assert.equal(guard.finish("poll3", { ...running, status: "completed" }), "out");
});

test("reports once when middleware runs too", (t) => {
  assert.equal(load(t).middleware, undefined);
  const guard = load(t, { middleware: true });
  const toolCallId = guard.start();
  guard.kills(4);
  assert.match(guard.middleware({ toolCallId, result: { content: [] } }).result.content[0].text, /killed/);
  assert.equal(guard.finish(toolCallId), "out");
});

test("claims no kill when the counter could not be read", (t) => {
  const guard = load(t);
  fs.rmSync(guard.file("events"));
  const call = guard.start();
  guard.kills(4);
  assert.equal(guard.finish(call), "out");
});

test("guards with its settings damaged or gone", (t) => {
  const guard = load(t);
  for (const text of ["{", "null", "[]"]) {
    fs.writeFileSync(guard.file("guard.json"), text);
    assert.equal(guard.elevated(newTurn()).block, true);
  }
  fs.rmSync(guard.file(""), { recursive: true });
  assert.equal(guard.elevated(newTurn()).block, true);
  guard.services[0].start();
  guard.services[0].stop();
});

test("never throws, whatever it is handed", (t) => {
  const guard = load(t, { middleware: true });
  const broken = new Proxy({}, { get: () => assert.fail("broken") });
  const toolCallId = guard.start();
  guard.kills(4);
  const frozen = { toolCallId, message: { content: Object.freeze([]) } };
  for (const handler of [...Object.values(guard.hooks), guard.middleware]) {
    for (const event of [undefined, null, 7, {}, { toolName: "exec", params: null }, frozen, broken]) {
      assert.equal(handler(event, event), undefined);
    }
  }
  plugin.register({ logger: broken });
});

test("keeps its marker while loaded, and spares a newer copy's", (t) => {
  t.mock.timers.enable({ apis: ["setInterval"] });
  const guard = load(t);
  guard.register();
  const [older, newer] = guard.services;
  const marked = () => fs.existsSync(guard.file("guard.live"));
  assert.equal(marked(), false);
  older.start();
  fs.rmSync(guard.file("guard.live"));
  t.mock.timers.tick(1000);
  assert.equal(marked(), true);
  newer.start();
  older.stop();
  assert.equal(marked(), true);
  newer.stop();
  t.mock.timers.tick(5000);
  assert.equal(marked(), false);
});
