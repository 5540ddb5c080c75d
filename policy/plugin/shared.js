// What every copy of the plugin in one process shares. OpenClaw may load it several times, even within a turn.

export const ID = "clawguest-guard";
// Some releases send no event at the end of a turn or a call, so each map drops its oldest entries beyond this size.
const MAX_ENTRIES = 1000;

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
  if (map.size > MAX_ENTRIES) map.delete(map.keys().next().value ?? key);
}
