// Views build fresh elements, and patch() changes the page to match them. A string
// only ever becomes a text node or an attribute's value.

/** @typedef {Node | string | false | null | undefined} Leaf */
/** @typedef {Leaf | Leaf[]} Child */
/** @typedef {Record<string, string | number | boolean | undefined>} Attributes */

/**
 * @param {string} tag A name, with any classes after dots: "p.muted".
 * @param {Attributes} [attributes] Those that are false or undefined are left out.
 * @param {...Child} children
 * @returns {Element}
 */
export function html(tag, attributes = {}, ...children) {
  return element("http://www.w3.org/1999/xhtml", tag, attributes, children);
}

/** @type {typeof html} */
export function svg(tag, attributes = {}, ...children) {
  return element("http://www.w3.org/2000/svg", tag, attributes, children);
}

/**
 * @param {string} namespace
 * @param {string} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 * @returns {Element}
 */
function element(namespace, tag, attributes, children) {
  const [name, ...classes] = tag.split(".");
  const node = document.createElementNS(namespace, name);
  node.classList.add(...classes);
  for (const [key, value] of Object.entries(attributes)) {
    if (value !== false && value !== undefined) node.setAttribute(key, value === true ? "" : String(value));
  }
  node.append(...nodes(children));
  return node;
}

/**
 * @param {Child[]} children
 * @returns {Node[]}
 */
function nodes(children) {
  return children.flat().flatMap((child) => {
    if (!child) return [];
    return [typeof child === "string" ? document.createTextNode(child) : child];
  });
}

/**
 * @param {string} id
 * @returns {HTMLElement}
 */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * Makes parent's content match children. It keeps the nodes that it can, and with
 * them the focus and any selected text. An element with a data-key is matched by it.
 * @param {Element} parent
 * @param {...Child} children
 */
export function patch(parent, ...children) {
  const focused = document.activeElement;
  patchChildren(parent, nodes(children));
  // Moving an element, as when rows change places, drops its focus.
  if (focused instanceof HTMLElement && focused !== document.activeElement) focused.focus({ preventScroll: true });
}

/**
 * @param {Node} node
 * @returns {string}
 */
function identity(node) {
  return node instanceof Element ? `${node.nodeName} ${node.getAttribute("data-key") ?? node.className}` : node.nodeName;
}

/**
 * @param {Element} parent
 * @param {Node[]} wanted
 */
function patchChildren(parent, wanted) {
  const spare = Map.groupBy([...parent.childNodes], identity);
  const placed = wanted.map((node) => {
    const old = spare.get(identity(node))?.shift();
    if (!old) return node;
    patchNode(old, node);
    return old;
  });
  for (const node of [...spare.values()].flat()) node.remove();
  let next = parent.firstChild;
  for (const node of placed) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/**
 * @param {Node} old
 * @param {Node} fresh
 */
function patchNode(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (!(old instanceof Element && fresh instanceof Element)) {
    old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of old.getAttributeNames()) {
    // Whether a <details> is open is the reader's choice.
    if (!fresh.hasAttribute(name) && name !== "open") old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  // Once a box has been clicked, it no longer follows its attribute.
  if (old instanceof HTMLInputElement) old.checked = old.defaultChecked;
  patchChildren(old, [...fresh.childNodes]);
}
