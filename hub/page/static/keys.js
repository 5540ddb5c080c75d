// The keys that save a long walk with Tab through the list of guests.

import { byId } from "./dom.js";
import { isInSight, rowLinks } from "./route.js";

/**
 * @param {KeyboardEvent} event
 * @returns {HTMLElement | null | undefined} Where that key takes the focus, if anywhere.
 */
function destination({ key, target }) {
  if (!(target instanceof Element)) return null;
  const [row, isTick] = [target.closest(".guests tbody tr"), target.matches(".tick input")];
  if (key === "/" && target.id !== "filter") return byId("filter");
  if (key === "Enter" && isTick) return byId("selection").querySelector("button");
  if (key === "Escape" && target.closest("#selection")) return rowLinks().find(isInSight);
  const next = key === "ArrowDown" ? row?.nextElementSibling : key === "ArrowUp" ? row?.previousElementSibling : null;
  return (isTick && next?.querySelector("input")) || next?.querySelector("a");
}

/** @param {KeyboardEvent} event */
export function moveFocus(event) {
  const element = !byId("fleet").hidden && !event.ctrlKey && !event.metaKey && !event.altKey && destination(event);
  if (!element) return;
  event.preventDefault();
  element.focus();
  if (element instanceof HTMLInputElement) element.select();
}
