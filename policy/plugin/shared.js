// What every copy of the plugin in one process shares. OpenClaw may load it several times, even within a turn.

export const ID = "clawguest-guard";
// No event tells on every release that a turn or a call is over, so the oldest entries go.
const REMEMBERED = 1000;

/**
 * @type {{
 *   elevatedCalls: Map<string, number>,
 *   killsBefore: Map<string, number[]>,
 *   runs: Map<string, import("./calls.js").Run>,
 *   calls: Map<string, import("./calls.js").Call>,
 *   feed?: import("./feed.js").Feed,
 * }}
 */
export const shared = (/** @type {any} */ (globalThis)[Symbol.for(`${ID}.2`)] ??= {
  elevatedCalls: new Map(),
  killsBefore: new Map(),
  runs: new Map(),
  calls: new Map(),
});

/** @type {<Value>(map: Map<string, Value>, key: string, value: Value) => void} */
export function remember(map, key, value) {
  map.delete(key);
  map.set(key, value);
  if (map.size > REMEMBERED) map.delete(map.keys().next().value ?? key);
}
