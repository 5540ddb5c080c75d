// A client of the Agent Client Protocol, built on the protocol's own library.
//
//   node client.mjs LIBRARY VERSION PERMISSION TRANSCRIPT COMMAND...
//
// It starts COMMAND, and takes orders from stdin, one JSON object to a line: {session, prompt} or {session, cancel}.
// It prints a line for the end of each turn, and for the command's. PERMISSION is "allow", "reject" or "ignore".
// TRANSCRIPT gets each message, after "> " if it went to the agent and after "< " if it came from there.
import { spawn } from "node:child_process";
import { appendFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { PassThrough, Readable, Writable } from "node:stream";

const [library, versionText, permission, transcript, command, ...args] = process.argv.slice(2);
const version = Number(versionText);
const acp = await import(`${library}/dist/v${version}/stable/acp.js`);

const agent = spawn(command, args, { stdio: ["pipe", "pipe", "inherit"] });
agent.stdin.on("error", () => {});
agent.on("close", (code, signal) => console.log("exited:", code ?? signal));
const toAgent = new PassThrough();
const fromAgent = new PassThrough();
for (const [mark, input, output] of [[">", toAgent, agent.stdin], ["<", agent.stdout, fromAgent]]) {
  createInterface({ input }).on("line", (line) => appendFileSync(transcript, `${mark} ${line}\n`));
  input.pipe(output);
}

const ended = (outcome) => console.log("ended:", JSON.stringify(outcome));
const failed = (error) => ended({ code: error.code, message: error.message });

const client = acp
  .client({ name: "test" })
  .onRequest("session/request_permission", ({ params }) => {
    const option = params.options.find(({ kind }) => kind === `${permission}_once`);
    return option ? { outcome: { outcome: "selected", optionId: option.optionId } } : new Promise(() => {});
  })
  .onNotification("session/update", ({ params: { update } }) => {
    if (update.state === "idle" && update.stopReason) ended(update);
  });

async function obey(connection) {
  const info = { name: "test", version: "1.0.0" };
  await connection.request("initialize", { protocolVersion: version, [version === 1 ? "clientInfo" : "info"]: info });
  const sessions = new Map();
  for await (const line of createInterface({ input: process.stdin })) {
    const order = JSON.parse(line);
    if (!sessions.has(order.session)) {
      sessions.set(order.session, await connection.request("session/new", { cwd: process.cwd(), mcpServers: [] }));
    }
    const { sessionId } = sessions.get(order.session);
    if (order.cancel) {
      await connection.notify("session/cancel", { sessionId });
    } else {
      const prompt = [{ type: "text", text: order.prompt }];
      connection.request("session/prompt", { sessionId, prompt }).then((result) => version === 1 && ended(result), failed);
    }
  }
}

await client.connectWith(acp.ndJsonStream(Writable.toWeb(toAgent), Readable.toWeb(fromAgent)), obey).catch(failed);
toAgent.end();
