// Signing in, moving between the views, and keeping the one on screen live.
// The address's fragment holds the route: #guest=c1, or #q=oom&show=trouble.

/** @import {Action, FleetView, GuestView} from "./types.js" */
import { follow, guestPath, ApiError, request, savedToken, saveToken, tokenKey } from "./api.js";
import { confirmed, send } from "./commands.js";
import { byId, patch } from "./dom.js";
import { renderFleet } from "./fleet.js";
import { clock } from "./format.js";
import { renderGuest, renderUnknownGuest } from "./guest.js";

const filter = /** @type {HTMLInputElement} */ (byId("filter"));
const tokenField = /** @type {HTMLInputElement} */ (byId("token"));

/** Rows or reports asked for at first and with each "Show more", and the hub's maximum. */
const page = { step: 100, max: 1000 };

const state = {
  /** @type {FleetView | GuestView | "unknown" | null} The last answer for the route on screen. */
  view: null,
  limit: page.step,
  /** The hub's clock at its last answer, and ours. Ages go by the hub's. */
  received: { hub: 0, local: 0 },
  /** Why the view is stale, or "" while it is live. */
  lost: "",
  sending: false,
  refusal: "",
};
let following = new AbortController();

/** @returns {URLSearchParams} */
const route = () => new URLSearchParams(location.hash.slice(1));

/**
 * Changes a part of the route without adding to the history.
 * @param {string} name
 * @param {string} value
 */
function setRoute(name, value) {
  const next = route();
  if (value) next.set(name, value);
  else next.delete(name);
  history.replaceState(null, "", next.size ? `#${next}` : location.pathname);
}

/** @param {"sign-in" | "fleet" | "guest"} screen */
function showScreen(screen) {
  for (const id of ["sign-in", "fleet", "guest"]) byId(id).hidden = id !== screen;
  byId("link").hidden = byId("sign-out").hidden = screen === "sign-in";
}

/** @param {string} [problem] */
function askForToken(problem = "") {
  following.abort();
  Object.assign(state, { view: null, lost: "" });
  for (const id of ["headline", "chips", "rows", "detail"]) patch(byId(id));
  document.title = "Sign in · clawguest";
  byId("sign-in-error").textContent = problem;
  showScreen("sign-in");
  render();
  tokenField.focus();
}

/**
 * A token is saved only once the hub accepts it, so a stale link signs nobody out.
 * @param {string} token
 * @returns {Promise<string>} What went wrong, or "".
 */
async function signIn(token) {
  try {
    await request("v1/fleet?limit=1", { token });
    saveToken(token);
    return "";
  } catch (error) {
    return error instanceof ApiError && error.status === 401 ? "That is not this hub's operator token." : "The hub does not answer.";
  }
}

async function navigate() {
  const linked = route().get("token");
  if (linked) setRoute("token", "");
  const problem = linked ? await signIn(linked) : "";
  if (!savedToken()) return askForToken(problem);

  const guest = route().get("guest");
  Object.assign(state, { view: null, limit: page.step, refusal: "" });
  patch(byId("detail"));
  showScreen(guest ? "guest" : "fleet");
  if (!guest) filter.value = route().get("q") ?? "";
  byId(guest ? "detail" : "headline").focus({ preventScroll: true });
  if (guest) scrollTo(0, 0);
  refresh();
}

/** Asks for the route's view at once, and goes on following it. */
function refresh() {
  following.abort();
  if (!savedToken()) return;
  following = new AbortController();
  const guest = route().get("guest");
  const query = new URLSearchParams(guest ? {} : { q: route().get("q") ?? "", show: route().get("show") ?? "" });
  if (!guest) byId("back").setAttribute("href", location.hash || "#");
  query.set("limit", String(state.limit));
  follow(`${guest ? `${guestPath(guest)}/view` : "v1/fleet"}?${query}`, following.signal, (view, now) => {
    Object.assign(state, { view, lost: "", received: { hub: now, local: Date.now() } });
    render();
  }, onFailure);
}

/** @param {unknown} error */
function onFailure(error) {
  const status = error instanceof ApiError ? error.status : 0;
  if (status === 401) {
    saveToken(null);
    askForToken("The hub no longer accepts the saved token.");
    return;
  }
  if (status === 404) Object.assign(state, { view: "unknown", lost: "" });
  else state.lost = error instanceof ApiError ? `The hub returned an error: ${error.message}.` : "Lost the hub.";
  render();
}

function render() {
  const { view, received, lost } = state;
  const now = received.hub + Date.now() - received.local;
  const staleness = view && view !== "unknown" ? ` Last updated at ${clock(received.hub, now)}.` : "";
  patch(byId("lost"), lost && `${lost}${staleness} Trying again…`);
  byId("lost").hidden = !lost;
  patch(byId("link"), lost ? "Not live" : "Live");
  document.body.classList.toggle("stale", lost !== "");

  const canGrow = state.limit < page.max;
  if (view === "unknown") renderUnknownGuest(route().get("guest") ?? "");
  else if (view && "guest" in view) {
    const blocked = lost ? "the hub cannot be reached" : state.sending ? "a command is being sent" : "";
    renderGuest(view, { now, blocked, refusal: state.refusal, canGrow });
  } else if (view) renderFleet(view, route().get("show") ?? "", now, canGrow);
  if (lost) document.title = "Not live · clawguest";
}

/** @param {Action} action */
async function act(action) {
  const { view } = state;
  if (!view || view === "unknown" || !("guest" in view) || !(await confirmed(action, view.guest.id))) return;
  // The button is about to be disabled, so the focus goes to where the outcome shows.
  byId("commands").focus({ preventScroll: true });
  Object.assign(state, { sending: true, refusal: "" });
  render();
  const refusal = await send(action, view.guest);
  state.sending = false;
  if (route().get("guest") === view.guest.id) state.refusal = refusal;
  refresh();
}

/**
 * @param {"q" | "show"} name
 * @param {string} value
 */
function setFilter(name, value) {
  setRoute(name, value);
  state.limit = page.step;
  refresh();
}

document.addEventListener("click", ({ target }) => {
  const { action, show, more } = (target instanceof Element && target.closest("button")?.dataset) || {};
  if (action) act(/** @type {Action} */ (action));
  if (show !== undefined) setFilter("show", show);
  if (more !== undefined) {
    state.limit += page.step;
    refresh();
  }
});
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target === filter || byId("fleet").hidden) return;
  event.preventDefault();
  filter.select();
});
filter.addEventListener("input", () => setFilter("q", filter.value));
byId("sign-in").addEventListener("submit", async (event) => {
  event.preventDefault();
  const problem = await signIn(tokenField.value.trim());
  if (problem) return askForToken(problem);
  tokenField.value = "";
  navigate();
});
byId("sign-out").addEventListener("click", () => {
  saveToken(null);
  askForToken();
});
// Signing in or out in one tab does the same in the others.
addEventListener("storage", ({ key }) => key === tokenKey && navigate());
addEventListener("hashchange", navigate);
document.addEventListener("visibilitychange", refresh);
// Ages tick between answers.
setInterval(() => document.hidden || render(), 1000);
navigate();
