// The fleet's failures over time, as a bar for each step of the chosen span.

/** @import {Trend} from "./types.js" */
import { sumByClass } from "./causes.js";
import { html, svg } from "./dom.js";
import { className, count, shortClock } from "./format.js";
import { freshness } from "./live.js";
import { button, panel } from "./parts.js";
import { route } from "./route.js";

/** The shortest first. The value is the route's name for each. */
const spans = [
  { value: "1h", name: "1h", words: "hour", hours: 1 },
  { value: "", name: "12h", words: "12 hours", hours: 12 },
  { value: "7d", name: "7d", words: "7 days", hours: 168 },
];

const chosen = () => spans.find(({ value }) => value === route("span")) ?? spans[1];

/** @returns {string} The span to ask the hub for. */
export const chosenSpan = () => `${chosen().hours}h`;

/**
 * @param {Trend | undefined} trend It comes in the same answer as the list, so both show one moment.
 * @param {number} now
 * @returns {Element}
 */
export function trendPanel(trend, now) {
  const choices = html("span.spans", { role: "group", "aria-label": "Span of time" }, spans.map((span) =>
    button("span", { value: span.value, title: `The last ${span.words}`, "aria-pressed": String(span === chosen()) }, span.name)));
  return panel("Failures over time", choices, trend ? bars(trend, now) : html("p.muted.absent", {}, "The hub did not give the fleet's history."));
}

/**
 * @param {Trend} trend
 * @param {number} now
 * @returns {Element[]} With a cause chosen, its share of each bar is marked.
 */
function bars({ since, bucket_seconds: seconds, total, failures }, now) {
  const cause = route("class");
  const [from, { state, answeredAt }] = [shortClock(since, now), freshness()];
  const buckets = (failures[0]?.buckets ?? []).map((_, i) => {
    const classes = sumByClass(failures, (series) => series.buckets[i]);
    const all = [...classes.values()].reduce((sum, n) => sum + n, 0);
    return { start: shortClock(Date.parse(since) + i * seconds * 1000, now), classes, all, marked: cause ? classes.get(cause) ?? 0 : all };
  });
  const top = Math.max(1, ...buckets.map(({ all }) => all));
  const worst = buckets.findLast(({ all }) => all === top);
  const ofChosen = sumByClass(failures, (series) => series.count).get(cause) ?? 0;
  const summary = count(total, "failure") + (cause && `, ${ofChosen.toLocaleString()} ${className(cause).toLowerCase()}`);
  const peak = worst ? `; the most, ${top}, from ${worst.start}` : "";

  /** @type {(kind: string, i: number, n: number) => Element | false} */
  const bar = (kind, i, n) => {
    // A lone failure stays visible beside a hundred.
    const height = Math.max(3, (100 * n) / top);
    return n > 0 && svg(`rect.${kind}`, { x: `${(100 * i) / buckets.length}%`, width: `${80 / buckets.length}%`, y: `${100 - height}%`, height: `${height}%` });
  };
  return [
    svg("svg.bars", { role: "img", "aria-label": `${summary} since ${from}${peak}` },
      buckets.map(({ start, classes, all, marked }, i) => all > 0 && svg("g", {},
        svg("title", {}, [`From ${start}`, ...[...classes].map(([name, n]) => `${className(name)}: ${n}`)].join("\n")),
        bar("all", i, all), bar("marked", i, marked))),
      worst && svg("text", { x: 0, y: 10 }, String(top))),
    html("p.axis", {}, html("span", {}, from), html("span", {}, summary), html("span", {}, state === "lost" ? shortClock(answeredAt, now) : "now")),
  ];
}
