// Recent memory use, plotted against the sandbox's limit.

/** @import {Sample} from "./types.js" */
import { html, svg } from "./dom.js";
import { ago, bytes, clock } from "./format.js";
import { memoryTone, panel } from "./parts.js";

/** Samples further apart than this are drawn with a gap between them. */
const gapMs = 45_000;

/**
 * @param {Sample[]} samples Oldest first.
 * @param {number} now
 * @returns {Element}
 */
export function memoryPanel(samples, now) {
  const latest = samples.at(-1);
  if (!latest) return panel("Memory", "", html("p.muted", {}, "No recent heartbeat has carried memory use."));
  const limit = latest.limit_bytes;
  const peak = Math.max(...samples.map((sample) => sample.used_bytes));
  const [start, end] = [Date.parse(samples[0].at), Date.parse(latest.at)];
  const top = Math.max(limit, peak, 1) * 1.22;

  /** @param {number} used */
  const y = (used) => Number((100 - (100 * used) / top).toFixed(2));
  /** @param {Sample} sample */
  const x = (sample) => (end > start ? Number(((100 * (Date.parse(sample.at) - start)) / (end - start)).toFixed(2)) : 100);

  const share = limit ? `of ${bytes(limit)} (${Math.round((100 * latest.used_bytes) / limit)}%)` : "with no limit";
  const summary = `${bytes(latest.used_bytes)} ${share}${now - end > gapMs ? `, ${ago(latest.at, now)}` : ""}`;
  return panel("Memory", summary,
    svg("svg.plot", { role: "img", "aria-label": `${summary}; peak ${bytes(peak)}`, "data-tone": memoryTone(latest) },
      svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none" }, splitAtGaps(samples).flatMap((run) => {
        const line = run.map((sample) => `${x(sample)},${y(sample.used_bytes)}`).join(" ");
        return [
          svg("polygon.area", { points: `${x(run[0])},100 ${line} ${x(run[run.length - 1])},100` }),
          svg("polyline.line", { points: line }),
        ];
      })),
      limit > 0 && [
        svg("line.limit", { x1: 0, x2: "100%", y1: `${y(limit)}%`, y2: `${y(limit)}%` }),
        svg("text", { x: 0, y: `${y(limit)}%`, dy: -6 }, `limit ${bytes(limit)}`),
      ],
      svg("circle.latest", { cx: "100%", cy: `${y(latest.used_bytes)}%`, r: 3.5 })),
    html("p.axis", {},
      html("span", {}, clock(start, now)), html("span", {}, `peak ${bytes(peak)}`), html("span", {}, clock(end, now))));
}

/**
 * @param {Sample[]} samples
 * @returns {Sample[][]} The runs between gaps.
 */
function splitAtGaps(samples) {
  /** @type {Sample[][]} */
  const runs = [];
  samples.forEach((sample, i) => {
    if (i === 0 || Date.parse(sample.at) - Date.parse(samples[i - 1].at) > gapMs) runs.push([]);
    runs[runs.length - 1].push(sample);
  });
  return runs;
}
