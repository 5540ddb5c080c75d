// The fleet's failures over time, as a bar for each step of the chosen span.

/** @import {Trend} from "./types.js" */
import { request } from "./api.js";
import { html, svg } from "./dom.js";
import { className, clock, count } from "./format.js";
import { hubNow } from "./live.js";
import { button, panel } from "./parts.js";
import { route } from "./route.js";

const hour = 3_600_000;

/** By the route's name for each. */
const spans = new Map([
  ["1h", { name: "1h", words: "hour", ms: hour }],
  ["", { name: "12h", words: "12 hours", ms: 12 * hour }],
  ["7d", { name: "7d", words: "7 days", ms: 168 * hour }],
]);

const chosenSpan = () => (spans.has(route("span")) ? route("span") : "");

/** The least time between requests: when the number in trouble has changed, and otherwise. */
const pauses = { changed: 2000, unchanged: 20_000 };

let asked = { span: "", trouble: -1, at: 0 };

/** @type {{span: string, trend: Trend | null, at: number} | null} The trend is null if its request failed. */
let latest = null;

/**
 * Asks for the failures again, if that is due.
 * @param {number} trouble How many guests need attention.
 * @returns {Promise<boolean>} Whether there is anything new to draw.
 */
export async function refreshTrend(trouble) {
  const [span, now] = [chosenSpan(), hubNow()];
  const pause = trouble === asked.trouble && latest?.trend ? pauses.unchanged : pauses.changed;
  if (document.hidden || (span === asked.span && Math.abs(now - asked.at) < pause)) return false;
  const mine = (asked = { span, trouble, at: now });
  const query = new URLSearchParams({ since: new Date(now - (spans.get(span)?.ms ?? 0)).toISOString() });
  const trend = await request(`v1/failures?${query}`).then((response) => response.json()).catch(() => null);
  if (mine === asked) latest = { span, trend, at: now };
  return true;
}

/**
 * @param {number} now
 * @returns {Element}
 */
export function trendPanel(now) {
  const span = chosenSpan();
  const choices = html("span.spans", { role: "group", "aria-label": "Span of time" }, [...spans].map(([value, { name, words }]) =>
    button("span", { value, title: `The last ${words}`, "aria-pressed": String(value === span) }, name)));
  const current = latest?.span === span && now - latest.at < 3 * pauses.unchanged ? latest : null;
  const absence = current ? "The hub did not give the fleet's history." : "";
  return panel("Failures over time", choices, current?.trend ? bars(current.trend, now) : html("p.muted.absent", {}, absence));
}

/**
 * @param {Trend} trend
 * @param {number} now
 * @returns {Element[]} With a cause chosen, its share of each bar is marked.
 */
function bars({ since, bucket_seconds: seconds, total, failures }, now) {
  const chosen = route("class");
  const buckets = (failures[0]?.buckets ?? []).map((_, i) => {
    const classes = sumByClass(failures, (series) => series.buckets[i]);
    const all = [...classes.values()].reduce((sum, n) => sum + n, 0);
    return { start: clock(Date.parse(since) + i * seconds * 1000, now), classes, all, marked: chosen ? classes.get(chosen) ?? 0 : all };
  });
  const top = Math.max(1, ...buckets.map(({ all }) => all));
  const worst = buckets.findLast(({ all }) => all === top);
  const ofChosen = sumByClass(failures, (series) => series.count).get(chosen) ?? 0;
  const summary = count(total, "failure") + (chosen && `, ${ofChosen.toLocaleString()} ${className(chosen).toLowerCase()}`);
  const peak = worst ? `; the most, ${top}, from ${worst.start}` : "";

  /** @type {(kind: string, i: number, n: number) => Element | false} */
  const bar = (kind, i, n) => {
    // A lone failure stays visible beside a hundred.
    const height = Math.max(3, (100 * n) / top);
    return n > 0 && svg(`rect.${kind}`, { x: `${(100 * i) / buckets.length}%`, width: `${80 / buckets.length}%`, y: `${100 - height}%`, height: `${height}%` });
  };
  return [
    svg("svg.bars", { role: "img", "aria-label": `${summary} in the last ${spans.get(chosenSpan())?.words}${peak}` },
      buckets.map(({ start, classes, all, marked }, i) => all > 0 && svg("g", {},
        svg("title", {}, [`From ${start}`, ...[...classes].map(([name, n]) => `${className(name)}: ${n}`)].join("\n")),
        bar("all", i, all), bar("marked", i, marked))),
      worst && svg("text", { x: 0, y: 10 }, String(top))),
    html("p.axis", {}, html("span", {}, `${spans.get(chosenSpan())?.name} ago`), html("span", {}, summary), html("span", {}, "now")),
  ];
}

/**
 * The hub counts by class and reason, and the page groups by class alone.
 * @template {{class: string}} T
 * @param {T[]} causes
 * @param {(cause: T) => number} measure
 * @returns {Map<string, number>} The largest first, and none that is zero.
 */
export function sumByClass(causes, measure) {
  /** @type {Map<string, number>} */
  const sums = new Map();
  for (const cause of causes) sums.set(cause.class, (sums.get(cause.class) ?? 0) + measure(cause));
  return new Map([...sums].filter(([, n]) => n > 0).sort(([, a], [, b]) => b - a));
}
