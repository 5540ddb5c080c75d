// <clawguest-panel claw="ID"> shows one claw's status in ElasticClaw's web UI, and retries its failed turn.

/** @import {Tone} from "./parts.js" */
/** @import {Capability, Check, Turn} from "./types.js" */
import { html, patch } from "./dom.js";
import { label } from "./format.js";
import { capabilitiesPanel, readinessPanel } from "./panels.js";
import { describeTurn, mark, remark, timeAgo } from "./parts.js";

/**
 * @typedef {object} View
 * @property {string} status
 * @property {string} cause
 * @property {string} remedy
 * @property {string} earlier
 * @property {string} [fell_back_at]
 * @property {Turn | null} turn
 * @property {Check[]} checks
 * @property {Record<string, Capability>} capabilities
 * @property {{enabled: boolean, reason: string}} retry
 */

const refreshEvery = 2000;

/** The hub's UI keeps its user's token under one of these keys. */
const tokenKeys = ["ec_github_token", "ec_hub_token"];

class Panel extends HTMLElement {
  static observedAttributes = ["claw"];

  #content = html("div");
  /** @type {View | null} Null while the claw has no guest. */
  #view = null;
  /** Why the view may be out of date. */
  #trouble = "";
  /** Why the last retry was refused. */
  #refusal = "";
  #retrying = false;
  /** Ends the requests for one claw. */
  #following = new AbortController();

  constructor() {
    super();
    const styles = ["base.css", "guest.css", "panel.css"].map((name) => html("link", { rel: "stylesheet", href: new URL(name, import.meta.url).href }));
    this.attachShadow({ mode: "open" }).append(...styles, this.#content);
    this.#content.addEventListener("click", ({ target }) => {
      if (target instanceof Element && target.id === "retry") this.#retry();
    });
  }

  connectedCallback() { this.#follow(); }
  attributeChangedCallback() { this.#follow(); }
  disconnectedCallback() { this.#following.abort(); }

  async #follow() {
    this.#following.abort();
    this.#following = new AbortController();
    const { signal } = this.#following;
    [this.#view, this.#trouble, this.#refusal, this.#retrying] = [null, "", "", false];
    this.#draw();
    while (this.isConnected && this.getAttribute("claw") && !signal.aborted) {
      if (!document.hidden) await this.#refresh(signal);
      await new Promise((resolve) => setTimeout(resolve, refreshEvery));
    }
  }

  /**
   * @param {string} method
   * @param {string} action
   * @param {AbortSignal} signal
   */
  #request(method, action, signal) {
    const token = tokenKeys.map((key) => sessionStorage.getItem(key)).find(Boolean) ?? "";
    return fetch(new URL(`../../${encodeURIComponent(this.getAttribute("claw") ?? "")}/${action}`, import.meta.url), {
      method, headers: { Authorization: `Bearer ${token}` }, signal: AbortSignal.any([signal, AbortSignal.timeout(20_000)]),
    });
  }

  /** @param {AbortSignal} signal */
  async #refresh(signal) {
    let view = this.#view;
    let trouble = "";
    try {
      const response = await this.#request("GET", "panel", signal);
      if (response.ok) view = await response.json();
      else if (response.status === 404) view = null;
      else trouble = response.status === 401 ? "Sign in to the hub to see this claw's status." : `The hub answered with HTTP ${response.status}, so this may be out of date.`;
    } catch {
      trouble = "The hub does not answer, so this may be out of date.";
    }
    if (signal.aborted) return;
    if (view?.cause !== this.#view?.cause) this.#refusal = "";
    [this.#view, this.#trouble] = [view, trouble];
    this.#draw();
  }

  async #retry() {
    const { signal } = this.#following;
    [this.#retrying, this.#refusal] = [true, ""];
    this.#draw();
    let refusal = "";
    try {
      const response = await this.#request("POST", "retry", signal);
      if (!response.ok) refusal = `No retry: ${(await response.json()).error}.`;
    } catch {
      refusal = "The hub did not confirm the retry. Look at the chat before you press again.";
    }
    if (signal.aborted) return;
    await this.#refresh(signal);
    [this.#retrying, this.#refusal] = [false, refusal];
    this.#draw();
  }

  #draw() {
    if (this.isConnected) this.#content.setAttribute("data-scheme", schemeAround(this));
    const view = this.#view;
    patch(this.#content,
      this.#trouble && html("p.trouble", { role: "status" }, this.#trouble),
      view && card(view, view.retry.enabled && !this.#retrying && !this.#trouble, this.#refusal));
  }
}

/**
 * The hub chooses its theme by a class and not by the system's setting, so the panel goes by the colour of the text around it.
 * @param {Element} element
 * @returns {"light" | "dark"}
 */
function schemeAround(element) {
  // The style sheet gives the caret that colour in Oklab, whose first number is the lightness.
  const lightness = Number(getComputedStyle(element).caretColor.match(/^oklab\(([\d.]+)/)?.[1]);
  return lightness > 0.6 ? "dark" : "light";
}

/**
 * @param {View} view
 * @returns {Tone}
 */
function toneOf({ status, cause }) {
  if (cause) return ["degraded", "model_timeout", "starting"].includes(status) ? "warn" : "bad";
  return status === "running" ? "good" : status === "starting" ? "busy" : "plain";
}

/**
 * @param {View} view
 * @param {boolean} canRetry
 * @param {string} refusal
 * @returns {Element}
 */
function card(view, canRetry, refusal) {
  const now = Date.now();
  const tone = toneOf(view);
  const passed = view.checks.filter(({ result }) => result === "pass").length;
  const note = refusal || (view.retry.enabled ? "" : `No retry: ${view.retry.reason}.`);
  return html("section.card.verdict", { "data-tone": tone, "aria-label": "Agent status" },
    html("div.lead", {},
      html("div", { "aria-live": "polite" },
        html("p.state", {}, html("span.status", { "data-tone": tone }, mark(tone), label(view.status)),
          view.turn && html("span.muted", { "aria-hidden": "true" }, describeTurn(view.turn, now))),
        view.cause && html("h2", { id: "cause" }, view.cause.charAt(0).toUpperCase() + view.cause.slice(1)),
        view.remedy && html("p", { id: "remedy" }, view.remedy)),
      view.cause && html("div.controls", {},
        html("button.primary", { id: "retry", type: "button", disabled: !canRetry, "aria-describedby": "retry-note" }, "Retry"),
        html("p.note", { id: "retry-note", role: "status" }, note))),
    html("ul.remarks", {},
      view.fell_back_at && remark("warn", "A fallback model answered", "", timeAgo(view.fell_back_at, now)),
      view.earlier && remark("plain", "An earlier sandbox was given up", view.earlier)),
    html("details", { id: "more" },
      html("summary", {}, `Readiness (${passed} of ${view.checks.length} pass) and capabilities`),
      html("div.panels", {}, readinessPanel(view.checks), capabilitiesPanel(view.capabilities))));
}

if (!customElements.get("clawguest-panel")) customElements.define("clawguest-panel", Panel);
