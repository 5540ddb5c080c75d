// Signing in, moving between the views, and keeping the one on screen live.

/** @import {Target} from "./triage.js" */
/** @import {Action, Answer, FleetView, GuestView} from "./types.js" */
import { ApiError, explain, guestPath, request, savedToken, saveToken, tokenKey } from "./api.js";
import { toggleCauses, twoColumns } from "./causes.js";
import { issue } from "./commands.js";
import { dismiss } from "./dialog.js";
import { byId, patch } from "./dom.js";
import { renderFleet } from "./fleet.js";
import { clock } from "./format.js";
import { renderGuest, renderUnknownGuest } from "./guest.js";
import { moveFocus } from "./keys.js";
import { toggledLabels } from "./labels.js";
import { follow, freshness, hubNow, unfollow } from "./live.js";
import { clearMessages, dropOldMessages, messageEvents } from "./messages.js";
import { download } from "./postmortem.js";
import { arrive, chosenLabels, fleetAddress, grow, isInSight, leave, limit, route, rowLinks, savePlace, setRoute, takeLinkedToken } from "./route.js";
import { chosenSpan } from "./trend.js";
import { acknowledge, clearSelection, forget, select, selected } from "./triage.js";

const filter = /** @type {HTMLInputElement} */ (byId("filter"));
const tokenField = /** @type {HTMLInputElement} */ (byId("token"));

const state = {
  /** @type {FleetView | GuestView | "unknown" | null} The last answer for the screen that is shown. */
  view: null,
  /** Whether the token may do more than read. */
  canAct: false,
  /** Whether the reader came to this screen by Back or a reload. */
  returning: true,
};

/** @returns {GuestView | null} */
const guestView = () => (state.view && state.view !== "unknown" && "guest" in state.view ? state.view : null);

/** @returns {FleetView | null} */
const fleetView = () => (state.view && state.view !== "unknown" && "guests" in state.view ? state.view : null);

/** @returns {Target[]} The guests on screen. */
function guestsShown() {
  const view = guestView();
  return view ? [{ ...view.guest, ...view }] : fleetView()?.guests ?? [];
}

/**
 * Nothing of the last screen stays, since it would look fresh when it came back.
 * @param {"sign-in" | "fleet" | "guest"} screen
 */
function showScreen(screen) {
  leave();
  dismiss();
  clearMessages();
  clearSelection();
  state.view = null;
  for (const id of ["headline", "overview", "chips", "selection", "rows", "detail"]) patch(byId(id));
  for (const id of ["sign-in", "fleet", "guest"]) byId(id).hidden = id !== screen;
  byId("link").hidden = byId("sign-out").hidden = screen === "sign-in";
  document.title = screen === "sign-in" ? "Sign in · clawguest" : "clawguest";
}

/** @param {string} [problem] */
function askForToken(problem = "") {
  unfollow();
  showScreen("sign-in");
  byId("role").hidden = true;
  byId("sign-in-error").textContent = problem;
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
    return error instanceof ApiError && error.status === 401 ? "That is not a token of this hub." : `Cannot sign in: ${explain(error)}.`;
  }
}

/** @param {boolean} returning */
async function navigate(returning) {
  leave();
  let problem = "";
  for (const token of takeLinkedToken()) {
    problem = await signIn(token);
    if (!problem) break;
  }
  if (!savedToken()) return askForToken(problem);

  showScreen(route("guest") ? "guest" : "fleet");
  state.returning = returning;
  filter.value = route("q");
  byId("back").setAttribute("href", fleetAddress());
  refresh();
}

/** Asks for the route's view at once, and goes on following it. */
function refresh() {
  if (!savedToken()) return;
  const guest = route("guest");
  const query = new URLSearchParams({ ...(!guest && { q: route("q"), show: route("show"), class: route("class"), span: chosenSpan() }), limit: String(limit()) });
  if (!guest) for (const pair of chosenLabels()) query.append("label", pair);
  follow(`${guest ? `${guestPath(guest)}/view` : "v1/fleet"}?${query}`, hear);
  render();
}

/** @param {Answer | ApiError | null} result */
function hear(result) {
  if (result instanceof ApiError && result.status === 401) {
    saveToken(null);
    return askForToken("The hub no longer accepts the saved token.");
  }
  if (result instanceof ApiError) state.view = "unknown";
  else if (result) {
    Object.assign(state, { view: result.view, canAct: result.role === "operator" });
    byId("role").hidden = state.canAct;
    dropOldMessages(guestsShown());
  }
  render();
}

const linkLabels = { live: "Live", updating: "Updating", lost: "Not live" };

function render() {
  const now = hubNow();
  const link = freshness();
  const age = state.view ? ` This is how things stood at ${clock(link.answeredAt, now)}.` : "";
  const consequence = link.isAiling ? " What you see may be out of date. The hub's log says why." : `${age} Trying again…`;
  patch(byId("lost"), link.problem && `Not live: ${link.problem}.${consequence}`);
  byId("lost").hidden = !link.problem;
  patch(byId("link"), linkLabels[link.state]);
  document.body.dataset.link = byId("sign-in").hidden ? link.state : "";

  const [guest, fleet] = [guestView(), fleetView()];
  if (guest) renderGuest(guest, state.canAct, now);
  else if (fleet) renderFleet(fleet, state.canAct, now);
  else if (state.view) renderUnknownGuest(route("guest"));
  if (state.view) arrive(state.returning);
  if (link.problem) document.title = "Not live · clawguest";
}

/** @param {Record<string, string | string[]>} parts */
function setFilter(parts) {
  setRoute({ ...parts, limit: "" });
  clearMessages();
  clearSelection();
  refresh();
}

/** @returns {Target[]} The guest on screen, or those selected in the list. */
function targets() {
  const view = guestView();
  // The button is about to go, so the focus moves to where the outcome shows.
  byId(view ? "triage" : "selection").focus({ preventScroll: true });
  return view ? guestsShown() : selected(fleetView()?.guests ?? []);
}

/** @type {Record<string, (value: string) => unknown>} What each data-do does. It gets the element's value. */
const handlers = {
  show: (show) => setFilter({ show }),
  // Causes count the guests that need attention, so choosing one lists just those.
  cause: (name) => setFilter(name === route("class") ? { class: "", show: "" } : { class: name, show: "trouble" }),
  causes() {
    toggleCauses();
    render();
  },
  label: (pair) => setFilter({ label: toggledLabels(pair) }),
  unfilter() {
    filter.value = "";
    filter.focus();
    setFilter({ q: "", show: "", class: "", label: [] });
  },
  span(span) {
    setRoute({ span });
    refresh();
  },
  more() {
    // The keyboard goes on from the last row, rather than from beneath the new ones.
    rowLinks().at(-1)?.focus({ preventScroll: true });
    grow();
    refresh();
  },
  select(id) {
    select(fleetView()?.guests ?? [], id);
    render();
  },
  dismiss() {
    clearMessages();
    clearSelection();
    rowLinks().find(isInSight)?.focus({ preventScroll: true });
    render();
  },
  acknowledge: () => acknowledge(targets()).then(refresh),
  forget: () => forget(targets()).then(refresh),
  command: (action) => issue(/** @type {Action} */ (action), guestsShown()[0]).then(refresh),
  download(incarnation) {
    const sandbox = guestView()?.sandboxes.find(({ name }) => name === incarnation);
    return sandbox && download(guestsShown()[0], sandbox).then(refresh);
  },
};

document.addEventListener("click", (event) => {
  const control = event.target instanceof Element ? event.target.closest("[data-do], a[href^='#']") : null;
  if (control instanceof HTMLButtonElement || control instanceof HTMLInputElement) handlers[control.dataset.do ?? ""](control.value);
  if (!(control instanceof HTMLAnchorElement) || event.ctrlKey || event.metaKey || event.shiftKey) return;
  // The browser would scroll before the place was saved.
  event.preventDefault();
  history.pushState(null, "", control.hash || location.pathname);
  navigate(control.id === "back");
});
document.addEventListener("keydown", moveFocus);
messageEvents.addEventListener("change", render);
twoColumns.addEventListener("change", render);
filter.addEventListener("input", () => setFilter({ q: filter.value }));
byId("sign-in").addEventListener("submit", async (event) => {
  event.preventDefault();
  const problem = await signIn(tokenField.value.trim());
  if (problem) return askForToken(problem);
  tokenField.value = "";
  navigate(true);
});
byId("sign-out").addEventListener("click", () => {
  saveToken(null);
  askForToken();
});
// Signing in or out in one tab does the same in the others. A null key means that storage was cleared.
addEventListener("storage", ({ key }) => (key ?? tokenKey) === tokenKey && navigate(true));
addEventListener("popstate", () => navigate(true));
addEventListener("pagehide", savePlace);
document.addEventListener("visibilitychange", refresh);
// Ages tick between answers, and so does the age of the last answer.
setInterval(() => document.hidden || render(), 1000);
// The browser would restore the place before there were rows to scroll.
history.scrollRestoration = "manual";
navigate(true);
