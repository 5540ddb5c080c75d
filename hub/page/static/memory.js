// Memory use, plotted against the sandbox's limit.

/** @import {Tone} from "./parts.js" */
/** @import {Curve, Sample} from "./types.js" */
import { html, svg } from "./dom.js";
import { ago, bytes, clock } from "./format.js";
import { memoryTone, panel } from "./parts.js";

/** @typedef {{at: number, used: number}} Point */

/** Heartbeats further apart than this are drawn with a gap between them. */
const gapMs = 45_000;

/**
 * @param {Sample[]} samples From recent heartbeats, oldest first.
 * @param {Curve | null | undefined} curve What led to the latest failure.
 * @param {number} now
 * @returns {Element}
 */
export function memoryPanel(samples, curve, now) {
  const latest = samples.at(-1);
  if (!latest) return panel("Memory", "", html("p.muted", {}, "No recent heartbeat has carried memory use."));
  const { used_bytes: used, limit_bytes: limit } = latest;
  const points = withPeak(samples, curve?.samples ?? []).map((sample) => ({ at: Date.parse(sample.at), used: sample.used_bytes }));
  const current = now - Date.parse(latest.at) <= gapMs;
  const tone = current ? memoryTone(latest) : "plain";
  const share = limit ? `of ${bytes(limit)} (${Math.round((100 * used) / limit)}%)` : "with no limit";
  return panel("Memory", `${bytes(used)} ${share}${current ? "" : `, last reported ${ago(latest.at, now)}`}`,
    isCurve(points) ? memoryPlot(splitAtGaps(points), limit, tone, (at) => clock(at, now)) : html("p.muted", {}, "A curve follows with the next heartbeats."));
}

/**
 * Heartbeats can miss the top of a quick climb, which the guest measured as it failed.
 * @param {Sample[]} samples Oldest first, and not empty.
 * @param {Sample[]} closer
 * @returns {Sample[]} With the highest of the closer ones, if that lies among them.
 */
function withPeak(samples, closer) {
  const peak = closer.toSorted((a, b) => a.used_bytes - b.used_bytes).at(-1);
  const place = peak ? samples.findIndex(({ at }) => Date.parse(at) >= Date.parse(peak.at)) : -1;
  return peak && place > 0 ? samples.toSpliced(place, 0, peak) : samples;
}

/**
 * @param {Point[]} points Oldest first.
 * @returns {boolean} Whether they span any time, without which a plot would be a dot.
 */
export const isCurve = (points) => points.length > 1 && points[points.length - 1].at > points[0].at;

/**
 * @param {Point[][]} runs Each is drawn as one line. Oldest first, none is empty, and together they are a curve.
 * @param {number} limit 0 if there is none, or it is unknown.
 * @param {Tone} tone
 * @param {(at: number) => string} describe Labels the ends of the time axis.
 * @returns {Element[]}
 */
export function memoryPlot(runs, limit, tone, describe) {
  const points = runs.flat();
  const [first, last] = [points[0], points[points.length - 1]];
  const peak = Math.max(...points.map(({ used }) => used));
  const top = Math.max(limit, peak, 1) * 1.22;

  /** @param {number} used */
  const y = (used) => Number((100 - (100 * used) / top).toFixed(2));
  /** @param {Point} point */
  const x = ({ at }) => Number(((100 * (at - first.at)) / (last.at - first.at)).toFixed(2));

  const summary = `Memory went from ${bytes(first.used)} to ${bytes(last.used)}, with a peak of ${bytes(peak)}`;
  return [
    svg("svg.plot", { role: "img", "aria-label": summary, "data-tone": tone },
      svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none" }, runs.flatMap((run) => {
        const line = run.map((point) => `${x(point)},${y(point.used)}`).join(" ");
        return [
          svg("polygon.area", { points: `${x(run[0])},100 ${line} ${x(run[run.length - 1])},100` }),
          svg("polyline.line", { points: line }),
        ];
      })),
      limit > 0 && [
        svg("line.limit", { x1: 0, x2: "100%", y1: `${y(limit)}%`, y2: `${y(limit)}%` }),
        svg("text", { x: 0, y: `${y(limit)}%`, dy: -6 }, `limit ${bytes(limit)}`),
      ],
      svg("circle.latest", { cx: "100%", cy: `${y(last.used)}%`, r: 3.5 })),
    html("p.axis", {},
      html("span", {}, describe(first.at)), html("span", {}, `peak ${bytes(peak)}`), html("span", {}, describe(last.at))),
  ];
}

/**
 * @param {Point[]} points
 * @returns {Point[][]} The runs between gaps.
 */
function splitAtGaps(points) {
  /** @type {Point[][]} */
  const runs = [];
  points.forEach((point, i) => {
    if (i === 0 || point.at - points[i - 1].at > gapMs) runs.push([]);
    runs[runs.length - 1].push(point);
  });
  return runs;
}
