// The readiness checklist, the capabilities and the processes.

/** @import {Tone} from "./parts.js" */
/** @import {Capability, Check, Process} from "./types.js" */
import { html } from "./dom.js";
import { count, label, quoted } from "./format.js";
import { mark, panel, withFlags } from "./parts.js";

/** @type {Map<string, Tone>} */
const tones = new Map([
  ["pass", "good"], ["warn", "warn"], ["fail", "bad"],
  ["available", "good"],
  ["running", "good"], ["starting", "busy"], ["restarting", "warn"],
]);

/**
 * @param {string} state
 * @returns {Tone}
 */
const toneOf = (state) => tones.get(state) ?? "plain";

/** How many checks are shown before the passing ones are folded away. */
const openChecks = 8;

/**
 * @param {Check[]} checks
 * @param {string} [id] The guest's.
 * @returns {Element}
 */
export function readinessPanel(checks, id = "") {
  if (checks.length === 0) return panel("Readiness", "", html("p.muted", {}, "No check has been reported."));
  const passed = checks.filter(({ result }) => result === "pass");
  const failed = checks.filter(({ result }) => result === "fail");
  const others = checks.filter(({ result }) => result !== "pass" && result !== "fail");
  const items = [...failed, ...others, ...passed].map((check) =>
    html("li.marked", { "data-key": check.name }, mark(toneOf(check.result), check.result), html("div", {},
      html("p", {}, html("b", {}, check.name), " ", html("span.muted", {}, check.message)),
      check.remedy && html("p.remedy", {}, withFlags(check.remedy)))));
  const folded = items.splice(Math.max(openChecks, checks.length - passed.length));
  return panel("Readiness", `${passed.length} of ${checks.length} pass`,
    html("ul.list", {}, items),
    folded.length > 0 && html("details", {}, html("summary", {}, `${folded.length} more that pass`), html("ul.list", {}, folded)),
    failed.length > 0 && withdrawal(failed[0].name, id));
}

/**
 * A check that is never run again, such as one with a misspelt name, stays failed until it is withdrawn.
 * @param {string} name
 * @param {string} id A run beside a sandbox's first, ID~SUFFIX, has to be named.
 * @returns {Element}
 */
function withdrawal(name, id) {
  const command = ["clawguest withdraw", id.includes("~") && `--id ${quoted(id)}`, name.startsWith("-") && "--", quoted(name)];
  return html("div.withdrawal", {},
    html("p.muted", {}, "If a check was asked for by mistake, take it out with a command like this in the sandbox:"),
    html("pre", {}, command.filter(Boolean).join(" ")));
}

/**
 * @param {Record<string, Capability>} capabilities
 * @returns {Element}
 */
export function capabilitiesPanel(capabilities) {
  const names = new Set(["elevated", "browser", "file", "process", ...Object.keys(capabilities)]);
  return panel("Capabilities", "", html("ul.tiles", {}, [...names].map((name) => {
    const { state, reason } = capabilities[name];
    return html("li.marked", { "data-key": name }, mark(toneOf(state)), html("div", {},
      html("p", {}, html("b", {}, label(name)), " ", state), html("p.muted", {}, reason)));
  })));
}

/**
 * @param {Process[]} processes
 * @param {boolean} stale The guest is not connected, so these are the states that it last reported.
 * @returns {Element}
 */
export function processesPanel(processes, stale) {
  const restarts = processes.reduce((sum, process) => sum + process.restarts, 0);
  const unsure = stale && processes.some(({ state }) => state !== "stopped");
  return panel("Processes", unsure ? "as last reported" : count(restarts, "restart"), html("table.processes", {},
    html("thead", {}, html("tr", {}, ["Name", "State", "PID", "Restarts"].map((name) => html("th", { scope: "col" }, name)))),
    html("tbody", {}, processes.map((process) => html("tr", { "data-key": process.name },
      html("th", { scope: "row" }, process.name, process.adopted && html("span.muted", {}, " adopted")),
      html("td", {}, html("span.marked", {}, mark(stale ? "plain" : toneOf(process.state)),
        stale && process.state !== "stopped" ? `was ${process.state}` : process.state)),
      html("td", {}, String(process.pid || "–")),
      html("td", {}, String(process.restarts)))))));
}
