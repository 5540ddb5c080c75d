// A guest's reports, newest first, each as one sentence.

/** @import {Tone} from "./parts.js" */
/** @import {Check, Process, Report} from "./types.js" */
import { html } from "./dom.js";
import { clock, count, label } from "./format.js";
import { mark, panel } from "./parts.js";

/** @typedef {[tone: Tone, title: string, detail?: string]} Entry */

/**
 * @param {Report[]} reports
 * @param {boolean} more
 * @param {number} now
 * @returns {Element}
 */
export function timelinePanel(reports, more, now) {
  return panel("Timeline", "by the guest's clock",
    html("ol.timeline", {}, reports.flatMap((report, i) => {
      const [tone, title, detail] = describe(report);
      const replaced = i > 0 && reports[i - 1].incarnation !== report.incarnation;
      return [
        replaced && html("li.divider", {}, "An earlier sandbox"),
        html("li", { "data-key": `${report.incarnation} ${report.seq}` },
          html("time", { datetime: report.at, title: report.at }, clock(report.at, now)),
          mark(tone), html("p", {}, html("b", {}, title), " ", detail)),
      ];
    })),
    more && html("p.more", {}, html("button", { type: "button", "data-more": true }, "Show earlier")));
}

/**
 * Describes a report by the fields that it has, since a guest may send any kind with any fields.
 * @param {Report} report
 * @returns {Entry}
 */
function describe({ kind, run, checks, process, failure, recovery, warning, notice, command }) {
  if (kind === "run_started") return ["busy", "Run started"];
  if (kind === "run_ended") return ["plain", "Run ended", run?.exit_code === undefined ? "" : `with exit code ${run.exit_code}`];
  if (kind === "checks") return describeChecks(checks ?? []);
  if (kind === "warning_cleared") return ["good", "Warning cleared", about(warning?.code, warning?.subject)];
  if (failure) return [["degraded", "model_timeout"].includes(failure.status ?? "") ? "warn" : "bad", "Failure", failure.message];
  if (recovery) return ["good", "Recovered", `from ${about(recovery.class, recovery.subject)}`];
  if (process) return describeProcess(process);
  if (warning) return ["warn", "Warning", warning.message ?? warning.code];
  if (notice) return ["plain", "Notice", notice.message ?? notice.code];
  if (command) return [command.done ? "good" : "bad", `${label(command.action)} ${command.done ? "done" : "failed"}`, command.message];
  return ["plain", label(kind)];
}

/**
 * @param {string} [name]
 * @param {string} [subject]
 * @returns {string}
 */
function about(name = "", subject = "") {
  return name.replaceAll("_", " ") + (subject && ` (${subject})`);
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
