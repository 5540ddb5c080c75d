// The address's fragment says what is shown: #guest=c1, or #q=oom&show=trouble&limit=200.
// The tab's storage holds the reader's place in it, for Back and reload.

import { byId } from "./dom.js";

/**
 * @param {string} name
 * @returns {string} That part of the route, or "".
 */
export const route = (name) => new URLSearchParams(location.hash.slice(1)).get(name) ?? "";

/**
 * Takes a token out of the address, so that it stays out of the history.
 * @returns {string[]} What it may be. A "+" is itself in a token that was pasted in, and a space in one that was encoded as a form's.
 */
export function takeLinkedToken() {
  const readings = [new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B")).get("token") ?? "", route("token")];
  if (!readings[0]) return [];
  setRoute({ token: "" });
  return [...new Set(readings)];
}

/** @returns {string[]} The labels that the fleet is filtered by, each as KEY=VALUE. */
export const chosenLabels = () => new URLSearchParams(location.hash.slice(1)).getAll("label");

/**
 * Changes parts of the route without adding to the history.
 * @param {Record<string, string | string[]>} parts An empty one is removed, and a list is repeated.
 */
export function setRoute(parts) {
  const next = new URLSearchParams(location.hash.slice(1));
  for (const [name, value] of Object.entries(parts)) {
    if (Array.isArray(value)) {
      next.delete(name);
      for (const item of value) next.append(name, item);
    } else if (value) next.set(name, value);
    else next.delete(name);
  }
  history.replaceState(null, "", next.size ? `#${next}` : location.pathname);
  if (shown) shown.hash = location.hash;
}

/** Rows or reports asked for at first and with each "Show more", and the hub's maximum. */
const page = { step: 100, max: 1000 };

/** @returns {number} How many rows or reports are wanted. */
export const limit = () => Math.min(Math.max(Math.floor(Number(route("limit"))) || 0, page.step), page.max);

/** @returns {boolean} Whether the hub would give more if asked. */
export const canGrow = () => limit() < page.max;

export const grow = () => setRoute({ limit: String(limit() + page.step) });

/**
 * @typedef {object} Place
 * @property {string} hash
 * @property {number} top How far the page was scrolled.
 * @property {string} guest The guest whose row had the focus, or "".
 * @property {number} index That row's position, or -1.
 */

/** @type {{screen: "fleet" | "guest", hash: string} | null} What has been drawn. The address changes before that does. */
let shown = null;

/**
 * @param {"fleet" | "guest"} screen
 * @returns {Place | null}
 */
function savedPlace(screen) {
  try {
    return JSON.parse(sessionStorage.getItem(`clawguest.${screen}`) ?? "null");
  } catch {
    return null;
  }
}

/** @returns {string} The fleet view as it was left, with its filters. */
export const fleetAddress = () => savedPlace("fleet")?.hash || "#";

export const rowLinks = () => [...byId("rows").querySelectorAll("a")];

/** Remembers the place in the view that is shown. */
export function savePlace() {
  if (!shown) return;
  const index = rowLinks().findIndex((link) => link.closest("tr")?.contains(document.activeElement));
  const place = { hash: shown.hash, top: scrollY, guest: rowLinks()[index]?.textContent ?? "", index };
  try {
    sessionStorage.setItem(`clawguest.${shown.screen}`, JSON.stringify(place));
  } catch {
    // Storage is disabled, so each view opens at its top.
  }
}

/** Call this before a view is taken down. */
export function leave() {
  savePlace();
  shown = null;
}

/**
 * Call this each time that a view is drawn. The first time, it goes to the reader's place.
 * @param {boolean} returning Whether the reader has come back to the view.
 */
export function arrive(returning) {
  if (shown) return;
  shown = { screen: route("guest") ? "guest" : "fleet", hash: location.hash };
  const saved = savedPlace(shown.screen);
  const place = returning && saved?.hash === shown.hash ? saved : null;
  scrollTo(0, place?.top ?? 0);
  if (document.activeElement === byId("filter")) return;
  // A row that has moved out of sight, as when it is acknowledged, hands the focus to the one in its place.
  const links = place && place.index >= 0 ? rowLinks() : [];
  const row = links.find((link) => link.textContent === place?.guest && isInSight(link)) ?? links[place?.index ?? 0];
  (row ?? byId(shown.screen === "guest" ? "detail" : "headline")).focus({ preventScroll: true });
}

/**
 * @param {Element} element
 * @returns {boolean}
 */
export function isInSight(element) {
  const { top, bottom } = element.getBoundingClientRect();
  return bottom > 0 && top < innerHeight;
}
