// Prints, as JSON, what the guard plugin adds to a model call. Calls to a provider on
// loopback alternate between watched and unwatched, while a guest reads the plugin's feed.
import { once } from "node:events";
import http from "node:http";
import net from "node:net";
import { recordCall, recordCallEnded } from "../../../policy/plugin/calls.js";
import { closeFeed, openFeed } from "../../../policy/plugin/feed.js";

const [CALLS, CHUNKS] = [500, 200];
const chunk = `data: ${JSON.stringify({ choices: [{ delta: { content: "some words of a reply" }, finish_reason: null }] })}\n\n`;
const provider = http.createServer((_, response) => {
  for (let i = 0; i < CHUNKS; i++) response.write(chunk);
  response.end("data: [DONE]\n\n");
});
await once(provider.listen(0, "127.0.0.1"), "listening");

async function timeCall(n, watched) {
  const context = { runId: `run ${n}`, sessionKey: "session", trace: { spanId: String(n).padStart(16, "0") } };
  const guest = watched ? net.connect(`\0${openFeed()}`) : undefined;
  if (guest) await once(guest, "data");
  const began = performance.now();
  if (watched) recordCall(context, {});
  const headers = { traceparent: `00-${"1".repeat(32)}-${context.trace.spanId}-01` };
  await (await fetch(`http://127.0.0.1:${provider.address().port}`, { headers })).text();
  if (watched) recordCallEnded(context);
  const took = performance.now() - began;
  guest?.destroy();
  if (watched) closeFeed();
  return took;
}

const [plain, watched] = [[], []];
for (let n = 0; n < CALLS; n++) {
  plain.push(await timeCall(n, false));
  watched.push(await timeCall(n, true));
}
const median = (times) => times.sort((a, b) => a - b)[times.length >> 1];
console.log(JSON.stringify({ "plain-ms": median(plain), "watched-ms": median(watched) }));
provider.close().closeAllConnections();
