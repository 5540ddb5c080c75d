// Numbers, times and names, as people read them.

/** @import {Run} from "./types.js" */

/**
 * @param {number} n
 * @returns {string} Such as "512 MiB" or "1.5 GiB".
 */
export function bytes(n) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  let unit = 0;
  for (; n >= 1023.5 && unit < units.length - 1; unit++) n /= 1024;
  return `${Number(n.toFixed(n >= 10 ? 0 : 1))} ${units[unit]}`;
}

/**
 * @param {number} ms
 * @returns {string} Such as "40s", "5m" or "2h 10m".
 */
export function duration(ms) {
  const seconds = Math.max(0, Math.floor(ms / 1000));
  const minutes = Math.floor(seconds / 60);
  const hours = Math.floor(minutes / 60);
  if (minutes === 0) return `${seconds}s`;
  if (hours === 0) return `${minutes}m`;
  if (hours >= 48) return `${Math.floor(hours / 24)}d`;
  return minutes % 60 ? `${hours}h ${minutes % 60}m` : `${hours}h`;
}

/**
 * @param {string} at
 * @param {number} now
 * @returns {string}
 */
export function ago(at, now) {
  const elapsed = now - Date.parse(at);
  return elapsed < 10_000 ? "just now" : `${duration(elapsed)} ago`;
}

const timeOfDay = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
const minuteOfDay = new Intl.DateTimeFormat(undefined, { timeStyle: "short", hourCycle: "h23" });
const dayOfYear = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });

/**
 * @param {string | number} at
 * @param {number} now
 * @param {Intl.DateTimeFormat} [time]
 * @returns {string} The local time, with the date unless it is today's.
 */
export function clock(at, now, time = timeOfDay) {
  const date = new Date(at);
  if (Number.isNaN(date.getTime())) return "";
  const today = date.toDateString() === new Date(now).toDateString();
  return today ? time.format(date) : `${dayOfYear.format(date)}, ${time.format(date)}`;
}

/** @type {(at: string | number, now: number) => string} The same without the seconds. */
export const shortClock = (at, now) => clock(at, now, minuteOfDay);

/**
 * @param {number} n
 * @param {string} noun
 * @param {string} [plural]
 * @returns {string} Such as "1 guest" or "5,000 guests".
 */
export function count(n, noun, plural = `${noun}s`) {
  return `${n.toLocaleString()} ${n === 1 ? noun : plural}`;
}

/**
 * @param {string} name Such as "model_timeout".
 * @returns {string} Such as "Model timeout".
 */
export function label(name) {
  return name.charAt(0).toUpperCase() + name.slice(1).replaceAll("_", " ");
}

/** @type {Record<string, string>} The classes whose names do not read as words. */
const classNames = { oom_killed: "Out of memory", tool_oom_killed: "Tool out of memory", pids_exhausted: "Out of processes" };

/**
 * @param {string} name A failure's class.
 * @returns {string}
 */
export const className = (name) => (Object.hasOwn(classNames, name) ? classNames[name] : label(name));

/**
 * Some of a guest's sentences name a cause by its codes, as in "failed with model_error/no_answer".
 * @param {string} sentence
 * @returns {string} It with the words that the page has for them elsewhere.
 */
export function inWords(sentence) {
  return sentence.replace(/(?<=failed with )([a-z]+_[a-z_]+)(?:\/([a-z_]+))?/, (_, name, reason) =>
    `“${className(name).toLowerCase()}${reason ? `: ${reason.replaceAll("_", " ")}` : ""}”`);
}

/**
 * @param {string} word
 * @returns {string} It as one word of a shell's command, whatever it holds.
 */
export const quoted = (word) => `'${word.replaceAll("'", "'\\''")}'`;

const agentNames = new Map([
  ["openclaw", "OpenClaw"], ["claude-code", "Claude Code"], ["codex", "Codex"], ["stream", "A stream agent"], ["command", "A plain command"],
]);

/**
 * @param {Run} run The oldest stored reports give only OpenClaw's version.
 * @returns {string} Such as "Claude Code 2.1.0", or "" if nothing is known.
 */
export function describeAgent(run) {
  const name = run.agent_name || run.agent_kind || (run.openclaw_version ? "openclaw" : "");
  return `${agentNames.get(name) ?? name} ${run.agent_version || run.openclaw_version || ""}`.trim();
}
