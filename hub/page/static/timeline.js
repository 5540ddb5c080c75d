// A guest's reports, newest first, each as one sentence, with the times that it was offline.

/** @import {Tone} from "./parts.js" */
/** @import {Check, GuestView, Note, Process, Report, Sandbox} from "./types.js" */
import { html } from "./dom.js";
import { className, clock, count, describeAgent, duration, inWords, label } from "./format.js";
import { button, mark, panel } from "./parts.js";
import { canGrow } from "./route.js";

/** @typedef {[tone: Tone, title: string, detail?: string]} Entry */
/** @typedef {{key: string, at: string, entry: Entry}} Event */

/**
 * @param {GuestView} view
 * @param {number} now
 * @returns {Element}
 */
export function timelinePanel({ guest, timeline, sandboxes, more }, now) {
  const items = [...Map.groupBy(timeline, (report) => report.incarnation)].flatMap(([incarnation, reports]) => {
    const events = withSilences(reports.flatMap(eventOf), sandboxes.find((sandbox) => sandbox.name === incarnation));
    return [
      incarnation !== guest.incarnation && html("li.divider", {}, "An earlier sandbox"),
      ...events.map(({ key, at, entry: [tone, title, detail] }) => html("li", { "data-key": `${incarnation} ${key}` },
        html("time", { datetime: at, title: at }, clock(at, now)), mark(tone), html("p", {}, html("b", {}, title), " ", detail && inWords(detail)))),
    ];
  });
  return panel("Timeline", "reports go by the guest's clock",
    html("ol.timeline", {}, items), more && canGrow() && html("p.more", {}, button("more", {}, "Show earlier")));
}

/**
 * A restart reports "restarting" as the old agent is told to end, and again once it has. One line is enough.
 * @param {Report} report
 * @param {number} i
 * @param {Report[]} reports Newest first.
 * @returns {Event[]}
 */
function eventOf(report, i, reports) {
  const { kind, process, seq, at } = report;
  const before = kind === "process" && reports.slice(i + 1).find((other) => other.process?.name === process?.name);
  const repeats = before && process?.state === "restarting" && before.process?.state === "restarting";
  return repeats ? [] : [{ key: String(seq), at, entry: describe(report, reports.slice(i + 1)) }];
}

/**
 * Adds what no guest can report of itself: that it went silent, and how the platform says that it ended.
 * @param {Event[]} events Newest first.
 * @param {Sandbox} [sandbox]
 * @returns {Event[]}
 */
function withSilences(events, sandbox) {
  if (!sandbox) return events;
  const all = [...events];
  for (const { from, to: until } of sandbox.offline) {
    const place = all.findIndex(({ at }) => Date.parse(at) <= Date.parse(from));
    const detail = until && `for ${duration(Date.parse(until) - Date.parse(from))}, until it came back`;
    if (until && place >= 0) all.splice(place, 0, { key: from, at: from, entry: ["warn", "Offline", detail] });
  }
  for (const { at, message } of sandbox.endings ?? []) {
    // The platform's time may have been cut to a whole second.
    const place = all.findIndex((event) => Date.parse(event.at) < Date.parse(at) + 1000);
    if (place >= 0) all.splice(place, 0, { key: `ended ${at}`, at, entry: ["bad", "Ended", message] });
  }
  // This one ends the story, whatever the two clocks say.
  if (sandbox.status === "offline") all.unshift({ key: "offline", at: sandbox.last_seen, entry: ["bad", "Went offline", "with its run still open"] });
  return all;
}

/**
 * Describes a report by the fields that it has, since a guest may send any kind with any fields.
 * @param {Report} report
 * @param {Report[]} earlier Newest first.
 * @returns {Entry}
 */
function describe({ kind, run, checks, process, failure, recovery, warning, notice, command }, earlier) {
  if (kind === "run_started") return ["busy", "Run started"];
  if (kind === "run_ended") return ["plain", "Run ended", run?.exit_code === undefined ? "" : `with exit code ${run.exit_code}`];
  if (kind === "agent" && run?.unprompted) return ["plain", "Agent waits for its first prompt"];
  if (kind === "agent") return ["plain", "Agent recognised", run && describeAgent(run)];
  if (kind === "checks") return describeChecks(checks ?? []);
  // This is not always a recovery: a warning also ends by becoming a failure.
  if (kind === "warning_cleared") return ["plain", "Warning cleared", clearedWarning(warning, earlier)];
  if (failure) return [["degraded", "model_timeout"].includes(failure.status ?? "") ? "warn" : "bad", "Failure", failure.message];
  if (recovery) return ["good", "Recovered", `from: ${recoveredFailure(recovery, earlier)}`];
  if (process) return describeProcess(process);
  if (warning) return warning.code === "waiting" ? ["busy", "Gate", warning.message] : ["warn", "Warning", warning.message ?? label(warning.code)];
  if (notice) return ["plain", "Notice", notice.message ?? label(notice.code)];
  // A guest answers a command as it takes it up. The lines that follow say how it went.
  if (command) return [command.done ? "plain" : "warn", `${label(command.action)} ${command.done ? "accepted" : "refused"}`, command.message];
  return ["plain", label(kind)];
}

/**
 * The report that ends a warning or a failure has only its codes, so the words come from the one that raised it.
 * @param {Note | undefined} ended
 * @param {Report[]} earlier
 * @returns {string}
 */
function clearedWarning(ended, earlier) {
  const raised = earlier.find(({ warning }) => warning?.message && warning.code === ended?.code && warning.subject === ended.subject);
  return raised?.warning?.message ?? label(ended?.code ?? "").toLowerCase();
}

/**
 * @param {NonNullable<Report["recovery"]>} ended
 * @param {Report[]} earlier
 * @returns {string}
 */
function recoveredFailure(ended, earlier) {
  const raised = earlier.find(({ failure }) => failure?.class === ended.class && failure.subject === ended.subject);
  return raised?.failure?.message ?? className(ended.class).toLowerCase();
}

/**
 * @param {Check[]} checks
 * @returns {Entry}
 */
function describeChecks(checks) {
  if (checks.length === 0) return ["plain", "Capabilities probed"];
  /** @param {string} result */
  const named = (result) => checks.filter((check) => check.result === result).map((check) => check.name);
  const [failed, warned] = [named("fail"), named("warn")];
  if (checks.every(({ reason }) => reason === "withdrawn")) return ["plain", `${count(checks.length, "check")} withdrawn`, named("pass").join(", ")];
  if (failed.length) return ["bad", `${count(failed.length, "check")} failed`, failed.join(", ")];
  if (warned.length) return ["warn", `${count(checks.length, "check")} run`, `with a warning for ${warned.join(", ")}`];
  return ["good", `${count(checks.length, "check")} passed`];
}

/**
 * @param {Process} process
 * @returns {Entry}
 */
function describeProcess({ name, state, pid, restarts }) {
  const tone = state === "running" ? "good" : state === "stopped" ? "plain" : "busy";
  const detail = [pid > 0 && `pid ${pid}`, restarts > 0 && `after ${count(restarts, "restart")}`];
  return [tone, `${name === "agent" ? "Agent" : name} ${state}`, detail.filter(Boolean).join(", ")];
}
